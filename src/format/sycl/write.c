/*
 * The SYCL object: descriptors, and constructors that register them, written without a compiler.
 *
 * The payloads are not in a section named __CLANG_OFFLOAD_BUNDLE__..., as Intel's are, because
 * `icpx -fsycl` takes such an object for unlinked device code and builds it anew.
 */
#include "bytes/encode.h"
#include "bytes/spool.h"
#include "format/sycl/sycl.h"
#include "format/sycl/tables.h"
#include "object/object_writer.h"

/* Where an image's bytes are in their section. */
struct offsets {
    uint64_t manifest, payload;
};

struct writer {
    struct kb_write *write;
    struct kb_frame *frames;
    struct kb_sycl_rivals rivals;
    struct kb_buffer *image_rows;
    uint64_t payloads_size; /* This counts the NUL after the last one, which is not yet planned. */
    struct kb_object object;
    struct kb_object_section payloads, constants, tables, image_table, calls, hooks[2];
};

/* A runtime crashes on the wrong layout. So unless one is asked for, images keep the one that they
 * came in, and there is no guessing between two. */
static kbundle_error *choose_layout(const struct kb_write *write, enum kb_sycl_layout *layout)
{
    const kbundle_image *in_layout[KB_SYCL_WITHOUT_MANIFEST + 1] = {0};
    for (size_t i = 0; i < write->count; i++)
        in_layout[write->inputs[i].image.sycl_record] = &write->inputs[i].image;
    const kbundle_image *with = in_layout[KB_SYCL_WITH_MANIFEST];
    const kbundle_image *without = in_layout[KB_SYCL_WITHOUT_MANIFEST];
    *layout = without ? KB_SYCL_WITHOUT_MANIFEST : KB_SYCL_WITH_MANIFEST;
    if (write->options.sycl_record)
        *layout = (enum kb_sycl_layout)write->options.sycl_record;
    else if (with && without)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "%s has SYCL records of layout 2, and %s of layout 3; choose the runtime's "
                        "with --sycl-record",
                        kb_input_name(with), kb_input_name(without));
    return NULL;
}

/* A version that only tells the layout follows it. Any other was given on purpose, and stays. */
static void fit_to_layout(const struct kb_write *write, enum kb_sycl_layout layout)
{
    bool loses_manifest = false;
    for (size_t i = 0; i < write->count; i++) {
        kbundle_image *image = &write->inputs[i].image;
        if (kb_has_usual_version(image))
            image->version = layout;
        if (layout == KB_SYCL_WITHOUT_MANIFEST) {
            loses_manifest |= image->manifest.bytes.size != 0;
            image->manifest = (struct kb_content){0};
        }
    }
    if (loses_manifest)
        kb_warn(write, NULL, "left out, as --sycl-record 3 has no place for them: manifest");
}

/* Takes from a bitcode image the entries that a SPIR-V image has too. Gives whether the bitcode is
 * still to be written. */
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
    KB_ARENA(scratch);
    struct kb_sycl_hazards hazards = {.arena = &scratch};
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
    KB_TRY(kb_arena_check(&scratch));
    return kb_raise_objections(write, &findings);
}

static kbundle_error *compress_payloads(struct writer *writer)
{
    const struct kb_write *write = writer->write;
    writer->frames = KB_NEW(write->arena, struct kb_frame, write->count);
    for (size_t i = 0; writer->frames && i < write->count; i++)
        writer->frames[i].content = kb_plan_of(write->arena, write->inputs[i].image.payload.bytes);
    KB_TRY(kb_arena_check(write->arena));
    return kb_compress(write->pool, writer->frames, write->count, write->level,
                       write->pool->options.threads);
}

/* Images can only be rivals if their labels differ. */
static void note_rivals(struct writer *writer)
{
    const struct kb_write *write = writer->write;
    bool labels_differ = false;
    for (size_t i = 1; i < write->count; i++) {
        const kbundle_image *image = &write->inputs[i].image, *first = &write->inputs[0].image;
        labels_differ |=
            !kb_equal(image->target, first->target) || !kb_same_name(image->triple, first->triple);
    }
    for (size_t i = 0; labels_differ && i < write->count; i++)
        kb_sycl_note_rival(write->arena, &writer->rivals, &write->inputs[i].image);
}

static struct kbundle_property digest_property(const char *name, const struct kb_digest *digest)
{
    return kb_bytes_property(name, (const char *)digest->bytes, 8 * sizeof digest->bytes);
}

struct kb_properties kb_sycl_stored_properties(struct kb_arena *arena,
                                               const struct kb_sycl_rivals *rivals,
                                               const struct kb_input *input)
{
    const kbundle_image *image = &input->image;
    struct kb_properties all = {0};
    kb_properties_merge(arena, &all, &image->properties);
    const char *device = rivals ? kb_sycl_needed_target(arena, rivals, image) : NULL;
    if (device)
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
        kb_property_put(arena, set, digest_property("manifest", input->manifest_digest));
    return all;
}

static uint64_t put_bytes(struct writer *writer, struct kb_range bytes)
{
    struct kb_plan *content = &writer->payloads.content;
    uint64_t offset = kb_align(writer->payloads_size, KB_SYCL_PAYLOAD_ALIGNMENT);
    kb_plan_zeros(content, offset - content->size);
    kb_plan_range(content, bytes);
    writer->payloads_size = content->size + 1; /* CUDA's driver reads PTX as a C string */
    return offset;
}

static void put_pointer(struct writer *writer, const struct kb_sycl_pointer *pointer,
                        const struct offsets *offsets)
{
    const struct {
        const struct kb_object_section *section;
        uint64_t start;
    } areas[] = {
        [KB_SYCL_TABLES] = {&writer->tables, 0},
        [KB_SYCL_CONSTANTS] = {&writer->constants, 0},
        [KB_SYCL_MANIFEST] = {&writer->payloads, offsets->manifest},
        [KB_SYCL_PAYLOAD] = {&writer->payloads, offsets->payload},
    };
    kb_object_pointer(&writer->object, &writer->tables, pointer->slot, areas[pointer->area].section,
                      areas[pointer->area].start + pointer->offset);
}

/* Runtimes tell formats by content, so the record names only compression. */
static kbundle_error *put_image(struct writer *writer, struct kb_sycl_tables *tables, size_t index)
{
    const struct kb_input *input = &writer->write->inputs[index];
    const kbundle_image *image = &input->image;
    struct kb_range stored = writer->frames ? writer->frames[index].stored : image->payload.bytes;
    struct offsets offsets = {0};
    if (image->manifest.bytes.size)
        offsets.manifest = put_bytes(writer, image->manifest.bytes);
    offsets.payload = put_bytes(writer, stored);

    /* A rewrite leaves each image to the devices that took it before, unless it brings rivals. */
    bool may_narrow = input->draft || writer->write->gains_images;
    KB_ARENA(scratch);
    struct kb_properties properties =
        kb_sycl_stored_properties(&scratch, may_narrow ? &writer->rivals : NULL, input);
    struct kb_sycl_binary record = {image, kb_sycl_target_string(image),
                                    writer->frames ? KB_SYCL_FORMAT_ZSTD : 0, stored, properties};
    KB_TRY(kb_arena_check(&scratch));
    KB_TRY(kb_sycl_add_record(tables, &record, index, writer->write->count));
    for (size_t i = 0; i < tables->pointers.count; i++)
        put_pointer(writer, &tables->pointers.items[i], &offsets);
    tables->pointers.count = 0;

    kb_object_pointer(&writer->object, &writer->image_table, writer->image_rows->size,
                      &writer->payloads, offsets.payload);
    kb_append_zeros(writer->image_rows, 8);
    kb_append_le(writer->image_rows, 8, stored.size);
    return NULL;
}

/* Tables and their relocations take several times the memory of all else that an image adds. */
static kbundle_error *spool_tables(struct writer *writer, struct kb_sycl_tables *tables)
{
    struct kb_pool *pool = writer->write->pool;
    if (tables->tables.size >= KB_CHUNK) {
        tables->tables_taken += tables->tables.size;
        tables->constants_taken += tables->constants.size;
        KB_TRY(kb_spool_buffer(pool, &tables->constants, &writer->constants.content));
        KB_TRY(kb_spool_buffer(pool, &tables->tables, &writer->tables.content));
    }
    KB_TRY(kb_object_spool(&writer->object, pool, &writer->tables));
    return kb_object_spool(&writer->object, pool, &writer->image_table);
}

static void put_tables(struct writer *writer, struct kb_sycl_tables *tables)
{
    struct kb_object *object = &writer->object;
    uint32_t functions[] = {
        kb_object_import(object, "__sycl_register_lib", 0),
        kb_object_import(object, "__sycl_unregister_lib", 0),
    };
    kb_object_define(object, writer->write->options.anchor, KB_OBJECT_WEAK, &writer->tables, 0,
                     KB_SYCL_DESCRIPTOR_SIZE);
    kb_plan_move_buffer(&writer->constants.content, &tables->constants);
    kb_plan_move_buffer(&writer->tables.content, &tables->tables);
    kb_plan_move_buffer(&writer->image_table.content, writer->image_rows);
    for (size_t i = 0; i < tables->descriptors.count; i++) {
        for (size_t j = 0; j < KB_COUNT(functions); j++)
            kb_object_call(object, &writer->calls, &writer->hooks[j],
                           (struct kb_object_call){functions[j], &writer->tables,
                                                   .target_offset = tables->descriptors.items[i]});
    }
}

static void add_sections(struct writer *writer)
{
    struct kb_object *object = &writer->object;
    writer->image_table.name = KB_SYCL_IMAGE_TABLE;
    kb_object_add(object, &writer->calls, KB_FOR_CALLS, 16);
    kb_object_add(object, &writer->constants, KB_FOR_CONSTANTS, 8);
    kb_object_add(object, &writer->tables, KB_FOR_POINTERS, 8);
    kb_object_add(object, &writer->image_table, KB_FOR_POINTERS, 16);
    kb_object_add(object, &writer->hooks[0], KB_FOR_CONSTRUCTORS, 8);
    kb_object_add(object, &writer->hooks[1], KB_FOR_DESTRUCTORS, 8);
    kb_object_add(object, &writer->payloads, KB_FOR_BULK, KB_SYCL_PAYLOAD_ALIGNMENT);
}

kbundle_error *kb_write_sycl_object(struct kb_write *write, struct kb_plan *plan)
{
    KB_BUFFER(image_rows);
    struct writer writer = {write, .image_rows = &image_rows};
    KB_TRY(kb_object_init(&writer.object, write->arena, write->options.host));
    enum kb_sycl_layout layout;
    KB_TRY(choose_layout(write, &layout));
    fit_to_layout(write, layout);
    KB_TRY(avoid_hazards(write));
    KB_TRY(kb_hash_inputs(write));
    if (write->level)
        KB_TRY(compress_payloads(&writer));
    add_sections(&writer);
    note_rivals(&writer);
    KB_CLEANUP(kb_sycl_tables_free)
    struct kb_sycl_tables tables = {.arena = write->arena,
                                    .omits_manifests = layout == KB_SYCL_WITHOUT_MANIFEST};
    for (size_t i = 0; i < write->count; i++) {
        KB_TRY(put_image(&writer, &tables, i));
        KB_TRY(spool_tables(&writer, &tables));
    }
    kb_plan_zeros(&writer.payloads.content, writer.payloads_size - writer.payloads.content.size);
    kb_map_discard(&tables.strings);
    put_tables(&writer, &tables);
    return kb_object_finish(&writer.object, plan);
}
