/*
 * Some libraries keep a file for each GPU in place of a bundle, and load the one whose name fits:
 * Kernels-gfx90a-xnack+.hsaco, hsa/gfx942/moe.co or gemm_sm80.cubin. A file is such a per-GPU file
 * if all its code is for one processor, and its path names that processor.
 */
#ifndef KB_OPEN_PER_GPU_H
#define KB_OPEN_PER_GPU_H

#include "model/file.h"

/* A path with a star for the processor and its features, in two pieces. Files that agree in both
 * are alternatives to each other. */
struct kb_per_gpu_name {
    const char *directory; /* This is NULL for any other file. */
    const char *rest;
};

KB_MUST_CHECK kbundle_error *kb_name_per_gpu_file(const kbundle_file *file, struct kb_arena *arena,
                                                  struct kb_per_gpu_name *name);
/* Whether this is the colon after the name of a package, and not that of "gfx90a:xnack+". */
bool kb_ends_package_name(const char *at);

#endif
