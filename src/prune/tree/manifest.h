/*
 * A manifest is a file in which a package or an installation lists its other files, often with
 * their hashes and sizes. Only the rows of files that change are edited, and every other byte
 * stays, so the result looks as its own tools wrote it.
 */
#ifndef KB_PRUNE_TREE_MANIFEST_H
#define KB_PRUNE_TREE_MANIFEST_H

#include "prune/tree/job.h"
#include "text/text_file.h"

/* Whether a member of a package must be kept at hand, since it may have to be edited. */
bool kb_may_be_manifest(const char *path);
KB_MUST_CHECK kbundle_error *kb_update_manifests(struct kb_tree_job *job,
                                                 struct kb_inventory *inventory);

/* For the kinds of manifest -------------------------------------------------------------------- */

/* Failure is the arena's, and sticky. */
struct kb_manifest {
    struct kb_tree_job *job;
    const struct kb_inventory *inventory;
    const struct kb_item *item;
    int base_length; /* The paths in it start from so much of its own path. */
    struct kb_arena *arena;
    struct kb_text text;
    struct kb_plan edited; /* This stands for the text up to `done`. */
    const char *done;
};

/* What becomes of a path that a manifest lists. */
struct kb_listed {
    enum kb_fate fate;
    struct kb_item *file; /* the one that changes, perhaps behind a link */
    bool is_symbolic_link;
};

struct kb_listed kb_look_up(struct kb_manifest *manifest, const char *path);
/* The calls must come in the order of the text. */
void kb_replace_text(struct kb_manifest *manifest, const char *start, const char *end,
                     const char *text);
/* Gives where the next line starts, from the end of a line. */
const char *kb_after_line_end(const char *end);

/* wheel.c */
KB_MUST_CHECK kbundle_error *kb_edit_record(struct kb_manifest *manifest);
/* conda.c */
KB_MUST_CHECK kbundle_error *kb_edit_conda_json(struct kb_manifest *manifest);
KB_MUST_CHECK kbundle_error *kb_edit_conda_lines(struct kb_manifest *manifest);

#endif
