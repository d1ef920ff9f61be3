#include "model/device.h"

#include "model/place.h"

kbundle_error *kb_device_parse(const char *name, struct kb_target *device)
{
    const char *problem = kb_device_of_name(name, device);
    if (problem)
        return kb_error(KBUNDLE_ERROR_INVALID, "'%s' is no device: %s", name, problem);
    return NULL;
}

enum kb_vendor kb_vendor_of(const struct kb_target *device_or_label)
{
    switch (device_or_label->family) {
    case KB_FAMILY_NVPTX:
        return KB_VENDOR_NVIDIA;
    case KB_FAMILY_AMDGPU:
    case KB_FAMILY_AMDGCNSPIRV:
        return KB_VENDOR_AMD;
    case KB_FAMILY_SPIR64:
        return KB_VENDOR_INTEL;
    case KB_FAMILY_VULKAN:
        return KB_VENDOR_VULKAN;
    default:
        return KB_VENDOR_NONE;
    }
}

enum kb_vendor kb_image_vendor(const kbundle_image *image)
{
    struct kb_target label = kb_label_parse(image->triple, image->target);
    return kb_vendor_of(&label);
}

const char *kb_vendor_name(enum kb_vendor vendor)
{
    static const char *const names[KB_VENDOR_COUNT] = {"no vendor", "NVIDIA", "AMD", "Intel",
                                                       "Vulkan"};
    return names[vendor];
}

bool kb_is_of_vendor(const struct kb_target *device, const kbundle_image *image)
{
    return kb_image_vendor(image) == kb_vendor_of(device);
}

struct kb_fit kb_device_fit(const struct kb_target *device, const kbundle_image *image)
{
    struct kb_code code = {image->triple, image->target, image->format, image->stage};
    struct kb_fit fit = kb_code_fit(device, &code);
    for (const struct kb_place *place = image->place; fit.rank && place; place = place->parent) {
        if (place->format && place->format->limit_fit)
            place->format->limit_fit(image, device, &fit);
    }
    if (fit.rank == 0 || image->cannot_run)
        return KB_NO_FIT;
    fit.rank = kb_final_rank(fit, image->format);
    return fit;
}

bool kb_device_may_run(const struct kb_target *device, const kbundle_image *image)
{
    struct kb_target code = kb_label_parse(image->triple, image->target), settled = *device;
    if (settled.xnack == KB_ANY)
        settled.xnack = code.xnack;
    if (settled.sramecc == KB_ANY)
        settled.sramecc = code.sramecc;
    return kb_device_fit(&settled, image).rank != 0;
}

bool kb_is_chosen_with(const struct kb_target *device, const kbundle_image *best,
                       const kbundle_image *image)
{
    return image == best ||
           (best->kind == KBUNDLE_KIND_SYCL && image->kind == best->kind &&
            kb_equal(image->target, best->target) && kb_device_fit(device, image).rank);
}

static struct kb_fit best_fit(const struct kb_target *device, struct kb_images images)
{
    struct kb_fit best = KB_NO_FIT;
    for (size_t i = 0; i < images.count; i++)
        best = kb_better_fit(best, kb_device_fit(device, images.items[i]));
    return best;
}

struct kb_fit kb_device_best_fit(const struct kb_target *device, struct kb_images images)
{
    if (device->sramecc != KB_ANY)
        return best_fit(device, images);
    struct kb_target off = *device, on = *device;
    off.sramecc = KB_OFF;
    on.sramecc = KB_ON;
    return kb_worse_fit(best_fit(&off, images), best_fit(&on, images));
}
