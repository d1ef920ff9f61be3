/* Reads the regular files of one package in order, and checks that the package is whole. Nothing is
 * written to disk, so the paths in a package can do no harm. */
#ifndef KB_UNPACK_UNPACK_H
#define KB_UNPACK_UNPACK_H

#include "unpack/libarchive.h"
#include "unpack/packing.h"

struct kb_unpacker;

/* The range's source must stay held. After any error, only closing is left to do. */
KB_MUST_CHECK kbundle_error *kb_unpacker_open(const struct kb_libarchive *library,
                                              struct kb_range range, struct kb_unpacker **unpacker);
void kb_unpacker_close(struct kb_unpacker *unpacker);

/* The next file's path, which lasts until the next call: "" if the package is one compressed file,
 * and NULL at the end. `size` is as declared, or 0. */
KB_MUST_CHECK kbundle_error *kb_unpacker_next(struct kb_unpacker *unpacker, const char **path,
                                              uint64_t *size);
/* Fills `data` with up to KB_CHUNK bytes; with fewer only at the end of the file. */
KB_MUST_CHECK kbundle_error *kb_unpacker_read(struct kb_unpacker *unpacker, char *data,
                                              size_t *size);

/* Fails if `more` bytes, on top of those unpacked so far, would go beyond max-decoded-size. */
KB_MUST_CHECK kbundle_error *kb_check_unpacked(struct kb_range package, uint64_t so_far,
                                               uint64_t more);

#endif
