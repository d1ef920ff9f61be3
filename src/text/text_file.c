#include "text/text_file.h"

#include <stdio.h>

#include "base/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    BYTES_PER_ITEM = 32,
};

static bool ends_line(const char *at)
{
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

kbundle_error *kb_error_on_line(kbundle_error *error, const struct kb_text *text)
{
    char location[32];
    snprintf(location, sizeof location, "line %zu", text->line ? text->line : 1);
    return kb_error_in(error, text->name, location);
}

kbundle_error *kb_error_in_text(kbundle_error *error, const struct kb_text *text, size_t position)
{
    if (!error)
        return NULL;
    size_t line = 1, column = 1;
    for (const char *at = text->data; at < text->data + position; at++) {
        line += ends_line(at);
        column = ends_line(at) ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    char location[64];
    snprintf(location, sizeof location, "line %zu, column %zu", line, column);
    return kb_error_in(error, text->name, location);
}

kbundle_error *kb_text_check_count(const struct kb_text *text, uint64_t count, const char *things,
                                   size_t position)
{
    /* Lowering the limit on size must not refuse a short text that keeps to it. */
    uint64_t limit = kb_max(text->max_size, 64 * KB_MIB) / BYTES_PER_ITEM;
    if (count <= limit)
        return NULL;
    return kb_error_in_text(kb_error(KBUNDLE_ERROR_LIMIT,
                                     "more %s than the limit of %" PRIu64 " (max-text-size / %d)",
                                     things, limit, BYTES_PER_ITEM),
                            text, position);
}

static kbundle_error *check_characters(const struct kb_text *text, size_t size)
{
    size_t first_nul = strlen(text->data);
    if (kb_after(text->data, "\xff\xfe") || kb_after(text->data, "\xfe\xff"))
        return kb_bad_text(text, 0, "the file is UTF-16; save it as UTF-8");
    if (first_nul < size)
        return kb_bad_text(text, first_nul, "a NUL byte: the file is UTF-16 or binary, not UTF-8");
    for (size_t at = 0, lines = 0, length; at < size; at += length) {
        uint32_t code_point;
        length = kb_utf8_decode(text->data + at, &code_point);
        if (length == 0)
            return kb_bad_text(
                text, at, "byte 0x%02" PRIx32 " is not UTF-8; save the file as UTF-8", code_point);
        if (ends_line(text->data + at))
            KB_TRY(kb_text_check_count(text, ++lines, "lines", at));
    }
    return NULL;
}

kbundle_error *kb_text_load(struct kb_text *text, struct kb_range range, struct kb_arena *arena)
{
    /* Positions in JSON values have 32 bits. */
    uint64_t limit = kb_min(range.source->pool->options.max_text_size, UINT32_MAX);
    *text = (struct kb_text){.name = range.source->name, .max_size = limit};
    if (range.size > limit)
        return kb_fail(KBUNDLE_ERROR_LIMIT, range, KBUNDLE_NO_OFFSET,
                       "%" PRIu64 " bytes of text, over the limit of %" PRIu64 " (max-text-size)",
                       range.size, limit);
    KB_TRY(kb_range_load(range, arena, &text->data));
    size_t skipped = strncmp(text->data, KB_BOM, strlen(KB_BOM)) == 0 ? strlen(KB_BOM) : 0;
    text->next = text->data += skipped;
    return check_characters(text, range.size - skipped);
}

char kb_text_first(const struct kb_text *text)
{
    return text->data[strspn(text->data, " \t\r\n")];
}

/* Gives the size of the blank at `text`, or 0. A byte order mark is a blank, since joining files
 * can leave one anywhere. */
static size_t blank_size(const char *text)
{
    if (kb_is_space(*text))
        return 1;
    return kb_after(text, NO_BREAK_SPACE) ? 2 : kb_after(text, KB_BOM) ? 3 : 0;
}

char *kb_trim(char *text)
{
    while (blank_size(text))
        text += blank_size(text);
    char *end = text;
    for (char *at = text; *at;) {
        size_t blank = blank_size(at);
        at += blank ? blank : 1;
        if (!blank)
            end = at;
    }
    *end = '\0';
    return text;
}

char *kb_next_line(struct kb_text *text)
{
    while (*text->next) {
        char *line = text->next, *end = line + strcspn(line, "\r\n");
        text->next = end + (kb_after(end, "\r\n") ? 2 : *end != '\0');
        text->line++;
        *end = '\0';
        line = kb_trim(line);
        if (*line)
            return line;
    }
    return NULL;
}
