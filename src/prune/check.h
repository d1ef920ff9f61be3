/* What is checked of a pruned file before it gets its name. */
#ifndef KB_PRUNE_CHECK_H
#define KB_PRUNE_CHECK_H

#include "prune/pruner.h"

/* The output must hold just the kept images, with their payloads; if it is linked, its segments
 * must map its sections. Fills in `origins`: for each of its images, the input's. */
KB_MUST_CHECK kbundle_error *kb_check_pruned(struct kb_pruner *pruner, const kbundle_file *output,
                                             const kbundle_image ***origins);

/* Warns of the faults that `verify` finds in the input too, and fails on any other error. */
KB_MUST_CHECK kbundle_error *kb_compare_findings(struct kb_pruner *pruner,
                                                 const kbundle_image *const *origins,
                                                 const kbundle_report *of_input,
                                                 const kbundle_report *of_output);

/* Puts the blame for an error in the output where it belongs. Passes NULL through. */
KB_MUST_CHECK kbundle_error *kb_pruning_fault(const struct kb_pruner *pruner, kbundle_error *error);

#endif
