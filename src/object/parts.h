/* The parts of an edited section: where they go, and where that takes whatever points to them. */
#ifndef KB_OBJECT_PARTS_H
#define KB_OBJECT_PARTS_H

#include "object/host.h"

/* The largest power of two, up to `limit`, that divides all the offsets in their bitwise or. */
static inline uint64_t kb_common_alignment(uint64_t offsets, uint64_t limit)
{
    offsets |= limit;
    return offsets & -offsets;
}

/* The last part that starts at `offset` or before; else NULL. */
struct kb_moved_part *kb_part_at(const kb_moved_parts *parts, uint64_t offset);
/* The part whose start the slot holds, or whose end if it marks that; else NULL. */
struct kb_moved_part *kb_part_of_slot(const struct kb_section_edit *edit,
                                      const struct kb_slot *slot);
/* The offset up to which only padding follows a part. */
uint64_t kb_end_of_padding(const struct kb_section_edit *edit, const struct kb_moved_part *part);
/* They are gone if each of them is. */
enum kb_fate kb_fate_of_parts(const kb_moved_parts *parts);

/* Gives the parts their old content, adds parts for data between them, and freezes all that have no
 * slot. */
KB_MUST_CHECK kbundle_error *kb_complete_parts(struct kb_section_edit *edit,
                                               struct kb_arena *arena);

/* What kb_place_parts() gives if a part is in the way of one that must stay. */
#define KB_DOES_NOT_FIT UINT64_MAX

/* These set the new offsets, and give the size of all. The order stays. The first puts the parts
 * back to back, to be loaded at `address`. The second leaves those in place whose mobility is
 * `fixed_from` or a later one. */
uint64_t kb_pack_parts(const kb_moved_parts *parts, uint64_t address);
uint64_t kb_place_parts(const struct kb_section_edit *edit, enum kb_mobility fixed_from);
/* Fills an empty plan with `size` bytes: the parts at their new offsets, and zeros. */
void kb_plan_parts(struct kb_plan *plan, const kb_moved_parts *parts, uint64_t size);

/* Turns an old offset and size in the section into new ones. Gives false if either end lies outside
 * it, or inside a part that changes. The padding after a part counts as its end. */
bool kb_follow_bytes(const struct kb_section_edit *edit, uint64_t *offset, uint64_t *size);

#endif
