/* Command lines in which @FILE stands for the words in that file. */
#ifndef KB_BASE_RESPONSE_FILE_H
#define KB_BASE_RESPONSE_FILE_H

#include "base/arena.h"

/* `words` ends with NULL, and those after "--" stay as they are. `files` gets the paths of the
 * response files that were read. */
KB_MUST_CHECK kbundle_error *kb_expand_response_files(struct kb_arena *arena, char **words,
                                                      kb_names *expanded, kb_names *files);

#endif
