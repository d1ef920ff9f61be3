/* What a writer returns: the pieces of a file, in order. Payloads stay where they are until the
 * plan is run. Failure is the arena's, and sticky. */
#ifndef KB_BYTES_PLAN_H
#define KB_BYTES_PLAN_H

#include "base/buffer.h"
#include "bytes/source.h"

struct kb_plan {
    struct kb_arena *arena;
    KB_VECTOR(struct kb_piece) pieces;
    uint64_t size;
};

/* A new plan of just these bytes. */
struct kb_plan kb_plan_of(struct kb_arena *arena, struct kb_range range);

void kb_plan_bytes(struct kb_plan *plan, const void *data, size_t size);
void kb_plan_buffer(struct kb_plan *plan, const struct kb_buffer *buffer);
/* Leaves the buffer empty. */
void kb_plan_move_buffer(struct kb_plan *plan, struct kb_buffer *buffer);
void kb_plan_u64(struct kb_plan *plan, uint64_t value); /* little-endian */
void kb_plan_range(struct kb_plan *plan, struct kb_range range);
void kb_plan_zeros(struct kb_plan *plan, uint64_t count);
void kb_plan_align(struct kb_plan *plan, uint64_t alignment);
/* Literal bytes are not copied, so the arena of `other` must last as long as that of `plan`. */
void kb_plan_append(struct kb_plan *plan, const struct kb_plan *other);
/* The same, but the arena of `other` may be freed afterwards. */
void kb_plan_copy(struct kb_plan *plan, const struct kb_plan *other);

KB_MUST_CHECK kbundle_error *kb_plan_stream(const struct kb_plan *plan, struct kb_sink sink);
/* `name` is for errors. */
KB_MUST_CHECK kbundle_error *kb_plan_write(const struct kb_plan *plan, int fd, const char *name);
KB_MUST_CHECK kbundle_error *kb_range_write(struct kb_range range, int fd, const char *name);

#endif
