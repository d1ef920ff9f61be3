/*
 * Building the trees that kbundle.h calls values.
 *
 * Each kb_put function appends to a list (with a NULL key) or a map. Keys and strings are not
 * copied. With a NULL parent, as a failed arena gives, nothing happens.
 */
#ifndef KB_BASE_VALUE_H
#define KB_BASE_VALUE_H

#include "base/arena.h"

struct kbundle_value {
    enum kbundle_value_type type;
    uint32_t position; /* in the JSON text that it came from, if any */
    const char *key;
    kbundle_value *next;
    union {
        uint64_t number;
        int64_t negative;
        double real;
        const char *string;
        struct {
            kbundle_value *first, *last;
            size_t count;
            struct kb_arena *arena;
        };
    };
};

#define KB_EACH_CHILD(child, parent) \
    for (const kbundle_value *child = kbundle_value_first(parent); child; child = child->next)

/* Makes the root of a tree. Values point at the arena, so it must not move while the tree grows. */
kbundle_value *kb_value_new(struct kb_arena *arena, enum kbundle_value_type type);

kbundle_value *kb_put(kbundle_value *parent, const char *key, enum kbundle_value_type type);
kbundle_value *kb_put_list(kbundle_value *parent, const char *key);
kbundle_value *kb_put_map(kbundle_value *parent, const char *key);
void kb_put_boolean(kbundle_value *parent, const char *key, bool value);
void kb_put_unsigned(kbundle_value *parent, const char *key, uint64_t value);
void kb_put_signed(kbundle_value *parent, const char *key, int64_t value);
void kb_put_real(kbundle_value *parent, const char *key, double value);
/* A NULL string is left out. */
void kb_put_string(kbundle_value *parent, const char *key, const char *value);
/* Moves a value of the same arena to the end of `parent`. This cuts its old parent's list of
 * children, which must not be walked again. */
void kb_attach(kbundle_value *parent, const char *key, kbundle_value *child);
/* Gives the value under `key`, after adding an empty or zero one if there is none. */
kbundle_value *kb_put_once(kbundle_value *map, const char *key, enum kbundle_value_type type);

/* Appends a copy of a value of any arena, with its children and strings. */
void kb_put_copy(kbundle_value *parent, const char *key, const kbundle_value *value);
/* Maps are equal whatever the order of their members. */
bool kb_values_equal(const kbundle_value *a, const kbundle_value *b);

kbundle_value *kb_first_child(const kbundle_value *parent);

static inline const char *kb_get_string(const kbundle_value *map, const char *key)
{
    return kbundle_value_string(kbundle_value_get(map, key));
}

static inline uint64_t kb_get_unsigned(const kbundle_value *map, const char *key)
{
    return kbundle_value_unsigned(kbundle_value_get(map, key));
}

#endif
