/* What `kbundle prune` says about a directory or package, while it works and at the end. */
#ifndef KB_CLI_PRUNE_TREE_H
#define KB_CLI_PRUNE_TREE_H

#include "base/map.h"
#include "cli/cli.h"

/* Progress and warnings share standard error, so one must make way for the other. */
struct commentary {
    struct kb_arena arena;
    struct kb_map kinds; /* of warnings */
    KB_VECTOR(size_t) counts;
    size_t withheld;
    bool has_line;         /* The terminal shows a line of progress. */
    uint64_t next_line_at; /* in milliseconds */
};

/* Sets the callbacks in `options`. */
void begin_commentary(struct commentary *commentary, struct kbundle_prune_options *options);
void end_commentary(struct commentary *commentary);

/* Appends nothing for the result of a single file. */
void append_tree_report(struct cli *cli, struct kb_buffer *text, const kbundle_value *result);

#endif
