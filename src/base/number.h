/*
 * Parses the number of an option, so that the command line and policy files give the same errors.
 */
#ifndef KB_BASE_NUMBER_H
#define KB_BASE_NUMBER_H

#include "base/error.h"

/* Leaves `*number` alone if `text` is NULL. For an option whose name ends in "-size", the number
 * may end in K, M, G or T. */
KB_MUST_CHECK kbundle_error *kb_parse_number(const char *option, const char *text, uint64_t least,
                                             uint64_t most, uint64_t *number);

#endif
