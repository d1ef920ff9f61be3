/* The list of changes that diff gives, and the comparisons that add to it. */
#ifndef KB_REPORT_DIFF_CHANGES_H
#define KB_REPORT_DIFF_CHANGES_H

#include "base/value.h"
#include "report/diff/snapshot.h"

struct kb_changes {
    struct kb_arena *arena; /* that of the result */
    const struct kb_snapshot *snapshot;
    bool demangles;
    kbundle_value *list;
    uint64_t count, max_listed;
    /* This counts the changes by field, with "args[2].size" as "args". The map leads to it. */
    KB_VECTOR(struct kb_tally {
        const char *field;
        uint64_t count;
    })
    tallies;
    struct kb_map by_field;
};

/* The subject of a change is a pair of images, or of kernels in them. One side may be NULL. */
struct kb_subject {
    struct kb_changes *changes;
    const struct kb_kept_image *images[2];
    const struct kb_kept_kernel *kernels[2];
};

/* Puts the keys that say which file, image and kernel is meant. */
void kb_put_subject(kbundle_value *entry, const struct kb_subject *subject);
/* Puts a kernel's name under `key`, and its readable form if that was asked for. */
void kb_put_kernel_name(const struct kb_changes *changes, kbundle_value *entry, const char *key,
                        const char *name);

/* Adds an entry and gives it, or only counts it and gives NULL if the list is full. `field` is NULL
 * if the whole subject is new or gone. */
kbundle_value *kb_add_change(const struct kb_subject *subject, const char *change,
                             const char *field);

/* In each of these, either value may be NULL. */
typedef void kb_comparison(const struct kb_subject *subject, const char *field,
                           const kbundle_value *before, const kbundle_value *after);
/* The first adds one entry, and the second one for each leaf in which the two differ. */
kb_comparison kb_add_difference, kb_compare_values;
/* Calls `compare` for each key of either map. */
void kb_compare_members(const struct kb_subject *subject, const char *field,
                        const kbundle_value *before, const kbundle_value *after,
                        kb_comparison *compare);
void kb_compare_strings(const struct kb_subject *subject, const char *field, const char *before,
                        const char *after);
void kb_compare_numbers(const struct kb_subject *subject, const char *field, uint64_t before,
                        uint64_t after);

#endif
