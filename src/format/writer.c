#include "format/writer.h"

#include "base/parallel.h"
#include "format/kb/layout.h"
#include "format/offload_binary/offload_binary.h"
#include "format/offload_bundle/offload_bundle.h"
#include "object/elf_writer.h"

static const struct kb_writer writers[] = {
    {
        .container = KBUNDLE_CONTAINER_KB,
        .extension = ".kb",
        .fields = KB_ALL_FIELDS,
        .keeps_bundles_apart = true,
        .can_compress = true,
        .section = KB_FILE_SECTION,
        .section_type = SHT_PROGBITS,
        .alignment = KB_FILE_LARGE_ALIGNMENT,
        .plan = kb_plan_kb,
    },
    {
        .container = KBUNDLE_CONTAINER_SYCL_OBJECT,
        .extension = ".o",
        .kind = KBUNDLE_KIND_SYCL,
        .fields = KB_ALL_FIELDS,
        .can_compress = true,
        .plan = kb_plan_sycl_object,
    },
    {
        .container = KBUNDLE_CONTAINER_OFFLOAD_BUNDLE,
        .extension = ".hipfb",
        .kind = KBUNDLE_KIND_HIP,
        .can_compress = true,
        .section = KB_HIP_SECTION,
        .section_type = SHT_PROGBITS,
        .alignment = KB_BUNDLE_ALIGNMENT,
        .plan = kb_plan_offload_bundle,
    },
    {
        .container = KBUNDLE_CONTAINER_OFFLOAD_BINARY,
        .extension = ".offload",
        .fields = KB_FIELD_COMPILE_OPTIONS | KB_FIELD_LINK_OPTIONS | KB_FIELD_STRINGS,
        .section = KB_OFFLOAD_BINARY_SECTION,
        .section_type = KB_OFFLOAD_BINARY_SECTION_TYPE,
        .alignment = 8,
        .plan = kb_plan_offload_binary,
    },
};

kbundle_error *kb_find_writer(const struct kbundle_write_options *options, const char *path,
                              const struct kb_writer **writer)
{
    enum kbundle_container container = options->container;
    if (container == KBUNDLE_CONTAINER_UNSTATED && options->embed)
        container = KBUNDLE_CONTAINER_KB;
    KB_BUFFER(choices);
    for (size_t i = 0; i < KB_COUNT(writers); i++) {
        *writer = &writers[i];
        if (container ? writers[i].container == container
                      : path && kb_ends_with(path, writers[i].extension))
            return NULL;
        kb_append_item(&choices, kbundle_container_name(writers[i].container));
        kb_append_format(&choices, " (%s)", writers[i].extension);
    }
    return kb_error_in(kb_error(KBUNDLE_ERROR_INVALID, "%s; --emit takes %s",
                                container ? "that container cannot be written"
                                          : "the output's name does not tell what to write",
                                kb_buffer_text(&choices)),
                       path, NULL);
}

kbundle_error *kb_embed(const struct kb_write *write, const struct kb_writer *writer,
                        struct kb_plan *plan)
{
    struct kb_object object;
    KB_TRY(kb_object_init(&object, write->arena, write->options.host));
    struct kb_object_section *data = kb_object_section(
        &object, writer->section, writer->section_type, SHF_ALLOC, writer->alignment);
    struct kb_object_section *size =
        kb_object_section(&object, ".rodata", SHT_PROGBITS, SHF_ALLOC, 8);
    uint8_t number[8];
    kb_store_le(number, sizeof number, plan->size);
    kb_plan_bytes(&size->content, number, sizeof number);
    data->content = *plan;
    const char *symbol = write->options.embed;
    kb_object_symbol(&object, symbol, STB_GLOBAL, data, 0, plan->size);
    kb_object_symbol(&object, kb_sprintf(write->arena, "%s_size", symbol), STB_GLOBAL, size, 0,
                     sizeof number);
    *plan = (struct kb_plan){.arena = write->arena};
    return kb_object_finish(&object, plan);
}

static kbundle_error *hash_input(void *inputs, size_t index)
{
    struct kb_input *input = (struct kb_input *)inputs + index;
    KB_TRY(kb_range_sha256(input->image.payload.bytes, &input->payload_digest));
    return kb_range_sha256(input->image.manifest.bytes, &input->manifest_digest);
}

kbundle_error *kb_hash_inputs(struct kb_write *write)
{
    return kb_parallel_for(write->count, write->pool->options.threads, hash_input, write->inputs);
}

const char *kb_processor_in_label(const kbundle_image *image)
{
    const char *rest = image->triple ? kb_after(image->triple, image->target) : "";
    return rest && (*rest == '-' || *rest == '\0') ? "" : image->target;
}

void kb_warn(const struct kb_write *write, const kbundle_image *image, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kb_vwarn(write->options.warn, write->options.warn_context, image ? kb_input_name(image) : NULL,
             format, arguments);
    va_end(arguments);
}

kbundle_error *kb_raise_objections(const struct kb_write *write, const struct kb_findings *findings)
{
    KB_TRY(kb_arena_check(&findings->arena));
    for (size_t i = 0; i < findings->list.count; i++) {
        const struct kbundle_finding *finding = &findings->list.items[i];
        /* Runtimes pass over an entry that names nothing, and Intel's tools let one through. */
        if (finding->severity == KBUNDLE_SEVERITY_ERROR &&
            !kb_equal(finding->rule, "entry-missing") &&
            !(write->options.flags & KBUNDLE_WRITE_FORCE))
            return kb_error_in(
                kb_error(KBUNDLE_ERROR_MISMATCH, "%s (--force writes it anyway)", finding->message),
                kb_input_name(finding->image), NULL);
        kb_warn(write, finding->image, "%s", finding->message);
    }
    return NULL;
}
