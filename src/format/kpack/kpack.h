/*
 * ROCm's kpack takes the code objects out of HIP libraries and puts them into archives, usually
 * one for each target, so that users install only the code for their own GPU. An archive is:
 *
 *     "KPAK", a u32 version and the u64 offset of the index
 *     the payloads, plain or as one zstd frame each
 *     the index: one MessagePack map, to the end of the file
 *
 * The index has a "toc", which leads from a name and a target to the number of a payload. A name,
 * such as "lib/librocrand.so#0", stands for one of the bundles that a library had.
 */
#ifndef KB_FORMAT_KPACK_KPACK_H
#define KB_FORMAT_KPACK_KPACK_H

#include "base/map.h"
#include "format/parser.h"

#define KB_KPACK_MAGIC "KPAK"

extern const struct kb_format kb_kpack;

/* What the runtime finds an entry by. The ID of its image points at `name`. */
struct kb_kpack_label {
    const struct kb_map *listed; /* The set of targets that the index calls "gfx_arches". */
    const char *target;          /* As the toc spells it. */
    char name[];
};

KB_MUST_CHECK kbundle_error *kb_parse_kpack(struct kb_parser *parser);

/* For HIP's descriptor: tells of a library that kpack has split, and where its code is now. */
KB_MUST_CHECK kbundle_error *kb_why_kpack_took_code(struct kb_host *host, struct kb_range slots,
                                                    const char **reason, const char **name);

#endif
