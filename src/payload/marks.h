/* The names by which Clang ties device code to the host code of the same source file. */
#ifndef KB_PAYLOAD_MARKS_H
#define KB_PAYLOAD_MARKS_H

#include "base/common.h"
#include "kbundle.h"

/* HIP code defines one such symbol for each of its source files. The rest of the name is the
 * file's ID, a hash of the option -cuid. Gives that ID, which may be empty, or NULL. */
static inline const char *kb_hip_source_id(const struct kbundle_symbol *symbol)
{
    return symbol->flags & KBUNDLE_SYMBOL_DEFINED ? kb_after(symbol->name, "__hip_cuid_") : NULL;
}

/* The kernel of an OpenMP target region is named __omp_offloading_DEVICE_INODE_FUNCTION_lLINE,
 * after the source file and the place in it. Host code keeps such names to itself. */
#define KB_OPENMP_KERNEL "__omp_offloading_"

/* Gives a kernel's name from DEVICE on, or NULL if the symbol is no such kernel. */
static inline const char *kb_openmp_region(const struct kbundle_symbol *symbol)
{
    const unsigned function = KBUNDLE_SYMBOL_DEFINED | KBUNDLE_SYMBOL_FUNCTION;
    return (symbol->flags & function) == function ? kb_after(symbol->name, KB_OPENMP_KERNEL) : NULL;
}

#endif
