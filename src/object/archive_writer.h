/* GNU archives, as plans. Times and owners are 0 and modes are 644, as with `ar D`. */
#ifndef KB_OBJECT_ARCHIVE_WRITER_H
#define KB_OBJECT_ARCHIVE_WRITER_H

#include "bytes/plan.h"

struct kb_new_member {
    const char *name; /* of any length; several members may have the same */
    struct kb_plan content;
    kb_names symbols; /* for the index */
};

/* Adds a whole archive to an empty plan. Linkers refuse objects in one that is not indexed. */
KB_MUST_CHECK kbundle_error *kb_plan_archive(const struct kb_new_member *members, size_t count,
                                             bool is_indexed, struct kb_plan *plan);

#endif
