/* The public enumerations have names, for the command line, specs and JSON output. */
#ifndef KB_MODEL_NAMES_H
#define KB_MODEL_NAMES_H

#include "base/error.h"

/* Finds the index of `name`, or fails with a list of the choices. NULL names are skipped. */
KB_MUST_CHECK kbundle_error *kb_parse_name(const char *name, const char *what,
                                           const char *const *names, size_t count, unsigned *value);

#endif
