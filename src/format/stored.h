/* What a walk collects in place of images, for those who need entries exactly as they are stored:
 * with the host's, with every string, and with containers inside them left whole. */
#ifndef KB_FORMAT_STORED_H
#define KB_FORMAT_STORED_H

#include "format/offload_binary/offload_binary.h"
#include "format/offload_bundle/offload_bundle.h"

/* All of it lives in the walk's arena. */
struct kb_stored {
    KB_VECTOR(struct kb_bundle_entry) bundle_entries;
    KB_VECTOR(struct kb_offload_entry) offload_entries;
};

#endif
