/* A rewritten file may replace the only copy of the old one. So it goes to a file without a name,
 * and gets its name only once it has been read back and checked. */
#ifndef KB_PRUNE_SAVE_H
#define KB_PRUNE_SAVE_H

#include "format/rewrite/rewrite.h"

/* A path, or else a descriptor. With neither, nothing is written. */
struct kb_destination {
    const char *path;
    int fd;
    bool is_in_place;
};

/* This must be asked before the work starts. If a build replaced the input meanwhile, its path
 * would seem to be another file's, and the build's work would be overwritten. */
struct kb_destination kb_destination_of(const kbundle_file *input, const char *path, int fd);

/* The output gets the input's mode. */
KB_MUST_CHECK kbundle_error *kb_save_rewrite(struct kb_rewriter *rewriter,
                                             const struct kb_rewrite *result,
                                             struct kb_destination to);
/* Does the same with new bytes for `input` that have been checked already. */
KB_MUST_CHECK kbundle_error *kb_save_checked(const kbundle_file *input,
                                             const struct kb_rewrite *result,
                                             struct kb_destination to);

/* Writes at the position of `fd`, which is the end of a regular file, and checks what it wrote. */
KB_MUST_CHECK kbundle_error *kb_write_checked(struct kb_rewriter *rewriter,
                                              const struct kb_plan *plan, int fd, const char *name);

/* Gives a new file the owner and the group of an old one, as far as that is allowed, and returns
 * the mode for it. That has set-ID bits only if they still mean the same. The file is `path` from
 * AT_FDCWD, or `fd` itself if the path is empty. */
mode_t kb_inherit_owner(int fd, const char *path, const struct stat *old);

#endif
