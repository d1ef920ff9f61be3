/* Keeps the first few of any number of items by rank, whatever the order in which they come. */
#ifndef KB_REPORT_HTML_SHORTLIST_H
#define KB_REPORT_HTML_SHORTLIST_H

#include "base/buffer.h"
#include "base/error.h"

/* Every item starts with this. A greater weight comes first, and then a lesser position. */
struct kb_ranked {
    uint64_t weights[2];
    uint64_t position[2]; /* No two items have the same. */
    const char *name;
};

/* The result is as qsort wants it. */
int kb_in_rank_order(const void *a, const void *b);

struct kb_shortlist {
    size_t limit, item_size;
    struct kb_buffer items; /* They lie back to back, and own their names. */
    size_t count;
    bool is_cut;
};

/* Copies the item and its name, if it may be among the first. */
KB_MUST_CHECK kbundle_error *kb_shortlist_offer(struct kb_shortlist *list,
                                                const struct kb_ranked *item);
/* Puts the items in order, and cuts them to the limit. */
void kb_shortlist_settle(struct kb_shortlist *list);
void *kb_shortlist_item(const struct kb_shortlist *list, size_t index);
void kb_shortlist_free(struct kb_shortlist *list);

#endif
