/* The files below directories, each of them once. */
#ifndef KB_OPEN_TREE_H
#define KB_OPEN_TREE_H

#include "base/map.h"

struct kb_tree_file {
    const char *path;
    /* If this is not NULL, it is what could not be done with the path, for the errno `number`. */
    const char *failed_action;
    int number;
};

/* One tree may read several directories, and then knows a file of an earlier one as a link. */
struct kb_tree {
    struct kb_arena arena;
    KB_VECTOR(struct kb_tree_file) files; /* of the latest directory, in byte order */
    KB_VECTOR(struct kbundle_file_link) links;
    struct kb_map seen;
    kb_names seen_paths, symbolic_links;
};

KB_MUST_CHECK kbundle_error *kb_tree_read(struct kb_tree *tree, const char *directory);
/* Gives the paths of what one directory holds, in byte order, and 0 or an errno. */
int kb_list_directory(struct kb_arena *arena, const char *path, kb_names *paths);

#endif
