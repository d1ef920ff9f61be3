/* --keep and --drop choose the images that stay. A choice that would leave a bundle or a named
 * device with nothing is refused, since the program would only fail once it runs. */
#include "payload/blank.h"
#include "payload/offer.h"
#include "prune/prune.h"

enum {
    MAX_LISTED = 24
};

struct choice {
    struct kb_rewriter *rewriter;
    struct kb_target *devices; /* Those to keep. */
    size_t device_count;
    bool *is_blank; /* For each bundle. */
    bool is_in_tree;
};

/* The inputs of a device link cannot run as they are, but the driver may link them again. */
static kbundle_image as_loadable(const kbundle_image *image)
{
    kbundle_image loadable = *image;
    loadable.cannot_run &= !kb_is_link_input(image);
    return loadable;
}

bool kb_may_need(const struct kb_target *device, const kbundle_image *image)
{
    kbundle_image loadable = as_loadable(image);
    return kb_device_may_run(device, &loadable);
}

static void apply_drops(const struct choice *choice, const struct kbundle_prune_options *options)
{
    struct kb_rewriter *rewriter = choice->rewriter;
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
        if (!has_matched && !choice->is_in_tree)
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
 * code or blanks have nothing to lose, and so pass. */
static bool serves(const struct choice *choice, struct kb_images bundle,
                   const struct kb_target *device)
{
    bool has_device_code = false;
    for (size_t i = 0; i < bundle.count; i++) {
        const kbundle_image *image = bundle.items[i];
        if (image->is_for_host || choice->is_blank[image->bundle])
            continue;
        has_device_code = true;
        if (kb_is_kept(choice->rewriter, image) && (!device || kb_may_need(device, image)))
            return true;
    }
    return !has_device_code;
}

/* Counts the bundles that do not serve the device, and gives the first of them. */
static size_t find_unserved(const struct choice *choice, const struct kb_target *device,
                            struct kb_images *first)
{
    struct kb_images rest = choice->rewriter->file->root.images;
    size_t count = 0;
    while (rest.count) {
        struct kb_images bundle = kb_take_bundle(&rest);
        if (!serves(choice, bundle, device) && count++ == 0)
            *first = bundle;
    }
    return count;
}

static kbundle_error *refuse_bare_bundle(const struct choice *choice, struct kb_images bundle)
{
    const char *start = kb_sprintf(
        choice->rewriter->arena, "bundle %zu would be left with no image%s; its targets are",
        bundle.items[0]->bundle, choice->device_count ? " for the kept devices" : "");
    return refuse(choice->rewriter, start, bundle, bundle.items[0]->place->location);
}

static void warn_if_unserved(const struct choice *choice, const struct kb_target *device,
                             const char *name)
{
    struct kb_images first;
    size_t count = find_unserved(choice, device, &first),
           total = choice->rewriter->file->bundle_count;
    if (count)
        kb_rewriter_warn(choice->rewriter, "%s has no image in %zu of %zu bundle%s", name, count,
                         total, kb_plural(total));
}

static kbundle_error *check_bundles(const struct choice *choice,
                                    const struct kbundle_prune_options *options)
{
    const struct kb_rewriter *rewriter = choice->rewriter;
    struct kb_images first, all = rewriter->file->root.images;
    if (find_unserved(choice, NULL, &first))
        return refuse_bare_bundle(choice, first);
    /* A device that nothing serves is likely a typing mistake, which would drop the code meant. */
    for (size_t i = 0; i < options->keep_count; i++) {
        if (serves(choice, all, &choice->devices[i]))
            continue;
        const char *start = kb_sprintf(
            rewriter->arena, "no image would be left for %s; the targets are", options->keep[i]);
        return refuse(rewriter, start, all, NULL);
    }
    for (size_t i = 0; i < options->keep_count; i++)
        warn_if_unserved(choice, &choice->devices[i], options->keep[i]);
    return kb_warn_of_lost_kernels(rewriter);
}

bool kb_would_vanish(const struct kb_rewriter *rewriter)
{
    const struct kb_place *root = &rewriter->file->root;
    bool drops_any = false;
    for (size_t i = 0; i < root->images.count; i++) {
        const kbundle_image *image = root->images.items[i];
        if (kb_is_kept(rewriter, image) && !image->is_for_host)
            return false;
        /* The host's entry of an offload bundle is empty, unless it is somebody's host code. */
        if (image->is_for_host && image->payload.bytes.size)
            return false;
        drops_any |= !image->is_for_host;
    }
    return drops_any && (root->contents == KB_HOLDS_PAYLOAD || root->contents == KB_HOLDS_SEQUENCE);
}

/* Whether `test` holds for the device and any of the images. */
static bool holds_for_any(bool (*test)(const struct kb_target *, const kbundle_image *),
                          const struct kb_target *device, struct kb_images images)
{
    for (size_t i = 0; i < images.count; i++) {
        if (!images.items[i]->is_for_host && test(device, images.items[i]))
            return true;
    }
    return false;
}

/* Only --drop can take from a bundle what a kept device had. Whether anything at all serves a
 * device, and whether one of a set of per-GPU files does, is asked of the tree as a whole. */
static kbundle_error *check_in_tree(const struct choice *choice,
                                    const struct kbundle_prune_options *options)
{
    const struct kb_rewriter *rewriter = choice->rewriter;
    struct kb_images all = rewriter->file->root.images;
    bool vanishes = kb_would_vanish(rewriter), is_per_gpu;
    size_t bare = 0;
    for (struct kb_images rest = all; rest.count;) {
        struct kb_images bundle = kb_take_bundle(&rest);
        if (serves(choice, bundle, NULL))
            continue;
        bool was_needed = !choice->device_count;
        for (size_t i = 0; i < choice->device_count; i++)
            was_needed |= holds_for_any(kb_may_need, &choice->devices[i], bundle);
        if (was_needed && !vanishes)
            return refuse_bare_bundle(choice, bundle);
        bare += !was_needed;
    }
    KB_TRY(kbundle_file_is_per_gpu(rewriter->file, &is_per_gpu));
    if (bare && !(is_per_gpu && vanishes))
        kb_rewriter_warn(rewriter, "%zu of %zu bundle%s had nothing for the kept devices", bare,
                         rewriter->file->bundle_count, kb_plural(rewriter->file->bundle_count));
    for (size_t i = 0; i < choice->device_count && !is_per_gpu; i++) {
        struct kb_images first;
        const struct kb_target *device = &choice->devices[i];
        if (holds_for_any(kb_is_of_vendor, device, all) &&
            find_unserved(choice, device, &first) > bare)
            warn_if_unserved(choice, device, options->keep[i]);
    }
    return vanishes ? NULL : kb_warn_of_lost_kernels(rewriter);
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

/* A bundle that defines nothing serves as well as it is, so it is not left without images. */
static kbundle_error *apply_keeps(struct choice *choice, struct kb_images bundle)
{
    bool *is_blank = &choice->is_blank[bundle.items[0]->bundle];
    KB_TRY(kb_check_blank(bundle, is_blank));
    struct kb_edit *edits = &choice->rewriter->edits[bundle.items[0]->index];
    bool keeps_any = false;
    for (size_t i = 0; i < bundle.count; i++) {
        bool is_kept = !choice->device_count || bundle.items[i]->is_for_host;
        for (size_t j = 0; j < choice->device_count; j++)
            is_kept |= kb_may_need(&choice->devices[j], bundle.items[i]);
        edits[i].action = is_kept ? KB_EDIT_KEEP : KB_EDIT_DROP;
        keeps_any |= is_kept;
    }
    if (*is_blank && !keeps_any)
        edits[0].action = KB_EDIT_KEEP;
    return NULL;
}

/* The driver links again only for a device that the loadable code does not serve. */
static bool may_link_again(const struct choice *choice)
{
    for (struct kb_images rest = choice->rewriter->file->root.images; rest.count;) {
        struct kb_images bundle = kb_take_bundle(&rest);
        for (size_t i = 0; i < choice->device_count && !kb_is_link_input(bundle.items[0]); i++) {
            if (!serves(choice, bundle, &choice->devices[i]))
                return true;
        }
    }
    return false;
}

/* Chooses among the images that are left of the bundle. */
static kbundle_error *keep_best(const struct choice *choice, struct kb_images bundle)
{
    KB_ARENA(scratch);
    kbundle_image *copies = KB_NEW(&scratch, kbundle_image, bundle.count);
    const kbundle_image **left = KB_NEW(&scratch, const kbundle_image *, bundle.count);
    bool *is_best = KB_NEW(&scratch, bool, bundle.count);
    if (!copies || !left || !is_best)
        return kb_arena_error(&scratch);
    size_t count = 0;
    for (size_t i = 0; i < bundle.count; i++) {
        if (!kb_is_kept(choice->rewriter, bundle.items[i]) || bundle.items[i]->is_for_host)
            continue;
        copies[i] = as_loadable(bundle.items[i]);
        left[count++] = &copies[i];
    }
    for (size_t i = 0; i < choice->device_count; i++)
        KB_TRY(kb_mark_best(&choice->devices[i], (struct kb_images){left, count}, is_best));
    /* With no best image, what is left is the one that a blank bundle keeps. */
    bool has_best = memchr(is_best, true, count);
    for (size_t i = 0; has_best && i < count; i++) {
        if (!is_best[i])
            choice->rewriter->edits[left[i]->index].action = KB_EDIT_DROP;
    }
    return NULL;
}

static kbundle_error *apply_best(const struct choice *choice)
{
    const kbundle_file *file = choice->rewriter->file;
    bool keeps_link_inputs = may_link_again(choice);
    for (struct kb_images rest = file->root.images; rest.count;) {
        struct kb_images bundle = kb_take_bundle(&rest);
        if (!keeps_link_inputs || !kb_is_link_input(bundle.items[0]))
            KB_TRY(keep_best(choice, bundle));
    }
    return NULL;
}

kbundle_error *kb_choose_images(struct kb_rewriter *rewriter,
                                const struct kbundle_prune_options *options, bool is_in_tree)
{
    const kbundle_file *file = rewriter->file;
    struct choice choice = {
        .rewriter = rewriter,
        .devices = KB_NEW(rewriter->arena, struct kb_target, options->keep_count),
        .device_count = options->keep_count,
        .is_blank = KB_NEW(rewriter->arena, bool, file->bundle_count),
        .is_in_tree = is_in_tree,
    };
    if (!choice.devices || !choice.is_blank)
        return kb_arena_error(rewriter->arena);
    for (size_t i = 0; i < options->keep_count; i++)
        KB_TRY(kb_device_parse(options->keep[i], &choice.devices[i]));
    for (struct kb_images rest = file->root.images; rest.count;)
        KB_TRY(apply_keeps(&choice, kb_take_bundle(&rest)));
    apply_drops(&choice, options);
    if (options->flags & KBUNDLE_PRUNE_BEST)
        KB_TRY(apply_best(&choice));
    if (!(options->flags & KBUNDLE_PRUNE_ALLOW_MISSING))
        KB_TRY(is_in_tree ? check_in_tree(&choice, options) : check_bundles(&choice, options));
    warn_of_plain_images(rewriter);
    return NULL;
}
