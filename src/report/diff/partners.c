/*
 * Files pair by their names, and else by content. The order of bundles follows the link line, so
 * those without a name are paired by content: equal payloads first, then common kernels. The images
 * of a pair of bundles are paired in the same way, and kernels by name and variety, whichever image
 * they are in.
 */
#include "report/diff/partners.h"

#include "open/per_gpu.h"
#include "report/diff/stable_names.h"

/* These count the parts at the end of a path that are compared. */
#define WHOLE_PATH SIZE_MAX
#define MAX_PATH_PARTS 8

static const struct kb_kept_image *image_at(const struct kb_partners *partners, enum kb_side side,
                                            size_t index)
{
    return partners->snapshot->sides[side].images.items[index];
}

static const struct kb_kept_bundle *bundle_at(const struct kb_partners *partners, enum kb_side side,
                                              size_t index)
{
    return &partners->snapshot->sides[side].bundles.items[index];
}

static const struct kb_kept_file *file_at(const struct kb_partners *partners, enum kb_side side,
                                          size_t index)
{
    return &partners->snapshot->sides[side].files.items[index];
}

static size_t content_of(const struct kb_kept_image *image)
{
    return (size_t)kb_load_le(image->payload->digest.bytes, 8);
}

/* This is equal for runs of images that hold the same payloads, in any order. */
static size_t whole_content(const struct kb_partners *partners, enum kb_side side, size_t first,
                            size_t end)
{
    size_t sum = 0;
    for (size_t i = first; i < end; i++)
        sum += content_of(image_at(partners, side, i));
    return sum;
}

/* Gives an item the payload and the kernels of an image as traits. `detail` goes with each kernel.
 */
static void add_contents(struct kb_pairing *pairing, enum kb_side side, size_t item, size_t scope,
                         const struct kb_kept_image *image, const void *detail)
{
    kb_pairing_add(pairing, side, item,
                   (struct kb_trait){scope, image->variety, .number = content_of(image)});
    for (size_t i = 0; i < image->payload->kernel_count; i++)
        kb_pairing_add(pairing, side, item,
                       (struct kb_trait){scope, image->payload->kernels[i].stable_name, detail, 0});
}

static const char *stable_path(struct kb_snapshot *snapshot, const char *path)
{
    KB_BUFFER(stable);
    kb_append_stable_path(&stable, path);
    return kb_keep_buffer(snapshot, &stable);
}

static bool starts_part(const char *at)
{
    return at[-1] == '/' || kb_ends_package_name(at - 1);
}

/* Gives the last `count` parts of a path, or all of it. */
static const char *path_end(const char *path, size_t count)
{
    const char *start = path + strlen(path);
    while (start > path && (!starts_part(start) || --count))
        start--;
    return start;
}

bool kb_is_renamed(const struct kb_partners *partners, size_t old_file)
{
    const struct kb_kept_file *old = file_at(partners, KB_BEFORE, old_file);
    const struct kb_kept_file *new =
        file_at(partners, KB_AFTER, partners->files.partners[KB_BEFORE][old_file]);
    if (!old->was_found || !new->was_found)
        return false;
    return stable_path(partners->snapshot, path_end(old->path, 1)) !=
           stable_path(partners->snapshot, path_end(new->path, 1));
}

/* Gives the target of a file that has only one. Without it, gfx90a/k.co could pair with
 * gfx942/k.co. */
static const char *sole_target(const struct kb_partners *partners, enum kb_side side,
                               const struct kb_kept_file *file)
{
    const char *target = image_at(partners, side, file->first)->variety->target;
    for (size_t i = file->first; i < file->end; i++) {
        if (image_at(partners, side, i)->variety->target != target)
            return NULL;
    }
    return target;
}

static void add_file_names(struct kb_partners *partners, size_t parts, bool with_versions)
{
    KB_EACH_UNPAIRED (side, i, &partners->files) {
        const struct kb_kept_file *file = file_at(partners, side, i);
        const char *name = path_end(file->path, parts);
        struct kb_trait trait = {
            .what = (with_versions ? kb_keep_string : stable_path)(partners->snapshot, name),
            .detail = parts == WHOLE_PATH ? NULL : sole_target(partners, side, file)};
        kb_pairing_add(&partners->files, side, i, trait);
    }
}

static void pair_unique_names(struct kb_partners *partners, size_t parts)
{
    add_file_names(partners, parts, true);
    kb_pair_if_unique(&partners->files);
    add_file_names(partners, parts, false);
    kb_pair_if_unique(&partners->files);
}

static void pair_files(struct kb_partners *partners)
{
    struct kb_pairing *pairing = &partners->files;
    /* The user has said that a file is to be compared with the only one on the other side. */
    if (pairing->counts[KB_BEFORE] == 1 && pairing->counts[KB_AFTER] == 1 &&
        !(file_at(partners, KB_BEFORE, 0)->was_found && file_at(partners, KB_AFTER, 0)->was_found))
        pairing->partners[KB_BEFORE][0] = pairing->partners[KB_AFTER][0] = 0;
    pair_unique_names(partners, WHOLE_PATH);
    /* Under another prefix, files of one name are still told apart by their nearest directories. */
    for (size_t parts = 1; parts <= MAX_PATH_PARTS; parts++)
        pair_unique_names(partners, parts);
    /* Files with the same content are told apart by their names, as far as those go. */
    for (int with_name = 1; with_name >= 0; with_name--) {
        KB_EACH_UNPAIRED (side, i, pairing) {
            const struct kb_kept_file *file = file_at(partners, side, i);
            struct kb_trait trait = {
                .what =
                    with_name ? stable_path(partners->snapshot, kb_base_name(file->path)) : NULL,
                .number = whole_content(partners, side, file->first, file->end)};
            kb_pairing_add(pairing, side, i, trait);
        }
        kb_pair_in_order(pairing);
    }
    KB_EACH_UNPAIRED (side, i, pairing) {
        const struct kb_kept_file *file = file_at(partners, side, i);
        for (size_t j = file->first; j < file->end; j++) {
            const struct kb_kept_image *image = image_at(partners, side, j);
            add_contents(pairing, side, i, 0, image, image->variety);
        }
    }
    kb_pair_by_likeness(pairing);
    add_file_names(partners, WHOLE_PATH, false);
    kb_pair_in_order(pairing);
}

static size_t file_scope(const struct kb_partners *partners, enum kb_side side, size_t bundle)
{
    return kb_scope_of(&partners->files, side, bundle_at(partners, side, bundle)->file);
}

/* The name of a symbol does not count, since compilers number theirs anew in each build. */
static void pair_equal_bundles(struct kb_partners *partners, bool by_name, bool by_content)
{
    KB_EACH_UNPAIRED (side, i, &partners->bundles) {
        const struct kb_kept_bundle *bundle = bundle_at(partners, side, i);
        const char *name =
            by_name ? image_at(partners, side, bundle->first)->heading->stored_name : NULL;
        size_t content = by_content ? whole_content(partners, side, bundle->first, bundle->end) : 0;
        if (name || !by_name)
            kb_pairing_add(&partners->bundles, side, i,
                           (struct kb_trait){file_scope(partners, side, i), name, NULL, content});
    }
    kb_pair_in_order(&partners->bundles);
}

static void pair_bundles(struct kb_partners *partners)
{
    struct kb_pairing *pairing = &partners->bundles;
    pair_equal_bundles(partners, true, true);
    pair_equal_bundles(partners, true, false);
    pair_equal_bundles(partners, false, true);
    KB_EACH_UNPAIRED (side, i, pairing) {
        const struct kb_kept_bundle *bundle = bundle_at(partners, side, i);
        for (size_t j = bundle->first; j < bundle->end; j++)
            add_contents(pairing, side, i, file_scope(partners, side, i),
                         image_at(partners, side, j), NULL);
    }
    kb_pair_by_likeness(pairing);
    /* Bundles with nothing in common still pair up if their archive member or number is the same,
     * or if their files have no other. */
    KB_EACH_UNPAIRED (side, i, pairing) {
        const struct kb_kept_image *image =
            image_at(partners, side, bundle_at(partners, side, i)->first);
        kb_pairing_add(
            pairing, side, i,
            (struct kb_trait){file_scope(partners, side, i), image->heading->member,
                              .number = image->heading->member ? 0 : image->bundle_number});
    }
    kb_pair_in_order(pairing);
    KB_EACH_UNPAIRED (side, i, pairing) {
        if (file_at(partners, side, bundle_at(partners, side, i)->file)->bundle_count == 1)
            kb_pairing_add(pairing, side, i,
                           (struct kb_trait){.scope = file_scope(partners, side, i)});
    }
    kb_pair_in_order(pairing);
}

static size_t bundle_scope(const struct kb_partners *partners, enum kb_side side,
                           const struct kb_kept_image *image)
{
    return kb_scope_of(&partners->bundles, side, image->bundle);
}

static void pair_equal_images(struct kb_partners *partners, bool by_content, bool by_record)
{
    KB_EACH_UNPAIRED (side, i, &partners->images) {
        const struct kb_kept_image *image = image_at(partners, side, i);
        size_t number = by_content ? content_of(image) : image->variety->format;
        if (by_record)
            number += (size_t)image->heading->kind << 16 | image->heading->version;
        kb_pairing_add(&partners->images, side, i,
                       (struct kb_trait){bundle_scope(partners, side, image),
                                         image->variety->target, by_record ? image->record : NULL,
                                         number});
    }
    kb_pair_in_order(&partners->images);
}

static void pair_images(struct kb_partners *partners)
{
    /* The record tells apart the images of a bundle that have the same payload. */
    pair_equal_images(partners, true, true);
    pair_equal_images(partners, true, false);
    KB_EACH_UNPAIRED (side, i, &partners->images) {
        const struct kb_kept_image *image = image_at(partners, side, i);
        add_contents(&partners->images, side, i, bundle_scope(partners, side, image), image,
                     image->variety);
    }
    kb_pair_by_likeness(&partners->images);
    pair_equal_images(partners, false, false);
}

static kbundle_error *collect_copies(struct kb_partners *partners, enum kb_side side)
{
    for (size_t i = 0; i < partners->images.counts[side]; i++) {
        const struct kb_kept_image *image = image_at(partners, side, i);
        size_t partner = partners->images.partners[side][i];
        if (partner != KB_MISSING && kb_same_payload(image, image_at(partners, !side, partner)))
            continue;
        if (image->payload->damage)
            return kb_error_copy(image->payload->damage);
        for (size_t j = 0; j < image->payload->kernel_count; j++)
            KB_PUSH(&partners->snapshot->arena, &partners->copies[side],
                    (struct kb_kernel_copy){image, .kernel = &image->payload->kernels[j]});
    }
    return NULL;
}

/* An image that was linked from several sources can have kernels that differ only in their hashes.
 * So stable names pair only what the real names leave over, and with equal code first. */
static void pair_kernels(struct kb_partners *partners, bool across_bundles)
{
    enum {
        NAME,
        STABLE_NAME_AND_CODE,
        STABLE_NAME,
    };
    for (unsigned by = NAME; by <= STABLE_NAME; by++) {
        KB_EACH_UNPAIRED (side, i, &partners->kernels) {
            const struct kb_kernel_copy *copy = &partners->copies[side].items[i];
            struct kb_trait trait = {
                across_bundles ? file_scope(partners, side, copy->image->bundle)
                               : bundle_scope(partners, side, copy->image),
                by == NAME ? copy->kernel->name : copy->kernel->stable_name, copy->image->variety,
                by == STABLE_NAME_AND_CODE ? (size_t)kb_load_le(copy->kernel->code.bytes, 8) : 0};
            kb_pairing_add(&partners->kernels, side, i, trait);
        }
        kb_pair_in_order(&partners->kernels);
    }
}

kbundle_error *kb_find_partners(struct kb_snapshot *snapshot, struct kb_partners *partners)
{
    struct kb_arena *arena = &snapshot->arena;
    const struct kb_kept_release *old = &snapshot->sides[KB_BEFORE],
                                 *new = &snapshot->sides[KB_AFTER];
    *partners = (struct kb_partners){.snapshot = snapshot};
    kb_arena_lift_limit(arena);
    if (!kb_pairing_init(&partners->files, arena, old->files.count, new->files.count) ||
        !kb_pairing_init(&partners->bundles, arena, old->bundles.count, new->bundles.count) ||
        !kb_pairing_init(&partners->images, arena, old->images.count, new->images.count))
        return kb_arena_error(arena);
    pair_files(partners);
    pair_bundles(partners);
    pair_images(partners);
    KB_TRY(collect_copies(partners, KB_BEFORE));
    KB_TRY(collect_copies(partners, KB_AFTER));
    if (!kb_pairing_init(&partners->kernels, arena, partners->copies[KB_BEFORE].count,
                         partners->copies[KB_AFTER].count))
        return kb_arena_error(arena);
    pair_kernels(partners, false);
    pair_kernels(partners, true);
    return kb_arena_check(arena);
}
