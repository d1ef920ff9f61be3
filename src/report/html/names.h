/* What a page calls a release and its files. It is for other people, so it does not tell where on
 * this machine they lay. */
#ifndef KB_REPORT_HTML_NAMES_H
#define KB_REPORT_HTML_NAMES_H

#include "base/arena.h"

/* Each gives NULL if the arena fails. The directory is the start that the names of all files
 * share, which for a single directory or package is its whole path. */
const char *kb_page_title(struct kb_arena *arena, const kbundle_release *release);
const char *kb_page_directory(struct kb_arena *arena, const kbundle_release *release);

const char *kb_page_file_name(const char *name, const char *directory);

#endif
