/* A baseline is a saved `list --json --digests`, with which `verify --against` compares files. It
 * stands in for the hashes that most containers lack. */
#ifndef KB_VERIFY_BASELINE_H
#define KB_VERIFY_BASELINE_H

#include "model/findings.h"

struct kb_listed_image {
    uint64_t bundle;
    const char *target, *sha256;
};

struct kb_listed_file {
    const char *name;
    KB_VECTOR(struct kb_listed_image) images;
    size_t original; /* its own index, unless it is a link to that file, or repeats its listing */
    bool was_seen;   /* under this name */
    bool was_found;  /* of an original: under any of its names */
};

/* The listed files whose paths have one ending, such as "lib/a.so". */
struct kb_ending {
    KB_VECTOR(size_t) files;
    size_t first_unseen; /* the files before it have been compared */
};

struct kb_baseline {
    struct kb_arena *arena;
    const char *path; /* NULL if there is none */
    KB_VECTOR(struct kb_listed_file) files;
    size_t original_count;
    bool predates_search; /* it was saved by a release that listed no embedded code */
    KB_VECTOR(struct kb_ending) endings;
    struct kb_map by_ending, by_name;
    struct kb_map paired; /* from the name of a file that was verified to its listed one */
};

/* The path less its first name, or NULL. */
static inline const char *kb_shorter_ending(const char *path)
{
    const char *separator = strpbrk(path, "/:");
    return separator ? separator + 1 : NULL;
}

/* The baseline lives in the pool's arena. */
KB_MUST_CHECK kbundle_error *kb_baseline_load(struct kb_baseline *baseline, struct kb_pool *pool,
                                              const char *path);
/* `digests` has an element for each image of the file: NULL for one that is not to be compared. */
void kb_baseline_compare(struct kb_baseline *baseline, const kbundle_file *file,
                         const struct kb_digest *const *digests, struct kb_findings *findings);
/* Notes that `name` is a link to the file `target`, which has been compared in its stead. */
void kb_baseline_add_link(struct kb_baseline *baseline, const char *name, const char *target);
/* Reports the listed files that were never compared. */
void kb_baseline_conclude(const struct kb_baseline *baseline, struct kb_findings *findings);

#endif
