/*
 * HIP's host code registers one bundle for each source file, and finds it by the file's ID. The
 * device code states the same IDs, so the images alone tell how to group them: images that share an
 * ID are one bundle. After a device link an image has the IDs of all its source files.
 */
#ifndef KB_FORMAT_OFFLOAD_BUNDLE_HIP_SOURCES_H
#define KB_FORMAT_OFFLOAD_BUNDLE_HIP_SOURCES_H

#include "format/writer.h"

struct kb_hip_source {
    const char *id; /* It is empty for code that has none. */
    size_t bundle;
};

typedef KB_VECTOR(struct kb_hip_source) kb_hip_sources;

/* Gives the write's inputs their bundles and sorts them by those, and lists each ID once. Objects
 * to the ways in which a build can get its IDs wrong. */
KB_MUST_CHECK kbundle_error *kb_group_by_hip_source(struct kb_write *write,
                                                    kb_hip_sources *sources);

#endif
