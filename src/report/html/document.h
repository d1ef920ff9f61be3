/* Joins the files of report/page and a release's data into one document. */
#ifndef KB_REPORT_HTML_DOCUMENT_H
#define KB_REPORT_HTML_DOCUMENT_H

#include "base/buffer.h"

void kb_append_document(struct kb_buffer *document, const char *data);

#endif
