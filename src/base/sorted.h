/* Vectors in order of a key: the uint64_t that each element starts with. */
#ifndef KB_BASE_SORTED_H
#define KB_BASE_SORTED_H

#include "base/common.h"

#define KB_SORT(vector) kb_sort_by_key((vector)->items, (vector)->count, sizeof *(vector)->items)
/* The element with that key, or NULL. */
#define KB_FIND_SORTED(vector, key) \
    kb_find_by_key((vector)->items, (vector)->count, sizeof *(vector)->items, key)

void kb_sort_by_key(void *items, size_t count, size_t size);
const void *kb_find_by_key(const void *items, size_t count, size_t size, uint64_t key);
/* How many elements have a key of at most `key`. */
size_t kb_count_up_to(const void *items, size_t count, size_t size, uint64_t key);

/* In byte order. */
void kb_sort_names(const char **names, size_t count);

#endif
