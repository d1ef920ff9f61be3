/* The few definitions that every file needs. */
#ifndef KB_BASE_COMMON_H
#define KB_BASE_COMMON_H

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kbundle.h"

#define KB_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KB_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define KB_MUST_CHECK __attribute__((warn_unused_result))

/* Calls `function(&variable)` on every way out of the variable's scope. */
#define KB_CLEANUP(function) __attribute__((cleanup(function)))
/* Defines a function for KB_CLEANUP that hands a `type *` variable to `destroy`. */
#define KB_DEFINE_RELEASE(name, type, destroy)          \
    static inline void name(__typeof__(type) **pointer) \
    {                                                   \
        destroy(*pointer);                              \
    }

#define KB_KIB UINT64_C(1024)
#define KB_MIB (1024 * KB_KIB)
#define KB_GIB (1024 * KB_MIB)

static inline uint64_t kb_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t kb_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The result is negative, zero or positive, as qsort wants it. */
static inline int kb_compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Unlike qsort, this accepts the null pointer of an empty vector. */
static inline void kb_sort(void *items, size_t count, size_t size,
                           int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}

static inline uint64_t kb_align(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

/* Whether [offset, offset + size) lies within `total`. Cannot overflow. */
static inline bool kb_fits(uint64_t offset, uint64_t size, uint64_t total)
{
    return offset <= total && size <= total - offset;
}

static inline uint64_t kb_bytes_for_bits(uint64_t bits)
{
    return bits / 8 + (bits % 8 != 0);
}

static inline uint64_t kb_load_le(const void *data, size_t size)
{
    uint64_t value = 0;
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    memcpy(&value, data, size);
#else
    while (size--)
        value = value << 8 | ((const uint8_t *)data)[size];
#endif
    return value;
}

static inline void kb_store_le(void *data, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        ((uint8_t *)data)[i] = (uint8_t)value;
}

/* NULL equals nothing, not even NULL. */
static inline bool kb_equal(const char *a, const char *b)
{
    return a && b && *a == *b && strcmp(a, b) == 0;
}

/* Gives what follows `prefix` in `text`, or NULL if `text` is NULL or starts otherwise. */
static inline const char *kb_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool kb_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static inline const char *kb_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static inline const char *kb_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* With KB_CLEANUP, this frees a pointer from malloc. */
static inline void kb_free_pointer(void *address_of_pointer)
{
    void *pointer;
    memcpy(&pointer, address_of_pointer, sizeof pointer);
    free(pointer);
}

#endif
