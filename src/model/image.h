/* The model in the middle: every reader fills in images, and every writer takes them. */
#ifndef KB_MODEL_IMAGE_H
#define KB_MODEL_IMAGE_H

#include "bytes/hash.h"
#include "model/format.h"
#include "model/properties.h"

/* The version of the record that SYCL runtimes read, and that new images get. */
#define KB_RECORD_VERSION 2

/* Bytes, with the SHA-256 that the container stores for them, if any. */
struct kb_content {
    struct kb_range bytes;
    const struct kb_digest *digest;
};

struct kbundle_image {
    kbundle_file *file; /* NULL while it is being built */
    size_t index, bundle;
    const struct kb_format *container;
    struct kb_place *place; /* Like `file`, this is NULL while the image is being built. */
    size_t entry_number;    /* Its position among the entries of its container. */
    const char *id;

    unsigned version;
    enum kbundle_kind kind;
    enum kbundle_format format;
    const char *triple, *target;
    const char *compile_options, *link_options; /* NULL is the same as empty */
    kb_names entries;
    struct kb_properties properties;
    struct kb_content payload, manifest;
    const kbundle_value *compilation, *coherence; /* read from their property sets */

    uint64_t stored_size;
    bool is_for_host;             /* It is the host's entry in a bundle, and so no device code. */
    bool has_entry_table;         /* so that an empty one means "none", not "not recorded" */
    bool is_opaque;               /* the payload is in an encoding that only its vendor reads */
    bool may_be_anything;         /* the container is also used for source text and the like */
    bool cannot_run;              /* it is unlinked, in a file that will not be linked again */
    struct kb_image_views *views; /* what kbundle_image_data() has handed out */
};

/* Neighbours among the images of a file. */
struct kb_images {
    const kbundle_image *const *items;
    size_t count;
};

static inline bool kb_names_equal(const kb_names *a, const kb_names *b)
{
    bool is_same = a->count == b->count;
    for (size_t i = 0; is_same && i < a->count; i++)
        is_same = kb_equal(a->items[i], b->items[i]);
    return is_same;
}

/* Checks the stored digest, if there is one. */
KB_MUST_CHECK kbundle_error *kb_content_check(const struct kb_content *content, const char *what);
/* The same, and gives the digest. */
KB_MUST_CHECK kbundle_error *kb_content_sha256(const struct kb_content *content, const char *what,
                                               struct kb_digest *digest);

/* Opening a file passes over a compilation record or profile that cannot be read. This fails. */
KB_MUST_CHECK kbundle_error *kb_annotations_check(const kbundle_image *image);

/* By target, as kb_target_matches(); PTX and cubins also by nvcc's names, such as compute_80. */
bool kb_image_matches(const kbundle_image *image, const char *pattern);
/* Refuses a pattern whose spelling could match no target. `option` is its name, without dashes. */
KB_MUST_CHECK kbundle_error *kb_check_target_pattern(const char *option, const char *pattern);

void kb_image_close_views(kbundle_image *image);

/* Gives an error the file, location and number of an image. */
KB_MUST_CHECK kbundle_error *kb_error_in_image(kbundle_error *error, const kbundle_image *image);

#endif
