/* Accounting for every byte of some files, so that data which nothing explains stands out. Such
 * data may be device code in a form that is not read. */
#ifndef KB_REPORT_PARTS_H
#define KB_REPORT_PARTS_H

#include "base/map.h"
#include "base/result.h"
#include "model/file.h"

enum kb_file_part {
    KB_PART_DEVICE_CODE,
    KB_PART_UNSELECTED_CODE,
    KB_PART_CONTAINERS,
    KB_PART_HOST_CODE,
    KB_PART_TABLES,
    KB_PART_PADDING,
    KB_PART_OTHER_DATA,
    KB_PART_OTHER_FILES,
    KB_PART_COUNT,
};

/* Sections of one name count together, however many files and members of archives have one. */
struct kb_named_sum {
    enum kb_file_part part;
    const char *name;
    uint64_t size;
    size_t order;
};

struct kb_parts {
    bool spans_files; /* If so, a sound file without device code is not divided. */
    struct kb_arena arena;
    uint64_t sizes[KB_PART_COUNT];
    KB_VECTOR(struct kb_named_sum) sums;
    struct kb_map sums_by_name[KB_PART_COUNT];
};

/* The images that are selected take `selected_size` bytes of the file. */
KB_MUST_CHECK kbundle_error *kb_parts_add(struct kb_parts *parts, const kbundle_file *file,
                                          uint64_t selected_size);
/* Adds "parts" and "large_sections" to the result. No file may be added afterwards. */
void kb_put_parts(kbundle_result *result, struct kb_parts *parts);

#endif
