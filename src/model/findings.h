/* What verify collects. Failure is the arena's, and sticky. */
#ifndef KB_MODEL_FINDINGS_H
#define KB_MODEL_FINDINGS_H

#include "model/image.h"

/* docs/verify.md explains each rule. */
enum kb_rule {
    KB_RULE_STRUCTURE,
    KB_RULE_DIGEST,
    KB_RULE_LIMIT,
    KB_RULE_PAYLOAD,
    KB_RULE_FORMAT_MISMATCH,
    KB_RULE_TARGET_MISMATCH,
    KB_RULE_DUPLICATE_TARGET,
    KB_RULE_UNKNOWN_KIND,
    KB_RULE_LATER_VERSION,
    KB_RULE_ENTRY_MISSING,
    KB_RULE_NO_ENTRIES,
    KB_RULE_AMBIGUOUS_FORMAT,
    KB_RULE_BITCODE_SPEC_CONSTANTS,
    KB_RULE_REGISTRATION,
    KB_RULE_RECORD,
    KB_RULE_COHERENCE,
    KB_RULE_NO_DEVICE_CODE,
};

struct kb_findings {
    struct kb_arena arena;
    KB_VECTOR(struct kbundle_finding) list;
};

/* Declares findings that are freed when their scope ends. */
#define KB_FINDINGS(name) KB_CLEANUP(kb_findings_free) struct kb_findings name = {0}
void kb_findings_free(struct kb_findings *findings);

/* `image` may be NULL. Gives the finding, so that a place can be added, or NULL. */
KB_PRINTF(5, 6)
struct kbundle_finding *kb_find_fault(struct kb_findings *findings, enum kb_rule rule,
                                      enum kbundle_severity severity, const kbundle_image *image,
                                      const char *format, ...);

/* Records an error of the input, under `rule` unless its code has a rule of its own. */
void kb_findings_add_error(struct kb_findings *findings, enum kb_rule rule,
                           const kbundle_image *image, const kbundle_error *error);
/* The same, and frees it. Gives back an error that is not the input's fault. */
KB_MUST_CHECK kbundle_error *kb_findings_absorb(struct kb_findings *findings, enum kb_rule rule,
                                                const kbundle_image *image, kbundle_error *error);

#endif
