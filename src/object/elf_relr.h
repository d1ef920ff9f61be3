/* RELR, the compact table of the pointers to which the loader adds its base address. An even word
 * is the address of a pointer; an odd one is a bitmap of the 63 words that follow. */
#ifndef KB_OBJECT_ELF_RELR_H
#define KB_OBJECT_ELF_RELR_H

#include "bytes/cursor.h"
#include "object/elf_reader.h"

/* One word of the table. Bit N of `bits` stands for the pointer at `address` + 8 * N. */
struct kb_relr_word {
    uint64_t address, bits;
    uint64_t span; /* The bytes that it stands for. */
};

/* A file without such a table has an empty one. */
static inline struct kb_range kb_relr_table(const struct kb_elf *elf)
{
    enum {
        SECTION_TYPE_RELR = 19
    };
    const struct kb_section *table = kb_elf_section_of_type(elf, SECTION_TYPE_RELR);
    return table ? table->bytes : kb_subrange(elf->range, 0, 0);
}

/* `word` must be the one before, or start as zeros. Gives false at the end. */
static inline bool kb_next_relr_word(struct kb_cursor *table, struct kb_relr_word *word)
{
    if (!kb_left(table))
        return false;
    uint64_t value = kb_u64(table);
    *word = value & 1
                ? (struct kb_relr_word){word->address + word->span, value >> 1, 63 * sizeof value}
                : (struct kb_relr_word){value, 1, sizeof value};
    return true;
}

#endif
