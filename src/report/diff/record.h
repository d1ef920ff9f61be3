/* Compares what containers say about two images, as opposed to what their payloads say. */
#ifndef KB_REPORT_DIFF_RECORD_H
#define KB_REPORT_DIFF_RECORD_H

#include "report/diff/changes.h"

/* Gives an image's options, entries, properties and annotations as one value, for a snapshot to
 * pack. It points into the image. */
KB_MUST_CHECK kbundle_error *kb_describe_record(const kbundle_image *image, struct kb_arena *arena,
                                                const kbundle_value **record);
void kb_compare_records(const struct kb_subject *subject);

#endif
