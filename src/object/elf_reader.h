/*
 * ELF files of any class and byte order, anywhere in a range.
 *
 * libelf translates the records. It does not open the file, because it needs a whole file or one
 * mapping of it, and takes a truncated object for one without sections.
 */
#ifndef KB_OBJECT_ELF_READER_H
#define KB_OBJECT_ELF_READER_H

#include <gelf.h>

#include "bytes/source.h"

#define KB_ELF_MAGIC "\177ELF"

struct kb_section {
    GElf_Shdr header;
    const char *name;
    struct kb_range bytes; /* empty for a section that takes no room in the file */
};

struct kb_elf {
    struct kb_range range;
    struct kb_arena arena; /* for the tables */
    GElf_Ehdr header;
    struct kb_section *sections;
    size_t section_count;
    uint32_t names_index; /* of the section that holds their names; 0 if there is none */
    GElf_Phdr *segments; /* not checked against the file: debug files keep those of their program */
    size_t segment_count;
};

/* Declares an ELF file that is closed when its scope ends. */
#define KB_ELF(name) KB_CLEANUP(kb_elf_close) struct kb_elf name = {0}

/* Reads the header tables, and checks that they and all sections lie inside the range. */
KB_MUST_CHECK kbundle_error *kb_elf_open(struct kb_elf *elf, struct kb_range range);
void kb_elf_close(struct kb_elf *elf);

static inline bool kb_elf_is_64_lsb(const struct kb_elf *elf)
{
    return elf->header.e_ident[EI_CLASS] == ELFCLASS64 &&
           elf->header.e_ident[EI_DATA] == ELFDATA2LSB;
}

/* The first section of that name or type, or NULL. */
const struct kb_section *kb_elf_section(const struct kb_elf *elf, const char *name);
const struct kb_section *kb_elf_section_of_type(const struct kb_elf *elf, uint32_t type);

/* An ELF file states no length, so it ends with the last thing that its header leads to. The first
 * of these counts only the header, the segments and their table. Both fail if a segment is cut. */
KB_MUST_CHECK kbundle_error *kb_elf_end_of_segments(const struct kb_elf *elf, uint64_t *end);
KB_MUST_CHECK kbundle_error *kb_elf_end(const struct kb_elf *elf, uint64_t *end);

/* Loads a table of records of one ELF_T_ type, in the file's own class. */
KB_MUST_CHECK kbundle_error *kb_elf_table(struct kb_elf *elf, struct kb_range bytes, Elf_Type type,
                                          void *address_of_records, size_t *count);

struct kb_elf_symbol {
    const char *name;
    uint64_t value, size;
    uint32_t section; /* the real index; 0 if undefined, absolute or common */
    bool is_defined;
    uint8_t type, binding, other;
};

/* Loads a symbol table of a 64-bit file. With a NULL `table` there are no symbols. */
KB_MUST_CHECK kbundle_error *kb_elf_symbols(struct kb_elf *elf, const struct kb_section *table,
                                            struct kb_elf_symbol **symbols, size_t *count);
/* The same with empty names, which spares a large library tens of megabytes. */
KB_MUST_CHECK kbundle_error *kb_elf_nameless_symbols(struct kb_elf *elf,
                                                     const struct kb_section *table,
                                                     struct kb_elf_symbol **symbols, size_t *count);

#endif
