/* Adds up a diff: by target, by template, and by what kernels need of a GPU. docs/json.md has the
 * keys. */
#ifndef KB_REPORT_DIFF_SUMMARY_H
#define KB_REPORT_DIFF_SUMMARY_H

#include "report/diff/changes.h"
#include "report/diff/partners.h"

/* Adds the row of a pair of files, either of which may be NULL. */
void kb_put_file_row(kbundle_value *rows, const struct kb_kept_file *const files[2],
                     uint64_t changes);
/* The kernels must have been compared. */
KB_MUST_CHECK kbundle_error *kb_summarize(const struct kb_partners *partners,
                                          struct kb_changes *changes, kbundle_value *map);

#endif
