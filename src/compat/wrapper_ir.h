/*
 * SYCL and OpenMP descriptors as textual LLVM IR. Intel's wrapper writes bitcode, but the compiler
 * that its driver runs next takes either, and text needs no LLVM to write.
 */
#ifndef KB_COMPAT_WRAPPER_IR_H
#define KB_COMPAT_WRAPPER_IR_H

#include "format/sycl/tables.h"

/* OpenMP's record of an image has nothing but its bytes. The target only names their section. */
struct wrapper_openmp_image {
    const char *target;
    struct kb_plan bytes;
};

struct wrapper_module {
    const char *host;
    const char *descriptor_name; /* If this is not NULL, the descriptors are exported. */
    bool registers;
    KB_VECTOR(struct kb_sycl_binary) records;
    KB_VECTOR(struct wrapper_openmp_image) openmp_images;
};

/* The text waits in a source of `pool` until it is written. */
KB_MUST_CHECK kbundle_error *wrapper_write_ir(const struct wrapper_module *module,
                                              struct kb_pool *pool, struct kb_range *text);

#endif
