/* The costliest kernels of a release, by each of several measures. The instances of one template
 * could fill such a list, so there is another for the champions: each is the costliest instance of
 * its template, for one target in one file. */
#ifndef KB_REPORT_HTML_KERNELS_H
#define KB_REPORT_HTML_KERNELS_H

#include "report/html/data.h"
#include "report/html/shortlist.h"

enum {
    KB_COST_COUNT = 5
};

struct kb_page_kernels {
    struct kb_shortlist by_cost[KB_COST_COUNT], champions[KB_COST_COUNT];
    uint64_t count;
    struct kb_arena file_arena;
    KB_VECTOR(struct kb_template_champions) templates; /* of the current file */
    struct kb_map template_indexes;
};

/* Where a kernel is. The strings must last until the kernels have been written. */
struct kb_kernel_place {
    const char *file, *target;
    uint64_t image; /* Its number in the whole release. */
};

void kb_page_kernels_init(struct kb_page_kernels *kernels);
/* `position` is the kernel's index in its payload. */
KB_MUST_CHECK kbundle_error *kb_page_kernels_add(struct kb_page_kernels *kernels,
                                                 const kbundle_value *kernel, const char *template,
                                                 size_t position,
                                                 const struct kb_kernel_place *place);
KB_MUST_CHECK kbundle_error *kb_page_kernels_end_file(struct kb_page_kernels *kernels);
void kb_page_kernels_write(struct kb_page_kernels *kernels, struct kb_page_data *data);
void kb_page_kernels_free(struct kb_page_kernels *kernels);

#endif
