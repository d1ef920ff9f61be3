/*
 * Findings are the errors and warnings that verify reports. Checks add them without testing for
 * failure: if memory runs out the arena remembers, and the owner checks it at the end.
 */
#ifndef KB_MODEL_FINDINGS_H
#define KB_MODEL_FINDINGS_H

#include "model/image.h"
#include "model/rules.h"

struct kb_findings {
    struct kb_arena arena;
    KB_VECTOR(struct kbundle_finding) list;
};

/* Declares findings that are freed when their scope ends. */
#define KB_FINDINGS(name) KB_CLEANUP(kb_findings_free) struct kb_findings name = {0}
void kb_findings_free(struct kb_findings *findings);

/* `image` may be NULL. Gives the finding, for the caller to add details, or NULL on failure. */
KB_PRINTF(5, 6)
struct kbundle_finding *kb_add_finding(struct kb_findings *findings, enum kb_rule rule,
                                       enum kbundle_severity severity, const kbundle_image *image,
                                       const char *format, ...);

/* Adds an error about the whole bundle that `image` is in. The bundle's number leads the text. */
KB_PRINTF(4, 5)
struct kbundle_finding *kb_add_bundle_finding(struct kb_findings *findings, enum kb_rule rule,
                                              const kbundle_image *image, const char *format, ...);
/* Makes the findings fail if a check ran out of scratch memory, and so saw only a part. */
void kb_findings_inherit_failure(struct kb_findings *findings, const struct kb_arena *scratch);

/* Turns an error into a finding under `rule`. A wrong digest or an exceeded limit has its own. */
void kb_findings_add_error(struct kb_findings *findings, enum kb_rule rule,
                           const kbundle_image *image, const kbundle_error *error);
/* Does the same and frees the error. If the input is not to blame, it gives the error back. */
KB_MUST_CHECK kbundle_error *kb_findings_absorb(struct kb_findings *findings, enum kb_rule rule,
                                                const kbundle_image *image, kbundle_error *error);

#endif
