/*
 * The bodies of functions are nearly all of PTX, and nearly nothing in them matters to its reader:
 * only braces, comments, strings, declarations of shared memory, and names of shared variables.
 * This filter finds the next place that may be one of those, without dividing the text into words.
 */
#ifndef KB_PAYLOAD_PTX_FILTER_H
#define KB_PAYLOAD_PTX_FILTER_H

#include "base/text.h"

struct kb_ptx_filter {
    uint64_t mismatches[256];
};

static inline bool kb_is_ptx_name_character(int c)
{
    return kb_is_word(c) || c == '$' || c == '%';
}

void kb_ptx_filter_init(struct kb_ptx_filter *filter);
/* Makes the filter stop at this name too, and perhaps at others like it. */
void kb_ptx_filter_add(struct kb_ptx_filter *filter, const char *name);
/* Gives the offset of the byte that completes the first match, or `size`. The text must start
 * between two words. */
size_t kb_ptx_filter_find(const struct kb_ptx_filter *filter, const uint8_t *text, size_t size);

#endif
