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

/* The role says what sort of part of its parent a place is. */
enum kb_place_role {
    KB_AS_FILE,
    KB_AS_MEMBER,
    KB_AS_SECTION,
    KB_AS_CONTAINER,
    KB_AS_ENTRY,
};

/* These say what the bytes of a place turned out to be. They do not apply to a container. */
enum kb_place_contents {
    KB_HOLDS_OTHER,    /* Any containers in it were found by searching, or through pointers. */
    KB_HOLDS_SEQUENCE, /* It holds containers back to back. */
    KB_HOLDS_PAYLOAD,
    KB_HOLDS_ARCHIVE,
    KB_HOLDS_HOST,
    KB_HOLDS_HOST_BITCODE,
};

/* A format's parser reports these facts about a container as a whole. */
struct kb_container_facts {
    uint64_t size;             /* It stays 0 if damage hides where the container ends. */
    struct kb_source *decoded; /* If it is compressed as a whole, this is its plain form. */
    unsigned ccob_version;     /* This is the version of a compressed offload bundle. */
    unsigned level;            /* This is its compression level, if it stores one. */
    size_t unread_from;        /* If not 0, its runtime reads no entry from this one on. */
    bool is_later_version;     /* It is newer than the parser, which may have skipped parts. */
    bool is_bundle;            /* It is intact, and counts as a bundle even without images. */
    /* These bytes belong to no image. verify checks that they match their digest, or are zeros. */
    KB_VECTOR(struct kb_content) spares;
};

struct kb_place {
    struct kb_place *parent, *first_child, *last_child, *next;
    enum kb_place_role role;
    enum kb_place_contents contents;
    struct kb_range range;
    const char *name;        /* This is a member's or section's name, an entry's ID, or NULL. */
    const char *location;    /* This joins the names from the root to here, for people to read. */
    size_t number;           /* A section or an entry has this position in its parent. */
    struct kb_images images; /* These are all the images in it, at any depth. */
    KB_VECTOR(const kbundle_image *) own_images; /* This holds them if they are no neighbours. */
    unsigned depth; /* --max-depth limits this. Containers do not add to it. */

    /* Only a host file has the first four, and only a section has `use`. */
    bool is_linked;                   /* It is a program or a shared library. */
    bool has_sections;                /* It has a table of sections. */
    bool has_slots;                   /* It hands containers to a runtime. */
    const char *name_in_archive;      /* Its code was moved to archives, under this name. */
    const struct kb_section_use *use; /* It is NULL if no format names the section. */

    /* Only a container has these. */
    const struct kb_format *format;
    struct kb_container_facts facts;
    bool is_empty_bundle; /* A runtime would look for code in it, and it has no image. */
};

#define KB_EACH_PLACE(child, parent) \
    for (const struct kb_place *child = (parent)->first_child; child; child = child->next)

/* Gives the place itself or its nearest ancestor that has the role, or NULL if none has. */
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

/* Whether the image lies in the section for the inputs of a device link. */
static inline bool kb_is_link_input(const kbundle_image *image)
{
    const struct kb_place *section = kb_enclosing(image->place, KB_AS_SECTION);
    return section && section->use && section->use->kind == KB_SECTION_OF_UNLINKED;
}

/* Gives the name of the archive member that the image is in, or NULL. */
static inline const char *kb_member_name(const kbundle_image *image)
{
    const struct kb_place *member = kb_enclosing(image->place, KB_AS_MEMBER);
    return member ? member->name : NULL;
}

#endif
