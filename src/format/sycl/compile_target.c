#include "format/sycl/compile_target.h"

#include <limits.h>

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

static bool names_device(const char *stated, const struct kb_target *device)
{
    if (device->family == KB_FAMILY_AMDGPU)
        return kb_equal(kb_after(stated, KB_SYCL_AMD), device->processor);
    const char *digits = kb_after(stated, KB_SYCL_NVIDIA "sm_");
    uint64_t sm;
    return digits && kb_parse_decimal(digits, UINT_MAX, &sm) && sm == device->sm;
}

void kb_limit_fit_by_compile_target(const kbundle_image *image, const struct kb_target *device,
                                    struct kb_fit *fit)
{
    static const char *const later_gpus[] = {"sm_88*",  "sm_1??*", "gfx95?",     "gfx115[2-9]",
                                             "gfx117?", "gfx125?", "gfx1[3-9]??"};
    const char *stated = kb_sycl_stated_target(image);
    /* Only the names of AMD's and NVIDIA's devices have a processor to compare. */
    if (!stated || !device->processor[0])
        return;
    if (!names_device(stated, device))
        fit->rank = 0;
    else if (kb_matches_any(device->processor, later_gpus, KB_COUNT(later_gpus)))
        fit->doubt =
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
