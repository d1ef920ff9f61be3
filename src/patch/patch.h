/*
 * Patching puts new code into a file that is already built. Like pruning, it chooses an edit for
 * each image, has the rewriter carry them out, and checks the result before it gets its name.
 *
 * The host code stays as it is, and finds its kernels by name in whichever image the runtime
 * chooses. So most of the work is to make sure that the new code has what the old one had.
 */
#ifndef KB_PATCH_PATCH_H
#define KB_PATCH_PATCH_H

#include "format/rewrite/rewrite.h"
#include "patch/roster.h"

struct kb_patching {
    struct kb_rewriter rewriter;
    struct kb_rosters bundles; /* Of the rewriter's file. Each is read when it is needed. */
    kbundle_builder *builder;  /* It opens the payloads, and has the records of what is added. */
    /* What has been added, by "BUNDLE LABEL" and "BUNDLE GPU", and the GPUs alone. */
    struct kb_map added, added_gpus;
    kb_names gpus;
    size_t present_count; /* This many images of other files were not added: it had their like. */
};

/* Has an image replaced, unless the payload is what it has already. */
KB_MUST_CHECK kbundle_error *kb_replace_image(struct kb_patching *patching,
                                              const kbundle_image *old, struct kb_range payload);
/* Has each bundle gain the images for the targets that only its partner in `other` has. */
KB_MUST_CHECK kbundle_error *kb_add_build(struct kb_patching *patching, const kbundle_file *other);
/* After the last kb_add_build(): tells of the bundles that lack a GPU which others gained. */
KB_MUST_CHECK kbundle_error *kb_warn_of_bundles_left_out(struct kb_patching *patching);

/* Finds, for each bundle of `own`, the one of `other` that is built from the same source, or NULL.
 * All of both must have been read. Fails if a bundle of `other` has kernels and no partner. */
KB_MUST_CHECK kbundle_error *kb_pair_bundles(const struct kb_rosters *own,
                                             const struct kb_rosters *other,
                                             const struct kb_roster **partners);

/* Checks that new code can stand in `bundle`, beside or in place of what is there. `replaced` is
 * the old image's own variant, or NULL. `name` is that of the file which the code comes from. */
KB_MUST_CHECK kbundle_error *kb_check_new_code(const struct kb_rewriter *rewriter,
                                               const struct kb_roster *bundle,
                                               const struct kb_variant *replaced,
                                               const struct kb_variant *code, const char *name);

#endif
