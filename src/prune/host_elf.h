/* Pruning host objects, libraries and programs. */
#ifndef KB_PRUNE_HOST_ELF_H
#define KB_PRUNE_HOST_ELF_H

#include "bytes/splice.h"
#include "prune/sequence.h"

/* A section whose containers have changed. Addresses are 0 in an object. */
struct kb_pruned_section {
    const struct kb_section *section;
    struct kb_sequence sequence;
    uint64_t new_address;
};

/* In all of these `pruned` starts as KB_UNCHANGED, and splices count from the ELF header. */

KB_MUST_CHECK kbundle_error *kb_prune_host_elf(struct kb_pruner *pruner, struct kb_range bytes,
                                               struct kb_images images, struct kb_pruned *pruned);
KB_MUST_CHECK kbundle_error *kb_prune_sycl_object(struct kb_pruner *pruner, struct kb_elf *elf,
                                                  struct kb_images images,
                                                  struct kb_pruned *pruned);

/* references.c: brings the symbols in the section, and the relocations that name them, up to date.
 */
KB_MUST_CHECK kbundle_error *kb_move_references(struct kb_elf *elf,
                                                const struct kb_pruned_section *moved,
                                                struct kb_splices *splices);

/* pointers.c: the same for the pointers of a linked file, which must be registration records. */
KB_MUST_CHECK kbundle_error *kb_move_pointers(struct kb_elf *elf,
                                              const struct kb_pruned_section *moved,
                                              struct kb_splices *splices);

/* segments.c: puts the section's new content into a linked file, takes the pages that it no longer
 * needs out, and sets `moved->new_address`. `splices` must still be empty. */
KB_MUST_CHECK kbundle_error *kb_lay_out_segments(struct kb_pruner *pruner, struct kb_elf *elf,
                                                 struct kb_pruned_section *moved,
                                                 struct kb_splices *splices);

/* Sets `*obstacle` to why a SYCL object cannot be written anew, or to NULL. An object that has no
 * anchor is given one. The strings live as long as `elf`. */
KB_MUST_CHECK kbundle_error *kb_examine_sycl_object(struct kb_elf *elf, const char **anchor,
                                                    const char **obstacle);

#endif
