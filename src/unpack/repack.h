/* Writes a package again, with some members changed or left out. It stays the same kind of package,
 * and the members keep their order, names, modes, owners and times. */
#ifndef KB_UNPACK_REPACK_H
#define KB_UNPACK_REPACK_H

#include "object/host.h"
#include "unpack/unpack.h"
#include "unpack/zip.h"

struct kb_member_edit {
    enum kb_fate fate;
    struct kb_range bytes; /* of a changed member */
};

struct kb_repacking {
    const struct kb_libarchive *library;
    struct kb_range package; /* Its source must be held. */
    /* This is called once for each member of any type, in the order of an unpacker. */
    struct kb_member_edit (*edit_of)(void *context, size_t index);
    void *context;
    int fd; /* for the output */
    const char *name;
};

/* `zip` is the package's index. */
KB_MUST_CHECK kbundle_error *kb_repack_zip(const struct kb_repacking *repacking,
                                           const struct kb_zip *zip);
/* For a tar archive, plain or compressed, and for one compressed file. */
KB_MUST_CHECK kbundle_error *kb_repack_stream(const struct kb_repacking *repacking);

#endif
