/*
 * A 64-bit little-endian ELF file as the program would see it: bytes at addresses, and pointers
 * with their relocations applied. Each section of an object file gets a made-up address.
 */
#ifndef KB_OBJECT_ELF_MEMORY_H
#define KB_OBJECT_ELF_MEMORY_H

#include "object/elf_reader.h"

struct kb_region {
    uint64_t address;
    struct kb_range bytes;
    bool may_hold_pointers;
};

struct kb_relocation {
    uint64_t address, value;
};

typedef KB_VECTOR(struct kb_relocation) kb_relocations;

struct kb_memory {
    struct kb_elf *elf;
    KB_VECTOR(struct kb_region) regions; /* in order of address */
    struct kb_range dynamic_relocations;
    uint64_t dynamic_symbols;
    bool relocations_loaded; /* which waits until a pointer is read */
    kb_relocations relocations;
};

/* The value of a pointer to a symbol that another file defines. */
#define KB_EXTERNAL_ADDRESS UINT64_MAX

/* Lives in the ELF file's arena. */
KB_MUST_CHECK kbundle_error *kb_memory_init(struct kb_memory *memory, struct kb_elf *elf);
uint64_t kb_section_address(const struct kb_elf *elf, const struct kb_section *section);

/* The region that holds `address`, or ends at it; else NULL. */
const struct kb_region *kb_memory_region(const struct kb_memory *memory, uint64_t address);
/* Finds the bytes from `address` to the end of its region, which may be none. */
bool kb_memory_at(const struct kb_memory *memory, uint64_t address, struct kb_range *bytes);
/* Turns `*value`, as the file holds it at `address`, into the pointer's value at run time. */
KB_MUST_CHECK kbundle_error *kb_memory_relocate(struct kb_memory *memory, uint64_t address,
                                                uint64_t *value);
/* The same for some pointers, without keeping the relocations, of which there may be millions. */
KB_MUST_CHECK kbundle_error *kb_memory_relocate_few(struct kb_memory *memory,
                                                    kb_relocations *pointers);

#endif
