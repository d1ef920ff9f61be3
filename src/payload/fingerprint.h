/*
 * A kernel's own bytes do not settle what it does: it calls functions and reads constants. Its
 * fingerprint is a digest of all of that, so that kernels with equal fingerprints have equal code.
 *
 * What a kernel really uses cannot be told without a disassembler. So a reader divides the payload
 * into ingredients that belong to one kernel and ingredients that any may use, and leaves out only
 * what cannot matter. If it names no ingredient, all of the payload counts for every kernel.
 */
#ifndef KB_PAYLOAD_FINGERPRINT_H
#define KB_PAYLOAD_FINGERPRINT_H

#include "object/elf_reader.h"
#include "payload/payload.h"

static inline bool kb_wants_fingerprints(const kbundle_payload *payload)
{
    return payload->flags & KBUNDLE_INSPECT_FINGERPRINTS;
}

/* Does nothing unless fingerprints were asked for. */
void kb_add_ingredient(kbundle_payload *payload, struct kb_ingredient ingredient);
/* Adds an ELF file's relocations, and its code and data that is in no ingredient yet. */
KB_MUST_CHECK kbundle_error *kb_add_elf_ingredients(kbundle_payload *payload, struct kb_elf *elf);
/* Gives each kernel its "fingerprint". */
KB_MUST_CHECK kbundle_error *kb_put_fingerprints(kbundle_payload *payload, struct kb_range range);

#endif
