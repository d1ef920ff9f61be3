/* An opened file: its tree of places, its images, and what was wrong with the rest. */
#ifndef KB_MODEL_FILE_H
#define KB_MODEL_FILE_H

#include "model/place.h"

struct kbundle_file {
    struct kb_pool pool;
    struct kb_range range;
    struct kb_place root;
    KB_VECTOR(kbundle_image *) images;
    size_t bundle_count;
    size_t empty_bundle_count; /* Bundles without an image have no number. */
    KB_VECTOR(kbundle_error *) problems;
    const kbundle_error *first_outer_problem; /* The first that is not inside an entry. */
    bool is_package;
    pthread_mutex_t views_lock;
};

/* Declares a pointer to a file that is closed when its scope ends. */
#define KB_FILE(name) KB_CLEANUP(kb_file_release) kbundle_file *name = NULL
KB_DEFINE_RELEASE(kb_file_release, kbundle_file, kbundle_close)

/* A file that has only its pool so far. It is the caller's to close, even after an error. */
KB_MUST_CHECK kbundle_error *kb_file_new(const struct kbundle_open_options *options,
                                         kbundle_file **file);

/* Splits the first bundle off the images. */
struct kb_images kb_take_bundle(struct kb_images *images);
/* The index after the last image of the bundle that has the image `first`. */
size_t kb_bundle_end(const kbundle_image *const *images, size_t count, size_t first);

/* Fails unless there are images, all of one file and in index order. */
KB_MUST_CHECK kbundle_error *kb_check_one_file(const kbundle_image *const *images, size_t count);

static inline const kbundle_image *const *kb_file_images(const kbundle_file *file)
{
    return (const kbundle_image *const *)file->images.items;
}

#endif
