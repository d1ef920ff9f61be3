/*
 * Within a file, only payloads of equal size can be equal, so only those are decoded and hashed.
 * Across files that does not work, since a file is closed before the next one's sizes are known.
 * There, payloads are compared as they are stored, which takes no decoding.
 */
#include "report/duplicates.h"

#include "bytes/decode.h"

void kb_expect_duplicates(struct kb_arena *scratch, struct kb_images images,
                          struct kb_likeness *likenesses)
{
    struct kb_map sizes = {0};
    for (size_t i = 0; i < images.count; i++) {
        const uint64_t *size = &images.items[i]->payload.bytes.size;
        size_t first = kb_map_intern(scratch, &sizes, size, sizeof *size, i);
        if (first < i)
            likenesses[first].may_repeat = likenesses[i].may_repeat = true;
    }
}

static const struct kb_unit *unit_of(const kbundle_image *image)
{
    return image->payload.digest ? NULL : kb_unit_of(image->payload.bytes);
}

/* The images of a compressed bundle share one unit, which only the first of them hashes. */
static bool shares_unit(struct kb_images images, size_t index)
{
    const struct kb_unit *unit = unit_of(images.items[index]);
    return unit && index && unit == unit_of(images.items[index - 1]);
}

static kbundle_error *hash_payload(const kbundle_image *image, struct kb_digest *digest)
{
    if (!image->payload.digest)
        return kbundle_image_sha256(image, digest->bytes);
    *digest = *image->payload.digest;
    return NULL;
}

kbundle_error *kb_take_likeness(const struct kb_duplicates *duplicates, struct kb_images images,
                                size_t index, struct kb_likeness *likeness)
{
    const kbundle_image *image = images.items[index];
    const struct kb_unit *unit = unit_of(image);
    if (duplicates->spans_files && unit && !shares_unit(images, index))
        KB_TRY(kb_error_in_image(kb_range_sha256(unit->stored, &likeness->stored.digest), image));
    if (!likeness->may_repeat && (unit || !duplicates->spans_files))
        return NULL;
    kbundle_error *error = hash_payload(image, &likeness->digest);
    likeness->may_repeat &= !error;
    if (!unit && !error)
        likeness->stored.digest = likeness->digest;
    return error;
}

static bool was_stored_before(struct kb_duplicates *duplicates,
                              const struct kb_stored_identity *identity)
{
    if (kb_map_get(&duplicates->stored, identity, sizeof *identity) != KB_MISSING)
        return true;
    const char *key = kb_copy(&duplicates->arena, identity, sizeof *identity);
    if (key)
        kb_map_intern(&duplicates->arena, &duplicates->stored, key, sizeof *identity, 0);
    return false;
}

void kb_mark_duplicates(struct kb_duplicates *duplicates, struct kb_arena *scratch,
                        struct kb_images images, struct kb_likeness *likenesses)
{
    struct kb_map seen = {0};
    for (size_t i = 0; i < images.count; i++) {
        struct kb_likeness *own = &likenesses[i];
        own->is_duplicate = own->may_repeat &&
                            kb_map_intern(scratch, &seen, &own->digest, sizeof own->digest, i) < i;
        if (!duplicates->spans_files)
            continue;
        const kbundle_image *image = images.items[i];
        if (shares_unit(images, i))
            own->stored.digest = likenesses[i - 1].stored.digest;
        own->stored.offset = unit_of(image) ? image->payload.bytes.offset : 0;
        own->stored.size = image->payload.bytes.size;
        own->is_duplicate |= was_stored_before(duplicates, &own->stored);
    }
}
