#include "model/properties.h"

/* Most images have few sets with few properties, for which maps would only take memory. */
#define MOST_WITHOUT_MAP 8

/* A list of sets or of properties. Both start with their name. */
struct named {
    const void *items;
    size_t count, item_size;
};

#define NAMED(vector) ((struct named){(vector)->items, (vector)->count, sizeof *(vector)->items})

static const char *name_at(struct named list, size_t index)
{
    const char *name;
    memcpy(&name, (const char *)list.items + index * list.item_size, sizeof name);
    return name;
}

/* Gives the count if the name is not there. */
static size_t find(struct named list, const struct kb_map *by_name, const char *name)
{
    if (by_name)
        return kb_min(kb_map_find(by_name, name), list.count);
    size_t index = 0;
    while (index < list.count && !kb_equal(name_at(list, index), name))
        index++;
    return index;
}

static void update_map(struct kb_arena *arena, struct named list, struct kb_map **by_name)
{
    if (!*by_name && list.count > MOST_WITHOUT_MAP)
        *by_name = KB_NEW(arena, struct kb_map, 1);
    for (size_t i = *by_name ? (*by_name)->count : list.count; i < list.count; i++)
        kb_map_add(arena, *by_name, name_at(list, i), i);
}

struct kb_property_set *kb_properties_open(struct kb_arena *arena, struct kb_properties *properties,
                                           const char *name)
{
    size_t index = find(NAMED(&properties->sets), properties->by_name, name);
    if (index == properties->sets.count &&
        KB_PUSH(arena, &properties->sets, (struct kb_property_set){.name = name}))
        update_map(arena, NAMED(&properties->sets), &properties->by_name);
    return arena->failure ? NULL : &properties->sets.items[index];
}

void kb_property_put(struct kb_arena *arena, struct kb_property_set *set,
                     struct kbundle_property property)
{
    if (!set)
        return;
    size_t index = find(NAMED(&set->properties), set->by_name, property.name);
    if (index < set->properties.count)
        set->properties.items[index] = property;
    else if (KB_PUSH(arena, &set->properties, property))
        update_map(arena, NAMED(&set->properties), &set->by_name);
}

void kb_properties_merge(struct kb_arena *arena, struct kb_properties *to,
                         const struct kb_properties *from)
{
    for (size_t i = 0; i < from->sets.count; i++) {
        const struct kb_property_set *source = &from->sets.items[i];
        struct kb_property_set *set = kb_properties_open(arena, to, source->name);
        for (size_t j = 0; j < source->properties.count; j++)
            kb_property_put(arena, set, source->properties.items[j]);
    }
}

const struct kb_property_set *kb_properties_set(const struct kb_properties *properties,
                                                const char *name)
{
    size_t index = find(NAMED(&properties->sets), properties->by_name, name);
    return index < properties->sets.count ? &properties->sets.items[index] : NULL;
}

const struct kbundle_property *kb_properties_find(const struct kb_properties *properties,
                                                  const char *set, const char *name)
{
    const struct kb_property_set *found = kb_properties_set(properties, set);
    size_t index = found ? find(NAMED(&found->properties), found->by_name, name) : KB_MISSING;
    return found && index < found->properties.count ? &found->properties.items[index] : NULL;
}

const char *kb_properties_text(const struct kb_properties *properties, const char *set,
                               const char *name)
{
    const struct kbundle_property *property = kb_properties_find(properties, set, name);
    return property ? property->data : NULL;
}

bool kb_property_equal(const struct kbundle_property *a, const struct kbundle_property *b)
{
    return a->type == b->type && a->number == b->number && a->bits == b->bits &&
           a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

bool kb_sets_equal(const struct kb_property_set *a, const struct kb_property_set *b)
{
    bool is_equal = b && a->properties.count == b->properties.count;
    for (size_t i = 0; is_equal && i < a->properties.count; i++) {
        size_t other = find(NAMED(&b->properties), b->by_name, a->properties.items[i].name);
        is_equal = other < b->properties.count &&
                   kb_property_equal(&a->properties.items[i], &b->properties.items[other]);
    }
    return is_equal;
}
