/* The one way in for text: specs, tables, symbol lists and property files. */
#ifndef KB_TEXT_TEXT_FILE_H
#define KB_TEXT_TEXT_FILE_H

#include "bytes/source.h"

struct kb_text {
    const char *name;
    uint64_t max_size; /* the limit that it was loaded under, if any */
    char *data;        /* valid UTF-8 without a BOM, ending at the first NUL */
    char *next;        /* for kb_next_line */
    size_t line;       /* the number of the line last given */
};

/* The text lives in `arena`. */
KB_MUST_CHECK kbundle_error *kb_text_load(struct kb_text *text, struct kb_range range,
                                          struct kb_arena *arena);

/* A line or value may take two bytes of text and two hundred of memory, so their count has a
 * limit too. `position` is that of the last one. */
KB_MUST_CHECK kbundle_error *kb_text_check_count(const struct kb_text *text, uint64_t count,
                                                 const char *things, size_t position);

/* The first character that is not white space. */
char kb_text_first(const struct kb_text *text);
/* Cuts out the next line that is not blank, trimmed; NULL at the end. LF, CRLF and CR end lines. */
char *kb_next_line(struct kb_text *text);
char *kb_trim(char *text);

/* Gives an error the place of the line last given, or of a byte of text that is still uncut. */
KB_MUST_CHECK kbundle_error *kb_error_on_line(kbundle_error *error, const struct kb_text *text);
KB_MUST_CHECK kbundle_error *kb_error_in_text(kbundle_error *error, const struct kb_text *text,
                                              size_t position);
#define kb_bad_line(text, ...) kb_error_on_line(kb_error(KBUNDLE_ERROR_INVALID, __VA_ARGS__), text)
#define kb_bad_text(text, position, ...) \
    kb_error_in_text(kb_error(KBUNDLE_ERROR_INVALID, __VA_ARGS__), text, position)

#endif
