/*
 * Decides which items of an old build correspond to which of a new one. Few bundles and images have
 * names to go by, so diff describes each item by traits, such as a digest or a kernel's name.
 *
 * Pairing goes in rounds, with the surest sort of trait first. A round adds traits, and ends with
 * one of the kb_pair functions. Items that find no partner go on to the next round.
 */
#ifndef KB_REPORT_DIFF_PAIRING_H
#define KB_REPORT_DIFF_PAIRING_H

#include "base/map.h"

enum kb_side {
    KB_BEFORE,
    KB_AFTER,
};

/* Traits are only tested for equality. So a string that is kept once can stand in one as its
 * address, without making the result depend on that. */
struct kb_trait {
    size_t scope; /* Items pair only within one scope, and not at all in KB_MISSING. */
    const void *what, *detail;
    size_t number;
};

/* If memory runs out the arena fails, and the caller checks it after the last round. */
struct kb_pairing {
    struct kb_arena *arena;
    size_t *partners[2]; /* for each item of a side: its partner, or KB_MISSING */
    size_t counts[2];
    struct kb_round {
        struct kb_arena arena;
        struct kb_map by_trait;
        KB_VECTOR(struct kb_holders *) holders;
        KB_VECTOR(struct kb_mark) marks[2];
    } round;
};

/* Loops over the items of both sides that have no partner yet. */
#define KB_EACH_UNPAIRED(side, item, pairing)                                                  \
    for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++)                              \
        for (size_t item = kb_next_unpaired(pairing, side, 0); item < (pairing)->counts[side]; \
             item = kb_next_unpaired(pairing, side, item + 1))

size_t kb_next_unpaired(const struct kb_pairing *pairing, enum kb_side side, size_t first);

/* Gives a number that an item shares with its partner alone, or KB_MISSING if it has none. It is
 * the scope in which their parts pair. */
static inline size_t kb_scope_of(const struct kb_pairing *pairing, enum kb_side side, size_t item)
{
    size_t partner = pairing->partners[side][item];
    return side == KB_BEFORE && partner != KB_MISSING ? item : partner;
}

/* Gives false if the arena fails. */
KB_MUST_CHECK bool kb_pairing_init(struct kb_pairing *pairing, struct kb_arena *arena,
                                   size_t old_count, size_t new_count);
/* Add the traits of unpaired items, item by item and in order. A repeated one counts once. */
void kb_pairing_add(struct kb_pairing *pairing, enum kb_side side, size_t item,
                    struct kb_trait trait);

/* Pairs the items that share the greatest part of their traits, and ends the round. */
void kb_pair_by_likeness(struct kb_pairing *pairing);
/* These end a round in which each item has one trait. With the first, items with equal traits pair
 * up in order. With the second, they do only if there is just one on each side. */
void kb_pair_in_order(struct kb_pairing *pairing);
void kb_pair_if_unique(struct kb_pairing *pairing);

#endif
