/* An image's record against its payload. Writing and verifying apply the same checks. */
#ifndef KB_PAYLOAD_LABEL_H
#define KB_PAYLOAD_LABEL_H

#include "model/findings.h"
#include "payload/payload.h"

/* Format, triple, target and entries. */
void kb_check_label(const kbundle_image *image, const kbundle_payload *payload,
                    struct kb_findings *findings);

#endif
