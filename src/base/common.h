/* The few definitions that every file needs. */
#ifndef KB_BASE_COMMON_H
#define KB_BASE_COMMON_H

#include <inttypes.h>
#include <stdlib.h>

#include "kbundle.h"
#include "portable/basics.h"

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

static inline uint64_t kb_bytes_for_bits(uint64_t bits)
{
    return bits / 8 + (bits % 8 != 0);
}

static inline void kb_store_le(void *data, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        ((uint8_t *)data)[i] = (uint8_t)value;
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
