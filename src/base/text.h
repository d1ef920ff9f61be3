/* Characters and numbers. <ctype.h> and strtoul follow the caller's locale, and these do not. */
#ifndef KB_BASE_TEXT_H
#define KB_BASE_TEXT_H

#include "base/buffer.h"

/* Some editors start a file with this byte order mark. */
#define KB_BOM "\xef\xbb\xbf"

static inline bool kb_is_space(int c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* A letter, digit or underscore of ASCII. */
static inline bool kb_is_word(int c)
{
    return kb_is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static inline int kb_to_lower(int c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool kb_equal_ignoring_case(const char *a, const char *b);

/* Whether the name matches one of the globs, or there are none. */
bool kb_matches_any(const char *name, const char *const *globs, size_t count);

/* Decodes one character of a NUL-terminated string. Gives its length, or 0 if it is not UTF-8. */
size_t kb_utf8_decode(const char *text, uint32_t *code_point);
/* Whether a character acts on a terminal, or hides or reorders text, instead of being shown. */
bool kb_is_control(uint32_t code_point);
/* Appends text with controls and stray bytes written as \xNN. */
void kb_append_printable(struct kb_buffer *buffer, const char *text);

void kb_append_hex(struct kb_buffer *buffer, const void *data, size_t size);
/* Gives the value of a hexadecimal digit, or -1 if `c` is none. */
int kb_hex_digit(int c);

#define KB_MAX_DIGITS 20

/* Puts the digits at the end of `digits`, and gives where they start. printf takes far longer. */
static inline size_t kb_write_decimal(char digits[KB_MAX_DIGITS], uint64_t value)
{
    size_t start = KB_MAX_DIGITS;
    do {
        digits[--start] = (char)('0' + value % 10);
    } while (value /= 10);
    return start;
}

/* Succeeds if the whole string is a decimal number of at most `maximum`. */
bool kb_parse_decimal(const char *text, uint64_t maximum, uint64_t *value);

/* Gives the path of a file inside the directory or package `top`, or NULL if it is not in there. */
const char *kb_path_within(const char *top, const char *name);

#endif
