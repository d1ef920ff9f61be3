/*
 * The loadable segments of a linked file while they are rearranged.
 *
 * The table of program headers can neither grow nor move without upsetting old kernels, strip or
 * patchelf. So a new segment needs an unused entry, or the one that joining two neighbours frees.
 */
#ifndef KB_OBJECT_ELF_LOADS_H
#define KB_OBJECT_ELF_LOADS_H

#include "object/elf_reader.h"

struct kb_load {
    GElf_Phdr header;      /* with its offset in the old file */
    uint32_t needed_flags; /* a part that was split off may need fewer than it has */
    bool follows_hole;
};

struct kb_loads {
    const struct kb_elf *elf;
    uint64_t alignment; /* the largest; bytes move in the file by multiples of it */
    const GElf_Phdr *relro;
    KB_VECTOR(struct kb_load) list; /* in order of address */
};

/* What a join does to the protection of memory, from best to worst. */
enum kb_join_cost {
    KB_JOIN_FREE,
    KB_JOIN_UNDER_RELRO, /* read-only data is writable until relocation is done */
    KB_JOIN_EXECUTABLE,  /* read-only data becomes executable */
    KB_JOIN_WRITABLE,    /* read-only data becomes writable */
    KB_JOIN_IMPOSSIBLE,
};

struct kb_join {
    enum kb_join_cost cost;
    struct kb_load *upper; /* the lower one comes before it in the list */
    int64_t growth;        /* of the file */
};

/* Fails unless the segments are in order and map each section to its address. The list lives in
 * the ELF file's arena. */
KB_MUST_CHECK kbundle_error *kb_loads_read(struct kb_loads *loads, struct kb_elf *elf);
/* The segment that has the address, or else ends at it; or NULL. */
struct kb_load *kb_load_at(const struct kb_loads *loads, uint64_t address);
/* The offset of the first thing in the file from `offset` on; `offset` itself if there is none. */
uint64_t kb_next_used_offset(const struct kb_elf *elf, uint64_t offset);
struct kb_join kb_best_join(const struct kb_loads *loads);

#endif
