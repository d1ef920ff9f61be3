/* A runtime chooses an image by its label, and only then looks at the code. So a label that is
 * wrong about its payload fails late, on the user's machine. `bundle` and `verify` both check. */
#ifndef KB_PAYLOAD_LABEL_H
#define KB_PAYLOAD_LABEL_H

#include "model/findings.h"
#include "payload/payload.h"

/* Compares the image's format, triple, target and entries with the payload's. */
void kb_check_label(const kbundle_image *image, const kbundle_payload *payload,
                    struct kb_findings *findings);
/* Makes a finding of each fault that the payload's reader saw. */
void kb_report_faults(const kbundle_image *image, const kbundle_payload *payload,
                      struct kb_findings *findings);

#endif
