/* What the pass over a bitcode module (bitcode.c) collects for bitcode_describe.c. */
#ifndef KB_PAYLOAD_BITCODE_H
#define KB_PAYLOAD_BITCODE_H

#include "payload/bitcode_metadata.h"
#include "payload/payload.h"

/* The string attributes of a function that matter here. */
struct kb_bitcode_attributes {
    const char *processor, *features, *workgroup_size, *optimization_level;
};

/* A function, variable or alias. Its index is its value ID. */
struct kb_bitcode_global {
    uint64_t name_offset, name_size; /* in the string table, which follows the module */
    const char *name;
    uint64_t linkage, visibility, convention, attribute_list, code_size;
    bool is_function, is_defined, is_kernel, is_in_shared_memory;
};

struct kb_bitcode_module {
    const char *producer, *triple, *source;
    uint64_t version;
    KB_VECTOR(struct kb_bitcode_global) globals;
    KB_VECTOR(struct kb_bitcode_attributes) attribute_lists;
    struct kb_metadata metadata;
};

/* Names must be in the payload's arena already; the rest is copied. */
void kb_bitcode_describe(struct kb_bitcode_module *module, kbundle_payload *payload);

#endif
