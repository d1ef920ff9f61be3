/*
 * The new layout of a linked file. Each edited section is rewritten from its start, and the pages
 * that it no longer needs become a hole in the address space and are cut from the file. So no other
 * address changes, and no code has to.
 *
 *     before   | .rodata  .hip_fatbin ................... .eh_frame | data |
 *     after    | .rodata  .hip_fatbin |      (hole)     | .eh_frame | data |
 *
 * What followed in the segment becomes a segment of its own, which needs an entry in the table of
 * program headers. A section that outgrows its room moves to a new segment after all the others.
 */
#ifndef KB_OBJECT_ELF_LAYOUT_H
#define KB_OBJECT_ELF_LAYOUT_H

#include "object/elf_edit.h"
#include "object/elf_host.h"
#include "object/elf_loads.h"

/* Linux long refused to start a program whose headers take more than 4 KiB. */
#define KB_MAX_ENTRIES (4 * KB_KIB / sizeof(Elf64_Phdr))

/* An edited section, and what follows it up to the next section that stays. These are addresses. */
struct kb_room {
    struct kb_section_edit *edit; /* NULL if the section has left */
    uint64_t start, free, end;    /* The bytes from `free` on are not needed. */
    GElf_Phdr home;               /* the segment, as it was */
    bool ends_segment;
    bool is_cut;
};

/* The sections that make way for a longer table of program headers. They move as one block. */
struct kb_displaced {
    uint64_t address, offset, size, alignment;
    uint64_t new_address;
    struct kb_host_edit sections; /* Each is one part that does not change. */
};

struct kb_layout {
    struct kb_host_edit *edit;
    struct kb_elf *elf;
    size_t old_section_count; /* Any further sections of `elf` are new. */
    uint64_t old_end;         /* Only appended bytes follow this offset. */
    struct kb_elf_edit file;  /* Its headers have the new addresses and sizes. */
    struct kb_loads loads;    /* They are split at the holes. */
    KB_VECTOR(struct kb_room) rooms;
    GElf_Phdr added; /* The new segment, if its type is set. */
    struct kb_join join;
    size_t entry_count; /* of the new table of program headers */
    struct kb_displaced displaced;
    struct {
        size_t edit, relocations_edit; /* These are indexes among the edits of sections. */
        kb_addresses new_relocations;  /* These are offsets in the extension. */
    } extension;
};

/* Decides where everything goes. */
KB_MUST_CHECK kbundle_error *kb_lay_out(struct kb_layout *layout, struct kb_host_edit *edit,
                                        struct kb_splices *splices);
/* Makes several sections, each with its own edit, of one whose changed parts lie among other data.
 */
KB_MUST_CHECK kbundle_error *kb_split_sections(const struct kb_layout *layout,
                                               struct kb_splices *splices);

/* Lets the host's tables of sections take `count` more. Their old copies stay valid. */
KB_MUST_CHECK kbundle_error *kb_reserve_sections(struct kb_host_edit *edit, size_t count);

/* The first gives the edit's extension a section, and the second fills that once all is placed. */
KB_MUST_CHECK kbundle_error *kb_add_extension(struct kb_layout *layout);
KB_MUST_CHECK kbundle_error *kb_fill_extension(const struct kb_layout *layout,
                                               struct kb_splices *splices);

/* Makes room for `count` entries in the table of program headers, if that can be done safely. */
KB_MUST_CHECK kbundle_error *kb_lengthen_table(struct kb_layout *layout, size_t count,
                                               bool *is_done);
/* Brings the dynamic section, and the symbols of the displaced sections, up to date. */
KB_MUST_CHECK kbundle_error *kb_follow_displaced(const struct kb_layout *layout,
                                                 struct kb_splices *splices);

/* Adds the whole file to an empty plan. `splices` has the changes that lie in no section. */
KB_MUST_CHECK kbundle_error *kb_plan_layout(struct kb_layout *layout, struct kb_splices *splices,
                                            struct kb_plan *plan);

static inline struct kb_edited_section *kb_laid_out(const struct kb_layout *layout,
                                                    const struct kb_host_section *section)
{
    return &layout->file.sections
                .items[kb_elf_section_of(layout->edit->host, section) - layout->elf->sections];
}

/* The bytes that a room takes in the new file. What follows it there must stay aligned. */
static inline uint64_t kb_new_room_size(const struct kb_layout *layout, const struct kb_room *room)
{
    uint64_t padding = (room->end - room->free) % layout->loads.alignment;
    return (room->is_cut ? room->free + padding : room->end) - room->start;
}

#endif
