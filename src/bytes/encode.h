/* zstd compression. The bytes depend on the input, the settings and the build of zstd, and never on
 * the number of threads. */
#ifndef KB_BYTES_ENCODE_H
#define KB_BYTES_ENCODE_H

#include "bytes/hash.h"
#include "bytes/plan.h"

#define KB_DEFAULT_LEVEL 3
#define KB_MAX_LEVEL 22

/* One frame to be made, which states its content size. */
struct kb_frame {
    struct kb_plan content;
    struct kb_range prefix;
    bool long_distance; /* implied by a prefix */
    bool is_alone; /* it is all that there is to do, so threads should share it if it is large */
    struct kb_hash *content_hash; /* if not NULL, is given the content on its way */
    /* Results: */
    struct kb_range stored;
    struct kb_digest stored_digest;
};

/* Makes the frames in parallel. They wait in the spool of `pool` until they are written. */
KB_MUST_CHECK kbundle_error *kb_compress(struct kb_pool *pool, struct kb_frame *frames,
                                         size_t count, unsigned level, unsigned threads);

#endif
