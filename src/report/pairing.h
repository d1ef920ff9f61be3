/* Which things of an old build are which of a new one, told by what they have in common. */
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

/* Pairing goes in rounds, the surest sort of trait first. Failure is the arena's, and sticky. */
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
/* Traits come item by item, in order. Those of an item that has a partner are ignored. */
void kb_pairing_add(struct kb_pairing *pairing, enum kb_side side, size_t item, const char *trait);
/* Pairs the items that share the greatest part of their traits, and ends the round. */
void kb_pairing_settle(struct kb_pairing *pairing);
/* The same for one trait per item: those with equal traits pair up in order. */
void kb_pairing_settle_in_order(struct kb_pairing *pairing);

#endif
