/* New relocatable objects for the host, as plans: section contents are not copied. Callers say
 * what a section is for, and the object format is this layer's affair. */
#ifndef KB_OBJECT_OBJECT_WRITER_H
#define KB_OBJECT_OBJECT_WRITER_H

#include "bytes/plan.h"

enum kb_section_purpose {
    KB_FOR_CONSTANTS,
    KB_FOR_BULK,     /* Constants that may take gigabytes, and that only pointers lead to. */
    KB_FOR_POINTERS, /* Constants that the loader relocates. */
    /* These three are filled by kb_object_call(). */
    KB_FOR_CALLS,
    KB_FOR_CONSTRUCTORS,
    KB_FOR_DESTRUCTORS,
};

/* The caller owns it, and keeps it where it is until the object is finished. */
struct kb_object_section {
    const char *name;
    uint32_t elf_type;
    uint64_t flags, alignment;
    uint16_t index; /* The section's symbol has the same one. */
    struct kb_plan content;
    KB_VECTOR(struct kb_object_relocation) relocations;
};

/* Failure is the arena's, and sticky. */
struct kb_object {
    struct kb_arena *arena;
    uint16_t machine;
    struct kb_object_section notes[3];
    KB_VECTOR(struct kb_object_section *) sections;
    KB_VECTOR(struct kb_object_symbol) symbols;
};

/* The triple of the machine that the library was built for. */
const char *kb_default_host(void);
/* Refuses a host for which no object can be written. */
KB_MUST_CHECK kbundle_error *kb_check_host(const char *triple);

KB_MUST_CHECK kbundle_error *kb_object_init(struct kb_object *object, struct kb_arena *arena,
                                            const char *host_triple);
/* Gives the section the usual name for its purpose, unless it has one. All sections must be added
 * before the first symbol. */
void kb_object_add(struct kb_object *object, struct kb_object_section *section,
                   enum kb_section_purpose purpose, uint64_t alignment);
/* Adds a symbol for other files, or with a NULL `section`, of another file. Gives its index. */
uint32_t kb_object_symbol(struct kb_object *object, const char *name, bool is_weak,
                          const struct kb_object_section *section, uint64_t size);
/* Makes the 8 bytes at `offset` a pointer into `target`. */
void kb_object_pointer(struct kb_object *object, struct kb_object_section *section, uint64_t offset,
                       const struct kb_object_section *target, uint64_t target_offset);
/* Has the program call `function`, a symbol, with a pointer into `target`: as it starts if `list`
 * is for constructors, or else as it ends. */
void kb_object_call(struct kb_object *object, struct kb_object_section *calls,
                    struct kb_object_section *list, uint32_t function,
                    const struct kb_object_section *target, uint64_t target_offset);
KB_MUST_CHECK kbundle_error *kb_object_finish(struct kb_object *object, struct kb_plan *plan);

#endif
