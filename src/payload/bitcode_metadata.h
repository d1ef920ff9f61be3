/* A bitcode module's metadata names its compiler, holds its debug information and, in older code
 * for NVIDIA, marks its kernels. */
#ifndef KB_PAYLOAD_BITCODE_METADATA_H
#define KB_PAYLOAD_BITCODE_METADATA_H

#include "payload/bitstream.h"

struct kb_metadata {
    const char *compiler; /* from llvm.ident */
    bool has_debug_info;
    KB_VECTOR(uint64_t) kernels; /* value IDs, from nvvm.annotations */
};

/* Reads a module-level metadata block to its end. Results live in the stream's arena. */
KB_MUST_CHECK kbundle_error *kb_read_metadata(struct kb_bitstream *stream,
                                              struct kb_bit_block *block,
                                              struct kb_metadata *metadata);

#endif
