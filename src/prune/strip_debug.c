/* Debug sections of AMDGPU code objects. They lie after all that is loaded, so no address moves. */
#include "object/elf_edit.h"
#include "payload/payload.h"
#include "prune/pruner.h"

bool kb_is_debug_section(const struct kb_section *section)
{
    return !(section->header.sh_flags & SHF_ALLOC) &&
           (kb_after(section->name, ".debug_") || kb_after(section->name, ".zdebug_"));
}

static bool is_code_object(const struct kb_head *head)
{
    return KB_HEAD_IS(head, KB_ELF_MAGIC) && head->bytes[EI_CLASS] == ELFCLASS64 &&
           kb_load_le(head->bytes + offsetof(Elf64_Ehdr, e_machine), 2) == EM_AMDGPU;
}

static kbundle_error *strip(struct kb_pruner *pruner, const kbundle_image *image,
                            struct kb_range *payload, enum kb_fate *fate)
{
    KB_HOLD(held, image->payload.bytes);
    struct kb_head head;
    KB_TRY(kb_range_head(image->payload.bytes, &head));
    if (!is_code_object(&head)) {
        enum kbundle_format format;
        KB_TRY(kb_payload_identify(image->payload.bytes, &format));
        pruner->has_unstripped_bitcode |= format == KBUNDLE_FORMAT_BITCODE;
        return NULL;
    }
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, image->payload.bytes));
    size_t first = 1;
    while (first < elf.section_count && !kb_is_debug_section(&elf.sections[first]))
        first++;
    if (first >= elf.section_count)
        return NULL;

    KB_ARENA(scratch);
    struct kb_elf_edit edit;
    struct kb_plan plan = {.arena = &scratch};
    KB_TRY(kb_elf_edit_begin(&edit, &elf, &scratch));
    for (size_t i = first; i < elf.section_count; i++) {
        if (kb_is_debug_section(&elf.sections[i]))
            kb_elf_remove(&edit, &elf.sections[i]);
    }
    KB_TRY(kb_elf_edit_finish(&edit, &plan));
    *fate = KB_CHANGED;
    pruner->stripped_count++;
    return kb_spool(pruner, &plan, payload);
}

kbundle_error *kb_strip_debug(struct kb_pruner *pruner, const kbundle_image *image,
                              struct kb_range *payload, enum kb_fate *fate)
{
    if (!kb_is_asked(pruner, KBUNDLE_PRUNE_STRIP_DEBUG))
        return NULL;
    /* Where the label says so, there is no need to decode the payload. */
    pruner->has_unstripped_bitcode |= image->format == KBUNDLE_FORMAT_BITCODE;
    if (image->format != KBUNDLE_FORMAT_AMDGPU && image->format != KBUNDLE_FORMAT_UNSTATED)
        return NULL;
    return kb_error_in_image(strip(pruner, image, payload, fate), image);
}
