/* The names that the images of a bundle define. They show which bundles of two builds come from the
 * same source, and what new code must have for the host to find all that it found before. */
#ifndef KB_PATCH_ROSTER_H
#define KB_PATCH_ROSTER_H

#include "model/file.h"
#include "payload/payload.h"

/* The images of a bundle that are of one format and for one target. Mostly that is one image, but
 * SYCL spreads its kernels over several. */
struct kb_variant {
    const char *label; /* Such as "ptx for sm_80". */
    KB_VECTOR(const kbundle_image *) images;
    struct kb_summary summary; /* That of the first image. */
    unsigned shader_version;   /* This is the KB_VERSION of SPIR-V for Vulkan, or else 0. */
    bool names_are_known;      /* None of the images is damaged, opaque or silent on its names. */
    struct kb_map defined;     /* This has all its kernels, exports and entries. */
};

struct kb_defined_name {
    const char *text;
    bool is_kernel;
};

struct kb_roster {
    struct kb_images images;
    struct kb_arena arena;
    bool is_read;
    KB_VECTOR(struct kb_variant) variants;
    struct kb_map by_label;
    /* The kernels and variables that a host may ask any of the variants for, once each. */
    KB_VECTOR(struct kb_defined_name) names;
    struct kb_map by_name;
};

/* There is a roster for each bundle of a file, by the bundle's number. */
struct kb_rosters {
    const kbundle_file *file;
    struct kb_roster *items;
    size_t count;
};

#define KB_ROSTER(name) KB_CLEANUP(kb_roster_free) struct kb_roster name = {0}
void kb_roster_free(struct kb_roster *roster);
/* Adds an image. `payload` is NULL if it could not be read. Failure is the arena's. */
void kb_roster_add(struct kb_roster *roster, const kbundle_image *image,
                   const kbundle_payload *payload);
/* Adds its `images`, unless that has been done. */
KB_MUST_CHECK kbundle_error *kb_roster_read(struct kb_roster *roster);
const struct kb_variant *kb_find_variant(const struct kb_roster *roster, const char *label);
/* Gives the first of its kernels, or NULL. */
const char *kb_some_kernel(const struct kb_roster *roster);

/* Reads no payload yet. The rosters must be freed even after an error. */
KB_MUST_CHECK kbundle_error *kb_rosters_init(struct kb_rosters *rosters, const kbundle_file *file);
KB_MUST_CHECK kbundle_error *kb_rosters_read(struct kb_rosters *rosters);
void kb_rosters_free(struct kb_rosters *rosters);

#endif
