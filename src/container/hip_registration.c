/* A HIP program hands the runtime one 24-byte record for each translation unit: a magic number,
 * a version and a pointer to the bundle. A tool that rewrites .hip_fatbin without moving those
 * pointers leaves a file that lists well and cannot run. */
#include "container/offload_bundle.h"
#include "io/cursor.h"
#include "model/findings.h"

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
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->bytes);
    for (size_t record = 0; kb_left(&cursor) >= 24; record++) {
        uint64_t start = cursor.position;
        bool has_magic = (uint32_t)kb_u64(&cursor) == kb_load_le("FPIH", 4);
        uint64_t pointer = kb_u64(&cursor);
        kb_skip(&cursor, 8);
        /* Sanitizers put zeros between the records. */
        kb_skip_zeros(&cursor);
        KB_TRY(kb_cursor_check(&cursor, "a registration record"));
        KB_TRY(
            kb_memory_relocate(&memory, kb_section_address(&elf, section) + start + 8, &pointer));
        bool is_sound;
        KB_TRY(leads_to_bundle(&memory, pointer, &is_sound));
        if (!has_magic || !is_sound)
            KB_TRY(kb_findings_absorb(
                findings, KB_RULE_REGISTRATION, NULL,
                kb_error_in(kb_damaged(section->bytes, start,
                                       "HIP registration record %zu does not lead to a bundle; "
                                       "was " KB_HIP_SECTION " rewritten after linking?",
                                       record),
                            NULL, check->location)));
    }
    return NULL;
}
