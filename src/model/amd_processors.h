/* AMD's GPUs, as of LLVM 23, with gfx940 and gfx941 from LLVM 19. */
#ifndef KB_MODEL_AMD_PROCESSORS_H
#define KB_MODEL_AMD_PROCESSORS_H

#include "base/common.h"

struct kb_amd_processor {
    const char *name;
    uint8_t number; /* the low byte of e_flags */
    bool has_xnack, has_sramecc;
    const char *generic; /* the generic target whose code it runs */
};

/* NULL for a processor that is not in the table. Names may be aliases such as "fiji". */
const struct kb_amd_processor *kb_amd_processor_named(const char *name);
const struct kb_amd_processor *kb_amd_processor_numbered(unsigned number);

#endif
