/*
 * The pointers of a linked file into a section whose parts move. Compilers make one for each slot
 * and no other, and that is what makes it safe to move the parts. Any other pointer shows that this
 * file is different, and it is refused.
 *
 * A pointer's value is in the addend of its relocation, or in the pointer itself (RELR, programs at
 * a fixed address), or in both.
 */
#include "base/sorted.h"
#include "bytes/cursor.h"
#include "object/elf_host.h"

enum {
    SECTION_TYPE_RELR = 19
};

static const struct kb_slot *slot_at(const struct kb_elf_move *move, uint64_t address)
{
    return kb_find_key(KB_BY(&move->edit->slots, pointer.address), address);
}

/* The section's own address may also be the end of what lies before it. */
static kbundle_error *check_pointer(const struct kb_elf_move *move, uint64_t address,
                                    uint64_t value)
{
    if (value - move->section->header.sh_addr >= move->section->bytes.size ||
        value == move->new_address || slot_at(move, address))
        return NULL;
    return kb_unsupported(move->elf->range, KBUNDLE_NO_OFFSET,
                          "the pointer at address %#" PRIx64 " leads into %s"
                          " and is not in a registration record; prune the objects",
                          address, move->section->name);
}

/* A relocation that names a symbol needs no change, since the symbol moves. */
static kbundle_error *move_addends(const struct kb_elf_move *move)
{
    struct kb_range table = kb_elf_host(move->host_edit->host)->dynamic_relocations;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, table);
    while (kb_left(&cursor)) {
        uint64_t address = kb_u64(&cursor), info = kb_u64(&cursor);
        uint64_t addend_offset = table.offset - move->elf->range.offset + cursor.position;
        uint64_t addend = kb_u64(&cursor);
        const struct kb_slot *slot = slot_at(move, address);
        if (slot && !ELF64_R_SYM(info) && addend == slot->pointer.value)
            kb_splice_u64(move->splices, addend_offset, move->new_address + slot->new_offset);
    }
    return kb_cursor_check(&cursor, "a relocation");
}

static kbundle_error *check_stored_pointer(const struct kb_elf_move *move, struct kb_cursor *file,
                                           uint64_t address)
{
    struct kb_range bytes;
    if (!kb_host_bytes_at(move->host_edit->host, address, &bytes) || bytes.size < 8)
        return NULL;
    kb_seek(file, bytes.offset - file->range.offset);
    return check_pointer(move, address, kb_u64(file));
}

/* An even word is an address; an odd one is a bitmap of the 63 words that follow. */
static kbundle_error *check_relr(const struct kb_elf_move *move, const struct kb_section *table)
{
    struct kb_cursor cursor, file;
    kb_cursor_init(&cursor, table->bytes);
    kb_cursor_init(&file, move->elf->range);
    for (uint64_t next = 0; kb_left(&cursor);) {
        uint64_t word = kb_u64(&cursor), is_bitmap = word & 1;
        uint64_t address = is_bitmap ? next : word, bits = is_bitmap ? word >> 1 : 1;
        next = address + (is_bitmap ? 63 : 1) * sizeof word;
        for (; bits; bits >>= 1, address += sizeof word) {
            if (bits & 1)
                KB_TRY(check_stored_pointer(move, &file, address));
        }
    }
    KB_TRY(kb_cursor_check(&file, "a pointer"));
    return kb_cursor_check(&cursor, "a relocation");
}

kbundle_error *kb_move_pointers(const struct kb_elf_move *move)
{
    for (size_t i = 0; i < move->edit->slots.count; i++) {
        const struct kb_slot *slot = &move->edit->slots.items[i];
        if (slot->stored == slot->pointer.value)
            kb_splice_u64(move->splices, slot->offset - move->elf->range.offset,
                          move->new_address + slot->new_offset);
    }
    /* Reading the slots has loaded the relocations. */
    const kb_pointers *relocated = &move->host_edit->host->relocated;
    for (size_t i = 0; i < relocated->count; i++)
        KB_TRY(check_pointer(move, relocated->items[i].address, relocated->items[i].value));
    const struct kb_section *relr = kb_elf_section_of_type(move->elf, SECTION_TYPE_RELR);
    if (relr)
        KB_TRY(check_relr(move, relr));
    return move_addends(move);
}
