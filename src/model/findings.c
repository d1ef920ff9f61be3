#include "model/findings.h"

static const char *const rule_names[] = {
    [KB_RULE_STRUCTURE] = "structure",
    [KB_RULE_DIGEST] = "digest",
    [KB_RULE_LIMIT] = "limit",
    [KB_RULE_PAYLOAD] = "payload",
    [KB_RULE_FORMAT_MISMATCH] = "format-mismatch",
    [KB_RULE_TARGET_MISMATCH] = "target-mismatch",
    [KB_RULE_DUPLICATE_TARGET] = "duplicate-target",
    [KB_RULE_UNKNOWN_KIND] = "unknown-kind",
    [KB_RULE_LATER_VERSION] = "later-version",
    [KB_RULE_ENTRY_MISSING] = "entry-missing",
    [KB_RULE_NO_ENTRIES] = "no-entries",
    [KB_RULE_AMBIGUOUS_FORMAT] = "ambiguous-format",
    [KB_RULE_BITCODE_SPEC_CONSTANTS] = "bitcode-spec-constants",
    [KB_RULE_REGISTRATION] = "registration",
    [KB_RULE_RECORD] = "record",
    [KB_RULE_COHERENCE] = "coherence",
    [KB_RULE_NO_DEVICE_CODE] = "no-device-code",
};

void kb_findings_free(struct kb_findings *findings)
{
    kb_arena_free(&findings->arena);
}

struct kbundle_finding *kb_find_fault(struct kb_findings *findings, enum kb_rule rule,
                                      enum kbundle_severity severity, const kbundle_image *image,
                                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = kb_vformat(&findings->arena, format, arguments);
    va_end(arguments);
    struct kbundle_finding finding = {
        .rule = rule_names[rule],
        .severity = severity,
        .message = message,
        .location = image && image->location && *image->location ? image->location : NULL,
        .image = image,
        .offset = KBUNDLE_NO_OFFSET,
    };
    if (!KB_PUSH(&findings->arena, &findings->list, finding))
        return NULL;
    return &findings->list.items[findings->list.count - 1];
}

void kb_findings_add_error(struct kb_findings *findings, enum kb_rule rule,
                           const kbundle_image *image, const kbundle_error *error)
{
    enum kbundle_code code = kbundle_error_code(error);
    if (code == KBUNDLE_ERROR_DIGEST)
        rule = KB_RULE_DIGEST;
    else if (code == KBUNDLE_ERROR_LIMIT)
        rule = KB_RULE_LIMIT;
    struct kbundle_finding *finding = kb_find_fault(findings, rule, KBUNDLE_SEVERITY_ERROR, image,
                                                    "%s", kbundle_error_cause(error));
    if (!finding)
        return;
    finding->offset = kbundle_error_offset(error);
    if (kbundle_error_location(error))
        finding->location = kb_copy_string(&findings->arena, kbundle_error_location(error));
}

kbundle_error *kb_findings_absorb(struct kb_findings *findings, enum kb_rule rule,
                                  const kbundle_image *image, kbundle_error *error)
{
    if (!kb_error_is_in_input(error))
        return error;
    kb_findings_add_error(findings, rule, image, error);
    kbundle_error_free(error);
    return NULL;
}
