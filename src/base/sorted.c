#include "base/sorted.h"

static uint64_t key_of(const void *item, const struct kb_keyed *vector)
{
    uint64_t key;
    memcpy(&key, (const char *)item + vector->key_offset, sizeof key);
    return key;
}

static const void *item_at(const struct kb_keyed *vector, size_t index)
{
    return (const char *)vector->items + index * vector->item_size;
}

static int by_key(const void *a, const void *b, void *vector)
{
    return kb_compare(key_of(a, vector), key_of(b, vector));
}

void kb_sort_keyed(struct kb_keyed vector)
{
    if (vector.count > 1)
        qsort_r(vector.items, vector.count, vector.item_size, by_key, &vector);
}

size_t kb_count_up_to(struct kb_keyed vector, uint64_t key)
{
    size_t low = 0, high = vector.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (key_of(item_at(&vector, middle), &vector) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const void *kb_find_key(struct kb_keyed vector, uint64_t key)
{
    size_t count = kb_count_up_to(vector, key);
    const void *item = count ? item_at(&vector, count - 1) : NULL;
    return item && key_of(item, &vector) == key ? item : NULL;
}

static int in_byte_order(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void kb_sort_names(const char **names, size_t count)
{
    kb_sort(names, count, sizeof *names, in_byte_order);
}
