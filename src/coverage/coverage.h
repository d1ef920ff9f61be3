/*
 * Coverage answers "will this release run on that GPU?" with a table: a column for each device, and
 * a row for each file. Files are added one at a time, and may be closed at once.
 *
 *     row ─ part ─ alternative ─ bundle ─ offer
 *
 * A device needs every part of a row, and every bundle of the alternative that suits it best. Most
 * rows are one file, with one part and one alternative. In a directory of per-GPU files, a part is
 * the files whose paths differ only in the processor.
 */
#ifndef KB_COVERAGE_COVERAGE_H
#define KB_COVERAGE_COVERAGE_H

#include "base/map.h"
#include "base/value.h"
#include "coverage/survey.h"

/* From KB_CELL_NONE on, later is better. */
enum kb_cell {
    KB_CELL_EMPTY,   /* There is no code of the device's vendor. */
    KB_CELL_UNKNOWN, /* Something could not be read. */
    KB_CELL_NONE,
    KB_CELL_PARTIAL,
    KB_CELL_JIT,
    KB_CELL_NATIVE,
};

/* Gives NULL for an empty cell. */
const char *kb_cell_name(enum kb_cell cell);

enum {
    KB_SAMPLE_SIZE = 4
};

/* The first few of some kernels, for a message. */
struct kb_sample {
    const char *names[KB_SAMPLE_SIZE];
    size_t count;
};

/* Bundles that offer the same are kept once. */
struct kb_repeats {
    size_t count;
    struct kb_sample kernels;
};

struct kb_alternative {
    struct kb_offerings bundles;
    struct kb_repeats *repeats; /* This has an element for each bundle. */
};

struct kb_coverage_part {
    const char *name;
    KB_VECTOR(struct kb_alternative) alternatives;
};

struct kb_coverage_row {
    const char *name;
    size_t file_count;
    bool is_damaged;
    bool is_shared; /* Files that come later may join it. */
    KB_VECTOR(struct kb_coverage_part) parts;
};

struct kb_coverage_column {
    const char *name;
    struct kb_target device;
};

struct kb_coverage {
    struct kb_arena arena;
    struct kb_device_limits limits; /* These are set before the first file is added. */
    KB_VECTOR(struct kb_coverage_column) columns;
    KB_VECTOR(struct kb_coverage_row) rows;
    bool is_damaged; /* A part of the release could not be read, whether or not it has a row. */

    KB_VECTOR(struct kb_kept_offer *) offers; /* Each is kept once, however many images make it. */
    size_t list_count;
    struct kb_map offers_by_key, shared_rows, shared_parts;
};

/* Declares an empty table that is freed when its scope ends. */
#define KB_COVERAGE(name) KB_CLEANUP(kb_coverage_free) struct kb_coverage name = {0}
void kb_coverage_free(struct kb_coverage *coverage);

/* Building it, in this order. ------------------------------------------------------------------ */

KB_MUST_CHECK kbundle_error *kb_coverage_add_device(struct kb_coverage *coverage, const char *name);

/* A file that has neither images nor damage gets no row. */
KB_MUST_CHECK kbundle_error *kb_coverage_add(struct kb_coverage *coverage,
                                             const kbundle_file *file);
/* Does the same for a caller that has surveyed the file. `kernels` is NULL, or has for each image
 * of the file NULL or the names of some of its kernels. */
KB_MUST_CHECK kbundle_error *kb_coverage_add_survey(struct kb_coverage *coverage,
                                                    struct kb_survey *survey,
                                                    const kb_names *const *kernels);
/* Adds a row for a file that could not be opened. */
KB_MUST_CHECK kbundle_error *kb_coverage_add_failure(struct kb_coverage *coverage,
                                                     const char *name);
/* Adds the member's file or failure. A file that turns out to be damaged gets the row of a failure,
 * and `*damage` is set to why, for the caller to free. */
KB_MUST_CHECK kbundle_error *kb_coverage_add_member(struct kb_coverage *coverage,
                                                    const struct kbundle_member *member,
                                                    kbundle_error **damage);

/* If no device was added, this adds one for every processor that an image names. */
KB_MUST_CHECK kbundle_error *kb_coverage_finish(struct kb_coverage *coverage);

/* Reading it. A row that is not shared can be read as soon as it has been added. --------------- */

/* How a device fares with the bundles of its vendor that could be read. */
struct kb_verdict {
    enum kb_cell cell;
    size_t native_count, jit_count, missing_count;
    const char *doubt; /* Why a bundle that counts as served may not be, or NULL. */
    const char *missing_part;
    struct kb_sample missing_kernels;
};

struct kb_target kb_coverage_device(const struct kb_coverage *coverage, size_t column);
struct kb_verdict kb_coverage_verdict(const struct kb_coverage *coverage, size_t row,
                                      size_t column);
/* The same as a table shows it: a damaged row is unknown, and "none" has no doubt. */
struct kb_verdict kb_coverage_cell(const struct kb_coverage *coverage, size_t row, size_t column);
/* Gives the worst cell of the column, which is KB_CELL_NONE if all are empty. */
enum kb_cell kb_coverage_of_release(const struct kb_coverage *coverage, size_t column);
/* Adds the members of the command's JSON to a map, with copies of all strings. */
void kb_coverage_put(const struct kb_coverage *coverage, kbundle_value *map);

/* Gives the cell that the file has as a row by itself. It is empty if the file has no row. */
KB_MUST_CHECK kbundle_error *kb_cell_of_file(const kbundle_file *file,
                                             const struct kb_target *device, enum kb_cell *cell);

/* For the files of this directory. ------------------------------------------------------------- */

struct kb_kept_offer {
    struct kb_offer offer;
    size_t last_list; /* This numbers the last list that it went into, so that it goes in once. */
};

static inline void kb_add_to_sample(struct kb_sample *sample, const char *name)
{
    for (size_t i = 0; i < sample->count; i++) {
        if (kb_equal(sample->names[i], name))
            return;
    }
    if (name && sample->count < KB_SAMPLE_SIZE)
        sample->names[sample->count++] = name;
}

#endif
