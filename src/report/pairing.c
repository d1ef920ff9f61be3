#include "report/pairing.h"

/* A trait that more items than this share tells little, and would make the work quadratic. */
enum {
    MAX_ITEMS_OF_TRAIT = 64
};

typedef KB_VECTOR(size_t) item_list;

/* The index lists, for each trait, the items of the new side that have it. */
struct index {
    struct kb_map by_text;
    KB_VECTOR(item_list) lists;
};

struct candidate {
    double likeness;
    size_t items[2];
};

typedef KB_VECTOR(struct candidate) candidates;

kbundle_error *kb_pairing_init(struct kb_pairing *pairing, struct kb_arena *arena, size_t old_count,
                               size_t new_count)
{
    *pairing = (struct kb_pairing){.arena = arena, .counts = {old_count, new_count}};
    for (size_t side = 0; side < 2; side++) {
        pairing->partners[side] = KB_NEW(arena, size_t, pairing->counts[side]);
        if (!pairing->partners[side])
            return kb_arena_error(arena);
        for (size_t i = 0; i < pairing->counts[side]; i++)
            pairing->partners[side][i] = KB_MISSING;
    }
    return NULL;
}

void kb_pairing_add(struct kb_pairing *pairing, enum kb_side side, size_t item, const char *trait)
{
    if (pairing->partners[side][item] == KB_MISSING)
        KB_PUSH(pairing->arena, &pairing->traits[side], (struct kb_trait){item, trait});
}

static struct index index_new_side(const struct kb_pairing *pairing)
{
    struct kb_arena *arena = pairing->arena;
    struct index index = {0};
    for (size_t i = 0; i < pairing->traits[KB_AFTER].count; i++) {
        const struct kb_trait *trait = &pairing->traits[KB_AFTER].items[i];
        size_t list = kb_map_add(arena, &index.by_text, trait->text, index.lists.count);
        if (list == index.lists.count && !KB_PUSH(arena, &index.lists, (item_list){0}))
            break;
        KB_PUSH(arena, &index.lists.items[list], trait->item);
    }
    return index;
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
    pairing->traits[KB_BEFORE].count = pairing->traits[KB_AFTER].count = 0;
}

void kb_pair_in_order(struct kb_pairing *pairing)
{
    struct index index = index_new_side(pairing);
    for (size_t i = 0; i < pairing->traits[KB_BEFORE].count && !pairing->arena->failure; i++) {
        const struct kb_trait *trait = &pairing->traits[KB_BEFORE].items[i];
        size_t found = kb_map_find(&index.by_text, trait->text);
        item_list *waiting = found < index.lists.count ? &index.lists.items[found] : NULL;
        if (waiting && waiting->count) {
            join(pairing, trait->item, *waiting->items++);
            waiting->count--;
        }
    }
    end_round(pairing);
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
static candidates find_candidates(const struct kb_pairing *pairing, const struct index *index,
                                  size_t *shared, const size_t *new_totals)
{
    const struct kb_trait *traits = pairing->traits[KB_BEFORE].items;
    size_t count = pairing->traits[KB_BEFORE].count;
    candidates found = {0};
    for (size_t first = 0, end; first < count; first = end) {
        size_t first_found = found.count;
        for (end = first; end < count && traits[end].item == traits[first].item; end++) {
            size_t list = kb_map_find(&index->by_text, traits[end].text);
            const item_list *others = list < index->lists.count ? &index->lists.items[list] : NULL;
            for (size_t i = 0; others && others->count <= MAX_ITEMS_OF_TRAIT && i < others->count;
                 i++) {
                if (shared[others->items[i]]++ == 0)
                    KB_PUSH(pairing->arena, &found,
                            (struct candidate){0, {traits[first].item, others->items[i]}});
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
    struct index index = index_new_side(pairing);
    size_t *shared = KB_NEW(pairing->arena, size_t, pairing->counts[KB_AFTER]);
    size_t *totals = KB_NEW(pairing->arena, size_t, pairing->counts[KB_AFTER]);
    if (!shared || !totals)
        return;
    for (size_t i = 0; i < pairing->traits[KB_AFTER].count; i++)
        totals[pairing->traits[KB_AFTER].items[i].item]++;
    candidates found = find_candidates(pairing, &index, shared, totals);
    kb_sort(found.items, found.count, sizeof *found.items, most_alike_first);
    for (size_t i = 0; i < found.count; i++)
        join(pairing, found.items[i].items[KB_BEFORE], found.items[i].items[KB_AFTER]);
    end_round(pairing);
}
