/*
 * Symbols and relocations that lead into a section of containers. They can follow to the start
 * or the end of a container, or to any byte of one that has not changed; anything else is
 * refused. nvcc, for one, marks each fatbin as `fatbinData` and points to it from
 * .nvFatBinSegment by the section's symbol and an addend.
 */
#include "base/map.h"
#include "bytes/cursor.h"
#include "object/elf_edit.h"
#include "object/elf_host.h"
#include "object/parts.h"

struct mover {
    struct kb_elf_move move;
    struct kb_elf *elf;
    const struct kb_section *section;
    uint32_t section_index;
    const struct kb_elf_symbol *symbols;
    size_t symbol_count;
};

static uint64_t offset_of(const struct mover *mover, const struct kb_elf_symbol *symbol)
{
    return symbol->value - (mover->move.host->is_linked ? mover->section->header.sh_addr : 0);
}

/* Gives the symbol's new offset and size, or false if it cannot follow. */
static bool follow_symbol(const struct mover *mover, const struct kb_elf_symbol *symbol,
                          uint64_t *offset, uint64_t *size)
{
    *offset = offset_of(mover, symbol);
    *size = symbol->type == STT_SECTION ? 0 : symbol->size;
    return symbol->type == STT_SECTION || kb_follow_bytes(mover->move.edit, offset, size);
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
        const struct kb_section *section = &mover->elf->sections[variable->section];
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
        if (follow_symbol(mover, &mover->symbols[data], &offset, &size) &&
            kb_load_le(old, sizeof old) == mover->symbols[data].size)
            kb_splice_u64(mover->move.splices, section->header.sh_offset + variable->value, size);
    }
    return kb_arena_check(&scratch);
}

static kbundle_error *move_symbols(const struct mover *mover, const struct kb_section *table)
{
    bool is_object = !mover->move.host->is_linked;
    for (size_t i = 0; i < mover->symbol_count; i++) {
        const struct kb_elf_symbol *symbol = &mover->symbols[i];
        if (symbol->section != mover->section_index)
            continue;
        uint64_t offset, size, record = table->header.sh_offset + i * sizeof(Elf64_Sym);
        if (!follow_symbol(mover, symbol, &offset, &size)) {
            /* Linkers give marks such as `etext` the index of whatever section is near. */
            if (!is_object)
                continue;
            return kb_unsupported(mover->elf->range, KBUNDLE_NO_OFFSET,
                                  "the symbol '%s' points into the middle of a container",
                                  symbol->name);
        }
        kb_splice_u64(mover->move.splices, record + offsetof(Elf64_Sym, st_value),
                      offset + mover->move.new_address);
        kb_splice_u64(mover->move.splices, record + offsetof(Elf64_Sym, st_size), size);
    }
    return is_object ? move_size_variables(mover) : NULL;
}

/* Those that --emit-relocs leaves in a linked file have been carried out, and need not all fit. */
static kbundle_error *move_relocation(const struct mover *mover, const struct kb_section *table,
                                      uint64_t record_offset, const struct kb_elf_symbol *symbol,
                                      int64_t addend)
{
    /* Code that is relative to its own address names a symbol with a few bytes taken off. */
    if (symbol->type != STT_SECTION && addend <= 0 && addend >= -8)
        return NULL;
    uint64_t base, size, target = offset_of(mover, symbol) + (uint64_t)addend;
    const struct kb_moved_part *part = kb_part_at(&mover->move.edit->parts, target);
    if (follow_symbol(mover, symbol, &base, &size) && !(part && part->fate == KB_GONE) &&
        kb_follow_bytes(mover->move.edit, &target, &(uint64_t){0}))
        kb_splice_u64(mover->move.splices,
                      table->header.sh_offset + record_offset + offsetof(Elf64_Rela, r_addend),
                      target - base);
    else if (!mover->move.host->is_linked)
        return kb_unsupported(table->bytes, record_offset,
                              "a relocation points to bytes of %s that are removed or rewritten",
                              mover->section->name);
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

static kbundle_error *check_relocation_format(const struct mover *mover,
                                              const struct kb_section *section)
{
    uint32_t type = section->header.sh_type;
    bool is_opaque = type == SHT_REL || type == KB_SECTION_TYPE_CREL;
    if ((is_opaque || type == SHT_RELA) && section->header.sh_info == mover->section_index)
        return kb_unsupported(section->bytes, 0, "%s has relocations of its own",
                              mover->section->name);
    /* LLVM keeps the symbols of its call graph in relocations without addends. */
    if (is_opaque && !kb_after(section->name, ".rel.llvm.") &&
        has_moved_starts(&mover->move.edit->parts))
        return kb_unsupported(
            section->bytes, 0,
            "the relocations in %s are not in the RELA format, and cannot be moved", section->name);
    return NULL;
}

/* The relocations that the loader carries out are left to kb_move_slots(). */
static kbundle_error *move_through(struct mover *mover, uint32_t table_type)
{
    struct kb_elf *elf = mover->elf;
    const struct kb_elf_symbols *symbols;
    KB_TRY(kb_elf_edited_symbols(mover->move.host, table_type, &symbols));
    mover->symbols = symbols->items;
    mover->symbol_count = symbols->count;
    KB_TRY(move_symbols(mover, symbols->table));
    for (size_t i = 1; symbols->table && i < elf->section_count; i++) {
        const GElf_Shdr *header = &elf->sections[i].header;
        if (header->sh_type == SHT_RELA && header->sh_link == symbols->table - elf->sections &&
            !(mover->move.host->is_linked && (header->sh_flags & SHF_ALLOC)))
            KB_TRY(move_relocations(mover, &elf->sections[i]));
    }
    return NULL;
}

kbundle_error *kb_move_references(const struct kb_elf_move *move)
{
    struct kb_elf *elf = &kb_elf_host(move->host)->elf;
    const struct kb_section *section = kb_elf_section_of(move->host, move->edit->section);
    struct mover mover = {*move, elf, section,
                          .section_index = (uint32_t)(section - elf->sections)};
    for (size_t i = 1; !move->host->is_linked && i < elf->section_count; i++)
        KB_TRY(check_relocation_format(&mover, &elf->sections[i]));
    KB_TRY(move_through(&mover, SHT_SYMTAB));
    return move_through(&mover, SHT_DYNSYM);
}
