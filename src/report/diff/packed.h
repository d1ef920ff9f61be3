/*
 * Values as runs of bytes. A tree of values takes 56 bytes for each node, which is too much to keep
 * for every argument of every kernel of two releases. Packed, it is smaller, and equal trees are
 * equal bytes that need to be kept only once.
 *
 * Some strings start with the name of their kernel, as in "NAME.kd" or "NAME_param_0". That `name`
 * is left out, so that kernels which differ in nothing else pack alike. It may be NULL.
 */
#ifndef KB_REPORT_DIFF_PACKED_H
#define KB_REPORT_DIFF_PACKED_H

#include "base/value.h"

/* `omitted` is NULL, or lists keys of the map `value` and ends with NULL. Many values can point to
 * one string, so each copy counts against the limit of `budget`. */
void kb_pack(struct kb_buffer *bytes, const kbundle_value *value, const char *const *omitted,
             const char *name, struct kb_arena *budget);
/* The tree points into `bytes`. NULL gives NULL. */
const kbundle_value *kb_unpack_value(struct kb_arena *arena, const char *bytes, const char *name);

#endif
