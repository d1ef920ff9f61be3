/*
 * Intel's OpenMP runtime takes SPIR-V, and machine code that was made of it, inside an ELF file for
 * no machine. That has a section for each module, and notes of the owner INTELONEOMPOFFLOAD:
 *
 *   type 1  the version, "1.0"
 *   type 3  one for each module: its number, 1 for SPIR-V or 0 for machine code, and its options
 *           for the compiler and the linker, all as text with a NUL between them
 *   type 2  the number of modules, as text
 */
#ifndef KB_FORMAT_INTEL_OPENMP_SPIRV_WRAPPER_H
#define KB_FORMAT_INTEL_OPENMP_SPIRV_WRAPPER_H

#include "bytes/plan.h"

#define KB_INTEL_MODULE_SECTION "__openmp_offload_spirv_"

struct kb_intel_module {
    /* This ends its section's name. It is "N" for the Nth program, or "N_M" for a part of it. */
    const char *place;
    bool is_machine_code;
    const char *compile_options, *link_options;
    struct kb_range bytes;
};

KB_MUST_CHECK kbundle_error *kb_emit_intel_spirv_wrapper(const struct kb_intel_module *modules,
                                                         size_t count, struct kb_plan *plan);

#endif
