/* Writing a linked file in its new layout: the old bytes with the rooms cut, and new headers. */
#include "base/sorted.h"
#include "object/elf_layout.h"

static struct kb_plan zeros(const struct kb_layout *layout, uint64_t count)
{
    struct kb_plan plan = {.arena = layout->file.arena};
    kb_plan_zeros(&plan, count);
    return plan;
}

static bool has_new_address(const struct kb_layout *layout, size_t index)
{
    return layout->file.sections.items[index].header.sh_addr !=
           layout->elf->sections[index].header.sh_addr;
}

/* The order of the sections ------------------------------------------------------------------- */

/* Sections of device code keep their order wherever they go, and so the images their numbers. */
static bool needs_new_position(const struct kb_layout *layout, size_t index)
{
    const GElf_Shdr *old = &layout->elf->sections[index].header;
    return index >= layout->old_section_count ||
           (has_new_address(layout, index) &&
            old->sh_offset - layout->displaced.offset < layout->displaced.size);
}

/* The section that now comes before the address, of those that have stayed. */
static size_t section_before(const struct kb_layout *layout, uint64_t address)
{
    size_t found = 0;
    for (size_t i = 1; i < layout->old_section_count; i++) {
        const GElf_Shdr *header = &layout->elf->sections[i].header;
        if ((header->sh_flags & SHF_ALLOC) && !needs_new_position(layout, i) &&
            header->sh_addr < address &&
            (!found || header->sh_addr >= layout->elf->sections[found].header.sh_addr))
            found = i;
    }
    return found;
}

struct position {
    uint64_t after, address;
    uint32_t index;
};

static int by_position(const void *a, const void *b)
{
    const struct position *x = a, *y = b;
    return x->after != y->after       ? kb_compare(x->after, y->after)
           : x->address != y->address ? kb_compare(x->address, y->address)
                                      : kb_compare(x->index, y->index);
}

/* patchelf breaks programs whose sections are out of order. Indexes that need more than 16 bits are
 * stored apart, so a file that has them keeps its order. */
static kbundle_error *sort_sections(struct kb_layout *layout, uint32_t *new_index,
                                    GElf_Ehdr *header)
{
    struct kb_elf *elf = layout->elf;
    struct position *positions = KB_NEW(&elf->arena, struct position, elf->section_count);
    if (!positions)
        return kb_arena_error(&elf->arena);
    bool is_sorted = true;
    for (uint32_t i = 0; i < elf->section_count; i++) {
        const GElf_Shdr *section = &layout->file.sections.items[i].header;
        bool moves = needs_new_position(layout, i) && elf->section_count < SHN_LORESERVE;
        positions[i] =
            moves ? (struct position){section_before(layout, section->sh_addr), section->sh_addr, i}
                  : (struct position){i, 0, i};
    }
    kb_sort(positions, elf->section_count, sizeof *positions, by_position);
    for (uint32_t i = 0; i < elf->section_count; i++) {
        new_index[positions[i].index] = i;
        is_sorted &= positions[i].index == i;
    }
    if (is_sorted)
        return NULL;
    uint32_t names_index = elf->names_index;
    KB_TRY(kb_elf_renumber(&layout->file, new_index, &names_index));
    header->e_shstrndx = (uint16_t)names_index;
    return NULL;
}

/* The contents -------------------------------------------------------------------------------- */

/* Moves the splices in each section that has changed, or has been displaced, into one. */
static kbundle_error *splice_changed_sections(const struct kb_layout *layout,
                                              struct kb_splices *splices, struct kb_plan *displaced)
{
    const struct kb_displaced *block = &layout->displaced;
    struct kb_splices in_block = {.arena = splices->arena};
    for (size_t i = 1; i < layout->elf->section_count; i++) {
        const struct kb_edited_section *section = &layout->file.sections.items[i];
        uint64_t offset = layout->elf->sections[i].header.sh_offset;
        if (section->is_replaced && offset - block->offset < block->size)
            kb_splice(&in_block, offset - block->offset, section->content.size, &section->content);
        else if (section->is_replaced)
            kb_splice(splices, offset, section->content.size, &section->content);
    }
    return kb_plan_spliced(displaced, kb_subrange(layout->elf->range, block->offset, block->size),
                           &in_block);
}

static void splice_room(const struct kb_layout *layout, const struct kb_room *room,
                        const struct kb_plan *displaced, struct kb_splices *cuts)
{
    struct kb_plan content = zeros(layout, 0);
    if (room->edit)
        kb_plan_append(&content, &room->edit->content);
    if (displaced->size && layout->displaced.new_address + displaced->size == room->free) {
        kb_plan_zeros(&content, layout->displaced.new_address - room->start - content.size);
        kb_plan_append(&content, displaced);
    }
    kb_plan_zeros(&content, kb_new_room_size(layout, room) - content.size);
    kb_splice(cuts, room->home.p_offset + room->start - room->home.p_vaddr, room->end - room->start,
              &content);
}

static void splice_join(const struct kb_layout *layout, struct kb_splices *cuts)
{
    const GElf_Phdr *upper = &layout->join.upper->header, *lower = &layout->join.upper[-1].header;
    uint64_t file_end = lower->p_offset + lower->p_filesz;
    struct kb_plan gap = zeros(layout, upper->p_vaddr - lower->p_vaddr - lower->p_filesz);
    kb_splice(cuts, file_end, upper->p_offset - file_end, &gap);
}

/* It comes before any bytes that were appended to the file. */
static void splice_new_segment(struct kb_layout *layout, const struct kb_splices *cuts,
                               const struct kb_plan *displaced, struct kb_splices *splices)
{
    GElf_Phdr *added = &layout->added;
    uint64_t new_end = kb_spliced_offset(cuts, layout->old_end);
    added->p_offset = kb_align(new_end, added->p_align);
    struct kb_splices sections = {.arena = splices->arena};
    for (size_t i = 0; i < layout->edit->sections.count; i++) {
        const struct kb_section_edit *edit = &layout->edit->sections.items[i];
        uint64_t inside = kb_laid_out(layout, edit->section)->header.sh_addr - added->p_vaddr;
        if (inside < added->p_filesz)
            kb_splice(&sections, added->p_offset + inside - new_end, 0, &edit->content);
    }
    uint64_t inside = layout->displaced.new_address - added->p_vaddr;
    if (displaced->size && inside < added->p_filesz)
        kb_splice(&sections, added->p_offset + inside - new_end, 0, displaced);
    kb_sort_keyed(KB_BY(&sections.list, offset));
    struct kb_plan content = zeros(layout, 0);
    for (size_t i = 0; i < sections.list.count; i++) {
        kb_plan_zeros(&content, sections.list.items[i].offset - content.size);
        kb_plan_append(&content, &sections.list.items[i].content);
    }
    kb_splice(splices, layout->old_end, 0, &content);
}

/* Makes room for the headers, also of new sections. Segments that follow must stay aligned. */
static void reserve_section_table(const struct kb_layout *layout, struct kb_splices *cuts)
{
    const struct kb_elf *elf = layout->elf;
    uint64_t size = layout->old_section_count * sizeof(GElf_Shdr);
    uint64_t more = elf->section_count * sizeof(GElf_Shdr) - size;
    bool is_last = elf->header.e_shoff + size == layout->old_end;
    struct kb_plan room =
        zeros(layout, size + (is_last ? more : kb_align(more, layout->loads.alignment)));
    kb_splice(cuts, elf->header.e_shoff, size, &room);
}

/* The headers --------------------------------------------------------------------------------- */

/* What has an address moves in the file with its segment, even if it has no bytes there. */
static uint64_t new_offset(const struct kb_layout *layout, const struct kb_splices *cuts,
                           bool is_loaded, uint64_t address, uint64_t offset)
{
    const struct kb_load *load = is_loaded ? kb_load_at(&layout->loads, address) : NULL;
    if (!load || offset - load->header.p_offset > load->header.p_memsz)
        return kb_spliced_offset(cuts, offset);
    return offset + load->new_offset - load->header.p_offset;
}

/* The offset at which the new file has that address, or `otherwise` if no segment has it. */
static uint64_t offset_at(const struct kb_layout *layout, uint64_t address, uint64_t otherwise)
{
    const struct kb_load *load = kb_load_at(&layout->loads, address);
    if (address - layout->added.p_vaddr < layout->added.p_memsz)
        return layout->added.p_offset + address - layout->added.p_vaddr;
    return load ? load->new_offset + address - load->header.p_vaddr : otherwise;
}

static size_t put_loads(const struct kb_layout *layout, GElf_Phdr *table)
{
    size_t count = 0;
    for (size_t i = 0; i < layout->loads.list.count; i++) {
        const struct kb_load *load = &layout->loads.list.items[i];
        if (i == 0 || load != layout->join.upper) {
            table[count] = load->header;
            table[count].p_flags = load->needed_flags;
            table[count++].p_offset = load->new_offset;
        } else {
            GElf_Phdr *both = &table[count - 1];
            both->p_flags |= load->needed_flags;
            both->p_filesz = load->header.p_vaddr - both->p_vaddr + load->header.p_filesz;
            both->p_memsz = load->header.p_vaddr - both->p_vaddr + load->header.p_memsz;
            both->p_align = kb_max(both->p_align, load->header.p_align);
        }
        GElf_Phdr *last = &table[count - 1];
        if (last->p_align && (last->p_vaddr - last->p_offset) % last->p_align)
            last->p_align = layout->loads.alignment;
    }
    if (layout->added.p_type)
        table[count++] = layout->added;
    return count;
}

static GElf_Phdr other_segment(const struct kb_layout *layout, const struct kb_splices *cuts,
                               const GElf_Phdr *old)
{
    const struct kb_displaced *block = &layout->displaced;
    GElf_Phdr segment = *old;
    segment.p_offset = new_offset(layout, cuts, old->p_memsz, old->p_vaddr, old->p_offset);
    if (old->p_type == PT_PHDR) {
        segment.p_filesz = segment.p_memsz = layout->entry_count * sizeof segment;
    } else if (old->p_filesz && old->p_offset - block->offset < block->size) {
        segment.p_vaddr += block->new_address - block->address;
        segment.p_paddr += block->new_address - block->address;
        segment.p_offset = offset_at(layout, block->new_address, 0) + old->p_offset - block->offset;
    } else if (old == layout->loads.relro && layout->join.upper &&
               layout->join.cost == KB_JOIN_UNDER_RELRO) {
        uint64_t more = old->p_vaddr - layout->join.upper[-1].header.p_vaddr;
        segment.p_offset -= more;
        segment.p_vaddr -= more;
        segment.p_paddr -= more;
        segment.p_filesz += more;
        segment.p_memsz += more;
    }
    return segment;
}

/* Entries keep their order. Further loadable segments follow the last, and spare entries the rest.
 */
static void make_segment_table(const struct kb_layout *layout, const struct kb_splices *cuts,
                               GElf_Phdr *loads, GElf_Phdr *table)
{
    const struct kb_elf *elf = layout->elf;
    const GElf_Phdr *end = loads + put_loads(layout, loads), *last = NULL;
    for (size_t i = 0; i < elf->segment_count; i++)
        last = elf->segments[i].p_type == PT_LOAD ? &elf->segments[i] : last;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *old = &elf->segments[i];
        if (old->p_type == PT_LOAD && loads < end)
            *table++ = *loads++;
        else if (old->p_type != PT_LOAD && old->p_type != PT_NULL)
            *table++ = other_segment(layout, cuts, old);
        while (old == last && loads < end)
            *table++ = *loads++;
    }
}

static GElf_Shdr new_section(const struct kb_layout *layout, const struct kb_splices *cuts,
                             size_t index)
{
    const struct kb_edited_section *section = &layout->file.sections.items[index];
    GElf_Shdr header = section->header;
    header.sh_offset = new_offset(layout, cuts, header.sh_flags & SHF_ALLOC,
                                  layout->elf->sections[index].header.sh_addr, header.sh_offset);
    /* What had no bytes at the end of the lower of two joined segments has them now. */
    const GElf_Phdr *lower = layout->join.upper ? &layout->join.upper[-1].header : NULL;
    bool is_filled = lower && header.sh_type == SHT_NOBITS && kb_takes_addresses(&header) &&
                     header.sh_addr - lower->p_vaddr < lower->p_memsz;
    if (is_filled || has_new_address(layout, index))
        header.sh_offset = offset_at(layout, header.sh_addr, header.sh_offset);
    if (is_filled)
        header.sh_type = SHT_PROGBITS;
    /* Checkers take a section that has bytes and is named .rel... for relocations. Starting the
     * name one character later, without its dot, needs no new string. */
    if (is_filled && kb_equal(section->name, ".relro_padding"))
        header.sh_name += strlen(".");
    return header;
}

/* Zeros fill the table up to `least_size`. */
static struct kb_plan table_of(const struct kb_layout *layout, Elf_Type type, void *records,
                               size_t count, uint64_t least_size)
{
    struct kb_plan table = zeros(layout, 0);
    kb_plan_elf_table(&table, ELFDATA2LSB, type, records, count);
    kb_plan_zeros(&table, least_size - kb_min(least_size, table.size));
    return table;
}

/* The first of the cuts is the room for the section headers. */
static kbundle_error *splice_headers(const struct kb_layout *layout, const struct kb_splices *cuts,
                                     const uint32_t *new_index, GElf_Ehdr header,
                                     struct kb_splices *splices)
{
    struct kb_elf *elf = layout->elf;
    GElf_Phdr *segments = KB_NEW(&elf->arena, GElf_Phdr, layout->entry_count);
    GElf_Phdr *loads = KB_NEW(&elf->arena, GElf_Phdr, layout->entry_count);
    GElf_Shdr *sections = KB_NEW(&elf->arena, GElf_Shdr, elf->section_count);
    if (!segments || !loads || !sections)
        return kb_arena_error(&elf->arena);
    make_segment_table(layout, cuts, loads, segments);
    for (size_t i = 0; i < elf->section_count; i++)
        sections[new_index[i]] = new_section(layout, cuts, i);
    const struct kb_displaced *block = &layout->displaced;
    uint64_t table_room = block->size ? block->offset + block->size - header.e_phoff : 0;
    struct kb_plan table = table_of(layout, ELF_T_PHDR, segments, layout->entry_count, table_room);
    kb_splice(splices, header.e_phoff, table.size, &table);
    struct kb_plan *reserved = &cuts->list.items[0].content;
    *reserved = table_of(layout, ELF_T_SHDR, sections, elf->section_count, reserved->size);
    header.e_shnum += (uint16_t)(elf->section_count - layout->old_section_count);
    header.e_phnum = (uint16_t)layout->entry_count;
    header.e_phoff = kb_spliced_offset(cuts, header.e_phoff);
    header.e_shoff = kb_spliced_offset(cuts, header.e_shoff);
    table = table_of(layout, ELF_T_EHDR, &header, 1, 0);
    kb_splice(splices, 0, table.size, &table);
    return NULL;
}

kbundle_error *kb_plan_layout(struct kb_layout *layout, struct kb_splices *splices,
                              struct kb_plan *plan)
{
    struct kb_elf *elf = layout->elf;
    GElf_Ehdr header = elf->header;
    uint32_t *new_index = KB_NEW(&elf->arena, uint32_t, elf->section_count);
    if (!new_index)
        return kb_arena_error(&elf->arena);
    KB_TRY(sort_sections(layout, new_index, &header));
    struct kb_plan displaced = zeros(layout, 0);
    KB_TRY(splice_changed_sections(layout, splices, &displaced));

    /* Only these few splices move anything. */
    struct kb_splices cuts = {.arena = splices->arena};
    reserve_section_table(layout, &cuts);
    KB_TRY(kb_arena_check(cuts.arena));
    for (size_t i = 0; i < layout->rooms.count; i++)
        splice_room(layout, &layout->rooms.items[i], &displaced, &cuts);
    if (layout->join.upper)
        splice_join(layout, &cuts);
    for (size_t i = 0; i < layout->loads.list.count; i++) {
        struct kb_load *load = &layout->loads.list.items[i];
        load->new_offset = kb_spliced_offset(&cuts, load->header.p_offset);
    }
    if (layout->added.p_type)
        splice_new_segment(layout, &cuts, &displaced, splices);
    KB_TRY(splice_headers(layout, &cuts, new_index, header, splices));
    for (size_t i = 0; i < cuts.list.count; i++)
        KB_PUSH(splices->arena, &splices->list, cuts.list.items[i]);
    return kb_plan_spliced(plan, elf->range, splices);
}
