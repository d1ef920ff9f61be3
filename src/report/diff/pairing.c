#include "report/diff/pairing.h"

/* A trait that more items than this share tells little, and would make the work quadratic. */
enum {
    MAX_ITEMS_OF_TRAIT = 64
};

/* The items that have one trait. Those of the new side are a list of marks. */
struct kb_holders {
    struct kb_trait trait;
    size_t counts[2], last_items[2];
    const struct kb_mark *first_new;
};

/* A mark says that an item has a trait. */
struct kb_mark {
    size_t item;
    struct kb_holders *holders;
    const struct kb_mark *next;
};

struct candidate {
    double likeness;
    size_t items[2];
};

typedef KB_VECTOR(struct candidate) candidates;

bool kb_pairing_init(struct kb_pairing *pairing, struct kb_arena *arena, size_t old_count,
                     size_t new_count)
{
    *pairing = (struct kb_pairing){.arena = arena, .counts = {old_count, new_count}};
    for (size_t side = 0; side < 2; side++) {
        pairing->partners[side] = KB_NEW(arena, size_t, pairing->counts[side]);
        if (!pairing->partners[side])
            return false;
        for (size_t i = 0; i < pairing->counts[side]; i++)
            pairing->partners[side][i] = KB_MISSING;
    }
    return true;
}

size_t kb_next_unpaired(const struct kb_pairing *pairing, enum kb_side side, size_t first)
{
    while (first < pairing->counts[side] && pairing->partners[side][first] != KB_MISSING)
        first++;
    return first;
}

static struct kb_holders *holders_of(struct kb_round *round, struct kb_trait trait)
{
    size_t index = kb_map_get(&round->by_trait, &trait, sizeof trait);
    if (index != KB_MISSING)
        return round->holders.items[index];
    struct kb_holders *holders = KB_NEW(&round->arena, struct kb_holders, 1);
    if (!KB_PUSH(&round->arena, &round->holders, holders))
        return NULL;
    holders->trait = trait;
    kb_map_intern(&round->arena, &round->by_trait, &holders->trait, sizeof trait,
                  round->holders.count - 1);
    return holders;
}

void kb_pairing_add(struct kb_pairing *pairing, enum kb_side side, size_t item,
                    struct kb_trait trait)
{
    struct kb_round *round = &pairing->round;
    struct kb_holders *holders = trait.scope == KB_MISSING ? NULL : holders_of(round, trait);
    if (!holders || (holders->counts[side] && holders->last_items[side] == item))
        return;
    holders->counts[side]++;
    holders->last_items[side] = item;
    KB_PUSH(&round->arena, &round->marks[side], (struct kb_mark){item, holders, NULL});
}

static void link_new_marks(const struct kb_round *round)
{
    for (size_t i = round->marks[KB_AFTER].count; i--;) {
        struct kb_mark *mark = &round->marks[KB_AFTER].items[i];
        mark->next = mark->holders->first_new;
        mark->holders->first_new = mark;
    }
}

static void join(struct kb_pairing *pairing, size_t old_item, size_t new_item)
{
    if (pairing->partners[KB_BEFORE][old_item] == KB_MISSING &&
        pairing->partners[KB_AFTER][new_item] == KB_MISSING) {
        pairing->partners[KB_BEFORE][old_item] = new_item;
        pairing->partners[KB_AFTER][new_item] = old_item;
    }
}

static void end_round(struct kb_pairing *pairing)
{
    kb_arena_inherit_failure(pairing->arena, &pairing->round.arena);
    kb_arena_free(&pairing->round.arena);
    pairing->round = (struct kb_round){0};
}

static void pair_equals(struct kb_pairing *pairing, size_t max_holders)
{
    const struct kb_round *round = &pairing->round;
    link_new_marks(round);
    for (size_t i = 0; i < round->marks[KB_BEFORE].count; i++) {
        const struct kb_mark *mark = &round->marks[KB_BEFORE].items[i];
        struct kb_holders *holders = mark->holders;
        if (holders->first_new &&
            kb_max(holders->counts[KB_BEFORE], holders->counts[KB_AFTER]) <= max_holders) {
            join(pairing, mark->item, holders->first_new->item);
            holders->first_new = holders->first_new->next;
        }
    }
    end_round(pairing);
}

void kb_pair_in_order(struct kb_pairing *pairing)
{
    pair_equals(pairing, SIZE_MAX);
}

void kb_pair_if_unique(struct kb_pairing *pairing)
{
    pair_equals(pairing, 1);
}

static int most_alike_first(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    if (x->likeness != y->likeness)
        return x->likeness < y->likeness ? 1 : -1;
    size_t side = x->items[KB_BEFORE] == y->items[KB_BEFORE] ? KB_AFTER : KB_BEFORE;
    return kb_compare(x->items[side], y->items[side]);
}

/* Finds every pair with a trait in common. `new_totals` has the number of traits of each new item,
 * and `shared` is zeroed room for as many counts. */
static candidates find_candidates(struct kb_round *round, size_t *shared, const size_t *new_totals)
{
    const struct kb_mark *marks = round->marks[KB_BEFORE].items;
    size_t count = round->marks[KB_BEFORE].count;
    candidates found = {0};
    for (size_t first = 0, end; first < count; first = end) {
        size_t first_found = found.count;
        for (end = first; end < count && marks[end].item == marks[first].item; end++) {
            const struct kb_holders *holders = marks[end].holders;
            if (holders->counts[KB_AFTER] > MAX_ITEMS_OF_TRAIT)
                continue;
            for (const struct kb_mark *other = holders->first_new; other; other = other->next) {
                if (shared[other->item]++ == 0)
                    KB_PUSH(&round->arena, &found,
                            (struct candidate){0, {marks[first].item, other->item}});
            }
        }
        for (size_t i = first_found; i < found.count; i++) {
            size_t other = found.items[i].items[KB_AFTER];
            found.items[i].likeness =
                (double)shared[other] / (double)(end - first + new_totals[other]);
            shared[other] = 0;
        }
    }
    return found;
}

void kb_pair_by_likeness(struct kb_pairing *pairing)
{
    struct kb_round *round = &pairing->round;
    size_t *shared = KB_NEW(&round->arena, size_t, pairing->counts[KB_AFTER]);
    size_t *totals = KB_NEW(&round->arena, size_t, pairing->counts[KB_AFTER]);
    if (shared && totals) {
        link_new_marks(round);
        for (size_t i = 0; i < round->marks[KB_AFTER].count; i++)
            totals[round->marks[KB_AFTER].items[i].item]++;
        candidates found = find_candidates(round, shared, totals);
        kb_sort(found.items, found.count, sizeof *found.items, most_alike_first);
        for (size_t i = 0; i < found.count; i++)
            join(pairing, found.items[i].items[KB_BEFORE], found.items[i].items[KB_AFTER]);
    }
    end_round(pairing);
}
