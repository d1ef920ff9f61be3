/* The kinds of package in which releases are shipped, and where in each the files are. libarchive
 * reads the archives; this tells them apart without loading it, and takes off their outer layer. */
#ifndef KB_UNPACK_PACKING_H
#define KB_UNPACK_PACKING_H

#include "bytes/source.h"

#define KB_XZ_MAGIC "\3757zXZ\0"

enum kb_packing {
    KB_NOT_PACKED,
    KB_PACKING_ZIP,
    KB_PACKING_TAR, /* or cpio */
    KB_PACKING_DEB,
    KB_PACKING_RPM,
    /* Each of these holds a tar archive, or a single file: */
    KB_PACKING_GZIP,
    KB_PACKING_BZIP2,
    KB_PACKING_XZ,
    KB_PACKING_ZSTD,
    KB_PACKING_LZ4,
    KB_PACKING_LZIP,
    KB_PACKING_LZMA,
    KB_PACKING_COMPRESS, /* .Z */
};

static inline bool kb_is_compressed(enum kb_packing packing)
{
    return packing >= KB_PACKING_GZIP;
}

/* Goes by the first bytes. Where those prove too little, the name of the source must agree. */
KB_MUST_CHECK kbundle_error *kb_packing_of(struct kb_range range, enum kb_packing *packing);
/* Whether the name ends like that of a package. */
bool kb_name_promises_package(const char *name);

/* Narrows a deb or rpm to the archive that has its files, and takes a prefix off a zip. */
KB_MUST_CHECK kbundle_error *kb_find_package_contents(struct kb_range *range,
                                                      enum kb_packing *packing);
/* The size that the header of a compressed file declares for its contents; 0 if it has none. */
KB_MUST_CHECK kbundle_error *kb_declared_size(struct kb_range range, enum kb_packing packing,
                                              uint64_t *size);

#endif
