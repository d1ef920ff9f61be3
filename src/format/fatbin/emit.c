/* Lays out a fatbin, for new ones and rewritten ones alike. Each entry is compressed by itself. */
#include "bytes/encode.h"
#include "format/fatbin/fatbin.h"

/* `frame` is NULL for a plain payload. */
static void store(struct kb_fatbin_output *entry, const struct kb_range *frame)
{
    uint64_t flags =
        kb_fatbin_get(entry->fixed, KB_FATBIN_FLAGS) & ~(uint64_t)(KB_FATBIN_LZ4 | KB_FATBIN_ZSTD);
    entry->stored = (struct kb_plan){.arena = entry->code.arena};
    if (frame)
        kb_plan_range(&entry->stored, *frame);
    else
        kb_plan_append(&entry->stored, &entry->code);
    kb_plan_align(&entry->stored, KB_FATBIN_ALIGNMENT);
    kb_fatbin_set(entry->fixed, KB_FATBIN_STORED_SIZE, entry->stored.size);
    kb_fatbin_set(entry->fixed, KB_FATBIN_COMPRESSED_SIZE, frame ? frame->size : 0);
    kb_fatbin_set(entry->fixed, KB_FATBIN_FLAGS, flags | (frame ? KB_FATBIN_ZSTD : 0));
    kb_fatbin_set(entry->fixed, KB_FATBIN_DECODED_SIZE, frame ? entry->code.size : 0);
    entry->is_recoded = true;
}

void kb_fatbin_store_plain(struct kb_fatbin_output *entry)
{
    store(entry, NULL);
}

struct kb_fatbin_output kb_fatbin_copy(struct kb_arena *arena, const struct kb_fatbin_entry *entry,
                                       struct kb_range code)
{
    struct kb_fatbin_output copy = {
        .strings = kb_plan_of(arena, kb_rest(entry->header, KB_FATBIN_ENTRY_SIZE)),
        .code = kb_plan_of(arena, code),
        .stored = kb_plan_of(arena, entry->stored),
    };
    memcpy(copy.fixed, entry->fixed, sizeof copy.fixed);
    return copy;
}

kbundle_error *kb_compress_fatbin(struct kb_pool *pool, kb_fatbin_outputs *entries, unsigned level)
{
    KB_ARENA(scratch);
    KB_VECTOR(struct kb_frame) frames = {0};
    for (size_t i = 0; i < entries->count; i++) {
        if (entries->items[i].tries_compression)
            KB_PUSH(&scratch, &frames, (struct kb_frame){.content = entries->items[i].code});
    }
    KB_TRY(kb_arena_check(&scratch));
    KB_TRY(kb_compress(pool, frames.items, frames.count, level, pool->options.threads));
    for (size_t i = 0, next = 0; next < frames.count; i++) {
        struct kb_fatbin_output *entry = &entries->items[i];
        if (!entry->tries_compression)
            continue;
        const struct kb_range *frame = &frames.items[next++].stored;
        if (kb_align(frame->size, KB_FATBIN_ALIGNMENT) < kb_min(entry->stored.size, UINT32_MAX))
            store(entry, frame);
    }
    return NULL;
}

void kb_emit_fatbin_entries(const kb_fatbin_outputs *entries, struct kb_plan *body)
{
    for (size_t i = 0; i < entries->count; i++) {
        const struct kb_fatbin_output *entry = &entries->items[i];
        kb_plan_bytes(body, entry->fixed, sizeof entry->fixed);
        kb_plan_copy(body, &entry->strings);
        kb_plan_copy(body, &entry->stored);
    }
}

void kb_emit_fatbin(const struct kb_plan *body, struct kb_plan *plan)
{
    uint8_t header[KB_FATBIN_HEADER_SIZE] = KB_FATBIN_MAGIC;
    kb_store_le(header + 4, 2, KB_FATBIN_VERSION);
    kb_store_le(header + 6, 2, sizeof header);
    kb_store_le(header + 8, 8, body->size);
    kb_plan_bytes(plan, header, sizeof header);
    kb_plan_append(plan, body);
}
