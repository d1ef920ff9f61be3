#include "cli/table.h"

#include "base/text.h"

enum {
    GAP = 2,
    NARROWEST = 24,
};

void table_free(struct table *table)
{
    kb_arena_free(&table->arena);
}

void table_add(struct table *table, const char *cell)
{
    const char *text = cell ? cell : "", *end = text;
    while (*end >= ' ' && *end <= '~')
        end++;
    KB_BUFFER(printable);
    if (*end)
        kb_append_printable(&printable, text);
    KB_PUSH(&table->arena, &table->cells,
            *end ? kb_copy_buffer(&table->arena, &printable)
                 : kb_copy(&table->arena, text, (size_t)(end - text)));
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += starts_character(*text);
    return width;
}

static void append_cell(struct kb_buffer *line, const char *text, size_t width,
                        const struct column *column)
{
    size_t own = width_of(text);
    bool is_right = column->layout == RIGHT;
    if (own > width && column->layout == PATH) {
        for (size_t cut = 0; cut < own - width + 3 || !starts_character(*text); text++)
            cut += starts_character(*text);
        kb_append_format(line, "...%s", text);
        return;
    }
    if (own > width) {
        const char *end = text;
        for (size_t kept = 0; kept < width - 3 || !starts_character(*end); end++)
            kept += starts_character(*end);
        kb_append_format(line, "%.*s...", (int)(end - text), text);
        return;
    }
    kb_append_repeated(line, ' ', is_right ? width - own : 0);
    kb_append_text(line, text);
    kb_append_repeated(line, ' ', is_right ? 0 : width - own);
}

static void print_row(const struct table *table, const char *const *cells, const size_t *widths,
                      struct kb_buffer *line)
{
    kb_buffer_clear(line);
    for (size_t i = 0; i < table->column_count; i++) {
        if (widths[i] == 0)
            continue;
        append_cell(line, cells[i], widths[i], &table->columns[i]);
        kb_append_repeated(line, ' ', GAP);
    }
    while (line->size && line->data[line->size - 1] == ' ')
        line->size--;
    fwrite(kb_buffer_text(line), 1, line->size, stdout);
    putchar('\n');
}

static void measure(const struct table *table, size_t *widths)
{
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->column_count;
        widths[column] = kb_max(widths[column], width_of(table->cells.items[i]));
    }
    size_t total = 0, available = terminal_width();
    for (size_t i = 0; i < table->column_count; i++) {
        if (widths[i])
            widths[i] = kb_max(widths[i], strlen(table->columns[i].title));
        total += widths[i] ? widths[i] + GAP : 0;
    }
    for (size_t i = 0; available && total > available + GAP && i < table->column_count; i++) {
        if (table->columns[i].layout >= ELASTIC && widths[i] > NARROWEST) {
            size_t cut = kb_min(total - available - GAP, widths[i] - NARROWEST);
            widths[i] -= cut;
            total -= cut;
        }
    }
}

kbundle_error *table_print(const struct table *table)
{
    KB_TRY(kb_arena_check(&table->arena));
    size_t widths[MAX_COLUMNS] = {0};
    const char *titles[MAX_COLUMNS];
    measure(table, widths);
    for (size_t i = 0; i < table->column_count; i++)
        titles[i] = table->columns[i].title;
    KB_BUFFER(line);
    if (table->cells.count)
        print_row(table, titles, widths, &line);
    for (size_t i = 0; i < table->cells.count; i += table->column_count)
        print_row(table, table->cells.items + i, widths, &line);
    return line.failed ? kb_out_of_memory() : NULL;
}
