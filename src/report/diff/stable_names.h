/* Names of kernels and files, less the parts that change from one build to the next. The results
 * are only for comparing with each other. */
#ifndef KB_REPORT_DIFF_STABLE_NAMES_H
#define KB_REPORT_DIFF_STABLE_NAMES_H

#include "base/buffer.h"

/* Appends a symbol, or source text with symbols in it, without the hashes by which compilers keep
 * the internal names of different source files apart. */
void kb_append_stable_symbol(struct kb_buffer *stable, const char *text);

/* Appends a path without its version numbers. The numbers of GPUs stay. */
void kb_append_stable_path(struct kb_buffer *stable, const char *path);

#endif
