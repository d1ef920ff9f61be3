/* Version 1, the only one that LLVM up to 22 reads: a whole binary for each image. */
#include "container/offload_binary.h"
#include "container/writer.h"

struct strings {
    struct kb_buffer records, text;
    size_t count;
};

static void strings_free(struct strings *strings)
{
    kb_buffer_free(&strings->records);
    kb_buffer_free(&strings->text);
}

/* The offsets count from the start of the text until the number of records is known. */
static void add_string(struct strings *strings, const char *key, const char *value)
{
    const char *pair[] = {key, value};
    for (size_t i = 0; i < KB_COUNT(pair); i++) {
        kb_append_le(&strings->records, 8, strings->text.size);
        kb_append_string(&strings->text, pair[i]);
    }
    strings->count++;
}

static void collect_strings(const struct kb_write *write, const kbundle_image *image,
                            struct strings *strings)
{
    const char *triple = image->triple ? image->triple : image->target;
    add_string(strings, "triple", triple);
    /* Code for no particular processor: LLVM 19 leaves this empty, and 22 writes "generic". */
    const char *none = write->options.llvm_version >= 21 ? "generic" : "";
    add_string(strings, "arch", *kb_processor_in_label(image) ? image->target : none);
    if (*kbundle_image_compile_options(image))
        add_string(strings, "compile-opts", image->compile_options);
    if (*kbundle_image_link_options(image))
        add_string(strings, "link-opts", image->link_options);
    const struct kb_property_set *set =
        kb_properties_set(&image->properties, KB_OFFLOAD_STRINGS_SET);
    for (size_t i = 0; set && i < set->properties.count; i++) {
        const struct kbundle_property *property = &set->properties.items[i];
        if (property->type == KBUNDLE_PROPERTY_STRING)
            add_string(strings, property->name, property->data);
        else
            kb_warn(write, image, "an offload binary holds only strings; '%s' is left out",
                    property->name);
    }
}

static unsigned offload_kind(const struct kb_write *write, const kbundle_image *image)
{
    bool is_new = write->options.llvm_version >= 21;
    switch (image->kind) {
    case KBUNDLE_KIND_OPENMP:
        return KB_OFFLOAD_OPENMP;
    case KBUNDLE_KIND_CUDA:
        return KB_OFFLOAD_CUDA;
    case KBUNDLE_KIND_HIP:
        return is_new ? KB_OFFLOAD_HIP : KB_OFFLOAD_OLD_HIP;
    case KBUNDLE_KIND_SYCL:
        if (is_new)
            return KB_OFFLOAD_SYCL;
        kb_warn(write, image, "before LLVM 21 there is no kind sycl; it is written as none");
        return 0;
    default:
        return 0;
    }
}

/* SPIR-V has no number that all readers agree on. */
static enum kb_offload_image_kind image_kind(const kbundle_image *image)
{
    switch (image->format) {
    case KBUNDLE_FORMAT_BITCODE:
        return KB_IMAGE_BITCODE;
    case KBUNDLE_FORMAT_CUBIN:
        return KB_IMAGE_CUBIN;
    case KBUNDLE_FORMAT_PTX:
        return KB_IMAGE_ASSEMBLY;
    case KBUNDLE_FORMAT_AMDGPU:
    case KBUNDLE_FORMAT_NATIVE:
        return KB_IMAGE_OBJECT;
    default:
        return KB_IMAGE_OTHER;
    }
}

static void plan_binary(const struct kb_write *write, const kbundle_image *image,
                        struct kb_plan *plan)
{
    KB_CLEANUP(strings_free) struct strings strings = {0};
    kb_append_string(&strings.text, "");
    collect_strings(write, image, &strings);
    uint64_t records = KB_OFFLOAD_HEADER_SIZE + KB_OFFLOAD_ENTRY_SIZE;
    uint64_t text = records + strings.records.size;
    uint64_t payload = kb_align(text + strings.text.size, 8);
    for (size_t at = 0; at < strings.records.size; at += 8)
        kb_patch_le(&strings.records, at, 8, text + kb_load_le(strings.records.data + at, 8));

    KB_BUFFER(header);
    kb_append_text(&header, KB_OFFLOAD_BINARY_MAGIC);
    kb_append_le(&header, 4, 1);
    kb_append_le(&header, 8, kb_align(payload + image->payload.bytes.size, 8));
    kb_append_le(&header, 8, KB_OFFLOAD_HEADER_SIZE);
    kb_append_le(&header, 8, KB_OFFLOAD_ENTRY_SIZE);
    kb_append_le(&header, 2, image_kind(image));
    kb_append_le(&header, 2, offload_kind(write, image));
    kb_append_le(&header, 4, 0);
    kb_append_le(&header, 8, records);
    kb_append_le(&header, 8, strings.count);
    kb_append_le(&header, 8, payload);
    kb_append_le(&header, 8, image->payload.bytes.size);
    kb_plan_buffer(plan, &header);
    kb_plan_buffer(plan, &strings.records);
    kb_plan_buffer(plan, &strings.text);
    kb_plan_align(plan, 8);
    kb_plan_range(plan, image->payload.bytes);
    kb_plan_align(plan, 8);
}

kbundle_error *kb_plan_offload_binary(struct kb_write *write, struct kb_plan *plan)
{
    for (size_t i = 0; i < write->count; i++)
        plan_binary(write, &write->inputs[i].image, plan);
    return kb_arena_check(write->arena);
}
