/*
 * The descriptors and records of sycl.h, laid out apart from any object format: two runs of bytes,
 * and a list of the pointers that whoever writes them out must fill in.
 */
#ifndef KB_FORMAT_SYCL_TABLES_H
#define KB_FORMAT_SYCL_TABLES_H

#include "model/image.h"

/* A record as it is stored. */
struct kb_sycl_binary {
    const kbundle_image *image; /* for options, manifest and entries */
    const char *target;
    unsigned format;
    struct kb_range payload;
    struct kb_properties properties;
};

enum kb_sycl_area {
    KB_SYCL_TABLES,
    KB_SYCL_CONSTANTS,
    KB_SYCL_MANIFEST,
    KB_SYCL_PAYLOAD,
};

struct kb_sycl_pointer {
    uint64_t slot; /* in the tables, which hold zeros there */
    enum kb_sycl_area area;
    size_t record; /* whose manifest or payload it is */
    uint64_t offset;
};

/* Both runs are to be aligned to 8. Failure is the arena's, and sticky. */
struct kb_sycl_tables {
    struct kb_arena *arena;
    bool omits_manifests; /* The caller sets this for layout 3. */
    struct kb_buffer tables, constants;
    /* If all records have the same format, the caller may empty the buffers between two of them,
     * and count here what it has taken. */
    uint64_t tables_taken, constants_taken;
    KB_VECTOR(struct kb_sycl_pointer) pointers;
    KB_VECTOR(uint64_t) descriptors; /* their offsets in the tables; the first is 0 */
    size_t records;                  /* where those of the last descriptor start */
    struct kb_map strings;
};

/* Call this for each of the `count` records in turn. Only its strings must outlast the call. */
KB_MUST_CHECK kbundle_error *kb_sycl_add_record(struct kb_sycl_tables *tables,
                                                const struct kb_sycl_binary *record, size_t index,
                                                size_t count);
/* Appends an array of some of the records, without a descriptor. One that has no image is left as
 * zeros. */
KB_MUST_CHECK kbundle_error *kb_sycl_put_records(struct kb_sycl_tables *tables,
                                                 const struct kb_sycl_binary *records, size_t first,
                                                 size_t count);
void kb_sycl_tables_free(struct kb_sycl_tables *tables);

#endif
