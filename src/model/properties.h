/*
 * Properties are named values in named sets, through which a compiler tells a runtime about an
 * image. Names and data are not copied. If memory runs out the arena fails, and the caller checks
 * it at the end.
 */
#ifndef KB_MODEL_PROPERTIES_H
#define KB_MODEL_PROPERTIES_H

#include "base/map.h"

/* These sets name the functions that a SYCL image offers to others, and takes from them. */
#define KB_SYCL_EXPORTS "SYCL/exported symbols"
#define KB_SYCL_IMPORTS "SYCL/imported symbols"

/* This set keeps those strings of an offload binary for which an image's record has no field. */
#define KB_STRINGS_SET "LLVM/offload binary"

/* kbundle keeps its own data, such as annotations, in sets whose names start with this. */
#define KB_RESERVED_SETS "kbundle/"

struct kb_property_set {
    const char *name;
    KB_VECTOR(struct kbundle_property) properties;
    struct kb_map *by_name; /* This is NULL while a search of the list is as fast. */
};

struct kb_properties {
    KB_VECTOR(struct kb_property_set) sets;
    struct kb_map *by_name; /* The same. */
};

/* Finds or adds a set. The pointer lasts until the next set is added. */
struct kb_property_set *kb_properties_open(struct kb_arena *arena, struct kb_properties *properties,
                                           const char *name);
/* Adds a property, or replaces the one of that name. `set` may be NULL, from a failed arena. */
void kb_property_put(struct kb_arena *arena, struct kb_property_set *set,
                     struct kbundle_property property);
/* Adds all of `from` to `to`, which shares no table with it afterwards. */
void kb_properties_merge(struct kb_arena *arena, struct kb_properties *to,
                         const struct kb_properties *from);

const struct kb_property_set *kb_properties_set(const struct kb_properties *properties,
                                                const char *name);
const struct kbundle_property *kb_properties_find(const struct kb_properties *properties,
                                                  const char *set, const char *name);

/* Loops over the properties of the set `name`, if there is one. The outer loop runs at most once,
 * and only gives the set a variable. */
#define KB_EACH_PROPERTY(property, all, name)                                  \
    for (const struct kb_property_set *set_ = kb_properties_set(all, name);    \
         set_ && set_->properties.count; set_ = NULL)                          \
        for (const struct kbundle_property *property = set_->properties.items; \
             property < set_->properties.items + set_->properties.count; property++)

static inline struct kbundle_property kb_uint32_property(const char *name, uint32_t number)
{
    return (struct kbundle_property){name, KBUNDLE_PROPERTY_UINT32, .number = number};
}

static inline struct kbundle_property kb_bytes_property(const char *name, const char *data,
                                                        uint64_t bits)
{
    return (struct kbundle_property){name, KBUNDLE_PROPERTY_BYTES, .data = data,
                                     .size = kb_bytes_for_bits(bits), .bits = bits};
}

static inline struct kbundle_property kb_string_property(const char *name, const char *text)
{
    return (struct kbundle_property){name, KBUNDLE_PROPERTY_STRING, .data = text,
                                     .size = text ? strlen(text) : 0};
}

bool kb_property_equal(const struct kbundle_property *a, const struct kbundle_property *b);
/* Sets are equal whatever the order of their properties. `b` may be NULL. */
bool kb_sets_equal(const struct kb_property_set *a, const struct kb_property_set *b);

/* Gives the text of a string or byte array, or NULL for a number or a missing property. */
const char *kb_properties_text(const struct kb_properties *properties, const char *set,
                               const char *name);

#endif
