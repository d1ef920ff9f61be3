/* Changes to a range, collected in any order and then made into a plan. Offsets are those of the
 * unchanged range. Failure is the arena's, and sticky. */
#ifndef KB_BYTES_SPLICE_H
#define KB_BYTES_SPLICE_H

#include "bytes/plan.h"

struct kb_splice {
    uint64_t offset, size; /* of what is replaced */
    struct kb_plan content;
};

struct kb_splices {
    struct kb_arena *arena;
    KB_VECTOR(struct kb_splice) list;
};

void kb_splice(struct kb_splices *splices, uint64_t offset, uint64_t size,
               const struct kb_plan *content);
/* These overwrite 8 bytes, or fewer, with a little-endian number. */
void kb_splice_number(struct kb_splices *splices, uint64_t offset, size_t size, uint64_t value);
void kb_splice_u64(struct kb_splices *splices, uint64_t offset, uint64_t value);

/* Where the byte at `offset` ends up; for one that is replaced, where its replacement starts. */
uint64_t kb_spliced_offset(const struct kb_splices *splices, uint64_t offset);

/* Adds the changed range to a plan. Splices that overlap are blamed on the input. */
KB_MUST_CHECK kbundle_error *kb_plan_spliced(struct kb_plan *plan, struct kb_range range,
                                             struct kb_splices *splices);

/* Adds a part of the changed range to a plan, and cancels the splices that start in it. They must
 * have been sorted by offset. */
KB_MUST_CHECK kbundle_error *kb_take_spliced(struct kb_plan *plan, struct kb_range range,
                                             struct kb_splices *splices, uint64_t offset,
                                             uint64_t size);
/* Whether one of the sorted splices starts in that part of the range. */
bool kb_is_spliced(const struct kb_splices *splices, uint64_t offset, uint64_t size);

#endif
