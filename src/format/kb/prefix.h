/*
 * Choosing, for each payload of a bundle, the relative to compress it against.
 *
 * Kinship is measured on the bytes, not guessed from target names, so it also finds the kernels
 * of a SYCL program that share a library. A sketch keeps, for each of a few hundred classes of
 * 32-byte windows, the largest hash seen; two payloads agree in about the share of classes that
 * they have of their windows in common.
 */
#ifndef KB_FORMAT_KB_PREFIX_H
#define KB_FORMAT_KB_PREFIX_H

#include "bytes/store.h"

enum {
    KB_SKETCH_CLASSES = 512,
    KB_MAX_RELATIVES = 64,
};

struct kb_sketch {
    uint64_t size;
    uint8_t sample_mask;
    uint16_t best[KB_SKETCH_CLASSES]; /* 0 for a class not seen */
};

/* Takes a payload's bytes into a zeroed sketch. `smallest` is the least size among the payloads
 * whose sketches will be compared. */
struct kb_sink kb_sketch_sink(struct kb_sketch *sketch, uint64_t smallest);

/* Sets `prefixes[i]` to the index of the prefix for payload i, or to i for none. No chain is more
 * than two long. `count` is at most KB_MAX_RELATIVES. */
void kb_choose_prefixes(const struct kb_sketch *sketches, size_t count, size_t *prefixes);

#endif
