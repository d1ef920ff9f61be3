/* MessagePack, as much as AMDGPU metadata needs. The C libraries for it allocate from declared
 * counts, or need as much glue as this is code. */
#ifndef KB_PAYLOAD_MSGPACK_H
#define KB_PAYLOAD_MSGPACK_H

#include "base/value.h"
#include "io/cursor.h"

/* Reads one value into `arena`. Map keys lose a leading dot. Members whose key is `skipped`,
 * which may be NULL, are passed over; binary and extension values become null. */
KB_MUST_CHECK kbundle_error *kb_msgpack_read(struct kb_range range, const char *skipped,
                                             struct kb_arena *arena, kbundle_value **root);

#endif
