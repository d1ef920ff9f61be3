/* Text in aligned columns. A column in which every cell is empty is left out. */
#ifndef KB_CLI_TABLE_H
#define KB_CLI_TABLE_H

#include "cli/cli.h"

enum {
    MAX_COLUMNS = 16
};

struct column {
    const char *title;
    enum {
        LEFT,
        RIGHT,
        ELASTIC, /* left, and cut short where a terminal is too narrow */
        PATH,    /* the same, but it is the start that is cut */
    } layout;
};

struct table {
    const struct column *columns;
    size_t column_count;
    struct kb_arena arena; /* for the cells, and free for the caller to format them in */
    kb_names cells;
};

#define TABLE(name, column_array) \
    KB_CLEANUP(table_free) struct table name = {column_array, KB_COUNT(column_array), .cells = {0}}

void table_free(struct table *table);
/* Adds the next cell, row by row. NULL is an empty one. The text is copied, with controls
 * escaped. */
void table_add(struct table *table, const char *cell);
KB_MUST_CHECK kbundle_error *table_print(const struct table *table);

#endif
