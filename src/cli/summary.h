/* Images counted by target and format, for one file or for many. */
#ifndef KB_CLI_SUMMARY_H
#define KB_CLI_SUMMARY_H

#include "base/map.h"

struct amounts {
    size_t files, images;
    uint64_t size, stored_size;
};

struct summary_row {
    const char *target, *formats;
    unsigned format_bits;
    struct amounts amounts;
    size_t last_file;
};

struct summary {
    /* The formats of a target share a row, except for PTX, which is no code for that GPU alone. */
    bool joins_formats;
    struct kb_arena arena;
    struct kb_buffer key;
    struct kb_map by_key;
    KB_VECTOR(struct summary_row) rows;
    struct amounts all; /* The caller counts a file here before it adds the file's images. */
};

/* Gives "?" for a format that only decoding would tell. */
const char *format_text(enum kbundle_format format);
void amounts_add(struct amounts *amounts, const kbundle_image *image);

void summary_add(struct summary *summary, const kbundle_image *image, enum kbundle_format format);
/* Nothing may be added after this. */
KB_MUST_CHECK kbundle_error *summary_print(struct summary *summary);
void summary_free(struct summary *summary);

#endif
