/*
 * Response files: on a command line, @FILE stands for the words in that file. Build systems use
 * them when a command would be too long for the system.
 */
#ifndef KB_BASE_RESPONSE_FILE_H
#define KB_BASE_RESPONSE_FILE_H

#include "base/arena.h"

/* `words` ends with NULL, and those after "--" stay as they are. `files` gets the paths of the
 * response files that were read. */
KB_MUST_CHECK kbundle_error *kb_expand_response_files(struct kb_arena *arena, char **words,
                                                      kb_names *expanded, kb_names *files);

#endif
