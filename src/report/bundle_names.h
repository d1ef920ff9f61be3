/* A bundle has only a number, but people know it by its source file or by what it computes. */
#ifndef KB_REPORT_BUNDLE_NAMES_H
#define KB_REPORT_BUNDLE_NAMES_H

#include "model/place.h"

/* Each is NULL if nothing tells it. */
struct kb_bundle_names {
    const char *source, *largest_kernel;
    const char *function; /* Code without kernels is known by the first function that it exports. */
};

/* Reads one payload of the bundle. If that is damaged, it only tells less. */
KB_MUST_CHECK kbundle_error *kb_name_bundle(struct kb_images bundle, struct kb_arena *arena,
                                            struct kb_bundle_names *names);

#endif
