/*
 * A hash map from byte strings to numbers, in an arena. It cannot be iterated, so no output can
 * depend on its order, which differs from run to run.
 */
#ifndef KB_BASE_MAP_H
#define KB_BASE_MAP_H

#include "base/arena.h"

struct kb_map {
    struct kb_map_slot *slots;
    size_t count, capacity;
    uint64_t seed;
};

#define KB_MISSING SIZE_MAX

/* Gives the key's value, or KB_MISSING. */
size_t kb_map_get(const struct kb_map *map, const void *key, size_t size);
/* Gives the stored key that equals this one, or NULL. */
const void *kb_map_key(const struct kb_map *map, const void *key, size_t size);
/* Gives the key's value, after storing `value` if the key is new. The key is not copied. */
size_t kb_map_intern(struct kb_arena *arena, struct kb_map *map, const void *key, size_t size,
                     size_t value);

/* Empties the map, and gives back the pages of a large one. */
void kb_map_discard(struct kb_map *map);

/* These do the same for strings. They accept NULL, as a failed arena gives, and never store it. */
size_t kb_map_find(const struct kb_map *map, const char *key);
size_t kb_map_add(struct kb_arena *arena, struct kb_map *map, const char *key, size_t value);
/* This copies the key if it is new. */
size_t kb_map_add_copy(struct kb_arena *arena, struct kb_map *map, const char *key, size_t value);

/* These use a map as a set of strings. Adding gives true if the string is new. */
bool kb_set_has(const struct kb_map *set, const char *key);
bool kb_set_add(struct kb_arena *arena, struct kb_map *set, const char *key);
/* Gives the set's own copy of the string, which is made only once. */
const char *kb_set_keep(struct kb_arena *arena, struct kb_map *set, const char *key);

#endif
