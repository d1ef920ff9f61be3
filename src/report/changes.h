/* The list of changes that diff gives, and the comparisons that add to it. */
#ifndef KB_REPORT_CHANGES_H
#define KB_REPORT_CHANGES_H

#include "base/value.h"
#include "model/image.h"
#include "report/pairing.h"

/* The subject of a change is a pair of images, or a kernel in them. One image may be NULL. */
struct kb_subject {
    kbundle_value *changes;
    const kbundle_image *images[2];
    const char *kernel; /* or NULL */
};

/* Adds an entry and gives it. `field` is NULL if the whole subject is new or gone. */
kbundle_value *kb_add_change(const struct kb_subject *subject, const char *change,
                             const char *field);
/* Adds an entry for each leaf in which the two differ. Either may be NULL. */
void kb_compare_values(const struct kb_subject *subject, const char *field,
                       const kbundle_value *before, const kbundle_value *after);
void kb_compare_strings(const struct kb_subject *subject, const char *field, const char *before,
                        const char *after);
/* Compares all that the containers say about two images, but not their payloads. */
KB_MUST_CHECK kbundle_error *kb_compare_records(const struct kb_subject *subject);

/* Gives a text that is equal for images with equal options, entries, properties and records. */
const char *kb_record_fingerprint(struct kb_arena *arena, const kbundle_image *image);

#endif
