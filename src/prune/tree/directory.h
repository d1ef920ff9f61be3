/* A directory as it was found, and writing it with the fates that its items have got. */
#ifndef KB_PRUNE_TREE_DIRECTORY_H
#define KB_PRUNE_TREE_DIRECTORY_H

#include "prune/tree/job.h"

/* All items of a directory's inventory are of this type. The first is the directory itself, and
 * each directory comes before what it holds. */
struct kb_disk_item {
    struct kb_item item;
    struct stat status;
    const char *link_text;
    const char *staged; /* where its new form is, while that has not got its own name */
};

static inline struct kb_disk_item *kb_on_disk(struct kb_item *item)
{
    return (struct kb_disk_item *)item;
}

/* `output` must be the name of nothing or of an empty directory, and not end in a slash. */
KB_MUST_CHECK kbundle_error *kb_write_directory(const struct kb_tree_job *job,
                                                struct kb_inventory *inventory, const char *output);
KB_MUST_CHECK kbundle_error *kb_update_directory(const struct kb_tree_job *job,
                                                 struct kb_inventory *inventory);

#endif
