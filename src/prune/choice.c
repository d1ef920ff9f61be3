/* Which images stay. */
#include "model/device.h"
#include "prune/pruner.h"

enum {
    MAX_LISTED = 24
};

/* A bundle's entry for the host is no device code, even where it has content. */
static bool is_for_host(const kbundle_image *image)
{
    return kb_after(image->id, "host-");
}

static void apply_drops(struct kb_pruner *pruner)
{
    const kbundle_file *file = pruner->file;
    for (size_t i = 0; i < pruner->options.drop_count; i++) {
        bool has_matched = false;
        for (size_t j = 0; j < file->images.count; j++) {
            const kbundle_image *image = file->images.items[j];
            if (!is_for_host(image) && kb_image_matches(image, pruner->options.drop[i])) {
                pruner->is_kept[j] = false;
                has_matched = true;
            }
        }
        /* No error, or pruning a file twice would be one. */
        if (!has_matched)
            kb_prune_warn(pruner, "there is no image for '%s' to drop", pruner->options.drop[i]);
    }
}

static void append_targets(struct kb_buffer *text, struct kb_images images)
{
    KB_ARENA(scratch);
    struct kb_map seen = {0};
    for (size_t i = 0; i < images.count && seen.count <= MAX_LISTED; i++) {
        const char *target = images.items[i]->target;
        if (!is_for_host(images.items[i]) && kb_set_add(&scratch, &seen, target))
            kb_append_item(text, seen.count > MAX_LISTED ? "..." : target);
    }
}

static kbundle_error *left_empty(const struct kb_pruner *pruner, struct kb_images bundle)
{
    KB_BUFFER(targets);
    append_targets(&targets, bundle);
    return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH,
                                "bundle %zu would be left with no image%s; its targets are %s "
                                "(--allow-missing prunes it anyway)",
                                bundle.items[0]->bundle,
                                pruner->options.keep_count ? " for the kept devices" : "",
                                kb_buffer_text(&targets)),
                       kbundle_file_name(pruner->file), bundle.items[0]->location);
}

/* Whether the bundle keeps device code; if `device` is not NULL, for that one. */
static bool serves(const struct kb_pruner *pruner, struct kb_images bundle,
                   const struct kb_target *device)
{
    bool has_device_code = false;
    for (size_t i = 0; i < bundle.count; i++) {
        const kbundle_image *image = bundle.items[i];
        if (is_for_host(image))
            continue;
        has_device_code = true;
        if (pruner->is_kept[image->index] && (!device || kb_device_may_run(device, image)))
            return true;
    }
    return !has_device_code;
}

/* Gives their number, and the first of them. */
static size_t find_unserved(const struct kb_pruner *pruner, const struct kb_target *device,
                            struct kb_images *first)
{
    struct kb_images rest = {kb_file_images(pruner->file), pruner->file->images.count};
    size_t count = 0;
    while (rest.count) {
        struct kb_images bundle = kb_take(&rest, kb_bundle_end(rest.items, rest.count, 0));
        if (!serves(pruner, bundle, device) && count++ == 0)
            *first = bundle;
    }
    return count;
}

/* A device that nothing serves is likely a slip, which would cost the code that was meant. */
static kbundle_error *check_device(const struct kb_pruner *pruner, const char *name,
                                   const struct kb_target *device)
{
    struct kb_images all = {kb_file_images(pruner->file), pruner->file->images.count};
    if (serves(pruner, all, device))
        return NULL;
    KB_BUFFER(targets);
    append_targets(&targets, all);
    return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH,
                                "no image would be left for %s; the targets are %s "
                                "(--allow-missing prunes it anyway)",
                                name, kb_buffer_text(&targets)),
                       kbundle_file_name(pruner->file), NULL);
}

static kbundle_error *check_bundles(const struct kb_pruner *pruner, const struct kb_target *devices)
{
    struct kb_images first;
    if (kb_is_asked(pruner, KBUNDLE_PRUNE_ALLOW_MISSING))
        return NULL;
    if (find_unserved(pruner, NULL, &first))
        return left_empty(pruner, first);
    for (size_t i = 0; i < pruner->options.keep_count; i++)
        KB_TRY(check_device(pruner, pruner->options.keep[i], &devices[i]));
    for (size_t i = 0; i < pruner->options.keep_count; i++) {
        size_t count = find_unserved(pruner, &devices[i], &first);
        if (count)
            kb_prune_warn(pruner, "%s has no image in %zu of %zu bundle%s", pruner->options.keep[i],
                          count, pruner->file->bundle_count, kb_plural(pruner->file->bundle_count));
    }
    return kb_warn_of_lost_kernels(pruner);
}

static bool can_be_compressed(const kbundle_image *image)
{
    switch (image->container) {
    case KBUNDLE_CONTAINER_OFFLOAD_BUNDLE: /* unless its entries are sections */
        return !strstr(image->location, KB_BUNDLE_MAGIC);
    case KBUNDLE_CONTAINER_KB:
    case KBUNDLE_CONTAINER_SYCL_OBJECT:
    case KBUNDLE_CONTAINER_CUDA_FATBIN:
        return true;
    default:
        return false;
    }
}

bool kb_needs_recoding(const struct kb_pruner *pruner, const kbundle_image *image)
{
    if (image->is_opaque && image->container == KBUNDLE_CONTAINER_CUDA_FATBIN)
        return false;
    if (kb_unit_of(image->payload.bytes))
        return kb_is_asked(pruner, KBUNDLE_PRUNE_DECOMPRESS);
    return kb_is_asked(pruner, KBUNDLE_PRUNE_COMPRESS) && can_be_compressed(image);
}

static void warn_of_plain_images(const struct kb_pruner *pruner)
{
    size_t count = 0;
    for (size_t i = 0; i < pruner->file->images.count; i++)
        count += pruner->is_kept[i] && !can_be_compressed(pruner->file->images.items[i]);
    if (count && kb_is_asked(pruner, KBUNDLE_PRUNE_COMPRESS))
        kb_prune_warn(pruner, "%zu image%s in a container that has no compressed form", count,
                      count == 1 ? " is" : "s are");
}

kbundle_error *kb_choose_images(struct kb_pruner *pruner)
{
    const kbundle_file *file = pruner->file;
    size_t device_count = pruner->options.keep_count;
    struct kb_target *devices = KB_NEW(pruner->arena, struct kb_target, device_count);
    pruner->is_kept = KB_NEW(pruner->arena, bool, file->images.count);
    if (!devices || !pruner->is_kept)
        return kb_arena_error(pruner->arena);
    for (size_t i = 0; i < device_count; i++)
        KB_TRY(kb_device_parse(pruner->options.keep[i], &devices[i]));
    for (size_t i = 0; i < file->images.count; i++) {
        pruner->is_kept[i] = !device_count || is_for_host(file->images.items[i]);
        for (size_t j = 0; j < device_count; j++)
            pruner->is_kept[i] |= kb_device_may_run(&devices[j], file->images.items[i]);
    }
    apply_drops(pruner);
    KB_TRY(check_bundles(pruner, devices));
    warn_of_plain_images(pruner);
    return NULL;
}
