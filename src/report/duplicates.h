/* Finds the payloads that equal an earlier one, file after file. */
#ifndef KB_REPORT_DUPLICATES_H
#define KB_REPORT_DUPLICATES_H

#include "base/map.h"
#include "model/place.h"

struct kb_duplicates {
    bool spans_files;
    struct kb_arena arena;
    struct kb_map stored; /* the identities of all payloads so far */
};

/* What is known of one image of the file at hand. */
struct kb_likeness {
    bool may_repeat;
    struct kb_digest digest;
    struct kb_stored_identity {
        struct kb_digest digest; /* of the payload, or of the compressed unit that it lies in */
        uint64_t offset, size;   /* in that unit */
    } stored;
    bool is_duplicate;
};

/* These are the three steps for a file, with a likeness for each image. The second may run for
 * several images at once, and is apart so that it can share their decoding with other work. */
void kb_expect_duplicates(struct kb_arena *scratch, struct kb_images images,
                          struct kb_likeness *likenesses);
KB_MUST_CHECK kbundle_error *kb_take_likeness(const struct kb_duplicates *duplicates,
                                              struct kb_images images, size_t index,
                                              struct kb_likeness *likeness);
void kb_mark_duplicates(struct kb_duplicates *duplicates, struct kb_arena *scratch,
                        struct kb_images images, struct kb_likeness *likenesses);

#endif
