/*
 * The walk through a file, which builds its tree of places and its list of images.
 *
 * A format parses one level. The walker recurses, enforces the limits, and records damage as a
 * problem of the file, so that it does not hide what lies beside it.
 */
#ifndef KB_FORMAT_WALK_H
#define KB_FORMAT_WALK_H

#include "bytes/magics.h"
#include "format/parser.h"
#include "format/table.h"
#include "model/file.h"

/* Fills in a file that has only its pool and its range so far. */
KB_MUST_CHECK kbundle_error *kb_walk_file(kbundle_file *file);

/* Whether a file that starts so is a container, or an archive that may hold some. */
bool kb_holds_images(const struct kb_head *head);

/* Names the format of a host file that is not read, such as "Mach-O", or gives NULL. */
const char *kb_foreign_host(const struct kb_head *head);

/* The rest is shared by the walker's own files ------------------------------------------------- */

/* Neighbouring images with the same key are one bundle. */
struct kb_bundle_key {
    const struct kb_place *place;
    size_t number;
};

struct kb_last_bundle {
    struct kb_bundle_key key;
    size_t index;
};

/* An image whose payload is being walked, since that holds containers. */
struct kb_outer_image {
    const kbundle_image *image;
    struct kb_bundle_key bundle;
};

struct kb_walk {
    kbundle_file *file;
    struct kb_arena *arena; /* The file's. */
    const struct kb_outer_image *outer;
    struct kb_last_bundle last_bundle;
    struct kb_magics *magics;      /* See kb_walk_magics(). */
    struct kb_place *unused_place; /* One that was taken back, and can serve again. */
    uint64_t nested_containers;
    bool is_probing; /* Damage then only means "not a container". */
    bool finds_embedded_code;
    bool has_stopped;
};

/* Adds a copy of `*draft`, which has its parent, role, range and name, to the tree. */
KB_MUST_CHECK kbundle_error *kb_add_place(struct kb_walk *walk, const struct kb_place *draft,
                                          struct kb_place **place);
KB_MUST_CHECK kbundle_error *kb_add_section(struct kb_walk *walk, struct kb_place *parent,
                                            const struct kb_host_section *section,
                                            struct kb_place **place);
/* Takes back the place that was added to `parent` after `previous`, if there is one. */
void kb_take_back_place(struct kb_walk *walk, struct kb_place *parent, struct kb_place *previous);
/* Records a problem and gives NULL, so that the walk goes on; or gives back an error that must
 * end it. Passes NULL through. */
KB_MUST_CHECK kbundle_error *kb_walk_report(struct kb_walk *walk, const struct kb_place *place,
                                            kbundle_error *error);
/* These fail, and end the walk, at a limit. */
KB_MUST_CHECK kbundle_error *kb_check_depth(struct kb_walk *walk, const struct kb_place *place);
KB_MUST_CHECK kbundle_error *kb_check_image_count(struct kb_walk *walk, uint64_t count);

/* Each finds what a place holds. Its range's source must be held, except for the first. */
typedef kbundle_error *kb_walker(struct kb_walk *walk, struct kb_place *place);

kb_walker kb_walk_any_file; /* A file or member of any type. It reports its own damage. */
kb_walker kb_walk_archive, kb_walk_host, kb_walk_payload;
kb_walker kb_walk_sequence; /* Containers back to back, with zeros between them. */

/* The same for a file or member that starts like nothing that is read. */
KB_MUST_CHECK kbundle_error *kb_walk_unknown_file(struct kb_walk *walk, struct kb_place *place,
                                                  const struct kb_head *head);
/* Marks the images from `first` on to be numbered after all others. The bundle that came `before`
 * them may then go on. */
void kb_number_last(struct kb_walk *walk, size_t first, struct kb_last_bundle before);
/* Gives the images their final numbers, and each place its images. A failure is left in the file's
 * arena. */
void kb_number_images(kbundle_file *file);

/* Parses one container in `parent`. Of `*parser`, the caller sets the bytes, and the host or the
 * nearby cursor if there is one. It receives the facts, even after an error. */
KB_MUST_CHECK kbundle_error *kb_walk_container(struct kb_walk *walk, struct kb_place *parent,
                                               const struct kb_format *format,
                                               struct kb_parser *parser);

/* Does the same, but keeps the container only if it has images and all of it is sound. Else its
 * size stays 0, and `*reach` tells about how far it was read. */
KB_MUST_CHECK kbundle_error *kb_probe_container(struct kb_walk *walk, struct kb_place *parent,
                                                const struct kb_format *format,
                                                struct kb_parser *parser, uint64_t *reach);
/* Gives the magics of all containers and payloads. */
KB_MUST_CHECK kbundle_error *kb_walk_magics(struct kb_walk *walk, const struct kb_magics **magics);

/* Adds a payload that lies in no container, as it was read from `bytes`. */
KB_MUST_CHECK kbundle_error *kb_add_bare_image(struct kb_walk *walk, struct kb_place *place,
                                               struct kb_range bytes,
                                               const kbundle_payload *payload);
/* Completes the image from its payload and adds a copy. If it states no format and its payload
 * is a container, the images in there are added instead, and inherit its record. */
KB_MUST_CHECK kbundle_error *kb_add_image(struct kb_walk *walk, struct kb_place *place,
                                          struct kb_bundle_key bundle, bool is_at_hand,
                                          kbundle_image *image);

/* The error for bytes that are not what they should be. It shows the first of them. */
KB_NEW_ERROR kbundle_error *kb_unexpected_bytes(struct kb_range range, const struct kb_head *head,
                                                enum kbundle_code code, const char *what);

#endif
