/* All that one directory or package holds, and what is to become of each item. A package inside it
 * is one item, with an inventory of its own while it is pruned. */
#ifndef KB_PRUNE_TREE_INVENTORY_H
#define KB_PRUNE_TREE_INVENTORY_H

#include "base/map.h"
#include "bytes/hash.h"
#include "object/host.h"
#include "unpack/paths.h"
#include "unpack/unpack.h"

struct kb_item {
    const char *name; /* for people; in a directory it is also the path on disk */
    const char *path; /* from the top of the tree, without "." or needless slashes */
    enum kb_file_type type;
    /* Where a symbolic link leads, or NULL. A slash at the start stands for the top of the tree. */
    const char *target;
    struct kb_item *first_name; /* A hard link shares all that follows with this item. */
    uint64_t size;
    enum kb_fate fate;
    /* These are the new bytes of a changed file, and the old ones of a manifest in a package. */
    struct kb_range bytes;
    struct kb_digest digest; /* of `bytes`, once kb_hash_item() has been called */
    bool is_hashed, has_code, is_manifest;
    /* An archive may have a path several times, and the last one counts. */
    struct kb_item *latest;
    bool hides_another;
};

typedef KB_VECTOR(struct kb_item *) kb_items;

/* Failure is the arena's, and sticky. */
struct kb_inventory {
    struct kb_arena arena;
    const char *real_top; /* the absolute path of a directory, without links; NULL in a package */
    kb_items items;
    struct kb_map by_path;
    kb_items updated_manifests; /* Each may be listed in those that follow it. */
};

#define KB_INVENTORY(name) KB_CLEANUP(kb_inventory_free) struct kb_inventory name = {0}
void kb_inventory_free(struct kb_inventory *inventory);

/* Adds a struct of `object_size` bytes whose first member is an item. NULL on failure. */
void *kb_add_item(struct kb_inventory *inventory, size_t object_size, const char *path);
/* Gives what follows the top of the tree in an absolute path, from its slash on, or NULL. */
const char *kb_path_inside(const struct kb_inventory *inventory, const char *path);
/* Goes through the tree's symbolic links as the system would, and never leaves the tree. */
struct kb_item *kb_find_item(const struct kb_inventory *inventory, const char *path,
                             bool follows_last_link);

static inline struct kb_item *kb_first_name(struct kb_item *item)
{
    return item->first_name ? item->first_name : item;
}

static inline enum kb_fate kb_fate_of(const struct kb_item *item)
{
    return item->first_name ? item->first_name->fate : item->fate;
}

bool kb_changes_any(kb_items items);
KB_MUST_CHECK kbundle_error *kb_hash_item(struct kb_item *item);

#endif
