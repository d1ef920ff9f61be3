/* A rewritten file may replace the only copy of the old one. So it goes to a file without a name,
 * and gets its name only once it has been read back and checked. */
#ifndef KB_PRUNE_SAVE_H
#define KB_PRUNE_SAVE_H

#include "format/rewrite/rewrite.h"

/* Writes to `path`, which may lead to the rewriter's own file, or else to `fd`. With neither a path
 * nor a descriptor, nothing is written. The output gets the input's mode. */
KB_MUST_CHECK kbundle_error *kb_save_rewrite(struct kb_rewriter *rewriter,
                                             const struct kb_rewrite *result, const char *path,
                                             int fd);
/* Does the same with new bytes for `input` that have been checked already. */
KB_MUST_CHECK kbundle_error *kb_save_checked(const kbundle_file *input,
                                             const struct kb_rewrite *result, const char *path,
                                             int fd);

/* Writes at the position of `fd`, which is the end of a regular file, and checks what it wrote. */
KB_MUST_CHECK kbundle_error *kb_write_checked(struct kb_rewriter *rewriter,
                                              const struct kb_plan *plan, int fd, const char *name);
bool kb_leads_to_input(const char *path, const kbundle_file *file);

#endif
