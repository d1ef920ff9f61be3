/* Bytes as C source, for hosts whose objects kbundle cannot write, and the header that declares
 * embedded bytes. Both are C99 and also C++. `symbol` is an identifier. */
#ifndef KB_OBJECT_C_SOURCE_H
#define KB_OBJECT_C_SOURCE_H

#include "bytes/plan.h"

bool kb_is_name_of_c_source(const char *path);
/* Whether C or C++ reserves the word. */
bool kb_is_c_keyword(const char *word);

/* Defines SYMBOL and SYMBOL_size. `name` is that of `fd`, for errors. */
KB_MUST_CHECK kbundle_error *kb_write_c_source(const struct kb_plan *bytes, const char *symbol,
                                               unsigned alignment, int fd, const char *name);
void kb_append_c_header(struct kb_buffer *text, const char *symbol);

#endif
