#include "base/map.h"

struct kb_map_slot {
    const void *key;
    size_t value;
    /* With the hash at hand, neither growing nor passing over a slot has to fetch its key. */
    uint32_t hash, size;
};

static uint64_t mix(uint64_t a, uint64_t b)
{
#ifdef __SIZEOF_INT128__
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    return a * b ^ (a >> 32) * (b >> 32) ^ (a >> 32) * (uint32_t)b >> 16;
#endif
}

static uint32_t hash_of(uint64_t seed, const char *key, size_t size)
{
    uint64_t state = seed ^ size;
    for (; size > 16; key += 16, size -= 16)
        state = mix(kb_load_le(key, 8) ^ seed, kb_load_le(key + 8, 8) ^ ~state);
    uint64_t tail[2] = {0};
    memcpy(tail, key, size);
    return (uint32_t)mix(mix(tail[0] ^ seed, tail[1] ^ ~state), UINT64_C(0xd1342543de82ef95));
}

static struct kb_map_slot *probe(const struct kb_map *map, const void *key, size_t size,
                                 uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct kb_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->key ||
            (slot->hash == hash && slot->size == size && memcmp(slot->key, key, size) == 0))
            return slot;
    }
}

static bool grow(struct kb_arena *arena, struct kb_map *map)
{
    size_t capacity = kb_max(2 * map->capacity, 4);
    struct kb_map_slot *slots = KB_NEW(arena, struct kb_map_slot, capacity);
    if (!slots)
        return false;
    /* An address varies from run to run, so an input cannot bring ready-made colliding names. */
    if (map->capacity == 0)
        map->seed = mix((uintptr_t)slots, UINT64_C(0x9e3779b97f4a7c15));
    const struct kb_map old = *map;
    map->slots = slots;
    map->capacity = capacity;
    /* The new table fills in the order of the old, so both are never there in full. */
    size_t step = kb_min(old.capacity, 1 << 16);
    for (size_t done = 0; done < old.capacity; done += step) {
        struct kb_map_slot *part = old.slots + done;
        for (const struct kb_map_slot *slot = part; slot < part + step; slot++) {
            if (slot->key)
                *probe(map, slot->key, slot->size, slot->hash) = *slot;
        }
        kb_discard(part, step * sizeof *part);
    }
    return true;
}

static const struct kb_map_slot *find(const struct kb_map *map, const void *key, size_t size)
{
    static const struct kb_map_slot empty;
    return map->count ? probe(map, key, size, hash_of(map->seed, key, size)) : &empty;
}

size_t kb_map_get(const struct kb_map *map, const void *key, size_t size)
{
    const struct kb_map_slot *slot = find(map, key, size);
    return slot->key ? slot->value : KB_MISSING;
}

const void *kb_map_key(const struct kb_map *map, const void *key, size_t size)
{
    return find(map, key, size)->key;
}

size_t kb_map_intern(struct kb_arena *arena, struct kb_map *map, const void *key, size_t size,
                     size_t value)
{
    if ((uint32_t)size != size)
        arena->failure = KBUNDLE_ERROR_MEMORY;
    if (!key || (uint32_t)size != size ||
        (4 * map->count >= 3 * map->capacity && !grow(arena, map)))
        return value;
    uint32_t hash = hash_of(map->seed, key, size);
    struct kb_map_slot *slot = probe(map, key, size, hash);
    if (!slot->key) {
        *slot = (struct kb_map_slot){key, value, hash, (uint32_t)size};
        map->count++;
    }
    return slot->value;
}

void kb_map_discard(struct kb_map *map)
{
    kb_discard(map->slots, map->capacity * sizeof *map->slots);
    *map = (struct kb_map){0};
}

size_t kb_map_find(const struct kb_map *map, const char *key)
{
    return key ? kb_map_get(map, key, strlen(key)) : KB_MISSING;
}

size_t kb_map_add(struct kb_arena *arena, struct kb_map *map, const char *key, size_t value)
{
    return kb_map_intern(arena, map, key, key ? strlen(key) : 0, value);
}

size_t kb_map_add_copy(struct kb_arena *arena, struct kb_map *map, const char *key, size_t value)
{
    size_t old = kb_map_find(map, key);
    return old != KB_MISSING ? old : kb_map_add(arena, map, kb_copy_string(arena, key), value);
}

bool kb_set_has(const struct kb_map *set, const char *key)
{
    return kb_map_find(set, key) != KB_MISSING;
}

bool kb_set_add(struct kb_arena *arena, struct kb_map *set, const char *key)
{
    size_t next = set->count;
    return kb_map_add(arena, set, key, next) == next;
}

const char *kb_set_keep(struct kb_arena *arena, struct kb_map *set, const char *key)
{
    const char *kept = key ? kb_map_key(set, key, strlen(key)) : NULL;
    if (!kept) {
        kept = kb_copy_string(arena, key);
        kb_set_add(arena, set, kept);
    }
    return kept;
}
