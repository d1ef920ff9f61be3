/*
 * This is the shift-or search for eight patterns at once, each of which is eight bytes long. Bit P
 * of byte N in mismatches[C] says that pattern P does not allow the character C at position N. A
 * short pattern allows anything before its start. Names of one length share a pattern, which allows
 * at each position what any of them has there.
 */
#include "payload/ptx_filter.h"

enum {
    WIDTH = 8,
    MAX_NAME = 6, /* Patterns 1 to 6 are for names, by how many of their characters count. */
    DIRECTIVE = 7,
    PUNCTUATION = 0,
};

static const char directive[] = ".shared";

static uint64_t bit(size_t pattern, size_t position)
{
    return UINT64_C(1) << (8 * position + pattern);
}

/* The pattern's number is the length of its word. */
static void allow_word(struct kb_ptx_filter *filter, const char *word, size_t length)
{
    for (size_t i = 0; i < length; i++)
        filter->mismatches[(uint8_t)word[i]] &= ~bit(length, WIDTH - length + i);
}

void kb_ptx_filter_init(struct kb_ptx_filter *filter)
{
    _Static_assert(sizeof directive - 1 == DIRECTIVE, "allow_word() goes by the length");
    uint64_t anything = 0, before_word = 0;
    for (size_t pattern = PUNCTUATION; pattern <= DIRECTIVE; pattern++) {
        size_t start = WIDTH - 1 - pattern;
        for (size_t i = 0; i < start; i++)
            anything |= bit(pattern, i);
        before_word |= pattern == PUNCTUATION ? 0 : bit(pattern, start);
    }
    for (int c = 0; c < 256; c++)
        filter->mismatches[c] = ~(anything | (kb_is_ptx_name_character(c) ? 0 : before_word));
    static const char punctuation[] = "{}/\""; /* Its NUL counts too. */
    for (size_t i = 0; i < sizeof punctuation; i++)
        filter->mismatches[(uint8_t)punctuation[i]] &= ~bit(PUNCTUATION, WIDTH - 1);
    allow_word(filter, directive, DIRECTIVE);
}

void kb_ptx_filter_add(struct kb_ptx_filter *filter, const char *name)
{
    allow_word(filter, name, strnlen(name, MAX_NAME));
}

size_t kb_ptx_filter_find(const struct kb_ptx_filter *filter, const uint8_t *text, size_t size)
{
    /* The top byte of the state has a zero for each pattern that ends here. */
    const uint64_t no_match = UINT64_C(0xff) << 8 * (WIDTH - 1);
    uint64_t state = 0;
    for (size_t i = 0; i < WIDTH; i++)
        state = state << 8 | filter->mismatches[' '];
#pragma GCC unroll 8
    for (size_t i = 0; i < size; i++) {
        state = state << 8 | filter->mismatches[text[i]];
        if (state < no_match)
            return i;
    }
    return size;
}
