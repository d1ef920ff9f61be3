/*
 * Symbols and relocations that lead into a section of containers. They can follow to the start
 * or the end of a container, or to any byte of one that has not changed; anything else is
 * refused. nvcc, for one, marks each fatbin as `fatbinData` and points to it from
 * .nvFatBinSegment by the section's symbol and an addend.
 */
#include "base/map.h"
#include "base/sorted.h"
#include "bytes/cursor.h"
#include "object/elf_edit.h"
#include "object/elf_host.h"

struct mover {
    struct kb_elf_move move;
    uint32_t section_index;
    struct kb_elf_symbol *symbols;
    size_t symbol_count;
};

/* The last part that starts at `offset` or before; else NULL. */
static const struct kb_moved_part *part_at(const struct mover *mover, uint64_t offset)
{
    const kb_moved_parts *parts = &mover->move.edit->parts;
    size_t count = kb_count_up_to(KB_BY(parts, old_offset), offset);
    return count ? &parts->items[count - 1] : NULL;
}

/* Gives false if that byte is removed or rewritten. The padding after a part counts as its end. */
static bool move_offset(const struct mover *mover, const struct kb_moved_part *part,
                        uint64_t *offset)
{
    if (*offset > mover->move.section->bytes.size)
        return false;
    if (!part) {
        *offset = 0;
        return true;
    }
    uint64_t inside = *offset - part->old_offset;
    if (inside >= part->old_size)
        inside = part->new_size;
    else if (inside && part->fate != KB_UNCHANGED)
        return false;
    *offset = part->new_offset + inside;
    return true;
}

static uint64_t offset_of(const struct mover *mover, const struct kb_elf_symbol *symbol)
{
    bool is_linked = mover->move.elf->header.e_type != ET_REL;
    return symbol->value - (is_linked ? mover->move.section->header.sh_addr : 0);
}

/* Gives the symbol's new offset and size. */
static kbundle_error *follow_symbol(const struct mover *mover, const struct kb_elf_symbol *symbol,
                                    uint64_t *offset, uint64_t *size)
{
    *offset = offset_of(mover, symbol);
    *size = 0;
    if (symbol->type == STT_SECTION)
        return NULL;
    uint64_t end = *offset + symbol->size;
    if (end < *offset || !move_offset(mover, part_at(mover, *offset), offset) ||
        (symbol->size && !move_offset(mover, part_at(mover, end - 1), &end)))
        return kb_unsupported(mover->move.elf->range, KBUNDLE_NO_OFFSET,
                              "the symbol '%s' points into the middle of a container",
                              symbol->name);
    *size = symbol->size ? end - *offset : 0;
    return NULL;
}

/* `bundle --embed NAME` puts the size of the container into a variable, NAME_size. */
static kbundle_error *move_size_variables(const struct mover *mover)
{
    KB_ARENA(scratch);
    struct kb_map by_name = {0};
    for (size_t i = 0; i < mover->symbol_count; i++) {
        if (mover->symbols[i].section == mover->section_index && mover->symbols[i].size)
            kb_map_add(&scratch, &by_name, mover->symbols[i].name, i);
    }
    for (size_t i = 0; by_name.count && i < mover->symbol_count; i++) {
        const struct kb_elf_symbol *variable = &mover->symbols[i];
        const struct kb_section *section = &mover->move.elf->sections[variable->section];
        if (variable->size != 8 || !kb_fits(variable->value, 8, section->bytes.size) ||
            !kb_ends_with(variable->name, "_size"))
            continue;
        size_t data =
            kb_map_get(&by_name, variable->name, strlen(variable->name) - strlen("_size"));
        if (data == KB_MISSING)
            continue;
        uint8_t old[8];
        uint64_t offset, size;
        KB_TRY(kb_range_read(section->bytes, variable->value, old, sizeof old));
        KB_TRY(follow_symbol(mover, &mover->symbols[data], &offset, &size));
        if (kb_load_le(old, sizeof old) == mover->symbols[data].size)
            kb_splice_u64(mover->move.splices, section->header.sh_offset + variable->value, size);
    }
    return kb_arena_check(&scratch);
}

static kbundle_error *move_symbols(const struct mover *mover, const struct kb_section *table)
{
    bool is_object = mover->move.elf->header.e_type == ET_REL;
    for (size_t i = 0; i < mover->symbol_count; i++) {
        const struct kb_elf_symbol *symbol = &mover->symbols[i];
        /* Linkers give marks such as `etext` the index of whatever section is near. */
        if (symbol->section != mover->section_index ||
            (!is_object && offset_of(mover, symbol) > mover->move.section->bytes.size))
            continue;
        uint64_t offset, size, record = table->header.sh_offset + i * sizeof(Elf64_Sym);
        KB_TRY(follow_symbol(mover, symbol, &offset, &size));
        kb_splice_u64(mover->move.splices, record + offsetof(Elf64_Sym, st_value),
                      offset + (is_object ? 0 : mover->move.new_address));
        kb_splice_u64(mover->move.splices, record + offsetof(Elf64_Sym, st_size), size);
    }
    return is_object ? move_size_variables(mover) : NULL;
}

static kbundle_error *move_relocation(const struct mover *mover, const struct kb_section *table,
                                      uint64_t record_offset, const struct kb_elf_symbol *symbol,
                                      int64_t addend)
{
    /* Code that is relative to its own address names a symbol with a few bytes taken off. */
    if (symbol->type != STT_SECTION && addend <= 0 && addend >= -8)
        return NULL;
    uint64_t base, size, target = offset_of(mover, symbol) + (uint64_t)addend;
    KB_TRY(follow_symbol(mover, symbol, &base, &size));
    const struct kb_moved_part *part = part_at(mover, target);
    if ((part && part->fate == KB_GONE) || !move_offset(mover, part, &target))
        return kb_unsupported(table->bytes, record_offset,
                              "a relocation points to bytes of %s that pruning removes or rewrites",
                              mover->move.section->name);
    kb_splice_u64(mover->move.splices,
                  table->header.sh_offset + record_offset + offsetof(Elf64_Rela, r_addend),
                  target - base);
    return NULL;
}

static kbundle_error *move_relocations(const struct mover *mover, const struct kb_section *table)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, table->bytes);
    while (kb_left(&cursor)) {
        uint64_t record_offset = cursor.position;
        kb_skip(&cursor, 8);
        uint64_t index = ELF64_R_SYM(kb_u64(&cursor));
        int64_t addend = (int64_t)kb_u64(&cursor);
        if (index < mover->symbol_count && mover->symbols[index].section == mover->section_index)
            KB_TRY(move_relocation(mover, table, record_offset, &mover->symbols[index], addend));
    }
    return kb_cursor_check(&cursor, "a relocation");
}

static bool has_moved_starts(const kb_moved_parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        if (parts->items[i].new_offset != parts->items[i].old_offset)
            return true;
    }
    return false;
}

/* In a linked file the pointers themselves are checked, whatever relocates them. */
static kbundle_error *check_relocation_format(const struct mover *mover,
                                              const struct kb_section *section)
{
    uint32_t type = section->header.sh_type;
    bool is_opaque = type == SHT_REL || type == KB_SECTION_TYPE_CREL;
    if ((is_opaque || type == SHT_RELA) && section->header.sh_info == mover->section_index)
        return kb_unsupported(section->bytes, 0, "%s has relocations of its own",
                              mover->move.section->name);
    /* LLVM keeps the symbols of its call graph in relocations without addends. */
    if (is_opaque && mover->move.elf->header.e_type == ET_REL &&
        !kb_after(section->name, ".rel.llvm.") && has_moved_starts(&mover->move.edit->parts))
        return kb_unsupported(
            section->bytes, 0,
            "the relocations in %s are not in the RELA format, and cannot be moved", section->name);
    return NULL;
}

static kbundle_error *move_through(struct mover *mover, const struct kb_section *table)
{
    struct kb_elf *elf = mover->move.elf;
    KB_TRY(kb_elf_symbols(elf, table, &mover->symbols, &mover->symbol_count));
    KB_TRY(move_symbols(mover, table));
    for (size_t i = 1; table && i < elf->section_count; i++) {
        const GElf_Shdr *header = &elf->sections[i].header;
        if (header->sh_type == SHT_RELA && header->sh_link == table - elf->sections)
            KB_TRY(move_relocations(mover, &elf->sections[i]));
    }
    return NULL;
}

kbundle_error *kb_move_references(const struct kb_elf_move *move)
{
    struct kb_elf *elf = move->elf;
    struct mover mover = {*move, .section_index = (uint32_t)(move->section - elf->sections)};
    for (size_t i = 1; i < elf->section_count; i++)
        KB_TRY(check_relocation_format(&mover, &elf->sections[i]));
    KB_TRY(move_through(&mover, kb_elf_section_of_type(elf, SHT_SYMTAB)));
    return move_through(&mover, kb_elf_section_of_type(elf, SHT_DYNSYM));
}
