/* Adds up the device code of one file after another. Every byte is in exactly one row. */
#ifndef KB_REPORT_SIZES_H
#define KB_REPORT_SIZES_H

#include "report/duplicates.h"
#include "report/size_rows.h"

struct kb_sizes {
    struct kbundle_size_options options;
    struct kb_duplicates duplicates;

    struct kb_arena arena;
    struct kb_size_row total;            /* Its parts are the rows. */
    uint64_t unlinked_size;              /* the stored size of what awaits a device link */
    KB_VECTOR(kbundle_error *) problems; /* of payloads that could not be read, in order */

    size_t file_count;
    struct kb_map names; /* gives each kernel and target a number */
    struct kb_map pairs; /* of a row and such a number, so that each counts once */
};

void kb_sizes_free(struct kb_sizes *sizes);
/* The images are of one file. Nothing of it is needed afterwards. */
KB_MUST_CHECK kbundle_error *kb_sizes_add(struct kb_sizes *sizes, struct kb_images images);

#endif
