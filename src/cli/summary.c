#include "cli/summary.h"

#include "cli/table.h"

const char *format_text(enum kbundle_format format)
{
    return format ? kbundle_format_name(format) : "?";
}

void amounts_add(struct amounts *amounts, const kbundle_image *image)
{
    amounts->images++;
    amounts->size += kbundle_image_size(image);
    amounts->stored_size += kbundle_image_stored_size(image);
}

void summary_add(struct summary *summary, const kbundle_image *image, enum kbundle_format format)
{
    struct kb_arena *arena = &summary->arena;
    const char *target = kbundle_image_target(image);
    kb_buffer_clear(&summary->key);
    bool is_joined = summary->joins_formats && format != KBUNDLE_FORMAT_PTX;
    kb_append_text(&summary->key, is_joined ? "" : format_text(format));
    kb_append_text(&summary->key, " ");
    kb_append_text(&summary->key, target);
    size_t index = kb_map_find(&summary->by_key, kb_buffer_text(&summary->key));
    if (index == KB_MISSING) {
        index = kb_map_add(arena, &summary->by_key, kb_copy_buffer(arena, &summary->key),
                           summary->rows.count);
        KB_PUSH(arena, &summary->rows,
                (struct summary_row){kb_copy_string(arena, target), .formats = NULL});
    }
    if (arena->failure)
        return;
    struct summary_row *row = &summary->rows.items[index];
    if (!(row->format_bits & 1U << format))
        row->formats = row->formats ? kb_sprintf(arena, "%s, %s", row->formats, format_text(format))
                                    : format_text(format);
    row->format_bits |= 1U << format;
    row->amounts.files += row->last_file != summary->all.files;
    row->last_file = summary->all.files;
    amounts_add(&row->amounts, image);
    amounts_add(&summary->all, image);
}

static int by_target(const void *a, const void *b)
{
    const struct summary_row *x = a, *y = b;
    int order = strverscmp(x->target, y->target);
    return order ? order : strcmp(x->formats, y->formats);
}

kbundle_error *summary_print(struct summary *summary)
{
    static const struct column columns[] = {{"TARGET", LEFT},  {"FORMAT", LEFT}, {"FILES", RIGHT},
                                            {"IMAGES", RIGHT}, {"SIZE", RIGHT},  {"STORED", RIGHT}};
    KB_TRY(kb_arena_check(&summary->arena));
    TABLE(table, columns);
    kb_sort(summary->rows.items, summary->rows.count, sizeof *summary->rows.items, by_target);
    for (size_t i = 0; i < summary->rows.count; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        table_add(&table, row->target);
        table_add(&table, row->formats);
        table_add(&table,
                  summary->all.files > 1 ? number_text(&table.arena, row->amounts.files) : NULL);
        table_add(&table, number_text(&table.arena, row->amounts.images));
        table_add(&table, readable_size(&table.arena, row->amounts.size));
        table_add(&table, readable_size(&table.arena, row->amounts.stored_size));
    }
    return table_print(&table);
}

void summary_free(struct summary *summary)
{
    kb_buffer_free(&summary->key);
    kb_arena_free(&summary->arena);
}
