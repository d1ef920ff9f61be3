#include "bytes/cursor.h"
#include "format/stored.h"
#include "model/target.h"

enum {
    FLAG_NO_PAYLOAD = 1
};

struct reader {
    const struct kb_node *node;
    struct kb_arena *arena;
    struct kb_cursor cursor; /* over the one binary */
    unsigned version;
    uint64_t payload_bytes;        /* so far */
    struct kb_offload_entry entry; /* the current one, if the walk wants it as stored */
    /* A SYCLBIN of version 2 has an entry with the properties of each group of entries. */
    KB_VECTOR(struct kb_range) module_metadata;
    struct kb_map modules;
};

static const char *string_at(struct reader *reader, uint64_t offset)
{
    kb_seek(&reader->cursor, offset);
    return kb_read_string(&reader->cursor, reader->arena);
}

static kbundle_error *read_strings(struct reader *reader, uint64_t offset, uint64_t count,
                                   kbundle_image *image)
{
    struct kb_cursor *cursor = &reader->cursor;
    const char *triple = "", *processor = "";
    for (uint64_t i = 0; i < count && !cursor->failed && !reader->arena->failure; i++) {
        kb_seek(cursor, offset + i * (reader->version == 1 ? 16 : 24));
        uint64_t key_offset = kb_u64(cursor), value_offset = kb_u64(cursor);
        uint64_t value_size = reader->version == 1 ? 0 : kb_u64(cursor);
        const char *key = string_at(reader, key_offset);
        kb_seek(cursor, value_offset);
        const char *value = reader->version == 1 ? kb_read_string(cursor, reader->arena)
                                                 : kb_read_text(cursor, reader->arena, value_size);
        if (reader->node->walk->stored)
            KB_PUSH(reader->arena, &reader->entry.strings, (struct kb_offload_string){key, value});
        else if (kb_equal(key, "triple"))
            triple = value;
        else if (kb_equal(key, "arch"))
            processor = value;
        else if (kb_equal(key, "compile-opts"))
            image->compile_options = value;
        else if (kb_equal(key, "link-opts"))
            image->link_options = value;
        else
            kb_property_put(
                reader->arena,
                kb_properties_open(reader->arena, &image->properties, KB_OFFLOAD_STRINGS_SET),
                kb_string_property(key, value));
    }
    if (*triple) {
        image->id = kb_sprintf(reader->arena, "%s%s%s", triple, *processor ? "-" : "", processor);
        kb_split_triple(reader->arena, triple, false, &image->triple, &image->target);
    }
    if (*processor && !kb_equal(processor, "generic"))
        image->target = kb_target_canonical(reader->arena, processor);
    return kb_cursor_check(cursor, "a string of the offload binary");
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

/* An entry for code holds the length of a property text, that text, and then the payload. */
static kbundle_error *read_syclbin_entry(struct reader *reader, const char *role,
                                         kbundle_image *image)
{
    const char *module = kb_properties_text(&image->properties, KB_OFFLOAD_STRINGS_SET, "am_index");
    struct kb_range *payload = &image->payload.bytes, text;
    if (kb_equal(role, "am_metadata")) {
        kb_map_add(reader->arena, &reader->modules, module, reader->module_metadata.count);
        KB_PUSH(reader->arena, &reader->module_metadata, *payload);
    }
    if (!kb_equal(role, "ir") && !kb_equal(role, "native"))
        return NULL;
    uint8_t size[8];
    KB_TRY(kb_range_read(*payload, 0, size, sizeof size));
    KB_TRY(kb_slice(*payload, sizeof size, kb_load_le(size, 8), 0, "the property text", &text));
    *payload = kb_rest(*payload, sizeof size + text.size);
    image->container = KBUNDLE_CONTAINER_SYCLBIN;
    image->format = KBUNDLE_FORMAT_UNSTATED;
    image->properties = (struct kb_properties){0};
    size_t index = kb_map_find(&reader->modules, module);
    if (index < reader->module_metadata.count)
        KB_TRY(kb_syclbin_read_metadata(reader->node, reader->module_metadata.items[index], image));
    return kb_add_image(reader->node, image);
}

static kbundle_error *read_entry(struct reader *reader, uint64_t place)
{
    struct kb_cursor *cursor = &reader->cursor;
    kb_seek(cursor, place);
    unsigned image_kind = kb_u16(cursor), kind = kb_u16(cursor), flags = kb_u32(cursor);
    uint64_t strings = kb_u64(cursor), string_count = kb_u64(cursor);
    uint64_t offset = kb_u64(cursor), size = kb_u64(cursor);
    KB_TRY(kb_cursor_check(cursor, "an entry of the offload binary"));
    /* The packager takes the image kind from a file's name, so most kinds say little. */
    kbundle_image image = {
        .bundle = reader->node->object_key,
        .container = KBUNDLE_CONTAINER_OFFLOAD_BINARY,
        .format = image_kind == KB_IMAGE_BITCODE ? KBUNDLE_FORMAT_BITCODE
                  : image_kind == KB_IMAGE_CUBIN ? KBUNDLE_FORMAT_CUBIN
                                                 : KBUNDLE_FORMAT_UNSTATED,
        .may_be_anything = image_kind == KB_IMAGE_ASSEMBLY,
    };
    KB_TRY(kb_slice(cursor->range, offset, size, place + 24, "the payload", &image.payload.bytes));
    reader->payload_bytes += size;
    if (reader->payload_bytes > cursor->range.size)
        return kb_damaged(cursor->range, place + 24, "the payloads of the offload binary overlap");
    reader->entry =
        (struct kb_offload_entry){image_kind, kind, flags, .content = image.payload.bytes};
    KB_TRY(read_strings(reader, strings, string_count, &image));
    if (reader->node->walk->stored) {
        KB_PUSH(reader->arena, &reader->node->walk->stored->offload_entries, reader->entry);
        return kb_arena_check(reader->arena);
    }
    image.kind = kind_of(kind, image.triple);
    if (reader->version == 1)
        return kb_add_image(reader->node, &image);
    const char *role = kb_properties_text(&image.properties, KB_OFFLOAD_STRINGS_SET, "role");
    if (role && image.kind == KBUNDLE_KIND_SYCL)
        return read_syclbin_entry(reader, role, &image);
    return flags & FLAG_NO_PAYLOAD ? NULL : kb_add_image(reader->node, &image);
}

kbundle_error *kb_read_offload_binary(const struct kb_node *node, uint64_t *length)
{
    struct reader reader = {.node = node, .arena = node->walk->arena};
    struct kb_cursor *cursor = &reader.cursor;
    kb_cursor_init(cursor, node->range);
    kb_skip(cursor, strlen(KB_OFFLOAD_BINARY_MAGIC));
    reader.version = kb_u32(cursor);
    uint64_t size = kb_u64(cursor), entries = kb_u64(cursor), count = kb_u64(cursor);
    KB_TRY(kb_cursor_check(cursor, "the header of the offload binary"));
    if (reader.version != 1 && reader.version != 2)
        return kb_unsupported(node->range, 4, "an offload binary of version %u is not known",
                              reader.version);
    struct kb_range bytes;
    KB_TRY(kb_slice(node->range, 0, size, 8, "the offload binary", &bytes));
    if (reader.version == 1)
        count = count == KB_OFFLOAD_ENTRY_SIZE;
    if (count == 0 || entries < KB_OFFLOAD_HEADER_SIZE || entries > size ||
        count > (size - entries) / KB_OFFLOAD_ENTRY_SIZE)
        return kb_damaged(node->range, 16, "the entries of the offload binary lie outside it");
    *length = size;
    kb_cursor_init(cursor, bytes);
    for (uint64_t i = 0; i < count; i++)
        KB_TRY(read_entry(&reader, entries + i * KB_OFFLOAD_ENTRY_SIZE));
    return NULL;
}
