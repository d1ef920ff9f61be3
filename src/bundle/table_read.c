/*
 * DPC++'s sycl-post-link splits a module into many images, and lists their files in a table: a
 * title line and then a row for each image. As in Intel's tools, paths start from the working
 * directory.
 *
 *     [Code|Properties|Symbols]
 *     a_0.spv|a_0.prop|a_0.sym
 */
#include "base/text.h"
#include "bundle/builder.h"

enum {
    CODE,
    COLUMN_COUNT = 4,
};

static const struct {
    const char *title;
    enum kb_draft_part part;
} columns[COLUMN_COUNT] = {
    [CODE] = {.title = "Code"},
    {"Properties", KB_DRAFT_PROPERTIES},
    {"Symbols", KB_DRAFT_ENTRIES},
    {"Manifest", KB_DRAFT_MANIFEST},
};

struct layout {
    size_t count;
    size_t column_at[COLUMN_COUNT];
};

/* An unknown title is an error. Intel's wrapper ignores it, and so loses a misspelt column. */
static kbundle_error *read_titles(struct kb_text *text, struct layout *layout)
{
    char *line = kb_next_line(text);
    if (!line || *line != '[' || !kb_ends_with(line, "]"))
        return kb_bad_line(text,
                           "a table starts with a title line such as [Code|Properties|Symbols]");
    line[strlen(line) - 1] = '\0';
    bool is_taken[COLUMN_COUNT] = {false};
    for (char *rest = line + 1; rest;) {
        const char *title = kb_trim(strsep(&rest, "|"));
        size_t column = 0;
        while (column < COLUMN_COUNT && !kb_equal_ignoring_case(title, columns[column].title))
            column++;
        if (column == COLUMN_COUNT || is_taken[column])
            return kb_bad_line(
                text, "%s column '%s'; the columns are Code, Properties, Symbols and Manifest",
                column == COLUMN_COUNT ? "unknown" : "repeated", title);
        is_taken[column] = true;
        layout->column_at[layout->count++] = column;
    }
    return is_taken[CODE] ? NULL : kb_bad_line(text, "the table has no column Code");
}

static kbundle_error *read_row(kbundle_builder *builder, const struct kb_text *text,
                               const struct layout *layout, char *line)
{
    const char *cells[COLUMN_COUNT] = {"", "", "", ""};
    size_t count = 0;
    for (; line; count++) {
        const char *cell = kb_trim(strsep(&line, "|"));
        if (count < layout->count)
            cells[layout->column_at[count]] = cell;
    }
    if (count != layout->count)
        return kb_bad_line(text, "the row has %zu cell%s, but the title line has %zu", count,
                           kb_plural(count), layout->count);
    if (!*cells[CODE])
        return kb_bad_line(text, "the row names no code");
    struct kb_range payload;
    kbundle_draft *draft;
    KB_TRY(kb_builder_open(builder, cells[CODE], KB_NAMED_BY_INPUT, &payload));
    KB_TRY(kb_builder_add(builder, payload, NULL, &draft));
    for (size_t column = CODE + 1; column < COLUMN_COUNT; column++) {
        if (*cells[column])
            KB_TRY(kb_draft_load(draft, columns[column].part, cells[column], KB_NAMED_BY_INPUT));
    }
    return NULL;
}

kbundle_error *kbundle_builder_add_table(kbundle_builder *builder, const char *path)
{
    KB_ARENA(arena);
    struct kb_range range;
    struct kb_text text;
    struct layout layout = {0};
    KB_TRY(kb_builder_open(builder, path, KB_NAMED_AS_TEXT, &range));
    KB_TRY(kb_text_load(&text, range, &arena));
    KB_TRY(read_titles(&text, &layout));
    for (char *line; (line = kb_next_line(&text));)
        KB_TRY(kb_error_on_line(kb_error_of_named_file(read_row(builder, &text, &layout, line)),
                                &text));
    return NULL;
}
