/*
 * Shrinking a linked file. A section is rewritten from its start, and the pages that it no longer
 * needs become a hole in the address space and are cut from the file. So no other address changes,
 * and no code has to.
 *
 *     before   | .rodata  .hip_fatbin ................... .eh_frame | data |
 *     after    | .rodata  .hip_fatbin |      (hole)     | .eh_frame   data |
 *
 * What followed in the segment, the tail, becomes a segment of its own: see elf_loads.h. A section
 * that outgrows its room gets a new segment after all the others instead.
 */
#include "object/elf_edit.h"
#include "object/elf_host.h"
#include "object/elf_loads.h"

struct layout {

    struct kb_elf *elf;
    struct kb_splices *splices;
    struct kb_loads loads;
    struct kb_elf_move *move;
    const GElf_Shdr *old;            /* the section's header */
    const struct kb_plan *content;   /* its new bytes */
    size_t home;                     /* the index of its segment in `loads` */
    uint64_t tail;                   /* its address; 0 if there is none */
    uint32_t head_flags, tail_flags; /* that their sections need */
    bool uses_spare_entry, extends_relro;
    struct kb_load *joined; /* the upper of the two segments that become one, or NULL */
};

static kbundle_error *not_understood(const struct layout *layout, const char *reason,
                                     const char *rest)
{
    return kb_unsupported(layout->elf->range, KBUNDLE_NO_OFFSET,
                          "the layout of this linked file cannot be changed: %s%s", reason, rest);
}

static bool overlap(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size)
{
    return a_size && b_size && (a - b < b_size || b - a < a_size);
}

/* Thread-local variables without a value take no room in the segment that they seem to be in. */
static bool takes_addresses(const GElf_Shdr *header)
{
    return (header->sh_flags & SHF_ALLOC) && header->sh_size &&
           !(header->sh_type == SHT_NOBITS && (header->sh_flags & SHF_TLS));
}

static void note_neighbour(struct layout *layout, const GElf_Shdr *section)
{
    uint32_t flags = PF_R | (section->sh_flags & SHF_WRITE ? PF_W : 0) |
                     (section->sh_flags & SHF_EXECINSTR ? PF_X : 0);
    if (section->sh_addr < layout->old->sh_addr + layout->old->sh_size) {
        layout->head_flags |= flags;
        return;
    }
    layout->tail_flags |= flags;
    layout->tail = layout->tail ? kb_min(layout->tail, section->sh_addr) : section->sh_addr;
}

static kbundle_error *find_tail(struct layout *layout)
{
    const struct kb_elf *elf = layout->elf;
    const GElf_Shdr *old = layout->old;
    const char *name = layout->move->section->name;
    if (!(old->sh_flags & SHF_ALLOC))
        return not_understood(layout, name, " is not loaded");
    layout->home = (size_t)(kb_load_at(&layout->loads, old->sh_addr) - layout->loads.list.items);
    const GElf_Phdr *home = &layout->loads.list.items[layout->home].header;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *other = &elf->segments[i];
        if (memcmp(other, home, sizeof *home) != 0 &&
            (overlap(other->p_vaddr, other->p_memsz, old->sh_addr, old->sh_size) ||
             overlap(other->p_offset, other->p_filesz, old->sh_offset, old->sh_size)))
            return not_understood(layout, "two segments cover ", name);
    }
    for (size_t i = 1; i < elf->section_count; i++) {
        const GElf_Shdr *other = &elf->sections[i].header;
        if (other != old &&
            overlap(other->sh_offset, elf->sections[i].bytes.size, old->sh_offset, old->sh_size))
            return not_understood(layout, "another section overlaps ", name);
        if (takes_addresses(other) && other->sh_addr - home->p_vaddr < home->p_memsz)
            note_neighbour(layout, other);
    }
    if (layout->tail >= home->p_vaddr + home->p_filesz)
        return not_understood(layout, "only uninitialized data follows ", name);
    return NULL;
}

/* The address at which the section must end, if it stays where it is. */
static uint64_t end_of_room(const struct layout *layout)
{
    if (layout->tail)
        return layout->tail;
    if (layout->home + 1 == layout->loads.list.count)
        return UINT64_MAX;
    uint64_t next = layout->loads.list.items[layout->home + 1].header.p_vaddr;
    return kb_max(next - next % layout->loads.alignment,
                  layout->old->sh_addr + layout->old->sh_size);
}

/* Replaces `old_size` bytes from the section's start by `new_size`: its content, and zeros. */
static void put_content(struct layout *layout, uint64_t old_size, uint64_t new_size)
{
    struct kb_plan padded = {.arena = layout->splices->arena};
    kb_plan_append(&padded, layout->content);
    kb_plan_zeros(&padded, new_size - layout->content->size);
    kb_splice(layout->splices, layout->old->sh_offset, old_size, &padded);
}

/* The least size that holds the content and leaves what follows `old_size` bytes aligned. */
static uint64_t padded_size(const struct layout *layout, uint64_t old_size)
{
    return layout->content->size + (old_size - layout->content->size) % layout->loads.alignment;
}

static void end_home_after_content(struct layout *layout)
{
    GElf_Phdr *home = &layout->loads.list.items[layout->home].header;
    home->p_filesz = home->p_memsz = layout->old->sh_addr + layout->content->size - home->p_vaddr;
}

/* Finds room in the table for one more segment. A spare entry is as good as a join that costs
 * nothing. */
static struct kb_join find_entry(const struct layout *layout)
{
    for (size_t i = 0; i < layout->elf->segment_count; i++) {
        if (layout->elf->segments[i].p_type == PT_NULL)
            return (struct kb_join){.cost = KB_JOIN_FREE};
    }
    return kb_best_join(&layout->loads);
}

static void take_entry(struct layout *layout, struct kb_join join)
{
    layout->uses_spare_entry = !join.upper;
    layout->extends_relro = join.cost == KB_JOIN_UNDER_RELRO;
    layout->joined = join.upper;
    if (!join.upper)
        return;
    const GElf_Phdr *lower = &join.upper[-1].header, *upper = &join.upper->header;
    uint64_t file_end = lower->p_offset + lower->p_filesz;
    struct kb_plan gap = {.arena = layout->splices->arena};
    kb_plan_zeros(&gap, upper->p_vaddr - lower->p_vaddr - lower->p_filesz);
    kb_splice(layout->splices, file_end, upper->p_offset - file_end, &gap);
    if (join.cost >= KB_JOIN_EXECUTABLE)
        layout->move->host_edit->warning =
            kb_sprintf(layout->splices->arena,
                       "%" PRIu64 " bytes of read-only data now share a segment that is %s",
                       lower->p_flags & PF_X ? upper->p_memsz : lower->p_memsz,
                       join.cost == KB_JOIN_EXECUTABLE ? "executable" : "writable");
}

static kbundle_error *no_entry(const struct layout *layout)
{
    return not_understood(layout,
                          "it needs one more segment, and no two can be joined to make "
                          "room for that",
                          "; prune the objects");
}

static kbundle_error *insert_tail(struct layout *layout)
{
    struct kb_loads *loads = &layout->loads;
    struct kb_load tail = loads->list.items[layout->home];
    uint64_t head_size = layout->tail - tail.header.p_vaddr;
    tail.header.p_offset += head_size;
    tail.header.p_vaddr += head_size;
    tail.header.p_paddr += head_size;
    tail.header.p_filesz -= head_size;
    tail.header.p_memsz -= head_size;
    tail.needed_flags &= layout->tail_flags;
    loads->list.items[layout->home].needed_flags &= layout->head_flags;
    tail.follows_hole = true;
    if (!KB_PUSH(&layout->elf->arena, &loads->list, tail))
        return kb_arena_error(&layout->elf->arena);
    struct kb_load *after_home = &loads->list.items[layout->home + 1];
    memmove(after_home + 1, after_home, (loads->list.count - layout->home - 2) * sizeof tail);
    *after_home = tail;
    end_home_after_content(layout);
    return NULL;
}

/* If the join would cost as much as the cut saves, the freed bytes just become zeros. */
static kbundle_error *place_before_tail(struct layout *layout)
{
    uint64_t room = layout->tail - layout->old->sh_addr;
    uint64_t cut = room - padded_size(layout, room);
    if (cut) {
        KB_TRY(insert_tail(layout));
        struct kb_join join = find_entry(layout);
        if (join.cost == KB_JOIN_IMPOSSIBLE && cut > layout->loads.alignment)
            return no_entry(layout);
        if (join.cost != KB_JOIN_IMPOSSIBLE && join.growth < (int64_t)cut) {
            take_entry(layout, join);
        } else {
            cut = 0;
            KB_TRY(kb_loads_read(&layout->loads, layout->elf));
        }
    }
    put_content(layout, room, room - cut);
    return NULL;
}

static void place_at_end_of_segment(struct layout *layout)
{
    const GElf_Shdr *old = layout->old;
    uint64_t room =
        kb_next_used_offset(layout->elf, old->sh_offset + old->sh_size) - old->sh_offset;
    put_content(layout, room, padded_size(layout, room));
    end_home_after_content(layout);
}

/* The old place stays in its segment, as zeros. */
static kbundle_error *place_in_new_segment(struct layout *layout, GElf_Phdr *segment)
{
    struct kb_join join = find_entry(layout);
    if (join.cost == KB_JOIN_IMPOSSIBLE)
        return no_entry(layout);
    take_entry(layout, join);
    struct kb_plan zeros = {.arena = layout->splices->arena}, added = zeros;
    kb_plan_zeros(&zeros, layout->old->sh_size);
    kb_splice(layout->splices, layout->old->sh_offset, zeros.size, &zeros);

    const GElf_Phdr *last = &layout->loads.list.items[layout->loads.list.count - 1].header;
    uint64_t alignment = layout->loads.alignment, size = layout->content->size;
    uint64_t address = kb_align(last->p_vaddr + last->p_memsz, alignment);
    uint64_t file_size = kb_spliced_offset(layout->splices, layout->elf->range.size);
    *segment = (GElf_Phdr){
        PT_LOAD, PF_R, kb_align(file_size, alignment), address, address, size, size, alignment};
    kb_plan_zeros(&added, segment->p_offset - file_size);
    kb_plan_append(&added, layout->content);
    kb_splice(layout->splices, layout->elf->range.size, 0, &added);
    layout->move->new_address = address;
    return NULL;
}

/* What has an address moves in the file with its segment, even if it has no bytes there. */
static uint64_t new_offset(const struct layout *layout, bool is_loaded, uint64_t address,
                           uint64_t offset)
{
    const struct kb_load *load = is_loaded ? kb_load_at(&layout->loads, address) : NULL;
    if (!load || offset - load->header.p_offset > load->header.p_memsz)
        return kb_spliced_offset(layout->splices, offset);
    return offset + kb_spliced_offset(layout->splices, load->header.p_offset) -
           load->header.p_offset;
}

static size_t put_loads(const struct layout *layout, const GElf_Phdr *added, GElf_Phdr *table)
{
    size_t count = 0;
    for (size_t i = 0; i < layout->loads.list.count; i++) {
        const struct kb_load *load = &layout->loads.list.items[i];
        if (i == 0 || load != layout->joined) {
            table[count] = load->header;
            table[count].p_flags = load->needed_flags;
            table[count++].p_offset = kb_spliced_offset(layout->splices, load->header.p_offset);
            continue;
        }
        GElf_Phdr *both = &table[count - 1];
        both->p_flags |= load->needed_flags;
        both->p_filesz = load->header.p_vaddr - both->p_vaddr + load->header.p_filesz;
        both->p_memsz = load->header.p_vaddr - both->p_vaddr + load->header.p_memsz;
        both->p_align = kb_max(both->p_align, load->header.p_align);
    }
    if (added->p_type)
        table[count++] = *added;
    return count;
}

static GElf_Phdr other_segment(const struct layout *layout, const GElf_Phdr *old)
{
    GElf_Phdr segment = *old;
    segment.p_offset = new_offset(layout, old->p_memsz, old->p_vaddr, old->p_offset);
    if (old == layout->loads.relro && layout->extends_relro) {
        uint64_t more = old->p_vaddr - layout->joined[-1].header.p_vaddr;
        segment.p_offset -= more;
        segment.p_vaddr -= more;
        segment.p_paddr -= more;
        segment.p_filesz += more;
        segment.p_memsz += more;
    }
    return segment;
}

/* Entries keep their places, except that a spare one moves behind the last loadable segment. */
static void make_segment_table(const struct layout *layout, const GElf_Phdr *added,
                               GElf_Phdr *loads, GElf_Phdr *table)
{
    const struct kb_elf *elf = layout->elf;
    size_t loads_left = put_loads(layout, added, loads);
    bool needs_entry = layout->uses_spare_entry;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *old = &elf->segments[i];
        if (old->p_type == PT_NULL && needs_entry)
            needs_entry = false;
        else
            *table++ = old->p_type == PT_LOAD ? *loads++ : other_segment(layout, old);
        if (old->p_type == PT_LOAD && --loads_left == 1 && layout->uses_spare_entry)
            *table++ = *loads++;
    }
}

static GElf_Shdr new_section(const struct layout *layout, const GElf_Phdr *added,
                             const struct kb_section *section)
{
    const GElf_Shdr *old = &section->header;
    GElf_Shdr header = *old;
    header.sh_offset = new_offset(layout, old->sh_flags & SHF_ALLOC, old->sh_addr, old->sh_offset);
    if (old == layout->old) {
        header.sh_size = layout->content->size;
        header.sh_addr = layout->move->new_address;
        header.sh_offset = added->p_type ? added->p_offset : header.sh_offset;
    }
    /* What had no bytes at the end of the lower of two joined segments has them now. */
    const GElf_Phdr *lower = layout->joined ? &layout->joined[-1].header : NULL;
    if (lower && old->sh_type == SHT_NOBITS && takes_addresses(old) &&
        old->sh_addr - lower->p_vaddr < lower->p_memsz) {
        header.sh_type = SHT_PROGBITS;
        /* Checkers take a section that has bytes and is named .rel... for relocations. Starting the
         * name one character later, without its dot, needs no new string. */
        if (kb_equal(section->name, ".relro_padding"))
            header.sh_name += strlen(".");
        header.sh_offset =
            kb_spliced_offset(layout->splices, lower->p_offset) + old->sh_addr - lower->p_vaddr;
    }
    return header;
}

static void splice_table(const struct layout *layout, uint64_t offset, Elf_Type type, void *records,
                         size_t count)
{
    struct kb_plan table = {.arena = layout->splices->arena};
    kb_plan_elf_table(&table, layout->elf->header.e_ident[EI_DATA], type, records, count);
    kb_splice(layout->splices, offset, table.size, &table);
}

static kbundle_error *put_headers(const struct layout *layout, const GElf_Phdr *added)
{
    struct kb_elf *elf = layout->elf;
    GElf_Phdr *segments = KB_NEW(&elf->arena, GElf_Phdr, elf->segment_count);
    GElf_Phdr *loads = KB_NEW(&elf->arena, GElf_Phdr, elf->segment_count);
    GElf_Shdr *sections = KB_NEW(&elf->arena, GElf_Shdr, elf->section_count);
    if (!segments || !loads || !sections)
        return kb_arena_error(&elf->arena);
    make_segment_table(layout, added, loads, segments);
    for (size_t i = 0; i < elf->section_count; i++)
        sections[i] = new_section(layout, added, &elf->sections[i]);
    GElf_Ehdr header = elf->header;
    header.e_phoff = kb_spliced_offset(layout->splices, header.e_phoff);
    header.e_shoff = kb_spliced_offset(layout->splices, header.e_shoff);
    splice_table(layout, 0, ELF_T_EHDR, &header, 1);
    splice_table(layout, elf->header.e_phoff, ELF_T_PHDR, segments, elf->segment_count);
    splice_table(layout, elf->header.e_shoff, ELF_T_SHDR, sections, elf->section_count);
    return NULL;
}

kbundle_error *kb_lay_out_segments(struct kb_elf_move *move)
{
    struct kb_elf *elf = move->elf;
    struct kb_splices *splices = move->splices;
    struct layout layout = {elf, splices, .move = move, .old = &move->section->header,
                            .content = &move->edit->content};
    GElf_Phdr added = {0};
    KB_TRY(kb_loads_read(&layout.loads, elf));
    KB_TRY(find_tail(&layout));
    if (layout.old->sh_addr + layout.content->size > end_of_room(&layout))
        KB_TRY(place_in_new_segment(&layout, &added));
    else if (layout.tail)
        KB_TRY(place_before_tail(&layout));
    else
        place_at_end_of_segment(&layout);
    KB_TRY(kb_arena_check(splices->arena));
    return put_headers(&layout, &added);
}
