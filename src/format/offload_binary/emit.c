/* From entries to the bytes of an offload binary: header, entries, string records, strings and
 * payloads, in that order. */
#include "format/offload_binary/offload_binary.h"

static void append_strings(unsigned version, const struct kb_offload_entry *entry,
                           uint64_t text_offset, struct kb_buffer *records, struct kb_buffer *text)
{
    for (size_t i = 0; i < entry->strings.count; i++) {
        const struct kb_offload_string *string = &entry->strings.items[i];
        size_t size = string->size ? string->size : strlen(string->value);
        kb_append_le(records, 8, text_offset + text->size);
        kb_append_string(text, string->key);
        kb_append_le(records, 8, text_offset + text->size);
        if (version == 2)
            kb_append_le(records, 8, size);
        kb_append(text, string->value, size + 1);
    }
}

void kb_emit_offload_binary(unsigned version, const struct kb_offload_entry *entries, size_t count,
                            struct kb_plan *plan)
{
    uint64_t record_size = KB_OFFLOAD_STRING_SIZE(version);
    uint64_t records_offset = KB_OFFLOAD_HEADER_SIZE + count * KB_OFFLOAD_ENTRY_SIZE;
    uint64_t text_offset = records_offset;
    for (size_t i = 0; i < count; i++)
        text_offset += entries[i].strings.count * record_size;
    KB_BUFFER(records);
    KB_BUFFER(text);
    /* LLVM's own table starts with the empty string. */
    if (version == 1)
        kb_append_string(&text, "");
    for (size_t i = 0; i < count; i++)
        append_strings(version, &entries[i], text_offset, &records, &text);
    kb_append_padding(&text, 8);

    KB_BUFFER(table);
    uint64_t end = text_offset + text.size;
    kb_append_text(&table, KB_OFFLOAD_BINARY_MAGIC);
    kb_append_le(&table, 4, version);
    kb_append_le(&table, 8, 0);
    kb_append_le(&table, 8, KB_OFFLOAD_HEADER_SIZE);
    kb_append_le(&table, 8, version == 1 ? KB_OFFLOAD_ENTRY_SIZE : count);
    for (const struct kb_offload_entry *entry = entries; entry < entries + count; entry++) {
        kb_append_le(&table, 2, entry->image_kind);
        kb_append_le(&table, 2, entry->offload_kind);
        kb_append_le(&table, 4, entry->flags);
        kb_append_le(&table, 8, records_offset);
        kb_append_le(&table, 8, entry->strings.count);
        kb_append_le(&table, 8, end);
        kb_append_le(&table, 8, entry->prefix.size + entry->content.size);
        records_offset += entry->strings.count * record_size;
        end = kb_align(end + entry->prefix.size + entry->content.size, 8);
    }
    kb_patch_le(&table, 8, 8, end);
    kb_append(&table, records.data, records.size);
    kb_append(&table, text.data, text.size);
    table.failed |= records.failed || text.failed;
    kb_plan_buffer(plan, &table);
    for (size_t i = 0; i < count; i++) {
        kb_plan_range(plan, entries[i].prefix);
        kb_plan_range(plan, entries[i].content);
        kb_plan_align(plan, 8);
    }
}
