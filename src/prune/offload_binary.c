/* Offload binaries. One of version 1 has a single entry, and goes with it. */
#include "prune/sequence.h"

enum {
    STRING_RECORD_SIZE = 24 /* of version 2 */
};

typedef KB_VECTOR(struct kb_offload_entry) entry_list;

static void append_strings(const struct kb_offload_entry *entry, uint64_t text_offset,
                           struct kb_buffer *records, struct kb_buffer *text)
{
    for (size_t i = 0; i < entry->strings.count; i++) {
        const struct kb_offload_string *string = &entry->strings.items[i];
        kb_append_le(records, 8, text_offset + text->size);
        kb_append_string(text, string->key);
        kb_append_le(records, 8, text_offset + text->size);
        kb_append_le(records, 8, strlen(string->value));
        kb_append_string(text, string->value);
    }
}

/* header | entries | string records | strings | payloads */
static void plan_version_2(const entry_list *entries, struct kb_plan *plan)
{
    uint64_t records_offset = KB_OFFLOAD_HEADER_SIZE + entries->count * KB_OFFLOAD_ENTRY_SIZE;
    uint64_t text_offset = records_offset;
    for (size_t i = 0; i < entries->count; i++)
        text_offset += entries->items[i].strings.count * STRING_RECORD_SIZE;
    KB_BUFFER(records);
    KB_BUFFER(text);
    for (size_t i = 0; i < entries->count; i++)
        append_strings(&entries->items[i], text_offset, &records, &text);
    kb_append_padding(&text, 8);

    KB_BUFFER(table);
    struct kb_plan payloads = {.arena = plan->arena};
    for (size_t i = 0; i < entries->count; i++) {
        const struct kb_offload_entry *entry = &entries->items[i];
        kb_append_le(&table, 2, entry->image_kind);
        kb_append_le(&table, 2, entry->offload_kind);
        kb_append_le(&table, 4, entry->flags);
        kb_append_le(&table, 8, records_offset);
        kb_append_le(&table, 8, entry->strings.count);
        kb_append_le(&table, 8, text_offset + text.size + payloads.size);
        kb_append_le(&table, 8, entry->content.size);
        records_offset += entry->strings.count * STRING_RECORD_SIZE;
        kb_plan_range(&payloads, entry->content);
        kb_plan_align(&payloads, 8);
    }
    kb_plan_bytes(plan, KB_OFFLOAD_BINARY_MAGIC "\2\0\0\0", 8);
    kb_plan_u64(plan, text_offset + text.size + payloads.size);
    kb_plan_u64(plan, KB_OFFLOAD_HEADER_SIZE);
    kb_plan_u64(plan, entries->count);
    kb_plan_buffer(plan, &table);
    kb_plan_buffer(plan, &records);
    kb_plan_buffer(plan, &text);
    kb_plan_append(plan, &payloads);
}

static bool is_syclbin_code(const struct kb_offload_entry *entry)
{
    for (size_t i = 0; i < entry->strings.count; i++) {
        const struct kb_offload_string *string = &entry->strings.items[i];
        if (kb_equal(string->key, "role"))
            return kb_equal(string->value, "ir") || kb_equal(string->value, "native");
    }
    return false;
}

/* In a SYCLBIN of version 2, a property text with its length comes before the payload. */
static kbundle_error *prune_syclbin_code(struct kb_pruner *pruner, struct kb_images images,
                                         struct kb_range *content, enum kb_fate *fate)
{
    uint8_t size[8];
    struct kb_range text;
    KB_TRY(kb_range_read(*content, 0, size, sizeof size));
    KB_TRY(kb_slice(*content, sizeof size, kb_load_le(size, 8), 0, "the property text", &text));
    struct kb_pruned whole =
        kb_unchanged(pruner, kb_subrange(*content, 0, sizeof size + text.size));
    struct kb_range payload = kb_rest(*content, whole.plan.size);
    KB_TRY(kb_prune_entry(pruner, images, &payload, fate));
    kb_plan_range(&whole.plan, payload);
    return *fate == KB_CHANGED ? kb_spool(pruner, &whole.plan, content) : NULL;
}

kbundle_error *kb_prune_offload_binary(struct kb_pruner *pruner, struct kb_container *container,
                                       struct kb_images images, const struct kb_stored *stored)
{
    uint8_t version;
    KB_TRY(kb_range_read(container->bytes, strlen(KB_OFFLOAD_BINARY_MAGIC), &version, 1));
    container->is_packed = true;
    entry_list kept = {0};
    bool has_changed = false;
    for (size_t i = 0; i < stored->offload_entries.count; i++) {
        struct kb_offload_entry entry = stored->offload_entries.items[i];
        struct kb_images own = kb_take_entry(&images, entry.content);
        enum kb_fate fate;
        KB_TRY(version == 2 && own.count && is_syclbin_code(&entry)
                   ? prune_syclbin_code(pruner, own, &entry.content, &fate)
                   : kb_prune_entry(pruner, own, &entry.content, &fate));
        has_changed |= fate != KB_UNCHANGED;
        if (fate != KB_GONE)
            KB_PUSH(pruner->arena, &kept, entry);
    }
    if (has_changed) {
        container->pruned = kb_fated(pruner, kept.count ? KB_CHANGED : KB_GONE);
        if (kept.count && version == 1)
            kb_plan_offload_entry(kept.items, &container->pruned.plan);
        else if (kept.count)
            plan_version_2(&kept, &container->pruned.plan);
    }
    return kb_leave_rest(pruner, images);
}
