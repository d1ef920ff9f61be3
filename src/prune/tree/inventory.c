#include "prune/tree/inventory.h"

#include <limits.h>

enum {
    MAX_STEPS = 256 /* for one path with all its links, which may run in a circle */
};

void kb_inventory_free(struct kb_inventory *inventory)
{
    kb_arena_free(&inventory->arena);
}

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

void *kb_add_item(struct kb_inventory *inventory, size_t object_size, const char *path)
{
    struct kb_arena *arena = &inventory->arena;
    struct kb_item *item = kb_alloc(arena, 1, object_size);
    path = kb_plain_path(arena, path);
    size_t first = kb_map_add(arena, &inventory->by_path, path, inventory->items.count);
    if (!item || !KB_PUSH(arena, &inventory->items, item))
        return NULL;
    item->path = path;
    item->hides_another = inventory->items.items[first] != item;
    inventory->items.items[first]->latest = item;
    return item;
}

struct walk {
    const struct kb_inventory *inventory;
    unsigned steps;
    size_t size;
    char reached[PATH_MAX]; /* a path without links */
};

static struct kb_item *item_reached(const struct walk *walk)
{
    size_t first = kb_map_get(&walk->inventory->by_path, walk->reached, walk->size);
    return first == KB_MISSING ? NULL : walk->inventory->items.items[first]->latest;
}

static bool go_up(struct walk *walk)
{
    if (!walk->size)
        return false;
    const char *slash = memrchr(walk->reached, '/', walk->size);
    walk->size = slash ? (size_t)(slash - walk->reached) : 0;
    return true;
}

static bool go_down(struct walk *walk, const char *name, size_t length)
{
    if (walk->size + 1 + length > sizeof walk->reached)
        return false;
    if (walk->size)
        walk->reached[walk->size++] = '/';
    memcpy(walk->reached + walk->size, name, length);
    walk->size += length;
    return true;
}

static bool follow(struct walk *walk, const char *path, bool follows_last_link)
{
    if (*path == '/')
        walk->size = 0;
    for (size_t length; (length = next_part(&path)); path += length) {
        bool is_parent = length == 2 && kb_after(path, "..");
        if (++walk->steps > MAX_STEPS || !(is_parent ? go_up(walk) : go_down(walk, path, length)))
            return false;
        const struct kb_item *item = item_reached(walk);
        if (item && item->target && (follows_last_link || path[length]) &&
            !(go_up(walk) && follow(walk, item->target, true)))
            return false;
    }
    return true;
}

struct kb_item *kb_find_item(const struct kb_inventory *inventory, const char *path,
                             bool follows_last_link)
{
    struct walk walk = {.inventory = inventory};
    return path && follow(&walk, path, follows_last_link) ? item_reached(&walk) : NULL;
}

bool kb_changes_any(kb_items items)
{
    for (size_t i = 0; i < items.count; i++) {
        if (kb_fate_of(items.items[i]) != KB_UNCHANGED)
            return true;
    }
    return false;
}

kbundle_error *kb_hash_item(struct kb_item *item)
{
    if (!item->is_hashed)
        KB_TRY(kb_range_sha256(item->bytes, &item->digest));
    item->is_hashed = true;
    return NULL;
}
