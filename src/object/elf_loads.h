/* The loadable segments of a linked file while they are rearranged. Joining two neighbours frees an
 * entry of the program header table, which is the least intrusive way to make room for another. */
#ifndef KB_OBJECT_ELF_LOADS_H
#define KB_OBJECT_ELF_LOADS_H

#include "object/elf_reader.h"

struct kb_load {
    GElf_Phdr header;      /* with its offset in the old file */
    uint32_t needed_flags; /* a part that was split off may need fewer than it has */
    uint64_t new_offset;
    bool follows_hole;
    bool has_device_code; /* RELRO must not grow over it, or it could not be cut next time */
};

struct kb_loads {
    const struct kb_elf *elf;
    uint64_t alignment; /* bytes move in the file by multiples of it */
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

static inline bool kb_overlap(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size)
{
    return a_size && b_size && (a - b < b_size || b - a < a_size);
}

/* Thread-local variables without a value take no room in the segment that they seem to be in. */
static inline bool kb_takes_addresses(const GElf_Shdr *header)
{
    return (header->sh_flags & SHF_ALLOC) && header->sh_size &&
           !(header->sh_type == SHT_NOBITS && (header->sh_flags & SHF_TLS));
}

/* Fails unless the segments are in order and map each section to its address. The list lives in
 * the ELF file's arena. */
KB_MUST_CHECK kbundle_error *kb_loads_read(struct kb_loads *loads, struct kb_elf *elf);
/* The segment that has the address, or else ends at it; or NULL. */
struct kb_load *kb_load_at(const struct kb_loads *loads, uint64_t address);
/* The offset of the first thing in the file from `offset` on; `offset` itself if there is none. */
uint64_t kb_next_used_offset(const struct kb_elf *elf, uint64_t offset);
struct kb_join kb_best_join(const struct kb_loads *loads);

#endif
