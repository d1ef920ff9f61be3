/*
 * The tree is written as a flat list with the largest parts first. No part is larger than its
 * parent, so the list is a tree wherever it is cut, and what is cut would have been hardest to see.
 */
#include "report/html/sizes.h"

#include <stdio.h>

enum {
    MAX_PARTS = 10000,
    MAX_PARTS_OF_ONE = 200, /* in a file or target, so that a huge one leaves room for the others */
};

/* Its weight is its stored size, and its position is its id, which is greater than its parent's. */
struct row {
    struct kb_ranked rank;
    uint64_t parent, decoded, part_count, items;
};

void kb_page_sizes_init(struct kb_page_sizes *sizes)
{
    sizes->largest = (struct kb_shortlist){.limit = MAX_PARTS, .item_size = sizeof(struct row)};
}

void kb_page_sizes_free(struct kb_page_sizes *sizes)
{
    kb_arena_free(&sizes->file_arena);
    kb_shortlist_free(&sizes->largest);
}

static void add_to_part(struct kb_page_sizes *sizes, struct kb_size_row *parent, const char *name,
                        const struct kb_share *share)
{
    struct kb_size_row *part = kb_size_part(&sizes->file_arena, parent, name);
    if (part) {
        part->size += share->size;
        part->stored_size += share->stored_size;
        part->copies += share->kernel != NULL;
    }
}

static void add_image(struct kb_size_row *row, const struct kb_share *whole)
{
    row->size += whole->size;
    row->stored_size += whole->stored_size;
    row->images++;
}

void kb_page_sizes_add(struct kb_page_sizes *sizes, const kbundle_image *image, const char *target,
                       const struct kb_shares *shares)
{
    struct kb_share whole = {.size = kbundle_image_size(image), .stored_size = image->stored_size};
    struct kb_size_row *row = kb_size_part(&sizes->file_arena, &sizes->file, target);
    add_image(&sizes->file, &whole);
    if (!row)
        return;
    add_image(row, &whole);
    if (!shares)
        add_to_part(sizes, row, "(shared with another image)", &whole);
    for (size_t i = 0; shares && i < shares->list.count; i++) {
        const struct kb_share *share = &shares->list.items[i];
        char part[32];
        if (share->part)
            snprintf(part, sizeof part, "(%s)",
                     kb_equal(share->part, "code") ? "other code" : share->part);
        if (share->kernel || share->size || share->stored_size)
            add_to_part(sizes, row, share->part ? part : share->name, share);
    }
}

static kbundle_error *offer_tree(struct kb_page_sizes *sizes, const struct kb_size_row *part,
                                 const struct row *parent)
{
    struct row row = {
        .rank = {{kb_min(part->stored_size, parent->rank.weights[0])},
                 {++sizes->last_id},
                 part->name},
        .parent = parent->rank.position[0],
        .decoded = part->size,
        .part_count = part->parts.count,
        .items = part->images + part->copies,
    };
    KB_TRY(kb_shortlist_offer(&sizes->largest, &row.rank));
    for (size_t i = 0; i < kb_min(part->parts.count, MAX_PARTS_OF_ONE); i++)
        KB_TRY(offer_tree(sizes, part->parts.items[i], &row));
    return NULL;
}

static kbundle_error *offer_file(struct kb_page_sizes *sizes, uint64_t file_size, const char *rest)
{
    struct kb_size_row *file = &sizes->file;
    sizes->stored_size += file->stored_size;
    sizes->decoded_size += file->size;
    /* A thin archive is smaller than its images. */
    if (file_size > file->stored_size) {
        uint64_t other = file_size - file->stored_size;
        add_to_part(sizes, file, rest, &(struct kb_share){.size = other, .stored_size = other});
        file->size += other;
        file->stored_size += other;
    }
    sizes->files++;
    sizes->file_size += file->stored_size;
    KB_TRY(kb_arena_check(&sizes->file_arena));
    kb_sort_size_rows(file);
    return offer_tree(sizes, file, &(struct row){.rank.weights = {UINT64_MAX}});
}

kbundle_error *kb_page_sizes_end_file(struct kb_page_sizes *sizes, const char *name,
                                      uint64_t file_size, const char *rest)
{
    sizes->file.name = name;
    kbundle_error *error = sizes->file.images ? offer_file(sizes, file_size, rest) : NULL;
    kb_arena_free(&sizes->file_arena);
    sizes->file_arena = (struct kb_arena){0};
    sizes->file = (struct kb_size_row){0};
    return error;
}

void kb_page_sizes_write(struct kb_page_sizes *sizes, struct kb_page_data *data)
{
    struct kb_json *json = &data->json;
    kb_shortlist_settle(&sizes->largest);
    kb_json_open(json, "sizes", '{');
    kb_json_unsigned(json, "files", sizes->files);
    kb_json_unsigned(json, "file_size", sizes->file_size);
    kb_json_unsigned(json, "stored_size", sizes->stored_size);
    kb_json_unsigned(json, "decoded_size", sizes->decoded_size);
    kb_json_open(json, "parts", '[');
    for (size_t i = 0; i < sizes->largest.count && kb_page_has_room(data); i++) {
        const struct row *row = kb_shortlist_item(&sizes->largest, i);
        kb_json_open(json, NULL, '[');
        kb_json_unsigned(json, NULL, row->rank.position[0]);
        kb_json_unsigned(json, NULL, row->parent);
        kb_page_text(data, NULL, row->rank.name);
        kb_json_unsigned(json, NULL, row->rank.weights[0]);
        kb_json_unsigned(json, NULL, row->decoded);
        kb_json_unsigned(json, NULL, row->part_count);
        kb_json_unsigned(json, NULL, row->items);
        kb_json_close(json, ']');
    }
    kb_json_close(json, ']');
    kb_json_close(json, '}');
}
