#include "object/elf_layout.h"

#include "base/sorted.h"
#include "object/parts.h"

/* A hole that saves less is given up, before read-only data is made executable or writable. */
#define LEAST_WORTH_A_RIGHT KB_MIB

static kbundle_error *not_understood(const struct kb_layout *layout, const char *reason,
                                     const char *rest)
{
    return kb_unsupported(layout->elf->range, KBUNDLE_NO_OFFSET,
                          "the layout of this linked file cannot be changed: %s%s", reason, rest);
}

KB_PRINTF(2, 3) static void warn(const struct kb_layout *layout, const char *format, ...)
{
    struct kb_arena *arena = &layout->elf->arena;
    va_list arguments;
    va_start(arguments, format);
    const char *text = kb_vsprintf(arena, format, arguments);
    va_end(arguments);
    KB_PUSH(arena, &layout->edit->warnings, text);
}

/* Fewer zeros than these are no more than a join or the alignment of a cut may cost. */
static uint64_t least_to_mention(const struct kb_layout *layout)
{
    return 2 * layout->loads.alignment;
}

/* Finding the rooms --------------------------------------------------------------------------- */

static kbundle_error *find_room(struct kb_layout *layout, struct kb_section_edit *edit)
{
    const struct kb_elf *elf = layout->elf;
    const GElf_Shdr *old = &kb_elf_section_of(layout->edit->host, edit->section)->header;
    const char *name = edit->section->name;
    if (!(old->sh_flags & SHF_ALLOC))
        return not_understood(layout, name, " is not loaded");
    const GElf_Phdr *home = &kb_load_at(&layout->loads, old->sh_addr)->header;
    uint64_t file_end = home->p_vaddr + home->p_filesz;
    struct kb_room room = {edit, old->sh_addr, .end = file_end, .home = *home, .is_cut = true};
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *other = &elf->segments[i];
        if (memcmp(other, home, sizeof *home) == 0 ||
            !(kb_overlap(other->p_vaddr, other->p_memsz, old->sh_addr, old->sh_size) ||
              kb_overlap(other->p_offset, other->p_filesz, old->sh_offset, old->sh_size)))
            continue;
        if (other != layout->loads.relro)
            return not_understood(layout, "two segments cover ", name);
        /* The loader protects RELRO in one piece. */
        room.is_cut = false;
    }
    for (size_t i = 1; i < elf->section_count; i++) {
        const GElf_Shdr *other = &elf->sections[i].header;
        if (other != old &&
            kb_overlap(other->sh_offset, elf->sections[i].bytes.size, old->sh_offset, old->sh_size))
            return not_understood(layout, "another section overlaps ", name);
        if (kb_takes_addresses(other) && other->sh_addr >= old->sh_addr + old->sh_size)
            room.end = kb_min(room.end, other->sh_addr);
    }
    /* Uninitialized data cannot have a segment to itself, in older kernels. */
    room.is_cut &= room.end < file_end || home->p_memsz == home->p_filesz;
    room.ends_segment = room.is_cut && room.end == file_end;
    if (room.ends_segment)
        room.end =
            room.start + kb_next_used_offset(elf, old->sh_offset + old->sh_size) - old->sh_offset;
    KB_PUSH(&layout->elf->arena, &layout->rooms, room);
    return kb_arena_check(&layout->elf->arena);
}

/* The most bytes that a section can have where it is. */
static uint64_t capacity_of(const struct kb_layout *layout, const struct kb_room *room)
{
    const struct kb_loads *loads = &layout->loads;
    const struct kb_load *next = kb_load_at(loads, room->start) + 1;
    if (!room->ends_segment)
        return room->end - room->start;
    /* A new segment may come after the last. */
    if (next == loads->list.items + loads->list.count)
        return layout->added.p_type ? room->edit->section->bytes.size : KB_DOES_NOT_FIT - 1;
    uint64_t page = next->header.p_vaddr - next->header.p_vaddr % loads->alignment;
    return kb_max(page, room->start + room->edit->section->bytes.size) - room->start;
}

static void set_size(struct kb_layout *layout, const struct kb_section_edit *edit, uint64_t size)
{
    kb_laid_out(layout, edit->section)->header.sh_size = size;
}

static kbundle_error *move_to_new_segment(struct kb_layout *layout, struct kb_section_edit *edit)
{
    for (size_t i = 0; i < edit->parts.count; i++) {
        if (edit->parts.items[i].mobility >= KB_PINNED)
            return not_understood(layout, edit->section->name,
                                  " would outgrow its room, and has code whose address must stay");
    }
    GElf_Phdr *added = &layout->added;
    uint64_t alignment = layout->loads.alignment;
    if (!added->p_type) {
        const GElf_Phdr *last = &layout->loads.list.items[layout->loads.list.count - 1].header;
        uint64_t address = kb_align(last->p_vaddr + last->p_memsz, alignment);
        *added = (GElf_Phdr){PT_LOAD, PF_R, 0, address, address, 0, 0, alignment};
    }
    GElf_Shdr *header = &kb_laid_out(layout, edit->section)->header;
    header->sh_addr =
        added->p_vaddr + kb_align(added->p_memsz, kb_min(edit->section->alignment, alignment));
    set_size(layout, edit, kb_pack_parts(&edit->parts, header->sh_addr));
    added->p_filesz = added->p_memsz = header->sh_addr + header->sh_size - added->p_vaddr;
    added->p_flags |= header->sh_flags & SHF_WRITE ? PF_W : 0;
    return NULL;
}

static kbundle_error *fill_room(struct kb_layout *layout, struct kb_room *room)
{
    struct kb_section_edit *edit = room->edit;
    uint64_t capacity = capacity_of(layout, room);
    uint64_t packed = kb_pack_parts(&edit->parts, room->start);
    uint64_t size = kb_place_parts(edit, KB_EXPORTED);
    if (size > capacity)
        size = kb_place_parts(edit, KB_PINNED);
    room->free = room->start;
    if (size > capacity) {
        room->edit = NULL;
        return move_to_new_segment(layout, edit);
    }
    room->free += size;
    set_size(layout, edit, size);
    if (size >= packed + least_to_mention(layout))
        warn(layout,
             "%" PRIu64 " bytes of %s stay as zeros, since the program may rely on the "
             "address of something in it",
             size - packed, edit->section->name);
    return NULL;
}

/* A room that is left empty goes to the one before it, so that both make one hole. */
static void merge_empty_rooms(struct kb_layout *layout)
{
    struct kb_room *rooms = layout->rooms.items;
    size_t count = 0;
    for (size_t i = 0; i < layout->rooms.count; i++) {
        struct kb_room *last = count ? &rooms[count - 1] : NULL;
        if (last && last->is_cut && !last->ends_segment && rooms[i].is_cut &&
            last->end == rooms[i].start && rooms[i].free == rooms[i].start) {
            last->end = rooms[i].end;
            last->ends_segment = rooms[i].ends_segment;
        } else {
            rooms[count++] = rooms[i];
        }
    }
    layout->rooms.count = count;
}

/* Splitting the segments ---------------------------------------------------------------------- */

static uint64_t saving_of(const struct kb_layout *layout, const struct kb_room *room)
{
    uint64_t size = room->end - room->start;
    return size - kb_min(size, kb_new_room_size(layout, room));
}

static bool splits_segment(const struct kb_layout *layout, const struct kb_room *room)
{
    return !room->ends_segment && saving_of(layout, room);
}

/* Adds the part of a segment between two addresses, unless that is empty. */
static void add_piece(struct kb_layout *layout, const GElf_Phdr *whole, uint64_t start,
                      uint64_t end, bool follows_hole)
{
    struct kb_load piece = {*whole, PF_R & whole->p_flags, .follows_hole = follows_hole};
    uint64_t skipped = start - whole->p_vaddr;
    bool is_last = end == whole->p_vaddr + whole->p_memsz;
    piece.header.p_offset += skipped;
    piece.header.p_vaddr += skipped;
    piece.header.p_paddr += skipped;
    piece.header.p_memsz = end - start;
    piece.header.p_filesz = is_last ? whole->p_filesz - skipped : end - start;
    for (size_t i = 1; i < layout->elf->section_count; i++) {
        const GElf_Shdr *section = &layout->file.sections.items[i].header;
        if (kb_takes_addresses(section) &&
            kb_overlap(section->sh_addr, section->sh_size, start, end - start))
            piece.needed_flags |= whole->p_flags & ((section->sh_flags & SHF_WRITE ? PF_W : 0) |
                                                    (section->sh_flags & SHF_EXECINSTR ? PF_X : 0));
    }
    if (!skipped && is_last)
        piece.needed_flags = whole->p_flags;
    if (start < end)
        KB_PUSH(&layout->elf->arena, &layout->loads.list, piece);
}

static kbundle_error *split_segments(struct kb_layout *layout)
{
    const struct kb_elf *elf = layout->elf;
    const struct kb_room *room = layout->rooms.items;
    size_t rooms_left = layout->rooms.count;
    bool follows_hole = false;
    layout->loads.list.count = 0;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *whole = &elf->segments[i];
        if (whole->p_type != PT_LOAD)
            continue;
        uint64_t start = whole->p_vaddr, end = start + whole->p_memsz;
        bool is_shortened = false;
        for (; rooms_left && room->start < whole->p_vaddr + whole->p_memsz; room++, rooms_left--) {
            if (room->ends_segment) {
                end = room->free;
                is_shortened = true;
            } else if (splits_segment(layout, room)) {
                add_piece(layout, whole, start, room->free, follows_hole);
                start = room->end;
                follows_hole = true;
            }
        }
        add_piece(layout, whole, start, end, follows_hole);
        follows_hole = is_shortened;
    }
    for (size_t i = 0; i < layout->edit->sections.count; i++) {
        const GElf_Shdr *header =
            &kb_laid_out(layout, layout->edit->sections.items[i].section)->header;
        struct kb_load *load =
            header->sh_size ? kb_load_at(&layout->loads, header->sh_addr + 1) : NULL;
        if (load)
            load->has_device_code = true;
    }
    return kb_arena_check(&layout->elf->arena);
}

/* Finding entries for them -------------------------------------------------------------------- */

static size_t count_needed_entries(const struct kb_layout *layout)
{
    size_t count = layout->loads.list.count + (layout->added.p_type != PT_NULL);
    for (size_t i = 0; i < layout->elf->segment_count; i++) {
        uint32_t type = layout->elf->segments[i].p_type;
        count += type != PT_LOAD && type != PT_NULL;
    }
    return count;
}

/* The room whose hole saves least, or NULL if none splits a segment. */
static struct kb_room *smallest_hole(const struct kb_layout *layout)
{
    struct kb_room *smallest = NULL;
    for (size_t i = 0; i < layout->rooms.count; i++) {
        struct kb_room *room = &layout->rooms.items[i];
        if (splits_segment(layout, room) &&
            (!smallest || saving_of(layout, room) < saving_of(layout, smallest)))
            smallest = room;
    }
    return smallest;
}

/* Joins two segments, if that costs no more than `worst`, and fewer bytes than a hole saves. */
static bool join_segments(struct kb_layout *layout, enum kb_join_cost worst)
{
    struct kb_join join = kb_best_join(&layout->loads);
    const struct kb_room *hole = smallest_hole(layout);
    if (join.cost > worst || (hole && join.growth >= (int64_t)saving_of(layout, hole)))
        return false;
    if (hole && join.cost >= KB_JOIN_EXECUTABLE && saving_of(layout, hole) < LEAST_WORTH_A_RIGHT)
        return false;
    layout->join = join;
    const GElf_Phdr *lower = &join.upper[-1].header;
    if (join.cost >= KB_JOIN_EXECUTABLE)
        warn(layout, "%" PRIu64 " bytes of read-only data now share a segment that is %s",
             join.upper[-1].needed_flags & PF_X ? join.upper->header.p_memsz : lower->p_memsz,
             join.cost == KB_JOIN_EXECUTABLE ? "executable" : "writable");
    return true;
}

/* Gives up the smallest holes, and tells whether there was any. */
static bool keep_uncut(const struct kb_layout *layout, size_t count)
{
    size_t done = 0;
    for (struct kb_room *hole; done < count && (hole = smallest_hole(layout)); done++)
        hole->is_cut = false;
    return done != 0;
}

/* Tries each way to an entry, from the most harmless on, and then does without some holes. */
static kbundle_error *find_entries(struct kb_layout *layout)
{
    for (;;) {
        KB_TRY(split_segments(layout));
        size_t needed = count_needed_entries(layout);
        size_t missing = needed - kb_min(needed, layout->entry_count);
        if (!missing || (missing == 1 && join_segments(layout, KB_JOIN_UNDER_RELRO)))
            return NULL;
        if (needed > KB_MAX_ENTRIES && keep_uncut(layout, kb_min(needed - KB_MAX_ENTRIES, missing)))
            continue;
        bool is_longer = false;
        KB_TRY(kb_lengthen_table(layout, needed, &is_longer));
        if (is_longer)
            return split_segments(layout);
        if (missing == 1 && join_segments(layout, KB_JOIN_WRITABLE))
            return NULL;
        /* A join may yet give the last entry. */
        if (!keep_uncut(layout, kb_max(missing - 1, 1)))
            return not_understood(layout,
                                  "it needs one more segment, and has no room for the header",
                                  "; change the objects");
    }
}

/* Where nothing is cut, moving gains nothing, and so is not worth its small risk. */
static void pin_uncut_room(struct kb_layout *layout, struct kb_room *room)
{
    struct kb_section_edit *edit = room->edit;
    uint64_t used = room->free - room->start;
    if (!edit || room->is_cut || edit->section->bytes.size < used + least_to_mention(layout))
        return;
    warn(layout,
         "no page of %s can be cut from this file, so its %" PRIu64 " freed bytes stay as zeros",
         edit->section->name, edit->section->bytes.size - used);
    uint64_t size = kb_place_parts(edit, KB_MOVABLE);
    if (size > room->end - room->start)
        size = kb_place_parts(edit, KB_PINNED);
    set_size(layout, edit, size);
    room->free = room->start + size;
}

/* A section without bytes must not be left in a hole. */
static void gather_empty_sections(const struct kb_layout *layout, const struct kb_room *room)
{
    uint64_t end = kb_min(room->end, room->home.p_vaddr + room->home.p_memsz + 1);
    for (size_t i = 1; i < layout->elf->section_count; i++) {
        GElf_Shdr *header = &layout->file.sections.items[i].header;
        if ((header->sh_flags & SHF_ALLOC) && !header->sh_size && header->sh_addr > room->free &&
            header->sh_addr < end)
            header->sh_addr = room->free;
    }
}

kbundle_error *kb_lay_out(struct kb_layout *layout, struct kb_host_edit *edit,
                          struct kb_splices *splices)
{
    struct kb_elf *elf = &kb_elf_host(edit->host)->elf;
    *layout = (struct kb_layout){edit, elf, elf->section_count, .entry_count = elf->segment_count};
    KB_TRY(kb_loads_read(&layout->loads, elf));
    KB_TRY(kb_elf_end(elf, &layout->old_end));
    KB_TRY(kb_split_sections(layout, splices));
    if (edit->extension.tables.size)
        KB_TRY(kb_add_extension(layout));
    KB_TRY(kb_elf_edit_begin(&layout->file, elf, splices->arena));
    for (size_t i = 0; i < edit->sections.count; i++) {
        if (edit->extension.tables.size && i == layout->extension.edit)
            KB_TRY(move_to_new_segment(layout, &edit->sections.items[i]));
        else if (kb_fate_of_parts(&edit->sections.items[i].parts) != KB_UNCHANGED)
            KB_TRY(find_room(layout, &edit->sections.items[i]));
    }
    kb_sort_keyed(KB_BY(&layout->rooms, start));
    for (size_t i = 0; i < layout->rooms.count; i++)
        KB_TRY(fill_room(layout, &layout->rooms.items[i]));
    merge_empty_rooms(layout);
    KB_TRY(find_entries(layout));
    for (size_t i = 0; i < layout->rooms.count; i++) {
        struct kb_room *room = &layout->rooms.items[i];
        pin_uncut_room(layout, room);
        if (room->ends_segment || splits_segment(layout, room))
            gather_empty_sections(layout, room);
    }
    KB_TRY(kb_arena_check(splices->arena));
    return kb_arena_check(&elf->arena);
}
