/*
 * Device code in the middle of a section that has other data too. Tools such as strip lay out a
 * file by its sections, so none may have a hole. The section therefore becomes several of the same
 * name, and the layout treats each like any other.
 *
 *     before   | .rodata:  data  payloads ............  data |
 *     after    | .rodata:  data  payloads | (hole) | .rodata |
 */
#include "base/sorted.h"
#include "object/elf_layout.h"
#include "object/parts.h"

enum {
    /* Each new section costs a pass over the file's tables. */
    MAX_NEW_SECTIONS = 1024
};

struct splitter {
    struct kb_host_edit *edit;
    struct kb_host *host;
    struct kb_elf *elf;
    struct kb_splices *splices;
    uint64_t page_size;
    size_t spare; /* So many more sections can be made. */
};

/* The relocations that --emit-relocs leaves belong to one section, and would have to be split. */
static bool can_split(const struct splitter *splitter, const struct kb_section_edit *edit)
{
    const struct kb_elf *elf = splitter->elf;
    size_t index = (size_t)(kb_elf_section_of(splitter->host, edit->section) - elf->sections);
    for (size_t i = 1; i < elf->section_count; i++) {
        const GElf_Shdr *header = &elf->sections[i].header;
        if (header->sh_type == SHT_RELA && header->sh_info == index)
            return false;
    }
    return edit->may_split;
}

/* A run is all the parts between two that keep their room. One that frees a page must end its
 * section, and one that grows must be a whole section, so that it can move away. */
static void find_borders(const struct splitter *splitter, const struct kb_section_edit *edit,
                         kb_addresses *borders)
{
    struct kb_moved_part *parts = edit->parts.items;
    for (size_t first = 0, end = 0; first < edit->parts.count; first = ++end) {
        while (end < edit->parts.count && parts[end].mobility < KB_PINNED)
            end++;
        kb_moved_parts run = {.items = parts + first, .count = end - first};
        if (kb_fate_of_parts(&run) == KB_UNCHANGED)
            continue;
        uint64_t start = parts[first].old_offset, limit = kb_end_of_padding(edit, &parts[end - 1]);
        uint64_t size = kb_pack_parts(&run, edit->section->address + start);
        bool grows = size > limit - start;
        if (grows && start)
            KB_PUSH(splitter->host->arena, borders, start);
        if ((grows || limit - start - size >= splitter->page_size) && end < edit->parts.count)
            KB_PUSH(splitter->host->arena, borders, limit);
    }
}

kbundle_error *kb_reserve_sections(struct kb_host_edit *host_edit, size_t count)
{
    struct kb_host *host = host_edit->host;
    struct kb_elf *elf = &kb_elf_host(host)->elf;
    size_t capacity = elf->section_count + count;
    struct kb_section *sections = KB_NEW(host->arena, struct kb_section, capacity);
    struct kb_host_section *described = KB_NEW(host->arena, struct kb_host_section, capacity);
    if (!sections || !described)
        return kb_arena_error(host->arena);
    memcpy(sections, elf->sections, elf->section_count * sizeof *sections);
    memcpy(described, host->sections.items, host->sections.count * sizeof *described);
    for (size_t i = 0; i < host_edit->sections.count; i++) {
        struct kb_section_edit *edit = &host_edit->sections.items[i];
        edit->section = described + (edit->section - host->sections.items);
    }
    struct kb_elf_symbols *tables[] = {&kb_elf_host(host)->all, &kb_elf_host(host)->exported};
    for (size_t i = 0; i < KB_COUNT(tables); i++) {
        if (tables[i]->table)
            tables[i]->table = sections + (tables[i]->table - elf->sections);
    }
    elf->sections = sections;
    host->sections.items = described;
    return NULL;
}

static void narrow_section(const struct splitter *splitter, size_t index, uint64_t offset,
                           uint64_t size)
{
    struct kb_section *section = &splitter->elf->sections[index];
    struct kb_host_section *described = &splitter->host->sections.items[index - 1];
    GElf_Shdr *header = &section->header;
    described->bytes = section->bytes = kb_subrange(section->bytes, offset, size);
    described->address = header->sh_addr += offset;
    described->alignment = header->sh_addralign = kb_common_alignment(offset, described->alignment);
    header->sh_offset += offset;
    header->sh_size = size;
}

static kbundle_error *hand_over_symbols(const struct splitter *splitter, uint32_t table_type,
                                        size_t from, size_t to)
{
    const struct kb_elf_symbols *symbols;
    KB_TRY(kb_elf_edited_symbols(splitter->host, table_type, &symbols));
    for (size_t i = 0; i < symbols->count; i++) {
        struct kb_elf_symbol *symbol = &symbols->items[i];
        if (symbol->section != from || symbol->value < splitter->elf->sections[to].header.sh_addr)
            continue;
        symbol->section = (uint32_t)to;
        uint64_t record = symbols->table->header.sh_offset + i * sizeof(Elf64_Sym);
        kb_splice_number(splitter->splices, record + offsetof(Elf64_Sym, st_shndx),
                         sizeof(Elf64_Section), to);
    }
    return NULL;
}

/* Moves the parts from `border` on, and their slots, to the edit of a new section. */
static void hand_over_parts(struct kb_section_edit *head, uint64_t border,
                            struct kb_section_edit *tail, struct kb_arena *arena)
{
    size_t kept = 0;
    for (size_t i = 0; i < head->slots.count; i++) {
        const struct kb_slot *slot = &head->slots.items[i];
        if (slot->pointer.value - slot->is_end >= tail->section->address)
            KB_PUSH(arena, &tail->slots, *slot);
        else
            head->slots.items[kept++] = *slot;
    }
    head->slots.count = kept;
    kept = kb_count_up_to(KB_BY(&head->parts, old_offset), border - 1);
    for (size_t i = kept; i < head->parts.count; i++) {
        struct kb_moved_part part = head->parts.items[i];
        part.old_offset -= border;
        KB_PUSH(arena, &tail->parts, part);
    }
    head->parts.count = kept;
}

static kbundle_error *split_off(struct splitter *splitter, size_t edit_index, uint64_t border)
{
    struct kb_host *host = splitter->host;
    struct kb_elf *elf = splitter->elf;
    struct kb_section_edit *head = &splitter->edit->sections.items[edit_index];
    size_t old = (size_t)(kb_elf_section_of(host, head->section) - elf->sections);
    size_t new = elf->section_count++;
    elf->sections[new] = elf->sections[old];
    host->sections.items[host->sections.count++] = *head->section;
    narrow_section(splitter, new, border, head->section->bytes.size - border);
    narrow_section(splitter, old, 0, border);
    struct kb_section_edit tail = {&host->sections.items[new - 1], .may_split = true,
                                   .is_surveyed = true, .location = head->location};
    hand_over_parts(head, border, &tail, host->arena);
    KB_PUSH(host->arena, &splitter->edit->sections, tail);
    KB_TRY(hand_over_symbols(splitter, SHT_SYMTAB, old, new));
    return hand_over_symbols(splitter, SHT_DYNSYM, old, new);
}

kbundle_error *kb_split_sections(const struct kb_layout *layout, struct kb_splices *splices)
{
    struct kb_host_edit *edit = layout->edit;
    struct splitter splitter = {.edit = edit,
                                .host = edit->host,
                                .elf = layout->elf,
                                .splices = splices,
                                .page_size = layout->loads.alignment,
                                .spare = MAX_NEW_SECTIONS};
    /* Larger indexes are stored apart. */
    if (layout->elf->section_count + splitter.spare >= SHN_LORESERVE)
        return NULL;
    for (size_t i = 0, count = edit->sections.count; i < count; i++) {
        kb_addresses borders = {0};
        if (can_split(&splitter, &edit->sections.items[i]))
            find_borders(&splitter, &edit->sections.items[i], &borders);
        if (borders.count && splitter.spare == MAX_NEW_SECTIONS)
            KB_TRY(kb_reserve_sections(edit, splitter.spare));
        /* From the end backwards, each part and symbol changes hands only once. */
        for (; borders.count && splitter.spare; splitter.spare--)
            KB_TRY(split_off(&splitter, i, borders.items[--borders.count]));
    }
    return kb_arena_check(edit->host->arena);
}
