/* Pruning has three steps: choose an edit for each image, have the rewriter carry them out, and
 * check the result before it gets its name. */
#ifndef KB_PRUNE_PRUNE_H
#define KB_PRUNE_PRUNE_H

#include "prune/save.h"

/* Copies the caller's options, and checks that they go together. */
KB_MUST_CHECK kbundle_error *kb_read_prune_options(struct kbundle_prune_options *options,
                                                   const struct kbundle_prune_options *given);
/* This is kbundle_prune() and kbundle_prune_fd() for a package. See tree/job.h. */
KB_MUST_CHECK kbundle_error *kb_prune_package(const kbundle_file *package, struct kb_destination to,
                                              const struct kbundle_prune_options *options,
                                              kbundle_result **result);

/* One file on its way through the first two steps. The caller sets the first three members. */
struct kb_pruning {
    const kbundle_file *file;
    const struct kbundle_prune_options *options;
    bool is_in_tree; /* It is one of the files of a directory or package. */
    kbundle_file *unsearched;
    struct kb_rewriter rewriter;
    struct kb_rewrite result;
};

KB_MUST_CHECK kbundle_error *kb_pruning_choose(struct kb_pruning *pruning);
KB_MUST_CHECK kbundle_error *kb_pruning_plan(struct kb_pruning *pruning);
void kb_pruning_free(struct kb_pruning *pruning);

/* Counts the embedded images that pruning does not look at. They cannot be moved, since nothing
 * tells how the program finds them. */
size_t kb_count_left_alone(const kbundle_file *file);
KB_NEW_ERROR kbundle_error *kb_nothing_left(const kbundle_file *file);

/* Marks the images to drop, and checks that each bundle keeps something. In a tree, a bundle need
 * not keep what it never had. */
KB_MUST_CHECK kbundle_error *kb_choose_images(struct kb_rewriter *rewriter,
                                              const struct kbundle_prune_options *options,
                                              bool is_in_tree);
/* Whether --keep takes the image for the device. */
bool kb_may_need(const struct kb_target *device, const kbundle_image *image);
/* Whether the file is nothing but device code, and all of that is to be dropped. */
bool kb_would_vanish(const struct kb_rewriter *rewriter);
/* Marks those of a bundle's images that the device would choose, under any setting that its name
 * leaves open. Marks that are there already stay. */
KB_MUST_CHECK kbundle_error *kb_mark_best(const struct kb_target *device, struct kb_images images,
                                          bool *is_best);
/* Names the entries and kernels that only dropped images of a bundle have. */
KB_MUST_CHECK kbundle_error *kb_warn_of_lost_kernels(const struct kb_rewriter *rewriter);

/* Has each kept image that has debug sections replaced by one without. */
KB_MUST_CHECK kbundle_error *kb_strip_images(struct kb_rewriter *rewriter);
/* `whole` is the rewriter's file, or the same with the embedded code that the rewriter leaves. */
KB_MUST_CHECK kbundle_error *kb_warn_of_debug_left(const struct kb_rewriter *rewriter,
                                                   const kbundle_file *whole);

/* Fails if the rewritten file was compressed in a way that its own runtime may not read. */
KB_MUST_CHECK kbundle_error *kb_refuse_unreadable_forms(const struct kb_rewriter *rewriter);

/* Fails unless a linked output hands its runtime the counterparts of what the input did. */
KB_MUST_CHECK kbundle_error *kb_compare_registered(const kbundle_file *input,
                                                   const kbundle_file *output);
/* Reads back what was written to `fd`. It must hold just the kept images, with their payloads, be
 * as loadable as the input, and have no error under `verify` that the input does not have. */
KB_MUST_CHECK kbundle_error *kb_check_pruned(struct kb_rewriter *rewriter, int fd,
                                             const char *name);

#endif
