/*
 * The kernels that a host file names, and whether its images have them.
 *
 * The host and the device code of one source come from separate runs of the compiler, and meet only
 * in the names of the kernels. If the runs differ in a macro, or one of them is stale, everything
 * still links, and the launch fails.
 *
 * The host's names are collected first, and are ticked off as each payload is read. So no payload
 * is read twice, and none of its names has to be kept.
 */
#ifndef KB_VERIFY_NAMED_KERNELS_H
#define KB_VERIFY_NAMED_KERNELS_H

#include <stdatomic.h>

#include "base/map.h"
#include "model/place.h"

enum kb_evidence {
    KB_NAMED_PERHAPS, /* It is a string that could have another use. */
    KB_NAMED_LIKELY,  /* It is a string that has no other known use. */
    KB_NAMED_SURELY,  /* A symbol or a table shows that it is a kernel of this file. */
};

struct kb_named_kernel {
    const char *name;
    enum kb_evidence evidence;
    size_t first_of_stem; /* Instances and overloads of one function share a stem. */
    atomic_bool is_found;
    /* The first of a stem notes whether an image has one more, which the host never names. */
    atomic_bool has_stray;
};

struct kb_named_kernels {
    const struct kb_place *host;
    struct kb_arena *arena;
    KB_VECTOR(struct kb_named_kernel) list;
    struct kb_map by_name, by_stem;
    atomic_size_t images_seen; /* This counts the images whose kernels are all known. */
};

/* Fills in `*named`, which has its place and its arena. */
KB_MUST_CHECK kbundle_error *kb_read_named_kernels(struct kb_host *host,
                                                   struct kb_named_kernels *named);
/* The name of a section in which the host lists offload entries, or NULL. */
const char *kb_offload_entry_table(const struct kb_host *host);
/* How much of a mangled name comes before the template arguments or parameters; else 0. */
size_t kb_stem_size(const char *name);

#endif
