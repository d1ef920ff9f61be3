#include "unpack/paths.h"

enum {
    MAX_STEPS = 256 /* for one path with all its links, which may run in a circle */
};

/* Moves `*path` to its next part, and gives the length of that; 0 at the end. */
static size_t next_part(const char **path)
{
    for (;;) {
        *path += strspn(*path, "/");
        size_t length = strcspn(*path, "/");
        if (length != 1 || **path != '.')
            return length;
        ++*path;
    }
}

const char *kb_plain_path(struct kb_arena *arena, const char *path)
{
    KB_BUFFER(plain);
    for (size_t length; (length = next_part(&path)); path += length) {
        kb_append_text(&plain, plain.size ? "/" : "");
        kb_append(&plain, path, length);
    }
    return kb_copy_buffer(arena, &plain);
}

static bool go_up(struct kb_path_walk *walk)
{
    if (!walk->size)
        return false;
    const char *slash = memrchr(walk->reached, '/', walk->size);
    walk->size = slash ? (size_t)(slash - walk->reached) : 0;
    return true;
}

static bool go_down(struct kb_path_walk *walk, const char *name, size_t length)
{
    if (walk->size + 1 + length > sizeof walk->reached)
        return false;
    if (walk->size)
        walk->reached[walk->size++] = '/';
    memcpy(walk->reached + walk->size, name, length);
    walk->size += length;
    return true;
}

bool kb_follow_path(struct kb_path_walk *walk, const char *path, bool follows_last_link)
{
    /* The system refuses such a path too, and many links could each lead through it. */
    if (strnlen(path, PATH_MAX) == PATH_MAX)
        return false;
    if (*path == '/')
        walk->size = 0;
    for (size_t length; (length = next_part(&path)); path += length) {
        bool is_parent = length == 2 && kb_after(path, "..");
        if (++walk->steps > MAX_STEPS || !(is_parent ? go_up(walk) : go_down(walk, path, length)))
            return false;
        const char *target = walk->target_at(walk->tree, walk->reached, walk->size);
        if (target && (follows_last_link || path[length]) &&
            !(go_up(walk) && kb_follow_path(walk, target, true)))
            return false;
    }
    return true;
}
