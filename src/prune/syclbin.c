/* SYCLBIN of version 1. The property texts stay whole, so only the rows and the payloads change.
 * An abstract module stays even if all its code goes. */
#include "bytes/cursor.h"
#include "prune/sequence.h"

enum {
    HEADER_SIZE = 56,
    ROW_SIZE = 32,
    CODE_TABLES = 2, /* IR modules and native images */
};

struct syclbin {
    struct kb_cursor cursor;
    struct kb_images images;
    struct kb_range payloads;
    uint64_t first_row[CODE_TABLES];
    bool has_changed;
    /* What is written: */
    struct kb_buffer modules, rows[CODE_TABLES];
    struct kb_plan code;
};

static void syclbin_free(struct syclbin *syclbin)
{
    kb_buffer_free(&syclbin->modules);
    for (size_t i = 0; i < CODE_TABLES; i++)
        kb_buffer_free(&syclbin->rows[i]);
}

/* Rows of either sort start with the offset and size of a property text. */
static kbundle_error *read_row(struct syclbin *syclbin, uint64_t index, uint8_t row[ROW_SIZE])
{
    kb_seek(&syclbin->cursor, HEADER_SIZE + index * ROW_SIZE);
    kb_read(&syclbin->cursor, row, ROW_SIZE);
    return kb_cursor_check(&syclbin->cursor, "a SYCLBIN table");
}

static kbundle_error *prune_code(struct kb_pruner *pruner, struct syclbin *syclbin, size_t table,
                                 uint64_t index)
{
    uint8_t row[ROW_SIZE];
    struct kb_range content;
    enum kb_fate fate;
    KB_TRY(read_row(syclbin, syclbin->first_row[table] + index, row));
    KB_TRY(kb_slice(syclbin->payloads, kb_load_le(row + 16, 8), kb_load_le(row + 24, 8), 0,
                    "a module", &content));
    KB_TRY(kb_prune_entry(pruner, kb_take_entry(&syclbin->images, content), &content, &fate));
    syclbin->has_changed |= fate != KB_UNCHANGED;
    if (fate == KB_GONE)
        return NULL;
    kb_store_le(row + 16, 8, syclbin->code.size);
    kb_store_le(row + 24, 8, content.size);
    kb_append(&syclbin->rows[table], row, sizeof row);
    kb_plan_range(&syclbin->code, content);
    return NULL;
}

static kbundle_error *prune_module(struct kb_pruner *pruner, struct syclbin *syclbin,
                                   uint64_t index)
{
    uint8_t row[ROW_SIZE];
    KB_TRY(read_row(syclbin, index, row));
    for (size_t table = 0; table < CODE_TABLES; table++) {
        uint8_t *count = row + 16 + 8 * table, *first = count + 4;
        size_t new_first = syclbin->rows[table].size / ROW_SIZE;
        for (uint64_t i = 0; i < kb_load_le(count, 4); i++)
            KB_TRY(prune_code(pruner, syclbin, table, kb_load_le(first, 4) + i));
        kb_store_le(count, 4, syclbin->rows[table].size / ROW_SIZE - new_first);
        kb_store_le(first, 4, new_first);
    }
    kb_append(&syclbin->modules, row, sizeof row);
    return NULL;
}

kbundle_error *kb_prune_syclbin(struct kb_pruner *pruner, struct kb_container *container,
                                struct kb_images images, const struct kb_stored *stored)
{
    (void)stored;
    struct kb_range bytes = container->bytes, texts;
    KB_CLEANUP(syclbin_free)
    struct syclbin syclbin = {.images = images, .code.arena = pruner->arena};
    kb_cursor_init(&syclbin.cursor, bytes);
    uint8_t header[HEADER_SIZE];
    KB_TRY(kb_range_read(bytes, 0, header, sizeof header));
    uint64_t modules = kb_load_le(header + 8, 4), rows = modules;
    for (size_t table = 0; table < CODE_TABLES; table++) {
        syclbin.first_row[table] = rows;
        rows += kb_load_le(header + 12 + 4 * table, 4);
    }
    uint64_t texts_offset = HEADER_SIZE + rows * ROW_SIZE;
    KB_TRY(kb_slice(bytes, texts_offset, kb_load_le(header + 24, 8), 24, "the metadata", &texts));
    syclbin.payloads = kb_rest(bytes, kb_min(kb_align(texts_offset + texts.size, 8), bytes.size));
    for (uint64_t i = 0; i < modules; i++)
        KB_TRY(prune_module(pruner, &syclbin, i));
    KB_TRY(kb_leave_rest(pruner, syclbin.images));
    if (!syclbin.has_changed)
        return NULL;

    for (size_t table = 0; table < CODE_TABLES; table++)
        kb_store_le(header + 12 + 4 * table, 4, syclbin.rows[table].size / ROW_SIZE);
    kb_store_le(header + 32, 8, syclbin.code.size);
    container->pruned = kb_fated(pruner, KB_CHANGED);
    struct kb_plan *plan = &container->pruned.plan;
    kb_plan_bytes(plan, header, sizeof header);
    kb_plan_buffer(plan, &syclbin.modules);
    for (size_t table = 0; table < CODE_TABLES; table++)
        kb_plan_buffer(plan, &syclbin.rows[table]);
    kb_plan_range(plan, texts);
    kb_plan_align(plan, 8);
    kb_plan_append(plan, &syclbin.code);
    return NULL;
}
