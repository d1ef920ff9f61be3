/* Containers back to back, as in a section or a file, and what prunes each kind of them. */
#ifndef KB_PRUNE_SEQUENCE_H
#define KB_PRUNE_SEQUENCE_H

#include "prune/pruner.h"

struct kb_container {
    /* Where it was and where it goes, from the start of the sequence. */
    uint64_t old_offset, new_offset;
    struct kb_range bytes;
    struct kb_pruned pruned;
    bool is_packed; /* its readers take no padding before it */

    /* An offload bundle's plan is plain until the whole sequence is compressed. */
    bool is_to_be_compressed;
    unsigned ccob_version; /* 0 for the lowest that fits */
};

struct kb_sequence {
    struct kb_pruned pruned;
    KB_VECTOR(struct kb_container) containers;
};

/* Containers keep the alignment that they all have, up to `alignment`. */
KB_MUST_CHECK kbundle_error *kb_prune_sequence(struct kb_pruner *pruner, struct kb_range bytes,
                                               struct kb_images images, uint64_t alignment,
                                               struct kb_sequence *sequence);

/* Sets `container->pruned`, which starts as KB_UNCHANGED. `stored` has the entries of LLVM's
 * containers, and does not outlive the call. */
typedef kbundle_error *kb_container_pruner(struct kb_pruner *pruner, struct kb_container *container,
                                           struct kb_images images, const struct kb_stored *stored);

kb_container_pruner kb_prune_offload_bundle, kb_prune_offload_binary, kb_prune_cuda_fatbin,
    kb_prune_syclbin, kb_prune_kb;

/* Compresses the bundles that are marked for it, in parallel. */
KB_MUST_CHECK kbundle_error *kb_compress_bundles(struct kb_pruner *pruner,
                                                 struct kb_sequence *sequence);

/* The largest power of two, up to `limit`, that divides all the offsets in their bitwise or. */
static inline uint64_t kb_common_alignment(uint64_t offsets, uint64_t limit)
{
    offsets |= limit;
    return offsets & -offsets;
}

#endif
