/* The coverage table of a page. It has the devices that a policy asks for, and those that the
 * images name. */
#ifndef KB_REPORT_HTML_COVERAGE_H
#define KB_REPORT_HTML_COVERAGE_H

#include "coverage/coverage.h"
#include "report/html/data.h"

/* `promised` has the devices of --supports. The names of files are shown without `directory`. */
KB_MUST_CHECK kbundle_error *kb_page_coverage_write(struct kb_coverage *coverage,
                                                    const struct kb_coverage *promised,
                                                    const char *directory,
                                                    struct kb_page_data *data);

#endif
