/*
 * Decides which items of an old build correspond to which of a new one. Few bundles and images have
 * names to go by, so diff describes each item by traits: strings such as a digest or a kernel's
 * name.
 *
 * Pairing goes in rounds, with the surest sort of trait first. A round adds traits, and ends with
 * one of the kb_pair functions. Items that find no partner go on to the next round.
 */
#ifndef KB_REPORT_PAIRING_H
#define KB_REPORT_PAIRING_H

#include "base/map.h"

enum kb_side {
    KB_BEFORE,
    KB_AFTER,
};

struct kb_trait {
    size_t item;
    const char *text;
};

/* If memory runs out the arena fails, and the caller checks it after the last round. */
struct kb_pairing {
    struct kb_arena *arena;
    size_t *partners[2]; /* for each item of a side: its partner, or KB_MISSING */
    size_t counts[2];
    KB_VECTOR(struct kb_trait) traits[2];
};

#define KB_EACH_ITEM(side, item, pairing)                         \
    for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++) \
        for (size_t item = 0; item < (pairing)->counts[side]; item++)

KB_MUST_CHECK kbundle_error *kb_pairing_init(struct kb_pairing *pairing, struct kb_arena *arena,
                                             size_t old_count, size_t new_count);
/* Add the traits item by item, in order. Those of an item that has a partner are ignored. */
void kb_pairing_add(struct kb_pairing *pairing, enum kb_side side, size_t item, const char *trait);
/* Pairs the items that share the greatest part of their traits, and ends the round. */
void kb_pair_by_likeness(struct kb_pairing *pairing);
/* Ends a round in which each item has one trait. Items with equal traits pair up in order. */
void kb_pair_in_order(struct kb_pairing *pairing);

#endif
