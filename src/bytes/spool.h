/* Bytes that have been made, such as compressed frames, wait in their pool's spool until they are
 * written. One spool takes them all, so that a job needs one temporary file however many it makes.
 * No other thread may use the spool while something is added. */
#ifndef KB_BYTES_SPOOL_H
#define KB_BYTES_SPOOL_H

#include "bytes/plan.h"

#define KB_SPOOL_NAME "a temporary file"
/* An empty store that moves to a temporary file once it is no longer small. */
#define KB_SPOOL_STORE ((struct kb_store){.memory_limit = 2 * KB_MIB})

/* The store may be left empty, and is still the caller's to free. */
KB_MUST_CHECK kbundle_error *kb_spool_store(struct kb_pool *pool, struct kb_store *store,
                                            struct kb_range *bytes);
KB_MUST_CHECK kbundle_error *kb_spool_plan(struct kb_pool *pool, const struct kb_plan *plan,
                                           struct kb_range *bytes);
/* Moves what the buffer holds to the spool, and appends it to the plan. */
KB_MUST_CHECK kbundle_error *kb_spool_buffer(struct kb_pool *pool, struct kb_buffer *buffer,
                                             struct kb_plan *plan);

#endif
