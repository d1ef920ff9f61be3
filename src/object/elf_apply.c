/* Carrying out the edit of a host file. An object is laid out anew, since its linker will follow
 * the symbols and relocations. A linked file keeps every address but those of the moved parts. */
#include "base/sorted.h"
#include "object/elf_edit.h"
#include "object/elf_host.h"

/* Hands each splice to the section that it lies in. */
static kbundle_error *splice_sections(struct kb_elf_edit *edit, struct kb_splices *splices)
{
    kb_sort_keyed(KB_BY(&splices->list, offset));
    for (size_t i = 1; i < edit->elf->section_count; i++) {
        const struct kb_section *section = &edit->elf->sections[i];
        uint64_t start = section->header.sh_offset;
        struct kb_splices own = {.arena = splices->arena};
        size_t next = kb_count_up_to(KB_BY(&splices->list, offset), kb_max(start, 1) - 1);
        for (; next < splices->list.count; next++) {
            const struct kb_splice *splice = &splices->list.items[next];
            if (splice->offset - start >= section->bytes.size)
                break;
            kb_splice(&own, splice->offset - start, splice->size, &splice->content);
        }
        if (!own.list.count)
            continue;
        struct kb_plan content = {.arena = splices->arena};
        KB_TRY(kb_plan_spliced(&content, section->bytes, &own));
        kb_elf_replace(edit, section, &content);
    }
    return kb_arena_check(splices->arena);
}

static struct kb_elf_move describe_move(struct kb_host_edit *host_edit,
                                        const struct kb_section_edit *edit,
                                        struct kb_splices *splices)
{
    struct kb_elf *elf = &kb_elf_host(host_edit->host)->elf;
    const struct kb_section *section =
        &elf->sections[1 + (edit->section - host_edit->host->sections.items)];
    return (struct kb_elf_move){host_edit, edit, elf, section, section->header.sh_addr, splices};
}

static kbundle_error *move_in_linked_file(struct kb_elf_move move, struct kb_plan *plan)
{
    KB_TRY(kb_lay_out_segments(&move));
    KB_TRY(kb_move_pointers(&move));
    KB_TRY(kb_move_references(&move));
    return kb_plan_spliced(plan, move.elf->range, move.splices);
}

static kbundle_error *change_section(struct kb_elf_move move, struct kb_elf_edit *file)
{
    if (move.edit->parts.count)
        KB_TRY(kb_error_in(kb_move_references(&move), NULL, move.edit->location));
    if (move.edit->removes)
        kb_elf_remove(file, move.section);
    else
        kb_elf_replace(file, move.section, &move.edit->content);
    return NULL;
}

kbundle_error *kb_elf_apply(struct kb_host_edit *host_edit, struct kb_plan *plan)
{
    const struct kb_section_edit *edits = host_edit->sections.items;
    size_t count = host_edit->sections.count;
    struct kb_splices splices = {.arena = plan->arena};
    if (host_edit->host->is_linked && count == 1 && edits->parts.count)
        return move_in_linked_file(describe_move(host_edit, edits, &splices), plan);

    struct kb_elf_edit file;
    KB_TRY(kb_elf_edit_begin(&file, &kb_elf_host(host_edit->host)->elf, plan->arena));
    for (size_t i = 0; i < count; i++) {
        if (edits[i].section)
            KB_TRY(change_section(describe_move(host_edit, &edits[i], &splices), &file));
        else
            kb_elf_append(&file, edits[i].new_name, edits[i].is_excluded ? SHF_EXCLUDE : 0,
                          &edits[i].content);
    }
    KB_TRY(splice_sections(&file, &splices));
    return kb_elf_edit_finish(&file, plan);
}
