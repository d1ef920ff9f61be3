/* MessagePack is a binary form of JSON's values. The C libraries for it allocate from declared
 * counts, or need as much glue as this is code. */
#ifndef KB_TEXT_MSGPACK_H
#define KB_TEXT_MSGPACK_H

#include "base/value.h"
#include "bytes/source.h"

struct kb_msgpack_options {
    const char *what; /* names the document in errors */
    /* Gives the key to keep a member under, or NULL to skip it. `depth` counts the maps and lists
     * around the member's map. If this is NULL, all members are kept. A repeated key may be
     * asked about only once. */
    const char *(*choose_key)(const void *context, const char *key, unsigned depth);
    const void *context;
};

bool kb_starts_msgpack_map(const struct kb_head *head);

/* Reads one value, which only zeros may follow, into `arena`. What JSON has no form for is not an
 * error: an integer key becomes its digits, a member with any other key that is no string is left
 * out, and binary values, extensions and what is nested too deep become null. */
KB_MUST_CHECK kbundle_error *kb_msgpack_read(struct kb_range range,
                                             struct kb_msgpack_options options,
                                             struct kb_arena *arena, kbundle_value **root);

#endif
