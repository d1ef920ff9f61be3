/* Parses an offload binary and describes its entries. offload_binary.h has the layout. */
#include "format/offload_binary/offload_binary.h"
#include "format/syclbin/syclbin.h"
#include "model/target.h"

enum {
    FLAG_NO_PAYLOAD = 1
};

struct reader {
    struct kb_parser *parser;
    struct kb_cursor cursor; /* It spans the one binary. */
    unsigned version;
    uint64_t payload_bytes; /* So far. */
    /* A SYCLBIN of version 2 has an entry with the properties of each group of entries. */
    KB_VECTOR(struct kb_range) module_metadata;
    struct kb_map modules;
};

const char *kb_offload_string(const struct kb_offload_entry *entry, const char *key)
{
    for (size_t i = 0; i < entry->strings.count; i++) {
        if (kb_equal(entry->strings.items[i].key, key))
            return entry->strings.items[i].value;
    }
    return "";
}

static enum kbundle_kind kind_of(unsigned number, const char *triple)
{
    switch (number) {
    case KB_OFFLOAD_OPENMP:
        return KBUNDLE_KIND_OPENMP;
    case KB_OFFLOAD_CUDA:
        return KBUNDLE_KIND_CUDA;
    case KB_OFFLOAD_OLD_HIP:
        return KBUNDLE_KIND_HIP;
    case KB_OFFLOAD_HIP: /* older releases of DPC++ gave this number to SYCL */
        return kb_after(triple, "spir") && !kb_after(triple, "spirv") ? KBUNDLE_KIND_SYCL
                                                                      : KBUNDLE_KIND_HIP;
    case KB_OFFLOAD_SYCL:
        return KBUNDLE_KIND_SYCL;
    default:
        return KBUNDLE_KIND_NONE;
    }
}

static kbundle_error *read_strings(struct reader *reader, uint64_t offset, uint64_t count,
                                   struct kb_offload_entry *entry)
{
    struct kb_cursor *cursor = &reader->cursor;
    struct kb_arena *arena = reader->parser->arena;
    for (uint64_t i = 0; i < count && !cursor->failed && !arena->failure; i++) {
        kb_seek(cursor, offset + i * KB_OFFLOAD_STRING_SIZE(reader->version));
        uint64_t key_offset = kb_u64(cursor), value_offset = kb_u64(cursor);
        struct kb_offload_string string = {.size = reader->version == 1 ? 0 : kb_u64(cursor)};
        kb_seek(cursor, key_offset);
        string.key = kb_read_string(cursor, arena);
        kb_seek(cursor, value_offset);
        string.value = reader->version == 1 ? kb_read_string(cursor, arena)
                                            : kb_read_text(cursor, arena, string.size);
        KB_PUSH(reader->parser->scratch, &entry->strings, string);
        /* Entries may share their records, so the list counts against the limit, with the room
         * that it takes to grow. */
        kb_arena_charge(arena, 2 * sizeof string);
    }
    KB_TRY(kb_cursor_check(cursor, "a string of the offload binary"));
    return kb_arena_check(arena);
}

/* An entry for code holds the size of a property text, that text, and then the payload. */
static kbundle_error *read_syclbin_role(struct reader *reader, const char *role,
                                        struct kb_offload_entry *entry)
{
    struct kb_arena *scratch = reader->parser->scratch;
    const char *module = kb_offload_string(entry, "am_index");
    if (kb_equal(role, "am_metadata") && *module) {
        kb_map_add(scratch, &reader->modules, module, reader->module_metadata.count);
        KB_PUSH(scratch, &reader->module_metadata, entry->content);
    }
    if (!kb_equal(role, "ir") && !kb_equal(role, "native"))
        return NULL;
    uint8_t size[8];
    struct kb_range text;
    KB_TRY(kb_range_read(entry->content, 0, size, sizeof size));
    KB_TRY(
        kb_slice(entry->content, sizeof size, kb_load_le(size, 8), 0, "the property text", &text));
    entry->prefix = kb_subrange(entry->content, 0, sizeof size + text.size);
    entry->content = kb_rest(entry->content, entry->prefix.size);
    size_t index = kb_map_find(&reader->modules, module);
    if (index < reader->module_metadata.count)
        entry->module_metadata = reader->module_metadata.items[index];
    return NULL;
}

static kbundle_error *read_entry(struct reader *reader, uint64_t start)
{
    struct kb_cursor *cursor = &reader->cursor;
    struct kb_offload_entry *entry = KB_NEW(reader->parser->scratch, struct kb_offload_entry, 1);
    if (!entry)
        return kb_arena_error(reader->parser->scratch);
    kb_seek(cursor, start);
    entry->version = reader->version;
    entry->image_kind = kb_u16(cursor);
    entry->offload_kind = kb_u16(cursor);
    entry->flags = kb_u32(cursor);
    uint64_t strings = kb_u64(cursor), string_count = kb_u64(cursor);
    uint64_t offset = kb_u64(cursor), size = kb_u64(cursor);
    KB_TRY(kb_cursor_check(cursor, "an entry of the offload binary"));
    KB_TRY(kb_slice(cursor->range, offset, size, start + 24, "the payload", &entry->content));
    reader->payload_bytes += size;
    if (reader->payload_bytes > cursor->range.size)
        return kb_damaged(cursor->range, start + 24, "the payloads of the offload binary overlap");
    KB_TRY(read_strings(reader, strings, string_count, entry));

    const char *role = reader->version == 2 ? kb_offload_string(entry, "role") : "";
    bool has_no_code = reader->version == 2 && (entry->flags & FLAG_NO_PAYLOAD);
    if (*role &&
        kind_of(entry->offload_kind, kb_offload_string(entry, "triple")) == KBUNDLE_KIND_SYCL) {
        KB_TRY(read_syclbin_role(reader, role, entry));
        has_no_code = !entry->prefix.size;
    }
    return reader->parser->take(reader->parser, &(struct kb_entry){.content = entry->content,
                                                                   .details = entry,
                                                                   .has_no_code = has_no_code});
}

static kbundle_error *parse(struct kb_parser *parser)
{
    struct reader reader = {.parser = parser};
    struct kb_cursor *cursor = &reader.cursor;
    kb_cursor_init(cursor, parser->bytes);
    kb_skip(cursor, strlen(KB_OFFLOAD_BINARY_MAGIC));
    reader.version = kb_u32(cursor);
    uint64_t size = kb_u64(cursor), entries = kb_u64(cursor), size_or_count = kb_u64(cursor);
    KB_TRY(kb_cursor_check(cursor, "the header of the offload binary"));
    if (reader.version != 1 && reader.version != 2)
        return kb_unsupported(parser->bytes, 4, "an offload binary of version %u is not known",
                              reader.version);
    struct kb_range bytes;
    KB_TRY(kb_slice(parser->bytes, 0, size, 8, "the offload binary", &bytes));
    uint64_t count = reader.version == 1 ? 1 : size_or_count;
    bool has_bad_size = reader.version == 1 && size_or_count != KB_OFFLOAD_ENTRY_SIZE;
    if (count == 0 || has_bad_size || entries < KB_OFFLOAD_HEADER_SIZE || entries > size ||
        count > (size - entries) / KB_OFFLOAD_ENTRY_SIZE)
        return kb_damaged(parser->bytes, 16, "the entries of the offload binary lie outside it");
    parser->facts.size = size;
    kb_cursor_init(cursor, bytes);
    for (uint64_t i = 0; i < count; i++)
        KB_TRY(read_entry(&reader, entries + i * KB_OFFLOAD_ENTRY_SIZE));
    return NULL;
}

static void describe_strings(const struct kb_offload_entry *entry, struct kb_arena *arena,
                             kbundle_image *image)
{
    const char *triple = "", *processor = "";
    for (size_t i = 0; i < entry->strings.count; i++) {
        const char *key = entry->strings.items[i].key, *value = entry->strings.items[i].value;
        if (kb_equal(key, "triple"))
            triple = value;
        else if (kb_equal(key, "arch"))
            processor = value;
        else if (kb_equal(key, "compile-opts"))
            image->compile_options = value;
        else if (kb_equal(key, "link-opts"))
            image->link_options = value;
        else if (!entry->prefix.size)
            kb_property_put(arena, kb_properties_open(arena, &image->properties, KB_STRINGS_SET),
                            kb_string_property(key, value));
    }
    if (*triple) {
        image->id = kb_sprintf(arena, "%s%s%s", triple, *processor ? "-" : "", processor);
        kb_split_triple(arena, triple, false, &image->triple, &image->target);
    }
    if (*processor && !kb_equal(processor, "generic"))
        image->target = kb_target_canonical(arena, processor);
}

static kbundle_error *describe(const struct kb_entry *stored, struct kb_arena *arena,
                               kbundle_image *image)
{
    const struct kb_offload_entry *entry = stored->details;
    describe_strings(entry, arena, image);
    image->kind = kind_of(entry->offload_kind, image->triple);
    image->may_be_anything = entry->image_kind == KB_IMAGE_ASSEMBLY;
    if (entry->prefix.size) {
        image->container = &kb_syclbin;
        return kb_read_syclbin_metadata(entry->module_metadata, arena, image);
    }
    /* The packager takes the image kind from a file's name, so most kinds say little. */
    image->format = entry->image_kind == KB_IMAGE_BITCODE ? KBUNDLE_FORMAT_BITCODE
                    : entry->image_kind == KB_IMAGE_CUBIN ? KBUNDLE_FORMAT_CUBIN
                                                          : KBUNDLE_FORMAT_UNSTATED;
    return NULL;
}

const struct kb_format kb_offload_binary = {
    .id = KBUNDLE_CONTAINER_OFFLOAD_BINARY,
    .name = "offload-binary",
    .ending = ".offload",
    .traits = KB_IS_PACKED | KB_FEEDS_COMPILER | KB_SPANS_OBJECT | KB_SPANS_SOURCES |
              KB_TAKES_LLVM_VERSION,
    .magics = {KB_OFFLOAD_BINARY_MAGIC},
    .sections = {{".llvm.offloading", .elf_type = 0x6fff4c0b /* SHT_LLVM_OFFLOADING */},
                 {.name = ".sycl_fatbin"}},
    .parse = parse,
    .describe = describe,
    .write = kb_write_offload_binaries,
    .fields = KB_FIELD_COMPILE_OPTIONS | KB_FIELD_LINK_OPTIONS | KB_FIELD_STRINGS,
    .alignment = 8,
    .rewrite = kb_rewrite_offload_binary,
};
