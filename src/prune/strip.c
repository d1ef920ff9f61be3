/* --strip-debug removes the debug sections of AMDGPU code objects. They lie after all that is
 * loaded, so no address moves. */
#include "bytes/spool.h"
#include "object/elf_edit.h"
#include "payload/payload.h"
#include "prune/prune.h"

static bool is_debug_section(const struct kb_section *section)
{
    return !(section->header.sh_flags & SHF_ALLOC) &&
           (kb_after(section->name, ".debug_") || kb_after(section->name, ".zdebug_"));
}

static bool is_code_object(const struct kb_head *head)
{
    return KB_HEAD_IS(head, KB_ELF_MAGIC) && head->bytes[EI_CLASS] == ELFCLASS64 &&
           kb_load_le(head->bytes + offsetof(Elf64_Ehdr, e_machine), 2) == EM_AMDGPU;
}

static kbundle_error *strip(struct kb_rewriter *rewriter, const kbundle_image *image)
{
    KB_HOLD(held, image->payload.bytes);
    KB_TRY(kb_content_check(&image->payload, "the payload"));
    struct kb_head head;
    KB_TRY(kb_range_head(image->payload.bytes, &head));
    if (!is_code_object(&head))
        return NULL;
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, image->payload.bytes));
    size_t first = 1;
    while (first < elf.section_count && !is_debug_section(&elf.sections[first]))
        first++;
    if (first >= elf.section_count)
        return NULL;

    KB_ARENA(scratch);
    struct kb_elf_edit edit;
    struct kb_plan plan = {.arena = &scratch};
    KB_TRY(kb_elf_edit_begin(&edit, &elf, &scratch));
    for (size_t i = first; i < elf.section_count; i++) {
        if (is_debug_section(&elf.sections[i]))
            kb_elf_remove(&edit, &elf.sections[i]);
    }
    KB_TRY(kb_elf_edit_finish(&edit, &plan));
    rewriter->edits[image->index] = (struct kb_edit){KB_EDIT_REPLACE, .verb = "stripped"};
    return kb_spool_plan(&rewriter->pool, &plan, &rewriter->edits[image->index].payload);
}

kbundle_error *kb_strip_images(struct kb_rewriter *rewriter)
{
    for (size_t i = 0; i < rewriter->file->images.count; i++) {
        const kbundle_image *image = rewriter->file->images.items[i];
        if (!kb_is_kept(rewriter, image))
            continue;
        /* Where the label tells the format, there is no need to decode the payload. */
        if (image->format == KBUNDLE_FORMAT_AMDGPU || image->format == KBUNDLE_FORMAT_UNSTATED)
            KB_TRY(kb_error_in_image(strip(rewriter, image), image));
    }
    return NULL;
}
