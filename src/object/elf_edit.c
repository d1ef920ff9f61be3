#include "object/elf_edit.h"

#include "base/sorted.h"
#include "bytes/cursor.h"

kbundle_error *kb_elf_edit_begin(struct kb_elf_edit *edit, struct kb_elf *elf,
                                 struct kb_arena *arena)
{
    *edit = (struct kb_elf_edit){.elf = elf, .arena = arena};
    if (elf->header.e_ident[EI_CLASS] != ELFCLASS64)
        return kb_unsupported(elf->range, EI_CLASS, "a 32-bit ELF file cannot be rewritten");
    if (!elf->names_index)
        return kb_unsupported(elf->range, 0, "an ELF file without named sections is not rewritten");
    uint64_t total = 0;
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct kb_section *old = &elf->sections[i];
        KB_PUSH(arena, &edit->sections,
                (struct kb_edited_section){old->header, old->name,
                                           .content = kb_plan_of(arena, old->bytes)});
        total += old->bytes.size;
        /* Sections that overlap would each get a copy of the shared bytes, without a bound. */
        if (total > elf->range.size)
            return kb_damaged(elf->range, elf->header.e_shoff, "the sections overlap");
    }
    return kb_arena_check(arena);
}

static struct kb_edited_section *edited(struct kb_elf_edit *edit, const struct kb_section *section)
{
    return &edit->sections.items[section - edit->elf->sections];
}

void kb_elf_replace(struct kb_elf_edit *edit, const struct kb_section *section,
                    const struct kb_plan *content)
{
    edited(edit, section)->content = *content;
    edited(edit, section)->is_replaced = true;
}

void kb_plan_elf_table(struct kb_plan *plan, unsigned byte_order, Elf_Type type, void *records,
                       size_t count)
{
    Elf_Data data = {.d_buf = records, .d_type = type, .d_version = EV_CURRENT};
    data.d_size = elf64_fsize(type, count, EV_CURRENT);
    /* Translating fails only for a type or a byte order that does not exist. */
    if (count && elf64_xlatetof(&data, &data, byte_order))
        kb_plan_bytes(plan, records, data.d_size);
}

void kb_elf_remove(struct kb_elf_edit *edit, const struct kb_section *section)
{
    edited(edit, section)->is_removed = true;
}

void kb_elf_append(struct kb_elf_edit *edit, const char *name, uint64_t flags,
                   const struct kb_plan *content)
{
    GElf_Shdr header = {.sh_type = SHT_PROGBITS, .sh_flags = flags, .sh_addralign = 1};
    KB_PUSH(edit->arena, &edit->sections,
            (struct kb_edited_section){header, name, *content, .is_replaced = true});
}

/* The names of removed sections go too, unless symbols have their names in the same table. */
static bool can_rebuild_names(const struct kb_elf_edit *edit, const struct kb_edited_section *names,
                              uint32_t names_index)
{
    bool has_gaps = false;
    uint64_t size = 0;
    for (size_t i = 1; i < edit->elf->section_count; i++) {
        const struct kb_edited_section *section = &edit->sections.items[i];
        has_gaps |= section->is_removed;
        if (section->is_removed)
            continue;
        size += strlen(section->name) + 1;
        /* Names can share their ends, so a table without that may be larger. */
        if (section->header.sh_link == names_index || size > 2 * names->content.size)
            return false;
    }
    return has_gaps;
}

static kbundle_error *name_sections(struct kb_elf_edit *edit, struct kb_edited_section *names,
                                    uint32_t names_index)
{
    size_t first = edit->elf->section_count;
    if (can_rebuild_names(edit, names, names_index)) {
        names->content = (struct kb_plan){.arena = edit->arena};
        first = 0;
    }
    for (size_t i = first; i < edit->sections.count; i++) {
        struct kb_edited_section *section = &edit->sections.items[i];
        if (section->is_removed)
            continue;
        if (names->content.size > UINT32_MAX)
            return kb_error(KBUNDLE_ERROR_LIMIT, "the table of section names is full");
        section->header.sh_name = (uint32_t)names->content.size;
        kb_plan_bytes(&names->content, section->name, strlen(section->name) + 1);
        names->is_replaced = true;
    }
    return NULL;
}

static bool stays_in_place(const struct kb_elf_edit *edit, size_t index, uint64_t fixed_size)
{
    const struct kb_elf *elf = edit->elf;
    if (!elf->segment_count || index >= elf->section_count)
        return false;
    const struct kb_section *old = &elf->sections[index];
    return (old->header.sh_flags & SHF_ALLOC) &&
           (!old->bytes.size || old->header.sh_offset + old->bytes.size <= fixed_size);
}

/* Linkers need no more than a page, whatever a section asks for in memory. A section that was
 * less aligned than it claims stays so, which keeps a false claim from inflating the file. */
static uint64_t alignment_in_file(const GElf_Shdr *header)
{
    uint64_t bits = kb_max(header->sh_addralign, 1) | header->sh_offset | 4 * KB_KIB;
    return bits & -bits;
}

/* Old sections keep their order in the file, and new ones follow. */
static kbundle_error *place_sections(struct kb_elf_edit *edit, uint64_t fixed_size,
                                     struct kb_plan *body)
{
    struct place {
        uint64_t order;
        size_t index;
    };
    KB_ARENA(scratch);
    KB_VECTOR(struct place) places = {0};
    for (size_t i = 1; i < edit->sections.count; i++) {
        const struct kb_edited_section *section = &edit->sections.items[i];
        bool stays = stays_in_place(edit, i, fixed_size);
        if (stays && (section->is_replaced || section->is_removed))
            return kb_unsupported(edit->elf->range, KBUNDLE_NO_OFFSET,
                                  "the section %s is loaded, and cannot be changed", section->name);
        uint64_t offset = i < edit->elf->section_count ? section->header.sh_offset : UINT64_MAX;
        /* No two keys are equal, so the order does not depend on qsort. */
        uint64_t order = kb_min(offset, edit->elf->range.size) * edit->sections.count + i;
        if (!stays && !section->is_removed)
            KB_PUSH(&scratch, &places, (struct place){order, i});
    }
    kb_sort_keyed(KB_BY(&places, order));
    for (size_t i = 0; i < places.count; i++) {
        struct kb_edited_section *section = &edit->sections.items[places.items[i].index];
        uint64_t position = fixed_size + body->size;
        section->header.sh_offset = kb_align(position, alignment_in_file(&section->header));
        if (section->is_replaced)
            section->header.sh_size = section->content.size;
        kb_plan_zeros(body, section->header.sh_offset - position);
        kb_plan_append(body, &section->content);
    }
    return kb_arena_check(&scratch);
}

kbundle_error *kb_plan_elf_trailer(struct kb_plan *plan, const struct kb_elf *elf)
{
    uint64_t end;
    KB_TRY(kb_elf_end(elf, &end));
    struct kb_cursor cursor;
    KB_HOLD(held, elf->range);
    kb_cursor_init(&cursor, kb_rest(elf->range, end));
    kb_skip_zeros(&cursor);
    if (kb_left(&cursor))
        kb_plan_range(plan, cursor.range);
    return kb_cursor_check(&cursor, "the end of the file");
}

kbundle_error *kb_elf_edit_finish(struct kb_elf_edit *edit, struct kb_plan *plan)
{
    KB_TRY(kb_arena_check(edit->arena));
    const struct kb_elf *elf = edit->elf;
    GElf_Ehdr header = elf->header;
    uint32_t names_index = elf->names_index;
    uint64_t fixed_size;
    struct kb_plan body = {.arena = edit->arena};
    struct kb_edited_section *names = &edit->sections.items[names_index];
    KB_TRY(kb_elf_close_gaps(edit, &names_index));
    KB_TRY(name_sections(edit, names, names_index));
    KB_TRY(kb_elf_end_of_segments(elf, &fixed_size));
    KB_TRY(place_sections(edit, fixed_size, &body));
    header.e_shoff = kb_align(fixed_size + body.size, 8);
    kb_plan_zeros(&body, header.e_shoff - fixed_size - body.size);

    GElf_Shdr *table = KB_NEW(&edit->elf->arena, GElf_Shdr, edit->sections.count);
    if (!table)
        return kb_arena_error(&edit->elf->arena);
    size_t count = 0;
    for (size_t i = 0; i < edit->sections.count; i++) {
        if (!edit->sections.items[i].is_removed)
            table[count++] = edit->sections.items[i].header;
    }
    /* Numbers that are too large for the ELF header stand in section 0. */
    table[0].sh_size = count < SHN_LORESERVE ? 0 : count;
    table[0].sh_link = names_index < SHN_LORESERVE ? 0 : names_index;
    header.e_shnum = table[0].sh_size ? 0 : (uint16_t)count;
    header.e_shstrndx = table[0].sh_link ? SHN_XINDEX : (uint16_t)names_index;

    kb_plan_elf_table(plan, elf->header.e_ident[EI_DATA], ELF_T_EHDR, &header, 1);
    kb_plan_range(plan, kb_subrange(elf->range, sizeof header, fixed_size - sizeof header));
    kb_plan_append(plan, &body);
    kb_plan_elf_table(plan, elf->header.e_ident[EI_DATA], ELF_T_SHDR, table, count);
    KB_TRY(kb_plan_elf_trailer(plan, elf));
    KB_TRY(kb_arena_check(edit->arena));
    return kb_arena_check(plan->arena);
}
