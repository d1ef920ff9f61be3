/*
 * An image is one piece of device code, the payload, with the record that describes it. Every
 * reader fills in images and every writer takes them, so no format needs to know another.
 */
#ifndef KB_MODEL_IMAGE_H
#define KB_MODEL_IMAGE_H

#include "bytes/hash.h"
#include "model/format.h"
#include "model/properties.h"
#include "portable/fit.h"

/* New images get this version of the record, which is the one that SYCL runtimes read. */
#define KB_RECORD_VERSION 2

/* A payload or a manifest. `digest` is the SHA-256 that its container stores, or NULL. */
struct kb_content {
    struct kb_range bytes;
    const struct kb_digest *digest;
};

struct kbundle_image {
    kbundle_file *file; /* This is NULL while the image is being built. */
    size_t index, bundle;
    const struct kb_format *container;
    struct kb_place *place; /* Like `file`, this is NULL while the image is being built. */
    size_t entry_number;    /* This is its position among the entries of its container. */
    const char *id;
    const char *name;   /* This is NULL unless the file stores one, or has a symbol for it. */
    const char *source; /* This is the file that it was compiled from, if its container says. */

    unsigned version;
    enum kbundle_kind kind;
    enum kbundle_format format;
    enum kb_stage stage;
    const char *triple, *target;
    const char *compile_options, *link_options; /* NULL means the same as "". */
    kb_names entries;
    struct kb_properties properties;
    struct kb_content payload, manifest;
    const kbundle_value *compilation, *coherence; /* These are its annotations, or NULL. */

    uint64_t stored_size;
    uint16_t ptx_version;  /* This is a KB_VERSION if its container states one, or else 0. */
    uint8_t sycl_record;   /* This is the layout of the SYCL record that it came in, or 0. */
    bool is_for_host;      /* It is a bundle's entry for the host, not device code. */
    bool has_entry_table;  /* If so, empty `entries` mean "none", not "unknown". */
    bool is_opaque;        /* Only its vendor can decode the payload. */
    bool may_be_anything;  /* The payload need not be code, and may be source text. */
    bool cannot_run;       /* It is unlinked, in a file that will not be linked again. */
    bool is_embedded;      /* Its host keeps it as ordinary data, and a search has found it. */
    bool is_numbered_last; /* See format/walk_order.c. */
};

/* Whether its version is the default, or only tells the layout of its SYCL record. */
static inline bool kb_has_usual_version(const kbundle_image *image)
{
    return image->version == kb_max(image->sycl_record, KB_RECORD_VERSION);
}

/* A run of consecutive images of one file, such as a bundle. */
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

/* Two images without names have the same one. */
static inline bool kb_same_name(const char *a, const char *b)
{
    return a == b || kb_equal(a, b);
}

/* Checks the bytes against the stored digest, if there is one. `what` names them in the error. */
KB_MUST_CHECK kbundle_error *kb_content_check(const struct kb_content *content, const char *what);
/* Does the same, and gives the digest of the bytes whether or not one is stored. */
KB_MUST_CHECK kbundle_error *kb_content_sha256(const struct kb_content *content, const char *what,
                                               struct kb_digest *digest);

/* Fails if an annotation cannot be read. Opening a file lets that pass, so this checks later. */
KB_MUST_CHECK kbundle_error *kb_annotations_check(const kbundle_image *image);

/* Matches as kb_target_matches() does. NVIDIA's code also matches nvcc's names, like compute_80. */
bool kb_image_matches(const kbundle_image *image, const char *pattern);
/* Refuses a pattern whose spelling could match no target. `option` is its name, without dashes. */
KB_MUST_CHECK kbundle_error *kb_check_target_pattern(const char *option, const char *pattern);

/* Gives an error the file, location and number of an image. */
KB_MUST_CHECK kbundle_error *kb_error_in_image(kbundle_error *error, const kbundle_image *image);

#endif
