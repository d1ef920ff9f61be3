/*
 * Text input, such as specs, tables, symbol lists and property files. All of it is loaded here, so
 * the limits, the check of its encoding and the line numbers in errors are the same everywhere.
 */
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

/* Limits the number of lines or JSON values, since one may take two bytes of text and two hundred
 * of memory. The error names them as `things`, and points at `position`. */
KB_MUST_CHECK kbundle_error *kb_text_check_count(const struct kb_text *text, uint64_t count,
                                                 const char *things, size_t position);

/* Gives the first character that is not white space. */
char kb_text_first(const struct kb_text *text);
/* Cuts out the next line that is not blank, trimmed; NULL at the end. LF, CRLF and CR end lines. */
char *kb_next_line(struct kb_text *text);
char *kb_trim(char *text);

/* These add a location to an error: the line that kb_next_line() gave last, or the line and column
 * of a byte. The second counts line ends, so it must come before kb_next_line() cuts them out. */
KB_MUST_CHECK kbundle_error *kb_error_on_line(kbundle_error *error, const struct kb_text *text);
KB_MUST_CHECK kbundle_error *kb_error_in_text(kbundle_error *error, const struct kb_text *text,
                                              size_t position);
#define kb_bad_line(text, ...) kb_error_on_line(kb_error(KBUNDLE_ERROR_INVALID, __VA_ARGS__), text)
#define kb_bad_text(text, position, ...) \
    kb_error_in_text(kb_error(KBUNDLE_ERROR_INVALID, __VA_ARGS__), text, position)

#endif
