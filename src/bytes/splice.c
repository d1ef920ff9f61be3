#include "bytes/splice.h"

#include "base/sorted.h"

void kb_splice(struct kb_splices *splices, uint64_t offset, uint64_t size,
               const struct kb_plan *content)
{
    KB_PUSH(splices->arena, &splices->list, (struct kb_splice){offset, size, *content});
}

void kb_splice_number(struct kb_splices *splices, uint64_t offset, size_t size, uint64_t value)
{
    struct kb_plan number = {.arena = splices->arena};
    uint8_t bytes[sizeof value];
    kb_store_le(bytes, size, value);
    kb_plan_bytes(&number, bytes, size);
    kb_splice(splices, offset, size, &number);
}

void kb_splice_u64(struct kb_splices *splices, uint64_t offset, uint64_t value)
{
    kb_splice_number(splices, offset, sizeof value, value);
}

uint64_t kb_spliced_offset(const struct kb_splices *splices, uint64_t offset)
{
    uint64_t result = offset;
    for (size_t i = 0; i < splices->list.count; i++) {
        const struct kb_splice *splice = &splices->list.items[i];
        if (offset >= splice->offset + splice->size)
            result += splice->content.size - splice->size;
        else if (offset > splice->offset)
            result -= offset - splice->offset;
    }
    return result;
}

static bool is_cancelled(const struct kb_splice *splice)
{
    return !splice->size && !splice->content.size;
}

static int by_place(const void *a, const void *b)
{
    const struct kb_splice *x = a, *y = b;
    return x->offset != y->offset ? kb_compare(x->offset, y->offset) : kb_compare(x->size, y->size);
}

kbundle_error *kb_plan_spliced(struct kb_plan *plan, struct kb_range range,
                               struct kb_splices *splices)
{
    KB_TRY(kb_arena_check(splices->arena));
    kb_sort(splices->list.items, splices->list.count, sizeof(struct kb_splice), by_place);
    uint64_t done = 0;
    for (size_t i = 0; i < splices->list.count; i++) {
        const struct kb_splice *splice = &splices->list.items[i];
        if (is_cancelled(splice))
            continue;
        if (splice->offset < done || !kb_fits(splice->offset, splice->size, range.size))
            return kb_damaged(range, kb_min(splice->offset, range.size),
                              "two parts of the file overlap");
        kb_plan_range(plan, kb_subrange(range, done, splice->offset - done));
        kb_plan_append(plan, &splice->content);
        done = splice->offset + splice->size;
    }
    kb_plan_range(plan, kb_rest(range, done));
    return kb_arena_check(plan->arena);
}

static size_t count_before(const struct kb_splices *splices, uint64_t offset)
{
    return offset ? kb_count_up_to(KB_BY(&splices->list, offset), offset - 1) : 0;
}

bool kb_is_spliced(const struct kb_splices *splices, uint64_t offset, uint64_t size)
{
    size_t next = count_before(splices, offset), end = count_before(splices, offset + size);
    while (next < end && is_cancelled(&splices->list.items[next]))
        next++;
    return next < end;
}

kbundle_error *kb_take_spliced(struct kb_plan *plan, struct kb_range range,
                               struct kb_splices *splices, uint64_t offset, uint64_t size)
{
    struct kb_splices own = {.arena = splices->arena};
    size_t end = count_before(splices, offset + size);
    for (size_t i = count_before(splices, offset); i < end; i++) {
        struct kb_splice *splice = &splices->list.items[i];
        kb_splice(&own, splice->offset - offset, splice->size, &splice->content);
        *splice = (struct kb_splice){.offset = splice->offset};
    }
    return kb_plan_spliced(plan, kb_subrange(range, offset, size), &own);
}
