/* ELF behind the interface of host.h, and what the files that implement it share. */
#ifndef KB_OBJECT_ELF_HOST_H
#define KB_OBJECT_ELF_HOST_H

#include "bytes/splice.h"
#include "object/elf_reader.h"
#include "object/host.h"

/* SHF_X86_64_LARGE, which older C libraries do not define. */
#define KB_SECTION_IS_LARGE 0x10000000U

extern const struct kb_host_type kb_elf_host_type;

struct kb_elf_symbols {
    const struct kb_section *table;
    struct kb_elf_symbol *items;
    size_t count;
};

struct kb_elf_host {
    struct kb_elf elf;
    /* These two are known once a linked file has been mapped. */
    struct kb_range dynamic_relocations;
    uint64_t dynamic_symbols;
    struct kb_elf_symbols all, exported; /* See kb_elf_edited_symbols(). */
};

static inline struct kb_elf_host *kb_elf_host(const struct kb_host *host)
{
    return host->own;
}

static inline const struct kb_section *kb_elf_section_of(const struct kb_host *host,
                                                         const struct kb_host_section *section)
{
    return &kb_elf_host(host)->elf.sections[1 + (section - host->sections.items)];
}

/* The type of relocation that adds the load address, or 0 if the machine is not known. */
uint32_t kb_elf_relative_type(const struct kb_elf *elf);

/* Loads the table of type SHT_SYMTAB or SHT_DYNSYM once for all steps of an edit. The symbols of a
 * linked file have no names. */
KB_MUST_CHECK kbundle_error *kb_elf_edited_symbols(struct kb_host *host, uint32_t type,
                                                   const struct kb_elf_symbols **symbols);

/* One section whose parts move. The changes to the file's tables are collected as splices, whose
 * offsets count from the ELF header. */
struct kb_elf_move {
    struct kb_host *host;
    const struct kb_section_edit *edit;
    uint64_t new_address; /* It is 0 in an object. */
    struct kb_splices *splices;
};

/* Points a linked file's slots to their parts. */
KB_MUST_CHECK kbundle_error *kb_move_slots(const struct kb_elf_move *move);
/* Finds the offset, from the ELF header, of a record that must lie wholly in the file. */
KB_MUST_CHECK kbundle_error *kb_record_offset(const struct kb_host *host, uint64_t address,
                                              uint64_t size, uint64_t *offset);
/* Where a byte goes, or `otherwise` if no move takes it. They must be in the order of `from`. */
uint64_t kb_follow_moves(const kb_record_moves *moves, uint64_t address, uint64_t otherwise);
/* Carries out the writes, and the moves of records. These take along what has been spliced. */
KB_MUST_CHECK kbundle_error *kb_edit_records(struct kb_host_edit *edit, struct kb_splices *splices);
/* Brings the symbols in the section, and the relocations that name them, up to date. */
KB_MUST_CHECK kbundle_error *kb_move_references(const struct kb_elf_move *move);

KB_MUST_CHECK kbundle_error *kb_elf_find_references(struct kb_host_edit *edit);
KB_MUST_CHECK kbundle_error *kb_elf_needed_libraries(struct kb_host *host, kb_names *libraries);
bool kb_elf_is_version_of(const char *name, const char *library, uint64_t *version);
KB_MUST_CHECK kbundle_error *kb_elf_check_loadable(struct kb_host *host, bool has_device_code);
KB_MUST_CHECK kbundle_error *kb_elf_apply(struct kb_host_edit *edit, struct kb_plan *plan);

#endif
