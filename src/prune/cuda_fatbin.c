/* CUDA fatbins. Each entry is one image and is compressed by itself. Its header is copied, with
 * all that is not known of it, and only the sizes and the flag of the codec are changed. */
#include "bytes/encode.h"
#include "format/fatbin/fatbin.h"
#include "prune/sequence.h"

struct entry {
    struct kb_fatbin_entry header;
    const kbundle_image *image;
    struct kb_frame *frame; /* if compressing it is tried */
};

struct fatbin {
    struct kb_range bytes;
    struct kb_pool pool; /* for all but the plan */
    KB_VECTOR(struct entry) kept;
};

static void fatbin_free(struct fatbin *fatbin)
{
    kb_pool_free(&fatbin->pool);
}

static kbundle_error *read_kept_entries(const struct kb_pruner *pruner, struct kb_images images,
                                        struct fatbin *fatbin)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, fatbin->bytes);
    kb_skip(&cursor, KB_FATBIN_HEADER_SIZE);
    for (size_t i = 0; i < images.count; i++) {
        struct entry entry = {.image = images.items[i]};
        KB_TRY(kb_read_fatbin_entry(&cursor, &entry.header));
        kb_seek(&cursor, entry.header.start + entry.header.header_size + entry.header.stored_size);
        if (pruner->is_kept[entry.image->index])
            KB_PUSH(&fatbin->pool.arena, &fatbin->kept, entry);
    }
    return kb_arena_check(&fatbin->pool.arena);
}

static kbundle_error *compress_entries(const struct kb_pruner *pruner, struct fatbin *fatbin)
{
    struct kb_arena *arena = &fatbin->pool.arena;
    struct kb_frame *frames = KB_NEW(arena, struct kb_frame, fatbin->kept.count);
    size_t count = 0;
    for (size_t i = 0; frames && i < fatbin->kept.count; i++) {
        struct entry *entry = &fatbin->kept.items[i];
        if (entry->image->is_opaque ||
            (!kb_needs_recoding(pruner, entry->image) && !pruner->options.compression_level))
            continue;
        entry->frame = &frames[count++];
        entry->frame->content.arena = arena;
        kb_plan_range(&entry->frame->content, entry->image->payload.bytes);
    }
    KB_TRY(kb_arena_check(arena));
    return kb_compress(&fatbin->pool, frames, count, kb_prune_level(pruner));
}

/* `codec` is a flag, or 0 for a plain payload. */
static kbundle_error *plan_recoded(struct kb_range old, const struct entry *entry,
                                   struct kb_range payload, uint64_t codec, struct kb_plan *plan)
{
    uint8_t header[KB_FATBIN_ENTRY_SIZE];
    uint64_t other_flags = entry->header.flags & ~(uint64_t)(KB_FATBIN_LZ4 | KB_FATBIN_ZSTD);
    KB_TRY(kb_range_read(old, 0, header, sizeof header));
    kb_store_le(header + 8, 8, kb_align(payload.size, 8));
    kb_store_le(header + 16, 4, codec ? payload.size : 0);
    kb_store_le(header + 40, 8, other_flags | codec);
    kb_store_le(header + 56, 8, codec ? entry->image->payload.bytes.size : 0);
    kb_plan_bytes(plan, header, sizeof header);
    kb_plan_range(plan, kb_subrange(old, sizeof header, entry->header.header_size - sizeof header));
    kb_plan_range(plan, payload);
    kb_plan_zeros(plan, kb_align(payload.size, 8) - payload.size);
    return NULL;
}

static kbundle_error *plan_entry(struct kb_pruner *pruner, const struct fatbin *fatbin,
                                 const struct entry *entry, struct kb_pruned *entries)
{
    const struct kb_fatbin_entry *header = &entry->header;
    struct kb_range old =
        kb_subrange(fatbin->bytes, header->start, header->header_size + header->stored_size);
    uint64_t frame_size = entry->frame ? kb_align(entry->frame->stored.size, 8) : UINT64_MAX;
    if (frame_size < kb_min(header->stored_size, UINT32_MAX)) {
        struct kb_range frame;
        struct kb_pruned stored = kb_unchanged(pruner, entry->frame->stored);
        KB_TRY(kb_spool(pruner, &stored.plan, &frame));
        entries->fate = KB_CHANGED;
        pruner->has_zstd_fatbin = true;
        return plan_recoded(old, entry, frame, KB_FATBIN_ZSTD, &entries->plan);
    }
    if (kb_is_asked(pruner, KBUNDLE_PRUNE_DECOMPRESS) && kb_needs_recoding(pruner, entry->image)) {
        entries->fate = KB_CHANGED;
        return plan_recoded(old, entry, entry->image->payload.bytes, 0, &entries->plan);
    }
    pruner->has_zstd_fatbin |= (header->flags & KB_FATBIN_ZSTD) && !entry->image->is_opaque;
    kb_plan_range(&entries->plan, old);
    return NULL;
}

kbundle_error *kb_prune_cuda_fatbin(struct kb_pruner *pruner, struct kb_container *container,
                                    struct kb_images images, const struct kb_stored *stored)
{
    (void)stored;
    container->is_packed = true;
    KB_CLEANUP(fatbin_free) struct fatbin fatbin = {.bytes = container->bytes};
    KB_TRY(kb_pool_init(&fatbin.pool, &pruner->pool.options));
    KB_TRY(read_kept_entries(pruner, images, &fatbin));
    if (kb_is_asked(pruner, KBUNDLE_PRUNE_COMPRESS))
        KB_TRY(compress_entries(pruner, &fatbin));
    struct kb_pruned entries =
        kb_fated(pruner, fatbin.kept.count < images.count ? KB_CHANGED : KB_UNCHANGED);
    for (size_t i = 0; i < fatbin.kept.count; i++)
        KB_TRY(plan_entry(pruner, &fatbin, &fatbin.kept.items[i], &entries));
    if (entries.fate == KB_UNCHANGED)
        return NULL;
    /* Even without entries it stays, since the host code registers it. */
    container->pruned = kb_fated(pruner, KB_CHANGED);
    kb_plan_range(&container->pruned.plan, kb_subrange(container->bytes, 0, 8));
    kb_plan_u64(&container->pruned.plan, entries.plan.size);
    kb_plan_append(&container->pruned.plan, &entries.plan);
    return NULL;
}
