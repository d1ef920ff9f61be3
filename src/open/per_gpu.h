/*
 * Some libraries keep a file for each GPU in place of a bundle, and load the one whose name fits:
 * Kernels-gfx90a-xnack+.hsaco, hsa/gfx942/moe.co or gemm_sm80.cubin. A file is such a per-GPU file
 * if all its code is for one processor, and its path names that processor.
 */
#ifndef KB_OPEN_PER_GPU_H
#define KB_OPEN_PER_GPU_H

#include "model/file.h"

/* Gives the path with a star for the processor and its features, or NULL for any other file. Files
 * with the same pattern are alternatives to each other. */
KB_MUST_CHECK kbundle_error *kb_per_gpu_pattern(const kbundle_file *file, struct kb_arena *arena,
                                                const char **pattern);
/* Whether this is the colon after the name of a package, and not that of "gfx90a:xnack+". */
bool kb_ends_package_name(const char *at);
/* Measures the directory or package at the start of the file's name or pattern. */
size_t kb_directory_length_in(const kbundle_file *file, const char *path);

#endif
