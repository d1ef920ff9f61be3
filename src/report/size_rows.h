/* Sums of bytes, as a tree: the rows of `size` are the parts of the whole, and some rows have parts
 * of their own. The parts of a row add up to it. */
#ifndef KB_REPORT_SIZE_ROWS_H
#define KB_REPORT_SIZE_ROWS_H

#include "base/map.h"
#include "base/value.h"

struct kb_size_row {
    const char *name;
    uint64_t size, stored_size;
    /* A row of whole images has these. */
    uint64_t images, duplicate_size;
    /* A row of kernels has these: how often they occur, and how many distinct ones for how many
     * distinct targets. */
    uint64_t copies, kernels, targets;
    /* Each of these is NULL or 0 where it does not apply. */
    const char *file, *source, *largest_kernel, *function, *unlinked_section;
    uint64_t file_size;

    KB_VECTOR(struct kb_size_row *) parts; /* in no fixed order until they are sorted */
    struct kb_map parts_by_key;
    const char *key;
};

/* Finds or adds the part with that key, which is also its name at first. Gives NULL if the arena
 * has failed. */
struct kb_size_row *kb_size_part(struct kb_arena *arena, struct kb_size_row *row, const char *key);
/* Puts the largest decoded size first, at every depth. No part may be added afterwards. */
void kb_sort_size_rows(struct kb_size_row *row);
/* Appends a map for each part of the row, with copies of its strings. */
void kb_put_size_rows(kbundle_value *list, const struct kb_size_row *row);

#endif
