/* MessagePack is a binary form of JSON's values. The C libraries for it allocate from declared
 * counts, or need as much glue as this is code. */
#ifndef KB_TEXT_MSGPACK_H
#define KB_TEXT_MSGPACK_H

#include "base/value.h"
#include "bytes/source.h"

struct kb_msgpack_options {
    const char *what; /* names the document in errors */
    /* Gives the key to keep a member under, or NULL to skip it. `depth` counts the maps and lists
     * around the member's map. */
    const char *(*choose_key)(const void *context, const char *key, unsigned depth);
    const void *context;
};

/* Reads one value, which only zeros may follow, into `arena`. Floats, binary values and
 * extensions become null. */
KB_MUST_CHECK kbundle_error *kb_msgpack_read(struct kb_range range,
                                             struct kb_msgpack_options options,
                                             struct kb_arena *arena, kbundle_value **root);

#endif
