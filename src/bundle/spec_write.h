/* `unbundle` writes a spec beside the payloads, from which `bundle` rebuilds the same images. */
#ifndef KB_BUNDLE_SPEC_WRITE_H
#define KB_BUNDLE_SPEC_WRITE_H

#include "base/error.h"

#define KB_MAX_TRAILING_ZEROS 4096

struct kb_extracted {
    const kbundle_image *image;
    enum kbundle_format format;
    const char *name, *manifest_name; /* These are its files. The second may be NULL. */
    uint64_t trailing_zeros;          /* The payload has these, and its file does not. */
};

KB_MUST_CHECK kbundle_error *kb_write_spec(const char *path, const struct kb_extracted *images,
                                           size_t count);

#endif
