/* A HIP program hands the runtime one 24-byte record for each translation unit: a magic number,
 * a version and a pointer to the bundle. A tool that rewrites .hip_fatbin without moving those
 * pointers leaves a file that lists well and cannot run. */
#ifndef KB_FORMAT_OFFLOAD_BUNDLE_HIP_REGISTRATION_H
#define KB_FORMAT_OFFLOAD_BUNDLE_HIP_REGISTRATION_H

#include "format/offload_bundle/offload_bundle.h"

enum {
    KB_HIP_RECORD_SIZE = 24,
    KB_HIP_RECORD_POINTER = 8, /* its offset */
};

struct kb_hip_record {
    uint64_t offset; /* in the section */
    bool has_magic;
    uint64_t stored_pointer, bundle; /* as in the file, and after relocation */
};

typedef KB_VECTOR(struct kb_hip_record) kb_hip_records;

/* The records live in the ELF file's arena. */
KB_MUST_CHECK kbundle_error *kb_read_hip_records(struct kb_memory *memory,
                                                 const struct kb_section *section,
                                                 kb_hip_records *records);

#endif
