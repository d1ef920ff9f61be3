/* AMD's GPUs, as of LLVM 23, with gfx940 and gfx941 from LLVM 19. */
#ifndef KB_PORTABLE_AMD_PROCESSORS_H
#define KB_PORTABLE_AMD_PROCESSORS_H

#include "portable/basics.h"

struct kb_amd_processor {
    char name[16];
    uint8_t number; /* the low byte of e_flags */
    bool has_xnack, has_sramecc;
    uint8_t generic; /* the number of the generic target whose code it runs, or 0 */
};

/* NULL for a processor that is not in the table. Names may be aliases such as "fiji". */
const struct kb_amd_processor *kb_amd_processor_named(const char *name);
const struct kb_amd_processor *kb_amd_processor_numbered(unsigned number);

#endif
