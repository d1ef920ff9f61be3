/*
 * Finds where a payload ends that lies among other data. None of their formats states a length,
 * so each has a function that follows its structure as far as that goes. The payload's reader then
 * decides whether those bytes are sound.
 */
#ifndef KB_PAYLOAD_EXTENT_H
#define KB_PAYLOAD_EXTENT_H

#include "bytes/magics.h"
#include "payload/payload.h"

struct kb_extent {
    uint64_t size;  /* It stays 0 unless the bytes may be a whole payload. */
    uint64_t reach; /* So many bytes were read to learn that. */
};

/* The range starts with the format's magic, and is held. Damage is not an error here. */
typedef kbundle_error *kb_measurer(struct kb_range rest, struct kb_extent *extent);
kb_measurer kb_measure_spirv, kb_measure_bitcode, kb_measure_elf_code, kb_measure_intel_archive,
    kb_measure_ptx;

/* Adds the magics of all that kb_find_payload() knows. */
void kb_add_payload_magics(struct kb_arena *arena, struct kb_magics *magics);

/* Looks for sound device code whose magic is at `offset` in `room`, where `head` was read. If there
 * is some, this sets `*payload` and `*bytes`. `*wasted` tells how many other bytes it has read. */
KB_MUST_CHECK kbundle_error *kb_find_payload(struct kb_range room, uint64_t offset,
                                             const struct kb_head *head, kbundle_payload **payload,
                                             struct kb_range *bytes, uint64_t *wasted);

/* For ptx_extent.c: the extent of the statements with which a text starts. */
kb_measurer kb_measure_ptx_statements;
/* Counts the bytes at the end of a range that are the opening comments of PTX which follows. */
KB_MUST_CHECK kbundle_error *kb_measure_ptx_banner(struct kb_range before, uint64_t *size);

#endif
