/* AMD, NVIDIA and Intel all keep machine code in ELF files. Their readers share this part. */
#ifndef KB_PAYLOAD_ELF_CODE_H
#define KB_PAYLOAD_ELF_CODE_H

#include "bytes/cursor.h"
#include "object/archive.h"
#include "payload/fingerprint.h"

/* Opens the payload, checks its segments, and notes what its sections are for. */
KB_MUST_CHECK kbundle_error *kb_elf_code_open(struct kb_elf *elf, struct kb_range range,
                                              kbundle_payload *payload);
/* Hand-written assembly mostly leaves out .size. Such a function is taken to reach up to the next
 * symbol that is more than a label, or to the end of its section. */
void kb_elf_code_complete_sizes(kbundle_payload *payload, struct kb_elf *elf,
                                struct kb_elf_symbol *symbols, size_t count);
/* Gives the kernel the size and offset of a function's code, less a header in front of it. */
void kb_elf_code_put_extent(kbundle_payload *payload, const struct kb_elf *elf,
                            const struct kb_elf_symbol *function, uint64_t header_size,
                            kbundle_value *kernel);
/* Adds a symbol unless it is local. Its name is copied. */
void kb_elf_code_add_symbol(kbundle_payload *payload, const struct kb_elf_symbol *symbol);

struct kb_elf_note {
    char owner[8]; /* A longer name is cut short. */
    uint32_t type;
    struct kb_range bytes;
};

KB_MUST_CHECK kbundle_error *kb_elf_read_note(struct kb_cursor *cursor, struct kb_elf_note *note);

#define KB_SECTION_PATCH_TOKENS 0xff000005U
/* Moves to the next member that is neither padding nor the portable fallback. */
KB_MUST_CHECK kbundle_error *kb_next_intel_member(struct kb_archive *archive,
                                                  struct kb_member *member, bool *is_intel);

#endif
