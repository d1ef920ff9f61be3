/* Paths and links inside a tree that need not be on disk, such as a package. */
#ifndef KB_UNPACK_PATHS_H
#define KB_UNPACK_PATHS_H

#include <limits.h>

#include "base/arena.h"

/* Gives the path from the top of the tree, without "." or needless slashes. */
const char *kb_plain_path(struct kb_arena *arena, const char *path);

struct kb_path_walk {
    /* Gives where the link at a plain path leads, or NULL if there is none. A slash at the start
     * of a target stands for the top of the tree. */
    const char *(*target_at)(const void *tree, const char *path, size_t size);
    const void *tree;

    unsigned steps;
    size_t size;
    char reached[PATH_MAX]; /* a plain path without links, which has no NUL */
};

/* Goes through the tree's links as the system would. Fails if they leave the tree or run in a
 * circle. */
bool kb_follow_path(struct kb_path_walk *walk, const char *path, bool follows_last_link);

#endif
