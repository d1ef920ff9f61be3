/* What the reader of AMDGPU code objects shares with their checks. */
#ifndef KB_PAYLOAD_AMDGPU_H
#define KB_PAYLOAD_AMDGPU_H

#include "model/target.h"
#include "payload/elf_code.h"

enum {
    KB_SYMBOL_V2_KERNEL = 10,
    KB_V2_KERNEL_HEADER_SIZE = 256,
    KB_DESCRIPTOR_SIZE = 64,
};

/* What the metadata says of one kernel. */
struct kb_amdgpu_entry {
    const char *name;
    kbundle_value *fields;
    const struct kb_elf_symbol *descriptor; /* NULL if there is none */
};

struct kb_amdgpu {
    kbundle_payload *payload;
    struct kb_elf *elf;
    struct kb_target target;
    bool xnack_enabled;
    size_t metadata_notes;
    KB_VECTOR(struct kb_amdgpu_entry) entries;
    struct kb_elf_symbol *symbols; /* of the table that has the kernels */
    size_t symbol_count;
    struct kb_map symbols_by_name; /* the defined ones */
    const char *noted_target;      /* what the notes say, for a processor that is not known here */
};

static inline bool kb_is_kernel_descriptor(const struct kb_elf_symbol *symbol)
{
    return symbol->type == STT_OBJECT && symbol->is_defined && kb_ends_with(symbol->name, ".kd");
}

/* Whether the symbol is what the hardware launches a kernel by, in any version. */
static inline bool kb_is_launchable(const struct kb_elf_symbol *symbol)
{
    return kb_is_kernel_descriptor(symbol) || symbol->type == KB_SYMBOL_V2_KERNEL;
}

/* The symbol of the code that belongs to a descriptor, or NULL. In V2 the two are one. */
const struct kb_elf_symbol *kb_amdgpu_function(const struct kb_amdgpu *code,
                                               const struct kb_elf_symbol *descriptor);
/* Adds a fault for what may keep a kernel from being launched. */
KB_MUST_CHECK kbundle_error *kb_amdgpu_check(const struct kb_amdgpu *code);

#endif
