/*
 * A 64-bit ELF file with sections replaced, removed or appended, as a plan. Contents stay where
 * they are; only the tables that hold indexes are loaded, and only if a section is removed.
 *
 * An object is laid out anew. In a file with segments, all that they cover stays in place, and
 * so cannot be edited. Failure is the arena's, and sticky.
 */
#ifndef KB_OBJECT_ELF_EDIT_H
#define KB_OBJECT_ELF_EDIT_H

#include "bytes/plan.h"
#include "object/elf_reader.h"

/* LLVM's compact relocations, which are not decoded. */
#define KB_SECTION_TYPE_CREL 0x40000014U

struct kb_edited_section {
    GElf_Shdr header; /* with the old indexes; offset and size are set when the edit is finished */
    const char *name;
    struct kb_plan content;
    bool is_replaced, is_removed;
};

struct kb_elf_edit {
    struct kb_elf *elf;
    struct kb_arena *arena;
    KB_VECTOR(struct kb_edited_section) sections; /* by their index in `elf`, then the new ones */
};

/* The finished plan needs the arena and the file's source, but not `elf`. */
KB_MUST_CHECK kbundle_error *kb_elf_edit_begin(struct kb_elf_edit *edit, struct kb_elf *elf,
                                               struct kb_arena *arena);

/* `section` is one of `elf->sections`. */
void kb_elf_replace(struct kb_elf_edit *edit, const struct kb_section *section,
                    const struct kb_plan *content);
/* Its relocations and the symbols that it defines go too, and so does a group that it leaves
 * empty. Finishing fails if anything that stays refers to them. */
void kb_elf_remove(struct kb_elf_edit *edit, const struct kb_section *section);
/* `name` is not copied. */
void kb_elf_append(struct kb_elf_edit *edit, const char *name, uint64_t flags,
                   const struct kb_plan *content);

/* Adds the whole file to an empty plan. */
KB_MUST_CHECK kbundle_error *kb_elf_edit_finish(struct kb_elf_edit *edit, struct kb_plan *plan);

/* Adds whatever has been appended to a 64-bit ELF file, unless that is only zeros. No header tells
 * of such bytes, but some tool may look for them. */
KB_MUST_CHECK kbundle_error *kb_plan_elf_trailer(struct kb_plan *plan, const struct kb_elf *elf);

/* Adds records of one ELF_T_ type to a plan. It turns them into `byte_order` where they are, so
 * they are of no use afterwards. */
void kb_plan_elf_table(struct kb_plan *plan, unsigned byte_order, Elf_Type type, void *records,
                       size_t count);

/* The first step of finishing: closes the gaps that removed sections leave among the indexes of
 * sections and symbols. `*names_index` is one more index to bring up to date. */
KB_MUST_CHECK kbundle_error *kb_elf_close_gaps(struct kb_elf_edit *edit, uint32_t *names_index);
/* Changes whatever refers to a section by its index. The headers keep their old order in `edit`. */
KB_MUST_CHECK kbundle_error *kb_elf_renumber(struct kb_elf_edit *edit, const uint32_t *new_index,
                                             uint32_t *names_index);

#endif
