#include "bytes/table_limit.h"

#include "bytes/decode.h"

enum {
    MEMORY_PER_BYTE = 32,
    CREDIBLE_RATIO = 64, /* of compression */
    FREE_READS = 4,      /* on each byte, since containers nest */
};

static uint64_t weight(struct kb_range range)
{
    const struct kb_unit *unit = kb_unit_of(range);
    if (!unit)
        return range.size;
    return kb_min(range.size, CREDIBLE_RATIO * kb_stored_size(range) + weight(unit->prefix));
}

void kb_limit_tables(struct kb_arena *arena, struct kb_range input)
{
    /* Bytes without a pool are of our own making. */
    if (!input.source || !input.source->pool)
        return;
    uint64_t allowance = kb_min(input.source->pool->options.max_table_size, INT64_MAX);
    arena->limit = kb_max(arena->limit, arena->total + allowance) + MEMORY_PER_BYTE * weight(input);
    arena->free_reading += FREE_READS * weight(input);
}

kbundle_error *kb_charge_for_reading(struct kb_arena *arena, struct kb_range part)
{
    uint64_t stored_size = kb_stored_size(part);
    if (stored_size <= arena->free_reading)
        arena->free_reading -= stored_size;
    else
        kb_arena_charge(arena, part.size);
    return kb_arena_check(arena);
}
