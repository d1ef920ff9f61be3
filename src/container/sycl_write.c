/*
 * The SYCL object: descriptors, and constructors that register them, written straight as ELF.
 *
 * The payloads are not in a section named __CLANG_OFFLOAD_BUNDLE__..., as Intel's are, because
 * `icpx -fsycl` takes such an object for unlinked device code and builds it anew.
 */
#include "container/sycl.h"
#include "io/elf_writer.h"
#include "io/encode.h"

enum {
    MAX_RECORDS = UINT16_MAX, /* in one descriptor */
    PAYLOAD_ALIGNMENT = 16,
};

struct writer {
    struct kb_write *write;
    struct kb_frame *frames;
    struct kb_object object;
    struct kb_object_section *payloads, *constants, *tables, *image_table, *code, *hooks[2];
    struct kb_buffer constant_bytes, table_bytes;
    struct kb_map strings;
};

static void writer_free(struct writer *writer)
{
    kb_buffer_free(&writer->constant_bytes);
    kb_buffer_free(&writer->table_bytes);
}

/* Gives whether anything of the bitcode is left to write. */
static bool yield_to_spirv(const struct kb_write *write, struct kb_sycl_hazards *hazards,
                           kbundle_image *image)
{
    kb_names kept = {0};
    const char *shared = NULL;
    for (size_t i = 0; i < image->entries.count; i++) {
        if (kb_sycl_is_in_spirv_too(hazards, image, image->entries.items[i]))
            shared = shared ? shared : image->entries.items[i];
        else
            KB_PUSH(write->arena, &kept, image->entries.items[i]);
    }
    if (!shared)
        return true;
    kb_warn(
        write, image,
        "%s left out: '%s' is also given as SPIR-V for %s, and the SYCL runtime might pick either",
        kept.count ? "some entries of this bitcode are" : "this bitcode is", shared, image->target);
    image->entries = kept;
    return kept.count != 0;
}

static kbundle_error *avoid_hazards(struct kb_write *write)
{
    KB_CLEANUP(kb_sycl_hazards_free) struct kb_sycl_hazards hazards = {0};
    KB_FINDINGS(findings);
    for (size_t i = 0; i < write->count; i++)
        kb_sycl_note_image(&hazards, &write->inputs[i].image, &write->inputs[i].summary);
    size_t kept = 0;
    for (size_t i = 0; i < write->count; i++) {
        struct kb_input *input = &write->inputs[kept];
        *input = write->inputs[i];
        if (input->summary.format == KBUNDLE_FORMAT_BITCODE &&
            !yield_to_spirv(write, &hazards, &input->image))
            continue;
        kb_sycl_check_hazards(&hazards, &input->image, &input->summary, &findings);
        kept++;
    }
    write->count = kept;
    KB_TRY(kb_arena_check(&hazards.arena));
    return kb_raise_objections(write, &findings);
}

static kbundle_error *compress_payloads(struct writer *writer)
{
    const struct kb_write *write = writer->write;
    writer->frames = KB_NEW(write->arena, struct kb_frame, write->count);
    for (size_t i = 0; writer->frames && i < write->count; i++) {
        writer->frames[i].content.arena = write->arena;
        kb_plan_range(&writer->frames[i].content, write->inputs[i].image.payload.bytes);
    }
    KB_TRY(kb_arena_check(write->arena));
    return kb_compress(write->pool, writer->frames, write->count, write->level);
}

static struct kbundle_property digest_property(const char *name, const struct kb_digest *digest)
{
    return kb_bytes_property(name, (const char *)digest->bytes, 8 * sizeof digest->bytes);
}

/* The image's own sets, and those that say what the record cannot. */
static struct kb_properties all_properties(struct kb_arena *arena, const struct kb_input *input)
{
    const kbundle_image *image = &input->image;
    struct kb_properties all = {0};
    kb_properties_merge(arena, &all, &image->properties);
    const char *device = kb_sycl_compile_target(arena, image);
    if (device && !kb_properties_find(&all, KB_SYCL_REQUIREMENTS, "compile_target"))
        kb_property_put(arena, kb_properties_open(arena, &all, KB_SYCL_REQUIREMENTS),
                        kb_bytes_property("compile_target", device, 8 * strlen(device)));

    struct kb_property_set *set = kb_properties_open(arena, &all, KB_SYCL_RECORD_SET);
    kb_property_put(arena, set, kb_uint32_property("version", image->version));
    kb_property_put(arena, set, kb_string_property("kind", kbundle_kind_name(image->kind)));
    kb_property_put(arena, set, kb_string_property("format", kbundle_format_name(image->format)));
    if (image->triple)
        kb_property_put(arena, set, kb_string_property("triple", image->triple));
    kb_property_put(arena, set, kb_string_property("target", image->target));

    set = kb_properties_open(arena, &all, KB_SYCL_DIGEST_SET);
    kb_property_put(arena, set, digest_property("payload", &input->payload_digest));
    if (image->manifest.bytes.size)
        kb_property_put(arena, set, digest_property("manifest", &input->manifest_digest));
    return all;
}

/* Makes room for a table of zeros, and gives its offset. */
static size_t add_table(struct writer *writer, size_t count, size_t element_size)
{
    size_t offset = writer->table_bytes.size;
    kb_append_zeros(&writer->table_bytes, count * element_size);
    return offset;
}

static void put_range(struct writer *writer, size_t slot, const struct kb_object_section *section,
                      uint64_t offset, uint64_t size)
{
    kb_object_pointer(&writer->object, writer->tables, slot, section, offset);
    kb_object_pointer(&writer->object, writer->tables, slot + 8, section, offset + size);
}

/* Adds a table, and points the range at `slot` to it unless it is empty. */
static size_t put_table(struct writer *writer, size_t slot, size_t count, size_t element_size)
{
    size_t offset = add_table(writer, count, element_size);
    if (count)
        put_range(writer, slot, writer->tables, offset, count * element_size);
    return offset;
}

static void put_string(struct writer *writer, size_t slot, const char *text)
{
    size_t end = writer->constant_bytes.size;
    size_t offset = kb_map_add(writer->write->arena, &writer->strings, text, end);
    if (offset == end)
        kb_append_string(&writer->constant_bytes, text);
    kb_object_pointer(&writer->object, writer->tables, slot, writer->constants, offset);
}

static void put_property(struct writer *writer, size_t slot,
                         const struct kbundle_property *property)
{
    uint64_t size = property->number;
    put_string(writer, slot, property->name);
    if (property->type == KBUNDLE_PROPERTY_STRING) {
        put_string(writer, slot + 8, property->data);
        size = property->size + 1;
    } else if (property->type == KBUNDLE_PROPERTY_BYTES) {
        struct kb_buffer *constants = &writer->constant_bytes;
        kb_append_padding(constants, 8);
        kb_object_pointer(&writer->object, writer->tables, slot + 8, writer->constants,
                          constants->size);
        kb_append_le(constants, 8, property->bits);
        kb_append(constants, property->data, property->size);
        kb_append_zeros(constants, 1); /* the runtime reads some byte arrays as C strings */
        size = 8 + property->size;
    }
    kb_patch_le(&writer->table_bytes, slot + 16, 4, property->type);
    kb_patch_le(&writer->table_bytes, slot + 24, 8, size);
}

static void put_sets(struct writer *writer, size_t slot, const struct kb_properties *properties)
{
    size_t sets = put_table(writer, slot, properties->sets.count, KB_SYCL_SET_SIZE);
    for (size_t i = 0; i < properties->sets.count; i++, sets += KB_SYCL_SET_SIZE) {
        const struct kb_property_set *set = &properties->sets.items[i];
        put_string(writer, sets, set->name);
        size_t members = put_table(writer, sets + 8, set->properties.count, KB_SYCL_PROPERTY_SIZE);
        for (size_t j = 0; j < set->properties.count; j++)
            put_property(writer, members + j * KB_SYCL_PROPERTY_SIZE, &set->properties.items[j]);
    }
}

static uint64_t put_bytes(struct writer *writer, size_t slot, struct kb_range bytes)
{
    struct kb_plan *content = &writer->payloads->content;
    kb_plan_align(content, PAYLOAD_ALIGNMENT);
    uint64_t offset = content->size;
    put_range(writer, slot, writer->payloads, offset, bytes.size);
    kb_plan_range(content, bytes);
    kb_plan_zeros(content, 1); /* CUDA's driver reads PTX as a C string */
    return offset;
}

/* Runtimes read the layout of version 2 whatever the version says, and tell formats by content. */
static void put_record(struct writer *writer, size_t slot, size_t index)
{
    const kbundle_image *image = &writer->write->inputs[index].image;
    kb_patch_le(&writer->table_bytes, slot, 2, KB_RECORD_VERSION);
    kb_patch_le(&writer->table_bytes, slot + 2, 1, KB_SYCL_KIND);
    kb_patch_le(&writer->table_bytes, slot + 3, 1, writer->frames ? KB_SYCL_FORMAT_ZSTD : 0);
    put_string(writer, slot + 8, kb_sycl_target_string(image));
    put_string(writer, slot + 16, kbundle_image_compile_options(image));
    put_string(writer, slot + 24, kbundle_image_link_options(image));
    if (image->manifest.bytes.size)
        put_bytes(writer, slot + 32, image->manifest.bytes);

    struct kb_range stored = writer->frames ? writer->frames[index].stored : image->payload.bytes;
    uint64_t offset = put_bytes(writer, slot + 48, stored);
    uint8_t row[16] = {0};
    kb_store_le(row + 8, 8, stored.size);
    kb_object_pointer(&writer->object, writer->image_table, index * sizeof row, writer->payloads,
                      offset);
    kb_plan_bytes(&writer->image_table->content, row, sizeof row);

    size_t entries = put_table(writer, slot + 64, image->entries.count, KB_SYCL_ENTRY_SIZE);
    for (size_t i = 0; i < image->entries.count; i++)
        put_string(writer, entries + i * KB_SYCL_ENTRY_SIZE + 8, image->entries.items[i]);
    struct kb_properties all = all_properties(writer->write->arena, &writer->write->inputs[index]);
    if (!writer->write->arena->failure)
        put_sets(writer, slot + 80, &all);
}

/* A function that passes the descriptor on. It jumps rather than calls, so it needs no frame. */
static void put_hook(struct writer *writer, struct kb_object_section *array, uint32_t function,
                     size_t descriptor)
{
    static const uint8_t x86_64[16] = {
        0xf3, 0x0f, 0x1e, 0xfa,          /* endbr64 */
        0x48, 0x8d, 0x3d, 0,    0, 0, 0, /* lea descriptor(%rip), %rdi */
        0xe9, 0,    0,    0,    0,       /* jmp function@PLT */
    };
    static const uint8_t aarch64[16] = {
        0x5f, 0x24, 0x03, 0xd5, /* bti c */
        0x00, 0x00, 0x00, 0x90, /* adrp x0, descriptor */
        0x00, 0x00, 0x00, 0x91, /* add x0, x0, :lo12:descriptor */
        0x00, 0x00, 0x00, 0x14, /* b function */
    };
    struct kb_object *object = &writer->object;
    struct kb_object_section *code = writer->code;
    uint64_t start = code->content.size;
    uint32_t tables = writer->tables->index;
    int64_t addend = (int64_t)descriptor;
    if (object->machine == EM_X86_64) {
        kb_plan_bytes(&code->content, x86_64, sizeof x86_64);
        kb_object_relocate(object, code, start + 7, R_X86_64_PC32, tables, addend - 4);
        kb_object_relocate(object, code, start + 12, R_X86_64_PLT32, function, -4);
    } else {
        kb_plan_bytes(&code->content, aarch64, sizeof aarch64);
        kb_object_relocate(object, code, start + 4, R_AARCH64_ADR_PREL_PG_HI21, tables, addend);
        kb_object_relocate(object, code, start + 8, R_AARCH64_ADD_ABS_LO12_NC, tables, addend);
        kb_object_relocate(object, code, start + 12, R_AARCH64_JUMP26, function, 0);
    }
    kb_object_pointer(object, array, array->content.size, code, start);
    kb_plan_zeros(&array->content, 8);
}

static void put_descriptors(struct writer *writer)
{
    struct kb_object *object = &writer->object;
    uint32_t functions[] = {
        kb_object_symbol(object, "__sycl_register_lib", STB_GLOBAL, NULL, 0, 0),
        kb_object_symbol(object, "__sycl_unregister_lib", STB_GLOBAL, NULL, 0, 0),
    };
    kb_object_symbol(object, writer->write->options.anchor, STB_WEAK, writer->tables, 0,
                     KB_SYCL_DESCRIPTOR_SIZE);
    for (size_t first = 0; first < writer->write->count; first += MAX_RECORDS) {
        size_t count = kb_min(writer->write->count - first, MAX_RECORDS);
        size_t descriptor = add_table(writer, 1, KB_SYCL_DESCRIPTOR_SIZE);
        size_t records = add_table(writer, count, KB_SYCL_RECORD_SIZE);
        kb_patch_le(&writer->table_bytes, descriptor, 2, 1);
        kb_patch_le(&writer->table_bytes, descriptor + 2, 2, count);
        kb_object_pointer(object, writer->tables, descriptor + 8, writer->tables, records);
        for (size_t i = 0; i < count; i++)
            put_record(writer, records + i * KB_SYCL_RECORD_SIZE, first + i);
        for (size_t i = 0; i < KB_COUNT(functions); i++)
            put_hook(writer, writer->hooks[i], functions[i], descriptor);
    }
}

/* Priority 1, as in Intel's objects, registers the images before any user's constructor runs. */
static void add_sections(struct writer *writer)
{
    struct kb_object *object = &writer->object;
    uint64_t writable = SHF_ALLOC | SHF_WRITE;
    bool has_large_data = object->machine == EM_X86_64;
    writer->code =
        kb_object_section(object, ".text.startup", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 16);
    writer->constants = kb_object_section(object, ".rodata", SHT_PROGBITS, SHF_ALLOC, 8);
    writer->tables = kb_object_section(object, ".data.rel.ro", SHT_PROGBITS, writable, 8);
    writer->image_table =
        kb_object_section(object, KB_SYCL_IMAGE_TABLE, SHT_PROGBITS, writable, 16);
    writer->hooks[0] = kb_object_section(object, ".init_array.00001", SHT_INIT_ARRAY, writable, 8);
    writer->hooks[1] = kb_object_section(object, ".fini_array.00001", SHT_FINI_ARRAY, writable, 8);
    writer->payloads = kb_object_section(
        object, has_large_data ? ".lrodata" : ".rodata.sycl", SHT_PROGBITS,
        SHF_ALLOC | (has_large_data ? KB_SECTION_IS_LARGE : 0), PAYLOAD_ALIGNMENT);
}

kbundle_error *kb_plan_sycl_object(struct kb_write *write, struct kb_plan *plan)
{
    KB_CLEANUP(writer_free) struct writer writer = {.write = write};
    KB_TRY(kb_object_init(&writer.object, write->arena, write->options.host));
    KB_TRY(avoid_hazards(write));
    KB_TRY(kb_hash_inputs(write));
    if (write->level)
        KB_TRY(compress_payloads(&writer));
    add_sections(&writer);
    put_descriptors(&writer);
    kb_plan_buffer(&writer.constants->content, &writer.constant_bytes);
    kb_plan_buffer(&writer.tables->content, &writer.table_bytes);
    return kb_object_finish(&writer.object, plan);
}
