/* Relocatable ELF objects for the host, as plans: section contents are not copied. */
#ifndef KB_OBJECT_ELF_WRITER_H
#define KB_OBJECT_ELF_WRITER_H

#include <gelf.h>

#include "bytes/plan.h"

struct kb_object_section {
    const char *name;
    uint32_t type;
    uint64_t flags, alignment;
    uint16_t index; /* of the section, and of its symbol */
    struct kb_plan content;
    KB_VECTOR(Elf64_Rela) relocations;
};

struct kb_object_symbol {
    const char *name;
    Elf64_Sym record;
};

/* Failure is the arena's, and sticky. */
struct kb_object {
    struct kb_arena *arena;
    uint16_t machine;
    struct kb_object_section sections[12];
    uint16_t section_count;
    KB_VECTOR(struct kb_object_symbol) symbols;
};

/* The triple of the machine that the library was built for. */
const char *kb_default_host(void);
/* Refuses a host for which no object can be written. */
KB_MUST_CHECK kbundle_error *kb_check_host(const char *triple);

KB_MUST_CHECK kbundle_error *kb_object_init(struct kb_object *object, struct kb_arena *arena,
                                            const char *host_triple);
/* All sections come before the first symbol or relocation. */
struct kb_object_section *kb_object_section(struct kb_object *object, const char *name,
                                            uint32_t type, uint64_t flags, uint64_t alignment);
/* A global or weak symbol, undefined if `section` is NULL. Gives its index. */
uint32_t kb_object_symbol(struct kb_object *object, const char *name, unsigned binding,
                          const struct kb_object_section *section, uint64_t offset, uint64_t size);
void kb_object_relocate(struct kb_object *object, struct kb_object_section *section,
                        uint64_t offset, uint32_t type, uint32_t symbol, int64_t addend);
/* Makes the 8 bytes at `offset` a pointer to a place in `target`. */
void kb_object_pointer(struct kb_object *object, struct kb_object_section *section, uint64_t offset,
                       const struct kb_object_section *target, uint64_t target_offset);
KB_MUST_CHECK kbundle_error *kb_object_finish(struct kb_object *object, struct kb_plan *plan);

#endif
