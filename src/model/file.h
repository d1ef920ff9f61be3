/* An opened file has a tree of places, a list of images, and an error for each damaged part. */
#ifndef KB_MODEL_FILE_H
#define KB_MODEL_FILE_H

#include "model/place.h"

struct kbundle_file {
    struct kb_pool pool;
    struct kb_range range;
    struct kb_place root;
    KB_VECTOR(kbundle_image *) images;
    size_t bundle_count;
    size_t empty_bundle_count; /* Bundles without an image get no number, so they count here. */
    KB_VECTOR(kbundle_error *) problems;
    /* This is the first problem that does not lie inside an entry of a container. */
    const kbundle_error *first_outer_problem;
    bool is_package, is_in_package;
    /* What kbundle_image_data() has handed out, for each image. It is kept apart from the images,
     * which never change, so that any thread may copy one. */
    struct kb_image_views *views;
    pthread_mutex_t views_lock;
};

/* Declares a pointer to a file that is closed when its scope ends. */
#define KB_FILE(name) KB_CLEANUP(kb_file_release) kbundle_file *name = NULL
KB_DEFINE_RELEASE(kb_file_release, kbundle_file, kbundle_close)

/* Makes an empty file without a source. The caller closes it, even after an error. */
KB_MUST_CHECK kbundle_error *kb_file_new(const struct kbundle_open_options *options,
                                         kbundle_file **file);

void kb_file_close_views(kbundle_file *file);

/* Gives the images of the first bundle, and removes them from the front of `images`. */
struct kb_images kb_take_bundle(struct kb_images *images);
/* Gives the index just past the bundle to which `images[first]` belongs. */
size_t kb_bundle_end(const kbundle_image *const *images, size_t count, size_t first);

/* Counts the images that are not embedded. */
size_t kb_count_registered(struct kb_images images);

/* Fails unless there are images, all of one file and in index order. */
KB_MUST_CHECK kbundle_error *kb_check_one_file(const kbundle_image *const *images, size_t count);

static inline bool kb_is_searched(const kbundle_file *file)
{
    return file->pool.options.flags & (KBUNDLE_OPEN_EMBEDDED | KBUNDLE_OPEN_SCAN);
}

static inline const kbundle_image *const *kb_file_images(const kbundle_file *file)
{
    return (const kbundle_image *const *)file->images.items;
}

#endif
