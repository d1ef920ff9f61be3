/* Carrying out the edit of a host file. An object is laid out anew, since its linker will follow
 * the symbols and relocations. A linked file keeps every address but those of the moved parts. */
#include "base/sorted.h"
#include "object/elf_layout.h"
#include "object/parts.h"

/* Hands each splice to the section that it lies in. */
static kbundle_error *splice_sections(struct kb_elf_edit *edit, struct kb_splices *splices)
{
    kb_sort_keyed(KB_BY(&splices->list, offset));
    for (size_t i = 1; i < edit->elf->section_count; i++) {
        const struct kb_section *section = &edit->elf->sections[i];
        uint64_t offset = section->header.sh_offset, size = section->bytes.size;
        if (!kb_is_spliced(splices, offset, size))
            continue;
        struct kb_plan content = {.arena = splices->arena};
        KB_TRY(kb_take_spliced(&content, edit->elf->range, splices, offset, size));
        kb_elf_replace(edit, section, &content);
    }
    return kb_arena_check(splices->arena);
}

/* A frozen part stays where it is, so what has been spliced there goes into its content. */
static kbundle_error *make_content(const struct kb_layout *layout, struct kb_section_edit *edit,
                                   struct kb_splices *splices)
{
    struct kb_range file = layout->elf->range;
    for (size_t i = 0; i < edit->parts.count; i++) {
        struct kb_moved_part *part = &edit->parts.items[i];
        if (part->mobility != KB_FROZEN)
            continue;
        part->content = (struct kb_plan){.arena = splices->arena};
        KB_TRY(kb_take_spliced(&part->content, file, splices,
                               edit->section->bytes.offset - file.offset + part->old_offset,
                               part->old_size));
    }
    edit->content = (struct kb_plan){.arena = splices->arena};
    kb_plan_parts(&edit->content, &edit->parts, kb_laid_out(layout, edit->section)->header.sh_size);
    return NULL;
}

static kbundle_error *apply_to_linked_file(struct kb_host_edit *edit, struct kb_plan *plan)
{
    struct kb_layout layout;
    struct kb_splices splices = {.arena = plan->arena};
    KB_TRY(kb_lay_out(&layout, edit, &splices));
    for (size_t i = 0; i < edit->sections.count; i++) {
        const struct kb_section_edit *change = &edit->sections.items[i];
        struct kb_elf_move move = {edit->host, change,
                                   kb_laid_out(&layout, change->section)->header.sh_addr, &splices};
        if (kb_fate_of_parts(&change->parts) == KB_UNCHANGED)
            continue;
        KB_TRY(kb_move_slots(&move));
        KB_TRY(kb_move_references(&move));
    }
    KB_TRY(kb_follow_displaced(&layout, &splices));
    KB_TRY(kb_edit_records(edit, &splices));
    if (edit->extension.tables.size)
        KB_TRY(kb_fill_extension(&layout, &splices));
    kb_sort_keyed(KB_BY(&splices.list, offset));
    for (size_t i = 0; i < edit->sections.count; i++) {
        if (kb_fate_of_parts(&edit->sections.items[i].parts) != KB_UNCHANGED)
            KB_TRY(make_content(&layout, &edit->sections.items[i], &splices));
    }
    KB_TRY(splice_sections(&layout.file, &splices));
    return kb_plan_layout(&layout, &splices, plan);
}

static kbundle_error *change_section(struct kb_elf_move move, struct kb_elf_edit *file)
{
    const struct kb_section *section = kb_elf_section_of(move.host, move.edit->section);
    if (move.edit->parts.count)
        KB_TRY(kb_error_in(kb_move_references(&move), NULL, move.edit->location));
    if (move.edit->removes)
        kb_elf_remove(file, section);
    else
        kb_elf_replace(file, section, &move.edit->content);
    return NULL;
}

kbundle_error *kb_elf_apply(struct kb_host_edit *host_edit, struct kb_plan *plan)
{
    const struct kb_section_edit *edits = host_edit->sections.items;
    size_t count = host_edit->sections.count;
    if (host_edit->writes.count || host_edit->moves.count || (count && edits->is_surveyed))
        return apply_to_linked_file(host_edit, plan);

    struct kb_splices splices = {.arena = plan->arena};
    struct kb_elf_edit file;
    KB_TRY(kb_elf_edit_begin(&file, &kb_elf_host(host_edit->host)->elf, plan->arena));
    for (size_t i = 0; i < count; i++) {
        if (edits[i].section)
            KB_TRY(change_section((struct kb_elf_move){host_edit->host, &edits[i], 0, &splices},
                                  &file));
        else
            kb_elf_append(&file, edits[i].new_name, edits[i].is_excluded ? SHF_EXCLUDE : 0,
                          &edits[i].content);
    }
    KB_TRY(splice_sections(&file, &splices));
    return kb_elf_edit_finish(&file, plan);
}
