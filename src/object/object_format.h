/* What object_writer.c has collected of a new object, and the formats that make a file of it. */
#ifndef KB_OBJECT_OBJECT_FORMAT_H
#define KB_OBJECT_OBJECT_FORMAT_H

#include "object/object_writer.h"

enum kb_relocation_kind {
    KB_RELOCATE_POINTER,
    /* On x86-64, these two are the last four bytes of an instruction, and count from its end. */
    KB_RELOCATE_X86_ADDRESS,
    KB_RELOCATE_X86_JUMP,
    KB_RELOCATE_ARM_PAGE,
    KB_RELOCATE_ARM_PAGE_OFFSET,
    KB_RELOCATE_ARM_JUMP,
};

/* Symbols are numbered with one for each section first, and then those of `object->symbols`. */
struct kb_object_relocation {
    uint64_t offset;
    enum kb_relocation_kind kind;
    uint32_t symbol;
    uint64_t addend;
};

struct kb_object_symbol {
    const char *name;
    unsigned flags;                          /* enum kb_object_symbol_flag */
    const struct kb_object_section *section; /* It is NULL for a symbol of another file. */
    uint64_t offset, size;
};

struct kb_object_format {
    void (*begin)(struct kb_object *object); /* It adds the format's own sections, or is NULL. */
    /* It appends the section's relocations to `table`. It is NULL if only `finish` can tell them.
     */
    void (*plan_relocations)(const struct kb_object *object,
                             const struct kb_object_section *section, struct kb_plan *table);
    kbundle_error *(*finish)(const struct kb_object *object, struct kb_plan *plan);
    uint8_t x86_argument; /* A function takes its first argument in the register of this number. */
    bool has_destructors; /* Without them, their list is one more list of constructors. */
};

extern const struct kb_object_format kb_elf_object_format, kb_coff_object_format;

#endif
