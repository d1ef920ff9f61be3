/* What pruning did to one file or to many, for the report. */
#ifndef KB_PRUNE_SAVINGS_H
#define KB_PRUNE_SAVINGS_H

#include "format/rewrite/rewrite.h"

struct kb_tally {
    const char *target;
    size_t kept, dropped;
};

/* Failure is the arena's, and sticky. */
struct kb_savings {
    struct kb_arena *arena;
    bool has_changed;
    uint64_t old_size, new_size;
    uint64_t stripped, embedded, embedded_size;
    KB_VECTOR(struct kb_tally) tallies; /* for each target of each file */
    kb_compressed_forms forms;          /* of each file */
};

/* PTX and LTO code share their targets with cubins, so they go by nvcc's names, as in --drop. */
const char *kb_target_name(const kbundle_image *image);

void kb_savings_add_embedded(struct kb_savings *savings, const kbundle_file *file);
void kb_savings_add_edits(struct kb_savings *savings, const struct kb_rewriter *rewriter);

/* Makes a new result, with the keys that the reports of files and of trees share. */
KB_MUST_CHECK kbundle_error *kb_savings_describe(const struct kb_savings *savings, const char *name,
                                                 kbundle_result **result);

#endif
