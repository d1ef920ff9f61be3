/* The names that people know a kernel by. These functions keep no state, so any thread may call
 * them. */
#ifndef KB_BASE_KERNEL_NAME_H
#define KB_BASE_KERNEL_NAME_H

#include "base/arena.h"

/* These give the forms of enum kbundle_name_form, or a copy of the name if it has no such form, or
 * "" if the arena fails. */
const char *kb_demangle(struct kb_arena *arena, const char *name);
const char *kb_kernel_instance(struct kb_arena *arena, const char *name);
const char *kb_kernel_template(struct kb_arena *arena, const char *name);
/* Gives the base name of the source file, if the compiler has put it into the name; else NULL. */
const char *kb_kernel_source(struct kb_arena *arena, const char *name);

/* Whether one of the globs matches the name in any of its forms, or there are no globs. */
KB_MUST_CHECK kbundle_error *kb_match_kernel(const char *name, const char *const *globs,
                                             size_t count, bool *matches);

#endif
