/* New relocatable objects for the host, as plans: section contents are not copied. Callers say
 * what a section is for. Whether that becomes ELF or COFF depends on the host, and is this layer's
 * affair. */
#ifndef KB_OBJECT_OBJECT_WRITER_H
#define KB_OBJECT_OBJECT_WRITER_H

#include "bytes/plan.h"

enum kb_section_purpose {
    KB_FOR_CONSTANTS,
    KB_FOR_BULK,     /* Constants that may take gigabytes, and that only pointers lead to. */
    KB_FOR_POINTERS, /* Constants that the loader relocates. */
    KB_FOR_VARIABLES,
    KB_FOR_LINKER, /* It tells the linker something, and is not loaded. */
    /* These three are filled by kb_object_call(). */
    KB_FOR_CALLS,
    KB_FOR_CONSTRUCTORS,
    KB_FOR_DESTRUCTORS,
};

/* The caller owns it, and keeps it where it is until the object is finished. */
struct kb_object_section {
    const char *name;
    uint32_t elf_type; /* If this is 0, the purpose decides. */
    enum kb_section_purpose purpose;
    uint64_t alignment;
    uint16_t index; /* The section's symbol has the same one. */
    struct kb_plan content;
    KB_VECTOR(struct kb_object_relocation) relocations;
    struct kb_plan spooled_relocations; /* These come before the others, as the file has them. */
};

/* Failure is the arena's, and sticky. */
struct kb_object {
    struct kb_arena *arena;
    const struct kb_object_format *format;
    bool is_aarch64; /* If not, it is for x86-64. */
    uint32_t atexit; /* This is the symbol of that function, or 0 until it is needed. */
    struct kb_object_section own[3]; /* These are for the sections that the format adds. */
    KB_VECTOR(struct kb_object_section *) sections;
    KB_VECTOR(struct kb_object_symbol) symbols;
};

enum kb_object_symbol_flag {
    /* Another file may define it too, or if this one does not, it may stay undefined and be 0. On
     * Windows such a definition is only a name, and its address means nothing. */
    KB_OBJECT_WEAK = 1 << 0,
    /* It belongs to the one program or library that the object is linked into. */
    KB_OBJECT_HIDDEN = 1 << 1,
};

/* A call of `function`, a symbol, with one argument: a pointer into `target`. */
struct kb_object_call {
    uint32_t function;
    const struct kb_object_section *target;
    uint64_t target_offset;
    /* If this is not 0, the bounds of a table lie so many bytes behind that pointer, at most 112.
     * The call is then left out if the table is empty. */
    uint8_t table_offset;
};

/* The triple of the machine that the library was built for. */
const char *kb_default_host(void);
bool kb_is_windows(const char *triple);
/* Refuses a host for which no object can be written. */
KB_MUST_CHECK kbundle_error *kb_check_host(const char *triple);

KB_MUST_CHECK kbundle_error *kb_object_init(struct kb_object *object, struct kb_arena *arena,
                                            const char *host_triple);
/* Gives the section the usual name for its purpose, unless it has one. All sections must be added
 * before the first symbol. */
void kb_object_add(struct kb_object *object, struct kb_object_section *section,
                   enum kb_section_purpose purpose, uint64_t alignment);

/* These add a symbol for other files, or one of another file, and give its index. */
uint32_t kb_object_define(struct kb_object *object, const char *name, unsigned flags,
                          const struct kb_object_section *section, uint64_t offset, uint64_t size);
uint32_t kb_object_import(struct kb_object *object, const char *name, unsigned flags);
/* Adds symbols for the start and the end of the table that the linker makes of all sections with
 * that name, a C identifier. They are equal if no object has such a section. Linkers for
 * Windows have no such symbols, so there the object cannot be finished. */
void kb_object_table_bounds(struct kb_object *object, const char *name, uint32_t bounds[2]);

/* These make the 8 bytes at `offset` a pointer into `target`, or to a symbol. */
void kb_object_pointer(struct kb_object *object, struct kb_object_section *section, uint64_t offset,
                       const struct kb_object_section *target, uint64_t target_offset);
void kb_object_pointer_to_symbol(struct kb_object *object, struct kb_object_section *section,
                                 uint64_t offset, uint32_t symbol);

/* Has the program make the call as it starts if `list` is for constructors, or else as it ends. */
void kb_object_call(struct kb_object *object, struct kb_object_section *calls,
                    struct kb_object_section *list, struct kb_object_call call);
/* Has a constructor hand the call to atexit(). It then comes before the handlers that earlier
 * constructors have given, whereas a destructor would come after them. */
void kb_object_call_at_exit(struct kb_object *object, struct kb_object_section *calls,
                            struct kb_object_section *constructors, struct kb_object_call call);

/* Relocations may be most of an object. Whoever adds many calls this now and then, which moves them
 * to the spool if there are enough, and if the format can tell their final form already. */
KB_MUST_CHECK kbundle_error *kb_object_spool(struct kb_object *object, struct kb_pool *pool,
                                             struct kb_object_section *section);

/* This uses the object up. */
KB_MUST_CHECK kbundle_error *kb_object_finish(struct kb_object *object, struct kb_plan *plan);

#endif
