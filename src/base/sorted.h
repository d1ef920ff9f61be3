/* Vectors that are kept in the order of one uint64_t member of their elements, the key. */
#ifndef KB_BASE_SORTED_H
#define KB_BASE_SORTED_H

#include "base/common.h"

struct kb_keyed {
    void *items;
    size_t count, item_size, key_offset;
};

/* Describes a vector and its key for the functions below. A key of another type does not
 * compile. */
#define KB_BY(vector, member)                                                     \
    ((struct kb_keyed){(vector)->items, (vector)->count, sizeof *(vector)->items, \
                       _Generic((vector)->items->member, uint64_t                 \
                                : offsetof(__typeof__(*(vector)->items), member))})
/* This does the same for a vector of plain numbers. */
#define KB_BY_VALUE(vector) \
    ((struct kb_keyed){(uint64_t *){(vector)->items}, (vector)->count, sizeof(uint64_t), 0})

void kb_sort_keyed(struct kb_keyed vector);
/* Gives the last element with that key, or NULL. */
const void *kb_find_key(struct kb_keyed vector, uint64_t key);
/* Counts the elements whose key is at most `key`. */
size_t kb_count_up_to(struct kb_keyed vector, uint64_t key);

/* Sorts strings in byte order. */
void kb_sort_names(const char **names, size_t count);

#endif
