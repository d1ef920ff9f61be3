/* An opened file: its images, and what was wrong with the rest. */
#ifndef KB_MODEL_FILE_H
#define KB_MODEL_FILE_H

#include "model/image.h"

struct kb_findings;
struct kb_deferred_check;

/* An error of the input is a finding too. */
typedef kbundle_error *kb_check(const struct kb_deferred_check *check,
                                struct kb_findings *findings);

/* Something that only verify has to look at, noted by the reader that came across it. */
struct kb_deferred_check {
    kb_check *run;
    struct kb_content content;
    const char *location;
};

struct kbundle_file {
    struct kb_pool pool;
    struct kb_range range;
    KB_VECTOR(kbundle_image *) images;
    size_t bundle_count;
    size_t empty_bundle_count; /* those without an image, which have no number */
    KB_VECTOR(kbundle_error *) problems;
    KB_VECTOR(struct kb_deferred_check) checks;
    bool is_bare_payload, is_package;
    unsigned kb_compression_level; /* that a .kb file was written with, for rebuilding it */
    pthread_mutex_t views_lock;
};

/* The index after the last image of the bundle that has the image `first`. */
size_t kb_bundle_end(const kbundle_image *const *images, size_t count, size_t first);

/* Fails unless there are images, all of one file and in index order. */
KB_MUST_CHECK kbundle_error *kb_check_one_file(const kbundle_image *const *images, size_t count);

static inline const kbundle_image *const *kb_file_images(const kbundle_file *file)
{
    return (const kbundle_image *const *)file->images.items;
}

#endif
