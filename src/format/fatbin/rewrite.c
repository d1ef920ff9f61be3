/* Each entry of a fatbin is compressed by itself. Its header is copied, with all that is not known
 * of it, and only the sizes and the flag of the codec are changed. */
#include "bytes/decode.h"
#include "bytes/encode.h"
#include "format/fatbin/fatbin.h"

/* It is the driver that decodes, and any runtime may meet one that is new enough. */
static const struct kb_compressed_form zstd_form = {
    "fatbin-zstd", "the drivers of CUDA 12.4 and later", "cudart", 0, 12};

const struct kb_compressed_form *kb_fatbin_form(const kbundle_image *image)
{
    const struct kb_unit *unit = kb_unit_of(image->payload.bytes);
    return unit && unit->codec == KBUNDLE_COMPRESSION_ZSTD ? &zstd_form : NULL;
}

/* An entry that is compressed already is only tried again at a level that was asked for. */
static bool is_worth_trying(const struct kb_recoding *recoding, const struct kb_edited_entry *entry)
{
    const struct kb_fatbin_entry *old = entry->stored.details;
    return recoding->compresses && entry->fate != KB_GONE && !old->is_opaque &&
           (recoding->level || !kb_unit_of(entry->content));
}

/* `frame` is NULL for a plain payload. */
static void emit_recoded(const struct kb_edited_entry *entry, const struct kb_frame *frame,
                         struct kb_plan *plan)
{
    struct kb_fatbin_entry new = *(const struct kb_fatbin_entry *)entry->stored.details;
    struct kb_range stored = frame ? frame->stored : entry->content;
    uint64_t flags =
        kb_fatbin_get(&new, KB_FATBIN_FLAGS) & ~(uint64_t)(KB_FATBIN_LZ4 | KB_FATBIN_ZSTD);
    kb_fatbin_set(&new, KB_FATBIN_STORED_SIZE, kb_align(stored.size, 8));
    kb_fatbin_set(&new, KB_FATBIN_COMPRESSED_SIZE, frame ? stored.size : 0);
    kb_fatbin_set(&new, KB_FATBIN_FLAGS, flags | (frame ? KB_FATBIN_ZSTD : 0));
    kb_fatbin_set(&new, KB_FATBIN_DECODED_SIZE, frame ? entry->content.size : 0);
    kb_plan_bytes(plan, new.fixed, sizeof new.fixed);
    kb_plan_range(plan, kb_rest(new.header, sizeof new.fixed));
    kb_plan_range(plan, stored);
    kb_plan_zeros(plan, kb_align(stored.size, 8) - stored.size);
}

/* Gives whether the entry has changed. The frame is used only if it saves room. */
static bool emit_entry(struct kb_rewriter *rewriter, const struct kb_edited_entry *entry,
                       const struct kb_frame *frame, struct kb_plan *plan)
{
    const struct kb_fatbin_entry *old = entry->stored.details;
    if (frame && kb_align(frame->stored.size, 8) >= kb_min(old->stored.size, UINT32_MAX))
        frame = NULL;
    bool is_recoded = frame || entry->fate == KB_CHANGED ||
                      (rewriter->recoding.decompresses && kb_unit_of(entry->content));
    bool was_zstd = (kb_fatbin_get(old, KB_FATBIN_FLAGS) & KB_FATBIN_ZSTD) && !old->is_opaque;
    if (frame || (was_zstd && !is_recoded))
        kb_note_form(rewriter, zstd_form);
    if (is_recoded) {
        emit_recoded(entry, frame, plan);
    } else {
        kb_plan_range(plan, old->header);
        kb_plan_range(plan, old->stored);
    }
    return is_recoded;
}

kbundle_error *kb_rewrite_fatbin(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    KB_EDITED_ENTRIES(entries);
    KB_TRY(kb_edit_entries(rewriter, container, &entries));
    KB_VECTOR(struct kb_frame) frames = {0};
    for (size_t i = 0; i < entries.list.count; i++) {
        if (is_worth_trying(&rewriter->recoding, &entries.list.items[i]))
            KB_PUSH(&entries.arena, &frames,
                    (struct kb_frame){
                        .content = kb_plan_of(&entries.arena, entries.list.items[i].content)});
    }
    KB_TRY(kb_arena_check(&entries.arena));
    KB_TRY(kb_compress(&rewriter->pool, frames.items, frames.count, kb_rewrite_level(rewriter),
                       rewriter->pool.options.threads));

    struct kb_plan body = {.arena = rewriter->arena};
    for (size_t i = 0, next = 0; i < entries.list.count; i++) {
        const struct kb_edited_entry *entry = &entries.list.items[i];
        const struct kb_frame *frame =
            is_worth_trying(&rewriter->recoding, entry) ? &frames.items[next++] : NULL;
        if (entry->fate != KB_GONE)
            entries.has_changed |= emit_entry(rewriter, entry, frame, &body);
    }
    if (!entries.has_changed)
        return NULL;
    /* A fatbin stays even without entries, since the host code registers it. */
    struct kb_plan *plan = kb_start_anew(container, KB_CHANGED);
    kb_plan_range(plan, kb_subrange(container->place->range, 0, 8));
    kb_plan_u64(plan, body.size);
    kb_plan_append(plan, &body);
    return NULL;
}
