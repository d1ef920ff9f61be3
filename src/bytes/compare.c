#include "bytes/compare.h"

#include "bytes/cursor.h"
#include "bytes/decode.h"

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

static const struct kb_unit *lone_unit(struct kb_range range)
{
    const struct kb_unit *unit = kb_unit_of(range);
    return unit && range.size == unit->size && !unit->prefix.size ? unit : NULL;
}

kbundle_error *kb_are_stored_alike(struct kb_range a, struct kb_range b, bool *are_alike)
{
    const struct kb_unit *x = lone_unit(a), *y = lone_unit(b);
    *are_alike = false;
    if (!x || !y || x->codec != y->codec || x->size != y->size)
        return NULL;
    KB_HOLD(held_x, x->stored);
    KB_HOLD(held_y, y->stored);
    return kb_ranges_equal(x->stored, y->stored, are_alike);
}
