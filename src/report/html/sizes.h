/* The bytes of a release by file, by target within a file, and by template within that. */
#ifndef KB_REPORT_HTML_SIZES_H
#define KB_REPORT_HTML_SIZES_H

#include "report/html/data.h"
#include "report/html/shortlist.h"
#include "report/shares.h"
#include "report/size_rows.h"

/* Only the current file is kept whole. Of those before it, the largest parts remain. */
struct kb_page_sizes {
    struct kb_arena file_arena;
    struct kb_size_row file;
    struct kb_shortlist largest;
    uint64_t last_id, files, file_size, stored_size, decoded_size;
};

void kb_page_sizes_init(struct kb_page_sizes *sizes);
/* If `shares` is NULL, the image has the stored bytes of another, and is not divided again. */
void kb_page_sizes_add(struct kb_page_sizes *sizes, const kbundle_image *image, const char *target,
                       const struct kb_shares *shares);
/* `rest` names the bytes of the file that are in none of its images. */
KB_MUST_CHECK kbundle_error *kb_page_sizes_end_file(struct kb_page_sizes *sizes, const char *name,
                                                    uint64_t file_size, const char *rest);
void kb_page_sizes_write(struct kb_page_sizes *sizes, struct kb_page_data *data);
void kb_page_sizes_free(struct kb_page_sizes *sizes);

#endif
