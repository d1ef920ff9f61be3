/* C++ names in readable form, by way of the C++ runtime, which is loaded on first use. */
#ifndef KB_CLI_DEMANGLE_H
#define KB_CLI_DEMANGLE_H

#include "base/arena.h"

struct demangler {
    void *library;
    char *(*demangle)(const char *name, char *buffer, size_t *size, int *status);
};

KB_MUST_CHECK kbundle_error *demangler_open(struct demangler *demangler);
void demangler_close(struct demangler *demangler);
/* A name that is not mangled comes back as it is. */
const char *demangle(const struct demangler *demangler, struct kb_arena *arena, const char *name);

#endif
