/*
 * Chooses the images that a user asks for by name, target, device, format, kernel or index. If none
 * matches, the error lists what the file has instead.
 */
#include "base/kernel_name.h"
#include "base/parallel.h"
#include "base/text.h"
#include "model/file.h"
#include "payload/offer.h"
#include "payload/payload.h"

/* An error lists at most this many names. */
enum {
    MAX_LISTED = 24
};

struct kernel_search {
    const struct kbundle_selector *selector;
    const kbundle_image *const *images;
    bool *lacks_kernel;
};

static kbundle_error *search_image(void *context, size_t index)
{
    const struct kernel_search *search = context;
    KB_PAYLOAD(payload);
    kbundle_error *error = kbundle_image_inspect(search->images[index], 0, &payload);
    if (error)
        return kb_forgive_input(error, NULL);
    KB_EACH_CHILD (kernel, payload->kernels) {
        bool matches;
        KB_TRY(kb_match_kernel(kb_get_string(kernel, "name"), search->selector->kernels,
                               search->selector->kernel_count, &matches));
        if (matches)
            return NULL;
    }
    search->lacks_kernel[index] = true;
    return NULL;
}

static bool has_name(const kbundle_image *image, const struct kbundle_selector *selector)
{
    return !selector->name_count ||
           (image->name && kb_matches_any(image->name, selector->names, selector->name_count));
}

/* Applies all of the selector but its devices and kernels. The cheapest tests come first. */
static kbundle_error *passes_filters(const kbundle_image *image,
                                     const struct kbundle_selector *selector, bool *passes)
{
    bool by_index = !selector->index_count, by_target = !selector->target_count;
    for (size_t i = 0; i < selector->index_count; i++)
        by_index |= selector->indexes[i] == image->index;
    for (size_t i = 0; i < selector->target_count && by_index; i++)
        by_target |= kb_image_matches(image, selector->targets[i]);
    *passes = by_index && by_target && has_name(image, selector);
    if (*passes && selector->format_count) {
        enum kbundle_format format;
        KB_TRY(kbundle_image_identify(image, &format));
        *passes = false;
        for (size_t i = 0; i < selector->format_count; i++)
            *passes |= selector->formats[i] == format;
    }
    return NULL;
}

static kbundle_error *offers_kernel(const kbundle_image *image, const char *name, bool *offers)
{
    /* If the image lists its entries, the payload need not be decoded. */
    *offers = false;
    for (size_t i = 0; i < image->entries.count; i++)
        *offers |= kb_equal(image->entries.items[i], name);
    if (image->entries.count)
        return NULL;
    KB_PAYLOAD(payload);
    KB_TRY(kbundle_image_inspect(image, 0, &payload));
    *offers = kb_set_has(&payload->kernel_names, name);
    return NULL;
}

/* Finds the image that suits the device best, or NULL if it can run none. Unless `kernel` is NULL,
 * only images that have that kernel count. */
static kbundle_error *find_best(struct kb_images bundle, const struct kb_target *device,
                                const char *kernel, const kbundle_image **best)
{
    *best = NULL;
    unsigned best_rank = 0;
    for (size_t i = 0; i < bundle.count; i++) {
        unsigned rank = kb_device_fit(device, bundle.items[i]).rank;
        bool is_better = rank > best_rank;
        if (is_better && kernel)
            KB_TRY(offers_kernel(bundle.items[i], kernel, &is_better));
        if (is_better) {
            *best = bundle.items[i];
            best_rank = rank;
        }
    }
    return NULL;
}

/* CUDA's and HIP's runtimes load the best image of a bundle, whichever kernel is wanted. In other
 * bundles, a lesser image may supply a kernel that the best one lacks. */
static bool may_stand_in(const struct kb_target *device, const kbundle_image *image)
{
    return (!image->container->runtime ||
            kb_lies_in(image, KB_SPANS_SOURCES | KB_REPEATS_TARGETS)) &&
           kb_device_fit(device, image).rank;
}

/* Keeps, of each bundle, only the best images for the selector's devices. */
static kbundle_error *keep_best(const struct kbundle_selector *selector, bool with_stand_ins,
                                const kbundle_image **images, size_t *count)
{
    KB_ARENA(arena);
    bool *is_kept = KB_NEW(&arena, bool, *count);
    if (!is_kept)
        return kb_arena_error(&arena);
    for (size_t d = 0; d < selector->device_count; d++) {
        struct kb_target device;
        KB_TRY(kb_device_parse(selector->devices[d], &device));
        for (size_t first = 0, end; first < *count; first = end) {
            end = kb_bundle_end(images, *count, first);
            const kbundle_image *best;
            KB_TRY(
                find_best((struct kb_images){images + first, end - first}, &device, NULL, &best));
            for (size_t i = first; best && i < end; i++)
                is_kept[i] |= kb_is_chosen_with(&device, best, images[i]) ||
                              (with_stand_ins && may_stand_in(&device, images[i]));
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (is_kept[i])
            images[kept++] = images[i];
    }
    *count = kept;
    return NULL;
}

struct listing {
    struct kb_arena arena;
    struct kb_map seen;
    struct kb_buffer text;
    bool of_templates; /* A glob matches those too, and they say more in a few words. */
};

static void listing_free(struct listing *listing)
{
    kb_arena_free(&listing->arena);
    kb_buffer_free(&listing->text);
}

static void list_name(struct listing *listing, const char *name)
{
    if (listing->seen.count <= MAX_LISTED && !kb_set_has(&listing->seen, name) &&
        kb_set_add(&listing->arena, &listing->seen, kb_copy_string(&listing->arena, name)))
        kb_append_item(&listing->text, listing->seen.count > MAX_LISTED ? "..." : name);
}

static kbundle_error *list_choices(const kbundle_image *image, bool of_kernels, bool of_formats,
                                   struct listing *listing)
{
    if (of_kernels) {
        KB_PAYLOAD(payload);
        KB_TRY(kbundle_image_inspect(image, 0, &payload));
        KB_EACH_CHILD (kernel, payload->kernels) {
            KB_ARENA(scratch);
            const char *name = kb_get_string(kernel, "name");
            list_name(listing, listing->of_templates ? kb_kernel_template(&scratch, name) : name);
        }
    } else if (of_formats) {
        enum kbundle_format format;
        KB_TRY(kbundle_image_identify(image, &format));
        const char *pair =
            kb_sprintf(&listing->arena, "%s for %s", kbundle_format_name(format), image->target);
        list_name(listing, pair ? pair : "");
    } else {
        list_name(listing, kbundle_image_target(image));
    }
    return NULL;
}

static kbundle_error *no_such_name(const kbundle_file *file)
{
    KB_CLEANUP(listing_free) struct listing listing = {0};
    for (size_t i = 0; i < file->images.count; i++) {
        if (file->images.items[i]->name)
            list_name(&listing, file->images.items[i]->name);
    }
    return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH, "no image matches; %s%s",
                                listing.seen.count ? "the names are " : "none has a name",
                                kb_buffer_text(&listing.text)),
                       kbundle_file_name(file), NULL);
}

/* Makes the error, which lists the kernels, formats or targets, whichever were asked for. */
static kbundle_error *no_match(const kbundle_file *file, const struct kbundle_selector *selector,
                               const kbundle_image *const *images, size_t count)
{
    KB_CLEANUP(listing_free) struct listing listing = {.of_templates = selector->kernels};
    bool of_kernels = selector->kernel_count && !selector->target_count && !selector->device_count;
    for (size_t i = 0; i < count && listing.seen.count <= MAX_LISTED; i++)
        KB_TRY(kb_forgive_input(
            list_choices(images[i], of_kernels, selector->format_count, &listing), NULL));
    if (selector->index_count && count)
        kb_append_format(&listing.text, "; the indexes are 0 to %zu", count - 1);
    kbundle_error *error =
        count ? kb_error(KBUNDLE_ERROR_NO_MATCH, "no image matches; the %s are %s",
                         of_kernels               ? "kernels"
                         : selector->format_count ? "images"
                                                  : "targets",
                         listing.text.size ? listing.text.data : "none")
              : kb_error(KBUNDLE_ERROR_NO_MATCH, "%s", KB_NO_DEVICE_CODE(kb_is_searched(file)));
    return kb_error_in(error, kbundle_file_name(file), NULL);
}

/* If no image has such a kernel, the error lists the kernels that they have. */
static kbundle_error *keep_with_kernel(const kbundle_file *file,
                                       const struct kbundle_selector *selector,
                                       const kbundle_image **images, size_t *count)
{
    KB_ARENA(arena);
    struct kernel_search search = {selector, images, KB_NEW(&arena, bool, *count)};
    if (!search.lacks_kernel)
        return kb_arena_error(&arena);
    KB_TRY(kb_parallel_for(*count, file->pool.options.threads, search_image, &search));
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (!search.lacks_kernel[i])
            images[kept++] = images[i];
    }
    if (!kept)
        return no_match(file,
                        &(struct kbundle_selector){.kernels = selector->kernels, .kernel_count = 1},
                        images, *count);
    *count = kept;
    return NULL;
}

kbundle_error *kbundle_select(const kbundle_file *file, const struct kbundle_selector *selector,
                              const kbundle_image **images, size_t *count)
{
    *count = 0;
    struct kbundle_selector own;
    KB_TRY(kb_copy_options(&own, sizeof own, selector));
    size_t passed = 0, misnamed = 0;
    for (size_t i = 0; i < file->images.count; i++) {
        misnamed += !has_name(file->images.items[i], &own);
        bool passes = false;
        kbundle_error *error = passes_filters(file->images.items[i], &own, &passes);
        KB_TRY(kb_forgive_input(error, &passes));
        if (passes)
            images[passed++] = file->images.items[i];
    }
    /* Only what a device could take is decoded for its kernels. */
    if (own.device_count && own.kernel_count)
        KB_TRY(keep_best(&own, true, images, &passed));
    if (own.kernel_count && passed)
        KB_TRY(keep_with_kernel(file, &own, images, &passed));
    if (own.device_count)
        KB_TRY(keep_best(&own, false, images, &passed));
    *count = passed;
    if (misnamed && misnamed == file->images.count)
        return no_such_name(file);
    return passed ? NULL : no_match(file, &own, kb_file_images(file), file->images.count);
}

kbundle_error *kbundle_best_image(const kbundle_file *file, size_t bundle, const char *device,
                                  const char *kernel, const kbundle_image **image)
{
    *image = NULL;
    struct kb_target parsed;
    KB_TRY(kb_device_parse(device, &parsed));
    const kbundle_image *const *images = kb_file_images(file);
    size_t first = 0;
    while (first < file->images.count && images[first]->bundle != bundle)
        first++;
    if (first == file->images.count)
        return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH, "there is no bundle %zu", bundle),
                           kbundle_file_name(file), NULL);
    struct kb_images own = {images + first,
                            kb_bundle_end(images, file->images.count, first) - first};
    KB_TRY(find_best(own, &parsed, kernel, image));
    if (*image)
        return NULL;
    /* If the device can run some image, the kernel was at fault, so the error lists the kernels. */
    const kbundle_image *runnable;
    KB_TRY(find_best(own, &parsed, NULL, &runnable));
    return no_match(file, &(struct kbundle_selector){.kernel_count = runnable != NULL}, own.items,
                    own.count);
}

kbundle_error *kbundle_find_image(const kbundle_file *file, const char *name, const char *device,
                                  const kbundle_image **image)
{
    *image = NULL;
    struct kb_target parsed;
    if (device)
        KB_TRY(kb_device_parse(device, &parsed));
    KB_ARENA(arena);
    KB_VECTOR(const kbundle_image *) own = {0};
    for (size_t i = 0; i < file->images.count; i++) {
        const kbundle_image *candidate = file->images.items[i];
        if (name ? kb_equal(candidate->name, name) : candidate->bundle == 0)
            KB_PUSH(&arena, &own, candidate);
    }
    KB_TRY(kb_arena_check(&arena));
    if (name && !own.count)
        return no_such_name(file);
    if (device)
        KB_TRY(find_best((struct kb_images){own.items, own.count}, &parsed, NULL, image));
    else if (own.count)
        *image = own.items[0];
    return *image ? NULL : no_match(file, &(struct kbundle_selector){0}, own.items, own.count);
}
