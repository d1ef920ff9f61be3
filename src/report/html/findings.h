/* The findings of a release, and its verdict. */
#ifndef KB_REPORT_HTML_FINDINGS_H
#define KB_REPORT_HTML_FINDINGS_H

#include "base/merged_findings.h"
#include "report/html/data.h"

struct kb_page_findings {
    struct kb_arena arena;
    struct kb_merged_findings merged;
    uint64_t images, errors, warnings, waived;
    bool has_failed;
};

/* The names of files are shown without `directory`. */
KB_MUST_CHECK kbundle_error *kb_page_findings_add(struct kb_page_findings *findings,
                                                  const kbundle_report *report,
                                                  const char *directory);
void kb_page_findings_write(const struct kb_page_findings *findings, struct kb_page_data *data);

#endif
