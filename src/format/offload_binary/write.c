/* Writes one offload binary for each image. They are of version 1, since LLVM up to 22 reads no
 * other. */
#include "format/offload_binary/offload_binary.h"

static void add_string(const struct kb_write *write, struct kb_offload_entry *entry,
                       const char *key, const char *value)
{
    KB_PUSH(write->arena, &entry->strings, (struct kb_offload_string){key, value, 0});
}

static void collect_strings(const struct kb_write *write, const kbundle_image *image,
                            struct kb_offload_entry *entry)
{
    const char *triple = image->triple ? image->triple : image->target;
    add_string(write, entry, "triple", triple);
    /* Code for no particular processor: LLVM 19 leaves this empty, and 22 writes "generic". */
    const char *none = write->options.llvm_version >= 21 ? "generic" : "";
    add_string(write, entry, "arch", *kb_processor_in_label(image) ? image->target : none);
    if (*kbundle_image_compile_options(image))
        add_string(write, entry, "compile-opts", image->compile_options);
    if (*kbundle_image_link_options(image))
        add_string(write, entry, "link-opts", image->link_options);
    const struct kb_property_set *set = kb_properties_set(&image->properties, KB_STRINGS_SET);
    for (size_t i = 0; set && i < set->properties.count; i++) {
        const struct kbundle_property *property = &set->properties.items[i];
        if (property->type == KBUNDLE_PROPERTY_STRING)
            add_string(write, entry, property->name, property->data);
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

/* SPIR-V counts as "other", since readers do not agree on a number for it. */
static enum kb_offload_image_kind image_kind(const kbundle_image *image)
{
    static const enum kb_offload_image_kind kinds[] = {
        [KBUNDLE_FORMAT_BITCODE] = KB_IMAGE_BITCODE, [KBUNDLE_FORMAT_CUBIN] = KB_IMAGE_CUBIN,
        [KBUNDLE_FORMAT_PTX] = KB_IMAGE_ASSEMBLY,    [KBUNDLE_FORMAT_AMDGPU] = KB_IMAGE_OBJECT,
        [KBUNDLE_FORMAT_NATIVE] = KB_IMAGE_OBJECT,
    };
    return image->format < KB_COUNT(kinds) ? kinds[image->format] : KB_IMAGE_OTHER;
}

struct kb_offload_entry kb_offload_entry_of(const struct kb_write *write,
                                            const kbundle_image *image)
{
    struct kb_offload_entry entry = {image_kind(image), offload_kind(write, image),
                                     .content = image->payload.bytes};
    collect_strings(write, image, &entry);
    return entry;
}

void kb_plan_offload_binary(const struct kb_write *write, const kbundle_image *image,
                            struct kb_plan *plan)
{
    KB_ARENA(scratch);
    struct kb_write brief = *write;
    brief.arena = &scratch;
    struct kb_offload_entry entry = kb_offload_entry_of(&brief, image);
    kb_emit_offload_binary(1, &entry, 1, plan);
    kb_arena_inherit_failure(write->arena, &scratch);
}

kbundle_error *kb_write_offload_binaries(struct kb_write *write, struct kb_plan *plan)
{
    for (size_t i = 0; i < write->count; i++)
        kb_plan_offload_binary(write, &write->inputs[i].image, plan);
    return kb_arena_check(write->arena);
}
