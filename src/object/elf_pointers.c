/* Pointing the slots of a linked file to their parts. A pointer's value is in the addend of its
 * relocation, or in the pointer itself (RELR, programs at a fixed address), or in both. */
#include "base/sorted.h"
#include "bytes/cursor.h"
#include "object/elf_host.h"
#include "object/parts.h"

/* It goes by the slot and not by its old value, since the end of a part may be the next one's
 * start. The slot of a part that is gone must not seem to refer to whatever takes its place. */
static uint64_t new_value(const struct kb_elf_move *move, const struct kb_slot *slot)
{
    const struct kb_moved_part *part = kb_part_of_slot(move->edit, slot);
    if (part->fate == KB_GONE)
        return 0;
    return move->new_address + part->new_offset + (slot->is_end ? part->content.size : 0);
}

/* What the loader will add the addend to, apart from its base address. */
static uint64_t new_symbol_value(const struct kb_elf_move *move, const struct kb_elf_symbol *symbol)
{
    const struct kb_section *section = kb_elf_section_of(move->host, move->edit->section);
    uint64_t offset = symbol->value - section->header.sh_addr, size = symbol->size;
    bool follows = &kb_elf_host(move->host)->elf.sections[symbol->section] == section &&
                   (symbol->type == STT_SECTION || kb_follow_bytes(move->edit, &offset, &size));
    return follows ? move->new_address + offset : symbol->value;
}

static kbundle_error *move_addends(const struct kb_elf_move *move)
{
    const struct kb_elf_symbols *symbols;
    KB_TRY(kb_elf_edited_symbols(move->host, SHT_DYNSYM, &symbols));
    struct kb_range table = kb_elf_host(move->host)->dynamic_relocations;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, table);
    while (kb_left(&cursor)) {
        uint64_t address = kb_u64(&cursor), index = ELF64_R_SYM(kb_u64(&cursor));
        uint64_t addend_offset = table.offset - move->host->range.offset + cursor.position;
        kb_skip(&cursor, 8);
        const struct kb_slot *slot =
            kb_find_key(KB_BY(&move->edit->slots, pointer.address), address);
        if (!slot)
            continue;
        uint64_t base = index < symbols->count ? new_symbol_value(move, &symbols->items[index]) : 0;
        kb_splice_u64(move->splices, addend_offset, new_value(move, slot) - base);
    }
    return kb_cursor_check(&cursor, "a relocation");
}

kbundle_error *kb_move_slots(const struct kb_elf_move *move)
{
    const kb_slots *slots = &move->edit->slots;
    kb_sort_keyed(KB_BY(slots, pointer.address));
    for (size_t i = 0; i < slots->count; i++) {
        const struct kb_slot *slot = &slots->items[i];
        if (slot->stored == slot->pointer.value)
            kb_splice_u64(move->splices, slot->offset - move->host->range.offset,
                          new_value(move, slot));
    }
    return move_addends(move);
}
