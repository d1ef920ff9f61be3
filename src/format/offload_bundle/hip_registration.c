#include "format/offload_bundle/hip_registration.h"

#include "bytes/cursor.h"
#include "model/findings.h"

kbundle_error *kb_read_hip_records(struct kb_memory *memory, const struct kb_section *section,
                                   kb_hip_records *records)
{
    uint64_t address = kb_section_address(memory->elf, section);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->bytes);
    while (kb_left(&cursor) >= KB_HIP_RECORD_SIZE) {
        struct kb_hip_record record = {.offset = cursor.position};
        record.has_magic = (uint32_t)kb_u64(&cursor) == kb_load_le("FPIH", 4);
        record.bundle = record.stored_pointer = kb_u64(&cursor);
        kb_skip(&cursor, 8);
        /* Sanitizers put zeros between the records. */
        kb_skip_zeros(&cursor);
        KB_TRY(kb_cursor_check(&cursor, "a registration record"));
        KB_TRY(kb_memory_relocate(memory, address + record.offset + KB_HIP_RECORD_POINTER,
                                  &record.bundle));
        KB_PUSH(&memory->elf->arena, records, record);
    }
    return kb_arena_check(&memory->elf->arena);
}

static kbundle_error *leads_to_bundle(const struct kb_memory *memory, uint64_t pointer, bool *does)
{
    /* An object compiled with -fgpu-rdc gets its bundle when it is linked. Where that was
     * not done, the rule "unlinked" has the better advice. */
    *does = pointer == KB_EXTERNAL_ADDRESS;
    struct kb_range bytes;
    if (*does || !kb_memory_at(memory, pointer, &bytes))
        return NULL;
    struct kb_head head;
    KB_TRY(kb_range_head(bytes, &head));
    *does = KB_HEAD_IS(&head, KB_BUNDLE_MAGIC) || KB_HEAD_IS(&head, KB_COMPRESSED_BUNDLE_MAGIC);
    return NULL;
}

kbundle_error *kb_check_hip_registration(const struct kb_deferred_check *check,
                                         struct kb_findings *findings)
{
    KB_HOLD(held, check->content.bytes);
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, check->content.bytes));
    const struct kb_section *section = kb_elf_section(&elf, KB_HIP_RECORDS_SECTION);
    if (!section)
        return NULL;
    struct kb_memory memory;
    KB_TRY(kb_memory_init(&memory, &elf));
    kb_hip_records records = {0};
    KB_TRY(kb_read_hip_records(&memory, section, &records));
    for (size_t i = 0; i < records.count; i++) {
        const struct kb_hip_record *record = &records.items[i];
        bool is_sound;
        KB_TRY(leads_to_bundle(&memory, record->bundle, &is_sound));
        if (!record->has_magic || !is_sound)
            KB_TRY(kb_findings_absorb(
                findings, KB_RULE_REGISTRATION, NULL,
                kb_error_in(kb_damaged(section->bytes, record->offset,
                                       "HIP registration record %zu does not lead to a bundle; "
                                       "was " KB_HIP_SECTION " rewritten after linking?",
                                       i),
                            NULL, check->location)));
    }
    return NULL;
}
