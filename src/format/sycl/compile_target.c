#include "format/sycl/compile_target.h"

#include "base/text.h"
#include "format/sycl/sycl.h"

const char *kb_sycl_stated_target(const kbundle_image *image)
{
    return kb_properties_text(&image->properties, KB_SYCL_REQUIREMENTS, "compile_target");
}

const char *kb_sycl_compile_target(struct kb_arena *arena, const kbundle_image *image)
{
    struct kb_target target = kb_label_parse(image->triple, image->target);
    /* No device goes by a name with a suffix, or by that of a generic target. */
    if (target.sm)
        return kb_sprintf(arena, KB_SYCL_NVIDIA "sm_%u", target.sm);
    if (kb_after(target.processor, "gfx") && !kb_ends_with(target.processor, "-generic"))
        return kb_sprintf(arena, KB_SYCL_AMD "%s", target.processor);
    if (kb_equal(target.ahead_of_time, "spir64_gen") && !kb_equal(image->target, "spir64_gen"))
        return kb_sprintf(arena, KB_SYCL_INTEL "%s", image->target);
    return NULL;
}

/* Gives the processor that the property names, or NULL if it leaves the choice open. */
static const char *sole_gpu(const char *stated, enum kb_vendor vendor)
{
    if (vendor == KB_VENDOR_INTEL) {
        const struct kb_intel_gpu *gpu = kb_intel_gpu_named(stated);
        return gpu ? gpu->name : kb_after(stated, KB_SYCL_INTEL);
    }
    const char *name = kb_after(stated, vendor == KB_VENDOR_AMD ? KB_SYCL_AMD : KB_SYCL_NVIDIA);
    return name ? name : "";
}

void kb_limit_use_by_compile_target(const kbundle_image *image, struct kb_use_limits *limits)
{
    static const char *const later_gpus[] = {"sm_88*",  "sm_1??*", "gfx95?",     "gfx115[2-9]",
                                             "gfx117?", "gfx125?", "gfx1[3-9]??"};
    const char *stated = kb_sycl_stated_target(image);
    limits->sole_gpu = stated ? sole_gpu(stated, kb_image_vendor(image)) : NULL;
    if (limits->sole_gpu && kb_matches_any(limits->sole_gpu, later_gpus, KB_COUNT(later_gpus)))
        limits->doubt =
            "its compile_target names a GPU that the runtime of DPC++ 2025.3 does not know";
}

static const char *entry_key(struct kb_arena *arena, const kbundle_image *image, size_t entry)
{
    return kb_sprintf(arena, "%d %s", (int)kb_label_parse(image->triple, image->target).family,
                      image->entries.items[entry]);
}

void kb_sycl_note_rival(struct kb_arena *arena, struct kb_sycl_rivals *rivals,
                        const kbundle_image *image)
{
    const char *name = kb_sycl_compile_target(arena, image);
    size_t own = rivals->processors.count;
    if (!KB_PUSH(arena, &rivals->processors, name ? name : image->target))
        return;
    for (size_t i = 0; i < image->entries.count; i++) {
        const char *key = entry_key(arena, image, i);
        size_t first = kb_map_add(arena, &rivals->offered, key, own);
        if (first < own &&
            !kb_equal(rivals->processors.items[first], rivals->processors.items[own]))
            kb_set_add(arena, &rivals->contested, key);
    }
}

const char *kb_sycl_needed_target(struct kb_arena *arena, const struct kb_sycl_rivals *rivals,
                                  const kbundle_image *image)
{
    if (kb_sycl_stated_target(image))
        return NULL;
    const char *name = kb_sycl_compile_target(arena, image);
    /* DPC++ itself sets the property for each of Intel's GPUs. */
    bool is_needed = kb_after(name, KB_SYCL_INTEL);
    for (size_t i = 0; name && !is_needed && i < image->entries.count; i++)
        is_needed = kb_set_has(&rivals->contested, entry_key(arena, image, i));
    return is_needed ? name : NULL;
}
