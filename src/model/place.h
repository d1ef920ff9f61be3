/*
 * The tree of a file. A place is a part of the file that holds images or further places:
 *
 *     libk.a ─ a.o ─ .hip_fatbin ─ a bundle ─ images
 *     file     member  section     container
 *
 * An entry of a container is a place only if it holds containers itself. So the tree stays small,
 * however many images there are.
 */
#ifndef KB_MODEL_PLACE_H
#define KB_MODEL_PLACE_H

#include "model/image.h"

/* What a place is to its parent. */
enum kb_place_role {
    KB_AS_FILE,
    KB_AS_MEMBER,
    KB_AS_SECTION,
    KB_AS_CONTAINER,
    KB_AS_ENTRY,
};

/* What the bytes of a place turned out to be, unless it is a container. */
enum kb_place_contents {
    KB_HOLDS_OTHER,    /* Any containers in there were found by searching, or through pointers. */
    KB_HOLDS_SEQUENCE, /* Containers back to back. */
    KB_HOLDS_PAYLOAD,
    KB_HOLDS_ARCHIVE,
    KB_HOLDS_HOST,
    KB_HOLDS_HOST_BITCODE,
};

/* What parsing tells of a container as a whole. */
struct kb_container_facts {
    uint64_t size;             /* It stays 0 if damage hides where the container ends. */
    struct kb_source *decoded; /* For a container that is compressed as a whole: its plain form, */
    unsigned ccob_version;     /* and the version of the compressed one. */
    unsigned level;            /* The level of compression, if the container records it. */
    bool is_later_version;     /* It may have additions that were passed over. */
    bool is_bundle;            /* It is sound, and a bundle of its own even if it has no image. */
    /* Bytes that belong to no image. They must have their digest, or else be zeros. */
    KB_VECTOR(struct kb_content) spares;
};

struct kb_place {
    struct kb_place *parent, *first_child, *last_child, *next;
    enum kb_place_role role;
    enum kb_place_contents contents;
    struct kb_range range;
    const char *name;        /* A member's or section's name, or an entry's ID; else NULL. */
    const char *location;    /* The names down to here, for people to read. */
    size_t number;           /* The position of a section in its host, or of an entry. */
    struct kb_images images; /* All that lie in it, at any depth. */
    unsigned depth;          /* What max-depth limits. Containers do not count. */

    bool is_linked;                   /* Of a host: it is a program or a shared library. */
    bool has_sections;                /* Of a host: it has a table of them. */
    bool has_slots;                   /* Of a host: it hands containers to a runtime. */
    const struct kb_section_use *use; /* Of a section that a format names. */
    const struct kb_format *format;   /* Of a container. */
    struct kb_container_facts facts;  /* Of a container. */
};

#define KB_EACH_PLACE(child, parent) \
    for (const struct kb_place *child = (parent)->first_child; child; child = child->next)

/* The place itself or its nearest ancestor in that role; else NULL. */
static inline const struct kb_place *kb_enclosing(const struct kb_place *place,
                                                  enum kb_place_role role)
{
    while (place && place->role != role)
        place = place->parent;
    return place;
}

/* Whether any container around the image has the trait. */
static inline bool kb_lies_in(const kbundle_image *image, enum kb_format_trait trait)
{
    const struct kb_place *place = image->place;
    while (place && !(place->format && (place->format->traits & trait)))
        place = place->parent;
    return place != NULL;
}

/* The name of the archive member that the image is in, or NULL. */
static inline const char *kb_member_name(const kbundle_image *image)
{
    const struct kb_place *member = kb_enclosing(image->place, KB_AS_MEMBER);
    return member ? member->name : NULL;
}

#endif
