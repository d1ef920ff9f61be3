#include "bytes/compare.h"

#include "bytes/cursor.h"

kbundle_error *kb_ranges_equal(struct kb_range a, struct kb_range b, bool *equal)
{
    char x[32 * KB_KIB], y[sizeof x];
    *equal = a.size == b.size;
    for (uint64_t done = 0; *equal && done < a.size; done += sizeof x) {
        size_t size = kb_min(a.size - done, sizeof x);
        KB_TRY(kb_range_read(a, done, x, size));
        KB_TRY(kb_range_read(b, done, y, size));
        *equal = memcmp(x, y, size) == 0;
    }
    return NULL;
}

kbundle_error *kb_ranges_equal_unpadded(struct kb_range a, struct kb_range b, bool *equal)
{
    KB_HOLD(held_a, a);
    KB_HOLD(held_b, b);
    uint64_t size = kb_min(a.size, b.size);
    struct kb_cursor rest;
    kb_cursor_init(&rest, kb_rest(a.size > size ? a : b, size));
    kb_skip_zeros(&rest);
    KB_TRY(kb_cursor_check(&rest, "the payload"));
    *equal = !kb_left(&rest);
    return *equal ? kb_ranges_equal(kb_subrange(a, 0, size), kb_subrange(b, 0, size), equal) : NULL;
}
