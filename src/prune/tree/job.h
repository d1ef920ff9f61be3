/*
 * Pruning a tree: a directory or a package, with all the packages inside it.
 *
 * First every file is pruned and checked, and its new bytes wait in one nameless file. Then the
 * links and the manifests are brought into line, and the tree is checked as a whole. Nothing gets a
 * name before all that has succeeded.
 */
#ifndef KB_PRUNE_TREE_JOB_H
#define KB_PRUNE_TREE_JOB_H

#include "coverage/coverage.h"
#include "open/member.h"
#include "prune/savings.h"
#include "prune/tree/inventory.h"

/* These two are the rows of the report. docs/json.md describes their keys. */
struct kb_changed_file {
    const char *name, *action;
    uint64_t old_size, new_size;
};

struct kb_left_file {
    const char *name, *reason;
    const char *cause; /* of an error, or NULL */
    uint64_t size;
};

struct kb_tree_report {
    struct kb_savings savings;
    uint64_t file_count;
    KB_VECTOR(struct kb_changed_file) changed;
    KB_VECTOR(struct kb_left_file) left;
};

struct kb_tree_job {
    const char *name;
    const struct kbundle_prune_options *options;
    struct kb_pool pool;
    struct kbundle_open_options open; /* for the files that are found */
    struct kb_source *spool;
    struct kb_target *devices;     /* those to keep */
    bool *is_served, *has_matched; /* for each of --keep and of --drop */
    /* These have the per-GPU files and the removed ones, and those of them that stay. */
    struct kb_coverage before, after;
    bool has_code;
    bool is_failing; /* An error is on its way out, and has got its advice. */
    struct kb_tree_report report;
    /* These are set while a package is being pruned. */
    struct kb_unpacking *unpacking;
    size_t depth;
};

/* job.c */
#define KB_TREE_JOB(name) KB_CLEANUP(kb_job_free) struct kb_tree_job name = {0}
KB_MUST_CHECK kbundle_error *kb_job_init(struct kb_tree_job *job, const char *name,
                                         const struct kbundle_open_options *open,
                                         const struct kbundle_prune_options *options);
void kb_job_free(struct kb_tree_job *job);

KB_PRINTF(3, 4)
void kb_job_warn(const struct kb_tree_job *job, const char *name, const char *format, ...);
void kb_job_progress(const struct kb_tree_job *job, struct kbundle_progress progress);
/* Takes over an error about an item. If the job can go on, the item stays as it is, with a warning
 * and a row in the report, and this gives NULL. */
KB_MUST_CHECK kbundle_error *kb_job_excuse(struct kb_tree_job *job, const struct kb_item *item,
                                           kbundle_error *error);

/* What is written to `*fd` between these two calls becomes `*bytes`. */
KB_MUST_CHECK kbundle_error *kb_job_start_bytes(struct kb_tree_job *job, int *fd);
KB_MUST_CHECK kbundle_error *kb_job_end_bytes(struct kb_tree_job *job, struct kb_range *bytes);
KB_MUST_CHECK kbundle_error *kb_job_keep_bytes(struct kb_tree_job *job, const struct kb_plan *plan,
                                               struct kb_range *bytes);
/* Opens the item's `bytes`, or if it has none its file on disk. */
KB_MUST_CHECK kbundle_error *kb_job_open(const struct kb_tree_job *job, const struct kb_item *item,
                                         kbundle_file **file);

/* report.c */
/* Gives the item its fate, and a row in the report. */
void kb_job_change(struct kb_tree_job *job, struct kb_item *item, enum kb_fate fate,
                   const char *action);
void kb_job_leave(struct kb_tree_job *job, struct kb_left_file left);
/* Takes back the rows and counts that were added since `earlier` was copied from the job. */
void kb_job_take_back(struct kb_tree_job *job, const struct kb_tree_report *earlier);
/* `result` may be NULL. */
KB_MUST_CHECK kbundle_error *kb_job_describe(struct kb_tree_job *job, kbundle_result **result);

/* files.c */
/* Decides the fate of a regular file, which may be a package. */
KB_MUST_CHECK kbundle_error *kb_prune_item(struct kb_tree_job *job, struct kb_item *item,
                                           const kbundle_file *file);
/* Once all files have their fates, this brings the links and the manifests into line. */
KB_MUST_CHECK kbundle_error *kb_settle(struct kb_tree_job *job, struct kb_inventory *inventory);

/* release_check.c */
KB_MUST_CHECK kbundle_error *kb_note_offers(struct kb_tree_job *job, const kbundle_file *file,
                                            enum kb_fate fate);
/* Fails if the tree as a whole would serve a kept device less well than it did, or not at all. */
KB_MUST_CHECK kbundle_error *kb_check_release(struct kb_tree_job *job);

/* signatures.c */
void kb_warn_of_signatures(const struct kb_tree_job *job, struct kb_inventory *inventory);
/* Does the same for those that lie beside a file on disk which has been replaced. */
void kb_warn_of_signatures_beside(const struct kb_tree_job *job, const char *path);

/* package.c */
/* Gives `item` the fate and the new bytes of the package. */
KB_MUST_CHECK kbundle_error *kb_prune_package_item(struct kb_tree_job *job, struct kb_item *item,
                                                   const kbundle_file *package);

#endif
