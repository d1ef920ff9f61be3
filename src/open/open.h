#ifndef KB_OPEN_OPEN_H
#define KB_OPEN_OPEN_H

#include "model/file.h"

/* Takes over `store`, unless it fails before it has looked at it. */
KB_MUST_CHECK kbundle_error *kb_open_store(struct kb_store *store, const char *name,
                                           const struct kbundle_open_options *options,
                                           kbundle_file **file);

#endif
