/* What the reader of AMDGPU code objects shares with their checks. */
#ifndef KB_PAYLOAD_AMDGPU_H
#define KB_PAYLOAD_AMDGPU_H

#include "bytes/cursor.h"
#include "model/target.h"
#include "payload/elf_code.h"

enum {
    KB_SYMBOL_V2_KERNEL = 10,
    KB_V2_KERNEL_HEADER_SIZE = 256,
};

struct kb_amdgpu {
    kbundle_payload *payload;
    struct kb_elf *elf;
    struct kb_target target;
    bool xnack_enabled, has_metadata;
    struct kb_elf_symbol *symbols;
    size_t symbol_count;
    struct kb_map symbols_by_name; /* the defined ones */
    const char *noted_target;      /* what the notes say, for a processor that is not known here */
    struct kb_kernel_verdict *verdicts; /* by symbol; only when checking */
    struct kb_cursor descriptors;
};

static inline bool kb_is_kernel_descriptor(const struct kb_elf_symbol *symbol)
{
    return symbol->type == STT_OBJECT && symbol->is_defined && kb_ends_with(symbol->name, ".kd");
}

/* Each kernel of the metadata is checked as it is read. The faults are added only at the end,
 * because a later entry for the same kernel may be the true one. */
KB_MUST_CHECK kbundle_error *kb_amdgpu_check_kernel(struct kb_amdgpu *code,
                                                    const kbundle_value *entry);
void kb_amdgpu_conclude_checks(const struct kb_amdgpu *code);

#endif
