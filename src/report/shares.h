/* Divides one payload among its kernels, their templates, or the sorts of its content. */
#ifndef KB_REPORT_SHARES_H
#define KB_REPORT_SHARES_H

#include "model/image.h"
#include "payload/payload.h"

struct kb_share {
    const char *name;
    const char *kernel; /* as stored, or NULL for bytes that are no kernel's */
    const char *part;   /* If not NULL, it is this part of what has the name. */
    /* A payload is compressed as a whole, so each share gets its proportion of the stored size. */
    uint64_t size, stored_size;
};

struct kb_shares {
    struct kb_arena arena;
    KB_VECTOR(struct kb_share) list;
    uint64_t size, stored_size; /* of the shares so far */
};

#define KB_SHARES(name) KB_CLEANUP(kb_shares_free) struct kb_shares name = {0}
void kb_shares_free(struct kb_shares *shares);

/* The shares add up to both sizes of the image. They may point into the payload, which is NULL if
 * it could not be read. */
KB_MUST_CHECK kbundle_error *kb_share_out(const kbundle_image *image,
                                          const kbundle_payload *payload,
                                          const struct kbundle_size_options *options,
                                          struct kb_shares *shares);

#endif
