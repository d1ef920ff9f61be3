#include "bytes/splice.h"

void kb_splice(struct kb_splices *splices, uint64_t offset, uint64_t size,
               const struct kb_plan *content)
{
    KB_PUSH(splices->arena, &splices->list, (struct kb_splice){offset, size, *content});
}

void kb_splice_u64(struct kb_splices *splices, uint64_t offset, uint64_t value)
{
    struct kb_plan number = {.arena = splices->arena};
    kb_plan_u64(&number, value);
    kb_splice(splices, offset, 8, &number);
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
