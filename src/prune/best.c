/* --best keeps what a device would choose, and drops the code that it could only fall back on. */
#include "payload/offer.h"
#include "prune/prune.h"

static bool has_new_entry(const struct kb_map *known, const kbundle_image *image)
{
    for (size_t i = 0; i < image->entries.count; i++) {
        if (!kb_set_has(known, image->entries.items[i]))
            return true;
    }
    return false;
}

/* A runtime that goes by entries chooses for each kernel, so a worse image is needed if it has a
 * kernel that the best ones lack. If even the best image is doubtful, any may be the one. */
static kbundle_error *mark_for(const struct kb_target *device, struct kb_images images,
                               bool *is_best)
{
    const kbundle_image *best = NULL;
    struct kb_fit best_fit = KB_NO_FIT;
    for (size_t i = 0; i < images.count; i++) {
        struct kb_fit fit = kb_device_fit(device, images.items[i]);
        if (fit.rank > best_fit.rank) {
            best = images.items[i];
            best_fit = fit;
        }
    }
    KB_ARENA(scratch);
    struct kb_map entries = {0};
    for (size_t i = 0; best && i < images.count; i++) {
        const kbundle_image *image = images.items[i];
        if (kb_device_fit(device, image).rank != best_fit.rank &&
            !kb_is_chosen_with(device, best, image))
            continue;
        is_best[i] = true;
        for (size_t j = 0; j < image->entries.count; j++)
            kb_set_add(&scratch, &entries, image->entries.items[j]);
    }
    for (size_t i = 0; i < images.count; i++) {
        is_best[i] |=
            kb_device_fit(device, images.items[i]).rank &&
            (best_fit.doubt || (entries.count && has_new_entry(&entries, images.items[i])));
    }
    return kb_arena_check(&scratch);
}

kbundle_error *kb_mark_best(const struct kb_target *device, struct kb_images images, bool *is_best)
{
    static const enum kb_setting settings[] = {KB_OFF, KB_ON};
    if (device->family != KB_FAMILY_AMDGPU)
        return mark_for(device, images, is_best);
    for (size_t i = 0; i < 4; i++) {
        struct kb_target settled = *device;
        settled.xnack = device->xnack == KB_ANY ? settings[i % 2] : device->xnack;
        settled.sramecc = device->sramecc == KB_ANY ? settings[i / 2] : device->sramecc;
        KB_TRY(mark_for(&settled, images, is_best));
    }
    return NULL;
}
