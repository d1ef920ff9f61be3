#include "base/sorted.h"

static uint64_t key_at(const void *items, size_t size, size_t index)
{
    uint64_t key;
    memcpy(&key, (const char *)items + index * size, sizeof key);
    return key;
}

static int by_key(const void *a, const void *b)
{
    return kb_compare(key_at(a, 0, 0), key_at(b, 0, 0));
}

void kb_sort_by_key(void *items, size_t count, size_t size)
{
    kb_sort(items, count, size, by_key);
}

size_t kb_count_up_to(const void *items, size_t count, size_t size, uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (key_at(items, size, middle) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const void *kb_find_by_key(const void *items, size_t count, size_t size, uint64_t key)
{
    size_t end = kb_count_up_to(items, count, size, key);
    return end && key_at(items, size, end - 1) == key ? (const char *)items + (end - 1) * size
                                                      : NULL;
}

static int in_byte_order(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void kb_sort_names(const char **names, size_t count)
{
    kb_sort(names, count, sizeof *names, in_byte_order);
}
