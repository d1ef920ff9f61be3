/* Accounting for every byte of a file, so that data which nothing explains stands out. Such data
 * may be device code in a form that is not read. */
#ifndef KB_REPORT_PARTS_H
#define KB_REPORT_PARTS_H

#include "base/result.h"
#include "model/file.h"

/* Adds "parts" and "large_sections" to the result. The images that are selected take
 * `selected_size` bytes of the file. */
KB_MUST_CHECK kbundle_error *kb_put_parts(kbundle_result *result, const kbundle_file *file,
                                          uint64_t selected_size);

#endif
