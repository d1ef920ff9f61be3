/* MessagePack, as much as AMDGPU metadata needs. The C libraries for it allocate from declared
 * counts, or need as much glue as this is code. */
#ifndef KB_TEXT_MSGPACK_H
#define KB_TEXT_MSGPACK_H

#include "base/value.h"
#include "bytes/source.h"

/* Whether to keep a member of a map that has `depth` maps and lists around it. */
typedef bool kb_member_filter(const char *key, unsigned depth);

/* Reads one value into `arena`. Map keys lose a leading dot, and binary and extension values
 * become null. */
KB_MUST_CHECK kbundle_error *kb_msgpack_read(struct kb_range range, kb_member_filter *is_wanted,
                                             struct kb_arena *arena, kbundle_value **root);

#endif
