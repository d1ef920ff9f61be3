/* The YAML metadata of code object V2. */
#ifndef KB_PAYLOAD_AMDGPU_V2_H
#define KB_PAYLOAD_AMDGPU_V2_H

#include "base/value.h"
#include "bytes/source.h"

/* Gives it in the shape and with the names that later versions use, less the keys' dots. */
KB_MUST_CHECK kbundle_error *kb_amdgpu_v2_metadata(struct kb_range note, struct kb_arena *arena,
                                                   kbundle_value **root);

#endif
