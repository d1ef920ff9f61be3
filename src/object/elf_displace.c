/*
 * Lengthening the table of program headers. Older kernels take it to be in the first segment, and
 * patchelf to follow the ELF header, so it stays where it is, and what is in its way moves to bytes
 * that the edit has freed, or else to the new segment.
 *
 *     before   | headers  .interp .note  .dynsym ...  .nv_fatbin .................
 *     after    | headers ....            .dynsym ...  .nv_fatbin  .interp .note |
 *
 * Only sections that the loader finds through a program header or the dynamic section can move.
 */
#include "object/elf_layout.h"

enum {
    MAX_SECTIONS = 16
};

static bool can_move(const struct kb_section *section)
{
    static const uint32_t types[] = {SHT_NOTE,   SHT_HASH,       SHT_GNU_HASH,   SHT_DYNSYM,
                                     SHT_STRTAB, SHT_GNU_versym, SHT_GNU_verdef, SHT_GNU_verneed};
    bool is_known = kb_equal(section->name, ".interp");
    for (size_t i = 0; i < KB_COUNT(types); i++)
        is_known |= section->header.sh_type == types[i];
    return is_known && (section->header.sh_flags & (SHF_ALLOC | SHF_WRITE)) == SHF_ALLOC;
}

/* Moves `*end` past all that starts between `start` and it. Gives false if any of that must stay.
 */
static bool take_overlapping(const struct kb_elf *elf, uint64_t start, uint64_t *end)
{
    uint64_t size = *end - start;
    bool is_possible =
        !kb_overlap(start, size, elf->header.e_shoff, elf->section_count * sizeof(GElf_Shdr));
    for (size_t i = 1; i < elf->section_count; i++) {
        const struct kb_section *section = &elf->sections[i];
        if (kb_overlap(start, size, section->header.sh_offset, section->bytes.size)) {
            is_possible &= can_move(section) && section->header.sh_offset >= start;
            *end = kb_max(*end, section->header.sh_offset + section->bytes.size);
        }
    }
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        uint32_t type = segment->p_type;
        if (type == PT_LOAD || type == PT_NULL || type == PT_PHDR ||
            !kb_overlap(start, size, segment->p_offset, segment->p_filesz))
            continue;
        is_possible &= (type == PT_NOTE || type == PT_INTERP || type == PT_GNU_PROPERTY) &&
                       segment->p_offset >= start && segment->p_filesz <= elf->range.size;
        *end = kb_max(*end, segment->p_offset + segment->p_filesz);
    }
    return is_possible;
}

/* Fills in the block of the sections that start between two offsets of `home`. */
static void describe_block(const struct kb_layout *layout, const GElf_Phdr *home, uint64_t start,
                           uint64_t end, struct kb_displaced *block)
{
    struct kb_host *host = layout->edit->host;
    *block = (struct kb_displaced){.offset = end, .alignment = 1, .sections.host = host};
    for (size_t i = 0; i < host->sections.count; i++) {
        struct kb_section_edit edit = {.section = &host->sections.items[i]};
        struct kb_range bytes = edit.section->bytes;
        uint64_t offset = bytes.offset - host->range.offset;
        if (!kb_overlap(start, end - start, offset, bytes.size))
            continue;
        block->offset = kb_min(block->offset, offset);
        block->alignment =
            kb_max(block->alignment, kb_min(edit.section->alignment, layout->loads.alignment));
        KB_PUSH(
            host->arena, &edit.parts,
            (struct kb_moved_part){0, bytes.size, 1, .content = kb_plan_of(host->arena, bytes)});
        KB_PUSH(host->arena, &block->sections.sections, edit);
    }
    block->size = end - block->offset;
    block->address = home->p_vaddr + block->offset - home->p_offset;
}

/* Finds the room with the most to spare, and the block's place in it. No rights may be gained. */
static struct kb_room *find_destination(const struct kb_layout *layout, const GElf_Phdr *home,
                                        struct kb_displaced *block)
{
    struct kb_room *best = NULL;
    /* Unless a section needs its new segment, the effort is only for the pages that are cut. */
    uint64_t most = layout->added.p_type ? 0 : layout->loads.alignment;
    for (size_t i = 0; i < layout->rooms.count; i++) {
        struct kb_room *room = &layout->rooms.items[i];
        uint64_t address = room->free + (block->address - room->free) % block->alignment;
        uint64_t end = kb_min(room->end, room->home.p_vaddr + room->home.p_filesz);
        if (!room->is_cut || (room->home.p_flags & ~home->p_flags) ||
            room->free == room->home.p_vaddr || address + block->size + most > end)
            continue;
        best = room;
        most = end - address - block->size;
        block->new_address = address;
    }
    return best;
}

static void append_to_segment(GElf_Phdr *segment, struct kb_displaced *block)
{
    uint64_t end = segment->p_vaddr + segment->p_memsz;
    block->new_address = end + (block->address - end) % block->alignment;
    segment->p_filesz = segment->p_memsz = block->new_address + block->size - segment->p_vaddr;
}

/* A program may have been given the address of its build ID, for one. */
static kbundle_error *check_unreferenced(struct kb_displaced *block, bool *is_unreferenced)
{
    KB_TRY(kb_elf_find_references(&block->sections));
    *is_unreferenced = true;
    for (size_t i = 0; i < block->sections.sections.count; i++)
        *is_unreferenced &= block->sections.sections.items[i].parts.items->mobility == KB_MOVABLE;
    return NULL;
}

kbundle_error *kb_lengthen_table(struct kb_layout *layout, size_t count, bool *is_done)
{
    const struct kb_elf *elf = layout->elf;
    const GElf_Phdr *home = &layout->loads.list.items[0].header;
    uint64_t start = elf->header.e_phoff + elf->segment_count * sizeof *home;
    uint64_t end = elf->header.e_phoff + count * sizeof *home;
    *is_done = false;
    /* All notes of one segment move together, and a segment may end in another section. */
    for (uint64_t before = 0, rounds = 0; end != before; rounds++) {
        before = end;
        if (rounds > MAX_SECTIONS || !take_overlapping(elf, start, &end))
            return NULL;
    }
    /* In a program at a fixed address, patchelf would put the dynamic section into any spare bytes
     * here, where the loader cannot write to it. So unused entries fill them. */
    if (elf->header.e_type == ET_EXEC)
        count = (end - elf->header.e_phoff) / sizeof *home;
    if (count > KB_MAX_ENTRIES || elf->header.e_phoff < home->p_offset ||
        end > home->p_offset + home->p_filesz)
        return NULL;
    struct kb_displaced block;
    describe_block(layout, home, start, end, &block);
    KB_TRY(kb_arena_check(&elf->arena));
    if (block.size) {
        struct kb_room *room = find_destination(layout, home, &block);
        if ((room || layout->added.p_type) && block.sections.sections.count <= MAX_SECTIONS)
            KB_TRY(check_unreferenced(&block, is_done));
        if (!*is_done)
            return NULL;
        if (room)
            room->free = block.new_address + block.size;
        else
            append_to_segment(&layout->added, &block);
    }
    for (size_t i = 0; i < block.sections.sections.count; i++)
        kb_laid_out(layout, block.sections.sections.items[i].section)->header.sh_addr +=
            block.new_address - block.address;
    layout->displaced = block;
    layout->entry_count = count;
    *is_done = true;
    return NULL;
}

static bool leads_to_table(int64_t tag)
{
    return tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_SYMTAB || tag == DT_STRTAB ||
           tag == DT_VERSYM || tag == DT_VERDEF || tag == DT_VERNEED;
}

kbundle_error *kb_follow_displaced(const struct kb_layout *layout, struct kb_splices *splices)
{
    const struct kb_displaced *block = &layout->displaced;
    for (size_t i = 0; i < block->sections.sections.count; i++) {
        const struct kb_section_edit *edit = &block->sections.sections.items[i];
        KB_TRY(kb_move_references(
            &(struct kb_elf_move){layout->edit->host, edit,
                                  kb_laid_out(layout, edit->section)->header.sh_addr, splices}));
    }
    const struct kb_section *dynamic = kb_elf_section_of_type(layout->elf, SHT_DYNAMIC);
    const Elf64_Dyn *entries = NULL;
    size_t count = 0;
    if (dynamic && block->size)
        KB_TRY(kb_elf_table(layout->elf, dynamic->bytes, ELF_T_DYN, &entries, &count));
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        uint64_t inside = entries[i].d_un.d_ptr - block->address;
        if (leads_to_table(entries[i].d_tag) && inside < block->size)
            kb_splice_u64(splices,
                          dynamic->header.sh_offset + i * sizeof *entries +
                              offsetof(Elf64_Dyn, d_un),
                          block->new_address + inside);
    }
    return NULL;
}
