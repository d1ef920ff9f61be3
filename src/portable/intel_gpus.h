/* Intel's GPUs, as of DPC++ 2025.3. */
#ifndef KB_PORTABLE_INTEL_GPUS_H
#define KB_PORTABLE_INTEL_GPUS_H

#include "portable/basics.h"

#define KB_INTEL_PREFIX "intel_gpu_"

/* Machine code tells its GPU by one of three numbers, depending on the age of its compiler. */
struct kb_intel_gpu {
    char name[8];
    uint8_t major, minor; /* These start its IP version. The last part is only the stepping. */
    uint16_t product;     /* This is its PRODUCT_FAMILY, which it may share with a few others. */
    uint16_t core;        /* This is its GFXCORE_FAMILY, or 0 if only newer compilers know it. */
};

/* A set of GPUs has a bit for each index, and this one for any that is not in the table. */
#define KB_OTHER_INTEL_GPU ((uint32_t)1 << 31)

/* These give NULL for a GPU that is not in the table. A name may have the prefix, and may be an
 * alias or an IP version, such as 12_60_7 or 12.60.7. */
const struct kb_intel_gpu *kb_intel_gpu_at(size_t index);
const struct kb_intel_gpu *kb_intel_gpu_named(const char *name);

/* Gives the set of that one GPU, which may be NULL. */
uint32_t kb_intel_gpu_bit(const struct kb_intel_gpu *gpu);

#endif
