/* Packagers cut an xz stream into blocks so that it can be decoded on all cores, and libarchive
 * would use one. So xz goes to liblzma itself, which is loaded on first use as libarchive is. */
#ifndef KB_UNPACK_XZ_H
#define KB_UNPACK_XZ_H

#include <lzma.h>

#include "base/error.h"

struct kb_xz {
    void *handle;
    __typeof__(lzma_code) *code;
    __typeof__(lzma_end) *end;
    lzma_stream stream;
    lzma_ret result; /* of the last step */
    bool has_all_input;
};

/* `xz` starts zeroed, and must be ended even after an error. */
KB_MUST_CHECK kbundle_error *kb_xz_begin(struct kb_xz *xz, unsigned threads);
void kb_xz_end(struct kb_xz *xz);

/* Says what damage a result of liblzma stands for. */
const char *kb_xz_damage(lzma_ret result);

#endif
