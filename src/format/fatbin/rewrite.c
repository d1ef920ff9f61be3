/* The header of each entry is copied, with all that is not known of it. Only the sizes and the flag
 * of the codec change. A header also repeats facts of its code, so new code gets a new one. */
#include "bytes/decode.h"
#include "format/fatbin/fatbin.h"

/* It is the driver that decodes, and any runtime may meet one that is new enough. */
static const struct kb_compressed_form zstd_form = {
    "fatbin-zstd", "the drivers of CUDA 12.4 and later", "cudart", 0, 12};

const struct kb_compressed_form *kb_fatbin_form(const kbundle_image *image)
{
    const struct kb_unit *unit = kb_unit_of(image->payload.bytes);
    return unit && unit->codec == KBUNDLE_COMPRESSION_ZSTD ? &zstd_form : NULL;
}

static struct kb_fatbin_output output_of(struct kb_arena *arena, const struct kb_recoding *recoding,
                                         const struct kb_edited_entry *entry)
{
    const struct kb_fatbin_entry *old = entry->stored.details;
    bool is_compressed = kb_unit_of(entry->content);
    struct kb_fatbin_output output = kb_fatbin_copy(arena, old, entry->content);
    if (entry->fate == KB_CHANGED || (recoding->decompresses && is_compressed))
        kb_fatbin_store_plain(&output);
    /* An entry that is compressed already is only tried again at a level that was asked for. */
    output.tries_compression = recoding->compresses && !kb_fatbin_is_opaque(old->fixed) &&
                               (recoding->level || !is_compressed);
    return output;
}

/* New code is stored like `model`, the entry that it replaces or the first of the fatbin. But it is
 * plain in place of LZ4, since not every driver that reads LZ4 reads zstd. */
static kbundle_error *output_of_new_code(struct kb_arena *arena, const struct kb_input *input,
                                         const struct kb_fatbin_entry *model,
                                         struct kb_fatbin_output *output)
{
    uint64_t flags = model ? kb_fatbin_get(model->fixed, KB_FATBIN_FLAGS) : KB_FATBIN_LINUX;
    KB_TRY(kb_error_in(
        kb_make_fatbin_entry(arena, input, flags & (KB_FATBIN_LINUX | KB_FATBIN_WINDOWS), output),
        kb_input_name(&input->image), NULL));
    kb_fatbin_store_plain(output);
    output->tries_compression = flags & KB_FATBIN_ZSTD;
    return NULL;
}

static kbundle_error *add_output(const struct kb_rewriter *rewriter,
                                 struct kb_edited_entries *entries,
                                 const struct kb_edited_entry *entry, kb_fatbin_outputs *outputs)
{
    const struct kb_fatbin_entry *stored = entry->stored.details;
    struct kb_fatbin_output output;
    if (!entry->input)
        output = output_of(&entries->arena, &rewriter->recoding, entry);
    else if (entry->addition && stored)
        output = kb_fatbin_copy(&entries->arena, stored, entry->content);
    else
        KB_TRY(output_of_new_code(rewriter->arena, entry->input,
                                  stored ? stored : entries->list.items[0].stored.details,
                                  &output));
    KB_PUSH(&entries->arena, outputs, output);
    return NULL;
}

kbundle_error *kb_rewrite_fatbin(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    KB_EDITED_ENTRIES(entries);
    KB_TRY(kb_edit_entries(rewriter, container, &entries));
    kb_fatbin_outputs outputs = {0};
    for (size_t i = 0; i < entries.list.count; i++) {
        if (entries.list.items[i].fate != KB_GONE)
            KB_TRY(add_output(rewriter, &entries, &entries.list.items[i], &outputs));
    }
    KB_TRY(kb_arena_check(&entries.arena));
    KB_TRY(kb_compress_fatbin(&rewriter->pool, &outputs, kb_rewrite_level(rewriter)));
    for (size_t i = 0; i < outputs.count; i++) {
        const uint8_t *fixed = outputs.items[i].fixed;
        entries.has_changed |= outputs.items[i].is_recoded;
        if ((kb_fatbin_get(fixed, KB_FATBIN_FLAGS) & KB_FATBIN_ZSTD) && !kb_fatbin_is_opaque(fixed))
            kb_note_form(rewriter, zstd_form);
    }
    /* A fatbin stays even without entries, since the host code registers it. */
    if (entries.has_changed) {
        struct kb_plan body = {.arena = rewriter->arena};
        kb_emit_fatbin_entries(&outputs, &body);
        kb_emit_fatbin(&body, kb_start_anew(container, KB_CHANGED));
    }
    return kb_arena_check(&entries.arena);
}
