/* RELR, the compact table of the pointers to which the loader adds its base address. An even word
 * is the address of a pointer; an odd one is a bitmap of the 63 words that follow. */
#ifndef KB_OBJECT_ELF_RELR_H
#define KB_OBJECT_ELF_RELR_H

#include "bytes/cursor.h"
#include "object/elf_reader.h"

struct kb_relr_reader {
    struct kb_cursor table;
    uint64_t address, bits; /* Bit N stands for a pointer at `address` + 8 * N. */
    uint64_t next_bitmap;   /* A bitmap that comes next counts from this address. */
};

/* A file without such a table has an empty one. */
static inline void kb_relr_begin(struct kb_relr_reader *reader, const struct kb_elf *elf)
{
    enum {
        SECTION_TYPE_RELR = 19
    };
    const struct kb_section *table = kb_elf_section_of_type(elf, SECTION_TYPE_RELR);
    kb_cursor_init(&reader->table, table ? table->bytes : kb_subrange(elf->range, 0, 0));
    reader->address = reader->bits = reader->next_bitmap = 0;
}

/* Gives the address of the next pointer, or false at the end. Then the cursor must be checked. */
static inline bool kb_relr_next(struct kb_relr_reader *reader, uint64_t *address)
{
    while (!reader->bits) {
        if (!kb_left(&reader->table))
            return false;
        uint64_t word = kb_u64(&reader->table);
        bool is_bitmap = word & 1;
        reader->address = is_bitmap ? reader->next_bitmap : word;
        reader->bits = is_bitmap ? word >> 1 : 1;
        reader->next_bitmap = reader->address + (is_bitmap ? 63 : 1) * sizeof word;
    }
    *address = reader->address + sizeof *address * (unsigned)__builtin_ctzll(reader->bits);
    reader->bits &= reader->bits - 1;
    return true;
}

#endif
