/* Code object V2, the oldest version, has its metadata in YAML. It is
 * translated here, so that the rest of the reader knows only the later form. */
#ifndef KB_PAYLOAD_AMDGPU_V2_H
#define KB_PAYLOAD_AMDGPU_V2_H

#include "base/value.h"
#include "bytes/source.h"

/* Gives the metadata with the shape and the keys of later versions, without the keys' dots. */
KB_MUST_CHECK kbundle_error *kb_amdgpu_v2_metadata(struct kb_range note, struct kb_arena *arena,
                                                   kbundle_value **root);

#endif
