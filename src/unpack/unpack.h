/* Reads the members of one package in order, and checks that the package is whole. Nothing is
 * written to disk, so the paths in a package can do no harm. */
#ifndef KB_UNPACK_UNPACK_H
#define KB_UNPACK_UNPACK_H

#include "unpack/libarchive.h"
#include "unpack/packing.h"

enum kb_file_type {
    KB_REGULAR_FILE,
    KB_DIRECTORY,
    KB_SYMBOLIC_LINK,
    KB_HARD_LINK,    /* a further name of an earlier file */
    KB_SPECIAL_FILE, /* a pipe, socket or device */
};

static inline enum kb_file_type kb_file_type_of(mode_t mode)
{
    return S_ISREG(mode)   ? KB_REGULAR_FILE
           : S_ISDIR(mode) ? KB_DIRECTORY
           : S_ISLNK(mode) ? KB_SYMBOLIC_LINK
                           : KB_SPECIAL_FILE;
}

/* A member of any type. What it points to lasts until the next step. */
struct kb_packed {
    const char *path;   /* "" if the package is one compressed file, and NULL at the end */
    const char *target; /* of a link, or NULL */
    enum kb_file_type type;
    int format;    /* ARCHIVE_FORMAT_… */
    uint64_t size; /* as it is declared, or 0 */
    struct archive_entry *header;
};

struct kb_unpacker;

#define KB_UNPACKER(name) KB_CLEANUP(kb_unpacker_release) struct kb_unpacker *name = NULL

/* The range's source must stay held. After any error, only closing is left to do. */
KB_MUST_CHECK kbundle_error *kb_unpacker_open(const struct kb_libarchive *library,
                                              struct kb_range range, struct kb_unpacker **unpacker);
void kb_unpacker_close(struct kb_unpacker *unpacker);
KB_DEFINE_RELEASE(kb_unpacker_release, struct kb_unpacker, kb_unpacker_close)

KB_MUST_CHECK kbundle_error *kb_unpacker_step(struct kb_unpacker *unpacker,
                                              struct kb_packed *packed);
/* Fills `data` with up to KB_CHUNK bytes; with fewer only at the end of the file. */
KB_MUST_CHECK kbundle_error *kb_unpacker_read(struct kb_unpacker *unpacker, char *data,
                                              size_t *size);

/* Fails if `more` bytes, on top of those unpacked so far, would go beyond max-decoded-size. */
KB_MUST_CHECK kbundle_error *kb_check_unpacked(struct kb_range package, uint64_t so_far,
                                               uint64_t more);

#endif
