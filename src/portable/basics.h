/*
 * The library and kbundle_loader.h are both built from this directory, so that they cannot disagree
 * on which image a device gets. Its code is therefore C99 that is also C++, and uses no extension,
 * no allocation and nothing but libc. Every name starts with kb_ or KB_, even a static one, and its
 * tables hold no pointers, whose relocations would be larger than the tables.
 */
#ifndef KB_PORTABLE_BASICS_H
#define KB_PORTABLE_BASICS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define KB_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Whether [offset, offset + size) lies within `total`. Cannot overflow. */
static inline bool kb_fits(uint64_t offset, uint64_t size, uint64_t total)
{
    return offset <= total && size <= total - offset;
}

static inline uint64_t kb_load_le(const void *data, size_t size)
{
    uint64_t value = 0;
#if defined __BYTE_ORDER__ && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    memcpy(&value, data, size);
#else
    while (size--)
        value = value << 8 | ((const uint8_t *)data)[size];
#endif
    return value;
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

static inline bool kb_is_digit(int c)
{
    return c >= '0' && c <= '9';
}

/* Reads decimal digits and gives what follows them; NULL if there are none, or on overflow. */
static inline const char *kb_scan_decimal(const char *text, uint64_t *value)
{
    *value = 0;
    if (!text || !kb_is_digit(*text))
        return NULL;
    for (; kb_is_digit(*text); text++) {
        unsigned digit = (unsigned)(*text - '0');
        if (*value > (UINT64_MAX - digit) / 10)
            return NULL;
        *value = *value * 10 + digit;
    }
    return text;
}

#endif
