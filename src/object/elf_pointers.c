/*
 * The pointers of a linked file into .hip_fatbin. Compilers make one for each registration record
 * and no other, and that is what makes it safe to move bundles. So a bundle without a record, or a
 * pointer that is no record's, shows that this file is different, and it is refused.
 *
 * A pointer's value is in the addend of its relocation, or in the pointer itself (RELR, programs at
 * a fixed address), or in both.
 */
#include "base/sorted.h"
#include "bytes/cursor.h"
#include "format/offload_bundle/hip_registration.h"
#include "prune/host_elf.h"

enum {
    SECTION_TYPE_RELR = 19
};

struct slot {
    uint64_t address, old_value, new_value;
};

struct mover {
    struct kb_memory memory;
    const struct kb_pruned_section *moved;
    struct kb_splices *splices;
    KB_VECTOR(struct slot) slots; /* in order of address */
    bool *is_registered;          /* by container */
};

static uint64_t offset_in_section(const struct mover *mover, uint64_t pointer)
{
    return pointer - mover->moved->section->header.sh_addr;
}

static kbundle_error *move_record(struct mover *mover, const struct kb_section *records,
                                  const struct kb_hip_record *record)
{
    const struct kb_sequence *sequence = &mover->moved->sequence;
    uint64_t offset = offset_in_section(mover, record->bundle);
    if (offset >= mover->moved->section->bytes.size)
        return NULL;
    const struct kb_container *container =
        kb_find_key(KB_BY(&sequence->containers, old_offset), offset);
    if (!record->has_magic || !container || container->pruned.fate == KB_GONE)
        return kb_damaged(records->bytes, record->offset,
                          "a HIP registration record does not lead to a bundle");
    mover->is_registered[container - sequence->containers.items] = true;
    uint64_t field = record->offset + KB_HIP_RECORD_POINTER;
    struct slot slot = {records->header.sh_addr + field, record->bundle,
                        mover->moved->new_address + container->new_offset};
    if (record->stored_pointer == slot.old_value)
        kb_splice_u64(mover->splices, records->header.sh_offset + field, slot.new_value);
    KB_PUSH(&mover->memory.elf->arena, &mover->slots, slot);
    return kb_arena_check(&mover->memory.elf->arena);
}

static kbundle_error *move_records(struct mover *mover)
{
    const struct kb_sequence *sequence = &mover->moved->sequence;
    const struct kb_section *section = kb_elf_section(mover->memory.elf, KB_HIP_RECORDS_SECTION);
    kb_hip_records records = {0};
    if (section)
        KB_TRY(kb_read_hip_records(&mover->memory, section, &records));
    for (size_t i = 0; i < records.count; i++)
        KB_TRY(move_record(mover, section, &records.items[i]));
    for (size_t i = 0; i < sequence->containers.count; i++) {
        if (!mover->is_registered[i])
            return kb_unsupported(sequence->containers.items[i].bytes, 0,
                                  "no registration record leads to this bundle, so the program "
                                  "finds it in a way that cannot be followed; prune the objects");
    }
    return NULL;
}

/* The section's own address may also be the end of what lies before it. */
static kbundle_error *check_pointer(const struct mover *mover, uint64_t address, uint64_t value)
{
    const struct kb_pruned_section *moved = mover->moved;
    uint64_t offset = offset_in_section(mover, value);
    if (offset >= moved->section->bytes.size || value == moved->new_address ||
        kb_find_key(KB_BY(&mover->slots, address), address))
        return NULL;
    return kb_unsupported(mover->memory.elf->range, KBUNDLE_NO_OFFSET,
                          "the pointer at address %#" PRIx64 " leads into " KB_HIP_SECTION
                          " and is not in a registration record; prune the objects",
                          address);
}

/* A relocation that names a symbol follows that. */
static kbundle_error *move_addends(const struct mover *mover)
{
    struct kb_range table = mover->memory.dynamic_relocations;
    if (!table.size)
        return NULL;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, table);
    while (kb_left(&cursor)) {
        uint64_t address = kb_u64(&cursor), info = kb_u64(&cursor);
        uint64_t place = table.offset - mover->memory.elf->range.offset + cursor.position;
        uint64_t addend = kb_u64(&cursor);
        const struct slot *slot = kb_find_key(KB_BY(&mover->slots, address), address);
        if (slot && !ELF64_R_SYM(info) && addend == slot->old_value)
            kb_splice_u64(mover->splices, place, slot->new_value);
    }
    return kb_cursor_check(&cursor, "a relocation");
}

static kbundle_error *check_stored_pointer(const struct mover *mover, struct kb_cursor *file,
                                           uint64_t address)
{
    struct kb_range bytes;
    if (!kb_memory_at(&mover->memory, address, &bytes) || bytes.size < 8)
        return NULL;
    kb_seek(file, bytes.offset - file->range.offset);
    return check_pointer(mover, address, kb_u64(file));
}

/* An even word is an address; an odd one is a bitmap of the 63 words that follow. */
static kbundle_error *check_relr(const struct mover *mover, const struct kb_section *table)
{
    struct kb_cursor cursor, file;
    kb_cursor_init(&cursor, table->bytes);
    kb_cursor_init(&file, mover->memory.elf->range);
    for (uint64_t next = 0; kb_left(&cursor);) {
        uint64_t word = kb_u64(&cursor), is_bitmap = word & 1;
        uint64_t address = is_bitmap ? next : word, bits = is_bitmap ? word >> 1 : 1;
        next = address + (is_bitmap ? 63 : 1) * sizeof word;
        for (; bits; bits >>= 1, address += sizeof word) {
            if (bits & 1)
                KB_TRY(check_stored_pointer(mover, &file, address));
        }
    }
    KB_TRY(kb_cursor_check(&file, "a pointer"));
    return kb_cursor_check(&cursor, "a relocation");
}

kbundle_error *kb_move_pointers(struct kb_elf *elf, const struct kb_pruned_section *moved,
                                struct kb_splices *splices)
{
    struct mover mover = {.moved = moved, .splices = splices};
    mover.is_registered = KB_NEW(&elf->arena, bool, moved->sequence.containers.count);
    if (!mover.is_registered)
        return kb_arena_error(&elf->arena);
    KB_TRY(kb_memory_init(&mover.memory, elf));
    KB_TRY(move_records(&mover));
    /* Reading the records has loaded the relocations. */
    for (size_t i = 0; i < mover.memory.relocations.count; i++) {
        const struct kb_relocation *relocation = &mover.memory.relocations.items[i];
        KB_TRY(check_pointer(&mover, relocation->address, relocation->value));
    }
    const struct kb_section *relr = kb_elf_section_of_type(elf, SECTION_TYPE_RELR);
    if (relr)
        KB_TRY(check_relr(&mover, relr));
    return move_addends(&mover);
}
