/* --keep and --drop choose the images that stay. A choice that would leave a bundle or a named
 * device with nothing is refused, since the program would only fail once it runs. */
#include "model/device.h"
#include "prune/prune.h"

enum {
    MAX_LISTED = 24
};

static void apply_drops(struct kb_rewriter *rewriter, const struct kbundle_prune_options *options)
{
    const kbundle_file *file = rewriter->file;
    for (size_t i = 0; i < options->drop_count; i++) {
        bool has_matched = false;
        for (size_t j = 0; j < file->images.count; j++) {
            const kbundle_image *image = file->images.items[j];
            if (!image->is_for_host && kb_image_matches(image, options->drop[i])) {
                rewriter->edits[j].action = KB_EDIT_DROP;
                has_matched = true;
            }
        }
        /* This is only a warning, so that a file can be pruned twice with the same options. */
        if (!has_matched)
            kb_rewriter_warn(rewriter, "there is no image for '%s' to drop", options->drop[i]);
    }
}

/* Gives an error whose message has `start`, and then the targets of the images. */
static kbundle_error *refuse(const struct kb_rewriter *rewriter, const char *start,
                             struct kb_images images, const char *location)
{
    KB_TRY(kb_arena_check(rewriter->arena));
    KB_ARENA(scratch);
    KB_BUFFER(targets);
    struct kb_map seen = {0};
    for (size_t i = 0; i < images.count && seen.count <= MAX_LISTED; i++) {
        const char *target = images.items[i]->target;
        if (!images.items[i]->is_for_host && kb_set_add(&scratch, &seen, target))
            kb_append_item(&targets, seen.count > MAX_LISTED ? "..." : target);
    }
    return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH, "%s %s (--allow-missing prunes it anyway)",
                                start, kb_buffer_text(&targets)),
                       kbundle_file_name(rewriter->file), location);
}

/* Whether the images keep code for the device, or for any if that is NULL. Images with only host
 * code have nothing to lose, and so pass. */
static bool serves(const struct kb_rewriter *rewriter, struct kb_images bundle,
                   const struct kb_target *device)
{
    bool has_device_code = false;
    for (size_t i = 0; i < bundle.count; i++) {
        const kbundle_image *image = bundle.items[i];
        if (image->is_for_host)
            continue;
        has_device_code = true;
        if (kb_is_kept(rewriter, image) && (!device || kb_device_may_run(device, image)))
            return true;
    }
    return !has_device_code;
}

/* Counts the bundles that do not serve the device, and gives the first of them. */
static size_t find_unserved(const struct kb_rewriter *rewriter, const struct kb_target *device,
                            struct kb_images *first)
{
    struct kb_images rest = rewriter->file->root.images;
    size_t count = 0;
    while (rest.count) {
        struct kb_images bundle = kb_take_bundle(&rest);
        if (!serves(rewriter, bundle, device) && count++ == 0)
            *first = bundle;
    }
    return count;
}

static kbundle_error *check_bundles(const struct kb_rewriter *rewriter,
                                    const struct kbundle_prune_options *options,
                                    const struct kb_target *devices)
{
    struct kb_images first, all = rewriter->file->root.images;
    if (options->flags & KBUNDLE_PRUNE_ALLOW_MISSING)
        return NULL;
    if (find_unserved(rewriter, NULL, &first)) {
        const char *start =
            kb_sprintf(rewriter->arena, "bundle %zu would be left with no image%s; its targets are",
                       first.items[0]->bundle, options->keep_count ? " for the kept devices" : "");
        return refuse(rewriter, start, first, first.items[0]->place->location);
    }
    /* A device that nothing serves is likely a typing mistake, which would drop the code meant. */
    for (size_t i = 0; i < options->keep_count; i++) {
        if (serves(rewriter, all, &devices[i]))
            continue;
        const char *start = kb_sprintf(
            rewriter->arena, "no image would be left for %s; the targets are", options->keep[i]);
        return refuse(rewriter, start, all, NULL);
    }
    for (size_t i = 0; i < options->keep_count; i++) {
        size_t count = find_unserved(rewriter, &devices[i], &first);
        if (count)
            kb_rewriter_warn(rewriter, "%s has no image in %zu of %zu bundle%s", options->keep[i],
                             count, rewriter->file->bundle_count,
                             kb_plural(rewriter->file->bundle_count));
    }
    return kb_warn_of_lost_kernels(rewriter);
}

static void warn_of_plain_images(const struct kb_rewriter *rewriter)
{
    size_t count = 0;
    for (size_t i = 0; i < rewriter->file->images.count; i++) {
        const kbundle_image *image = rewriter->file->images.items[i];
        count += kb_is_kept(rewriter, image) && !kb_can_be_compressed(image);
    }
    if (count && rewriter->recoding.compresses)
        kb_rewriter_warn(rewriter, "%zu image%s in a container that has no compressed form", count,
                         count == 1 ? " is" : "s are");
}

kbundle_error *kb_choose_images(struct kb_rewriter *rewriter,
                                const struct kbundle_prune_options *options)
{
    const kbundle_file *file = rewriter->file;
    struct kb_target *devices = KB_NEW(rewriter->arena, struct kb_target, options->keep_count);
    if (!devices)
        return kb_arena_error(rewriter->arena);
    for (size_t i = 0; i < options->keep_count; i++)
        KB_TRY(kb_device_parse(options->keep[i], &devices[i]));
    for (size_t i = 0; i < file->images.count; i++) {
        bool is_kept = !options->keep_count || file->images.items[i]->is_for_host;
        for (size_t j = 0; j < options->keep_count; j++)
            is_kept |= kb_device_may_run(&devices[j], file->images.items[i]);
        rewriter->edits[i].action = is_kept ? KB_EDIT_KEEP : KB_EDIT_DROP;
    }
    apply_drops(rewriter, options);
    KB_TRY(check_bundles(rewriter, options, devices));
    warn_of_plain_images(rewriter);
    return NULL;
}
