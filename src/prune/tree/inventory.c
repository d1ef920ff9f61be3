#include "prune/tree/inventory.h"

void kb_inventory_free(struct kb_inventory *inventory)
{
    kb_arena_free(&inventory->arena);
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

static struct kb_item *item_at(const struct kb_inventory *inventory, const char *path, size_t size)
{
    size_t first = kb_map_get(&inventory->by_path, path, size);
    return first == KB_MISSING ? NULL : inventory->items.items[first]->latest;
}

static const char *target_at(const void *inventory, const char *path, size_t size)
{
    const struct kb_item *item = item_at(inventory, path, size);
    return item ? item->target : NULL;
}

const char *kb_path_inside(const struct kb_inventory *inventory, const char *path)
{
    const char *rest = inventory->real_top ? kb_after(path, inventory->real_top) : NULL;
    return rest && *rest == '/' ? rest : NULL;
}

struct kb_item *kb_find_item(const struct kb_inventory *inventory, const char *path,
                             bool follows_last_link)
{
    struct kb_path_walk walk = {target_at, .tree = inventory};
    return path && kb_follow_path(&walk, path, follows_last_link)
               ? item_at(inventory, walk.reached, walk.size)
               : NULL;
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
