/* Opens a member that came out of a package. */
#ifndef KB_OPEN_OPEN_H
#define KB_OPEN_OPEN_H

#include "model/file.h"

/* The file takes over `store`. After an early failure it is still the caller's to free. */
KB_MUST_CHECK kbundle_error *kb_open_member(struct kb_store *store, const char *name,
                                            const struct kbundle_open_options *options,
                                            kbundle_file **file);
/* Opens the same bytes with other flags. `file` must stay open for as long as `*again` is. */
KB_MUST_CHECK kbundle_error *kb_open_again(const kbundle_file *file, unsigned flags,
                                           kbundle_file **again);

#endif
