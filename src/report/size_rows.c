#include "report/size_rows.h"

struct kb_size_row *kb_size_part(struct kb_arena *arena, struct kb_size_row *row, const char *key)
{
    if (arena->failure)
        return NULL;
    size_t index = kb_map_find(&row->parts_by_key, key);
    if (index != KB_MISSING)
        return row->parts.items[index];
    struct kb_size_row *part = KB_NEW(arena, struct kb_size_row, 1);
    if (!part)
        return NULL;
    part->name = part->key = kb_copy_string(arena, key);
    kb_map_add(arena, &row->parts_by_key, part->key, row->parts.count);
    return KB_PUSH(arena, &row->parts, part) ? part : NULL;
}

static int largest_first(const void *a, const void *b)
{
    const struct kb_size_row *x = *(struct kb_size_row *const *)a;
    const struct kb_size_row *y = *(struct kb_size_row *const *)b;
    int order = x->size != y->size ? kb_compare(y->size, x->size) : strcmp(x->name, y->name);
    return order ? order : strcmp(x->key, y->key);
}

void kb_sort_size_rows(struct kb_size_row *row)
{
    kb_sort(row->parts.items, row->parts.count, sizeof(struct kb_size_row *), largest_first);
    for (size_t i = 0; i < row->parts.count; i++)
        kb_sort_size_rows(row->parts.items[i]);
}

static void put_text(kbundle_value *map, const char *key, const char *text)
{
    kb_put_string(map, key, kb_copy_string(map->arena, text));
}

static void put_row(kbundle_value *map, const struct kb_size_row *row)
{
    put_text(map, "name", row->name);
    kb_put_unsigned(map, "size", row->size);
    kb_put_unsigned(map, "stored_size", row->stored_size);
    if (row->images) {
        kb_put_unsigned(map, "duplicate_size", row->duplicate_size);
        kb_put_unsigned(map, "images", row->images);
    }
    if (row->copies) {
        kb_put_unsigned(map, "kernels", row->kernels);
        kb_put_unsigned(map, "targets", row->targets);
        kb_put_unsigned(map, "copies", row->copies);
    }
    put_text(map, "file", row->file);
    if (row->file_size)
        kb_put_unsigned(map, "file_size", row->file_size);
    put_text(map, "source", row->source);
    put_text(map, "largest_kernel", row->largest_kernel);
    put_text(map, "function", row->function);
    put_text(map, "unlinked_section", row->unlinked_section);
    if (row->parts.count)
        kb_put_size_rows(kb_put_list(map, "parts"), row);
}

void kb_put_size_rows(kbundle_value *list, const struct kb_size_row *row)
{
    for (size_t i = 0; i < row->parts.count; i++) {
        kbundle_value *map = kb_put_map(list, NULL);
        if (map)
            put_row(map, row->parts.items[i]);
    }
}
