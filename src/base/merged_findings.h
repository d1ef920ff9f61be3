/* Findings as people want to read them: by rule, and with the repeats of a fault, in one file or in
 * many, as one entry. */
#ifndef KB_BASE_MERGED_FINDINGS_H
#define KB_BASE_MERGED_FINDINGS_H

#include "base/map.h"

enum {
    KB_MAX_NAMED_FILES = 3
};

struct kb_merged_fault {
    const char *place, *message; /* of the first finding */
    size_t count, file_count;
    const char *files[KB_MAX_NAMED_FILES], *last_file;
    KB_VECTOR(size_t) bundles; /* of the first file */
};

/* The findings that have one rule, severity and advice. */
struct kb_finding_group {
    const char *rule, *advice;
    enum kbundle_severity severity;
    KB_VECTOR(struct kb_merged_fault) faults;
    size_t count;
    size_t hidden; /* findings that are in none of the faults, since one file had too many */

    struct kb_map by_fault;
    size_t first_of_file; /* the first fault that the current file has added */
};

struct kb_merged_findings {
    /* This words where in its file a finding is. */
    void (*append_place)(struct kb_buffer *text, const struct kbundle_finding *finding);
    bool keeps_each; /* Nothing is merged or hidden. */
    KB_VECTOR(struct kb_finding_group) groups;
    struct kb_map by_key;
};

/* Call the first before the findings of each file. `file` is the name to show. */
void kb_merge_next_file(struct kb_merged_findings *merged);
void kb_merge_finding(struct kb_arena *arena, struct kb_merged_findings *merged,
                      const struct kbundle_finding *finding, const char *file);

#endif
