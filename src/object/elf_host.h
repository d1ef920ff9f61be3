/* ELF behind the interface of host.h, and what the files that implement it share. */
#ifndef KB_OBJECT_ELF_HOST_H
#define KB_OBJECT_ELF_HOST_H

#include "bytes/splice.h"
#include "object/elf_reader.h"
#include "object/host.h"

/* SHF_X86_64_LARGE, which older C libraries do not define. */
#define KB_SECTION_IS_LARGE 0x10000000U

extern const struct kb_host_type kb_elf_host_type;

struct kb_elf_host {
    struct kb_elf elf;
    /* These two are known once a linked file has been mapped. */
    struct kb_range dynamic_relocations;
    uint64_t dynamic_symbols;
};

static inline struct kb_elf_host *kb_elf_host(const struct kb_host *host)
{
    return host->own;
}

/* One section whose parts move. The changes to the file's tables are collected as splices, whose
 * offsets count from the ELF header. */
struct kb_elf_move {
    struct kb_host_edit *host_edit;
    const struct kb_section_edit *edit;
    struct kb_elf *elf;
    const struct kb_section *section;
    uint64_t new_address; /* It is 0 in an object. */
    struct kb_splices *splices;
};

/* Puts the section's new content into a linked file, takes the pages that it no longer needs out,
 * and sets the new address. There must be no splices yet. */
KB_MUST_CHECK kbundle_error *kb_lay_out_segments(struct kb_elf_move *move);
/* Points a linked file's slots to their parts, and refuses any other pointer to the section. */
KB_MUST_CHECK kbundle_error *kb_move_pointers(const struct kb_elf_move *move);
/* Brings the symbols in the section, and the relocations that name them, up to date. */
KB_MUST_CHECK kbundle_error *kb_move_references(const struct kb_elf_move *move);

KB_MUST_CHECK kbundle_error *kb_elf_needed_libraries(struct kb_host *host, kb_names *libraries);
bool kb_elf_is_version_of(const char *name, const char *library, uint64_t *version);
KB_MUST_CHECK kbundle_error *kb_elf_check_loadable(struct kb_host *host, bool has_device_code);
KB_MUST_CHECK kbundle_error *kb_elf_apply(struct kb_host_edit *edit, struct kb_plan *plan);

#endif
