#include "model/findings.h"

#include "model/place.h"

void kb_findings_free(struct kb_findings *findings)
{
    kb_arena_free(&findings->arena);
}

struct kbundle_finding *kb_add_finding(struct kb_findings *findings, enum kb_rule rule,
                                       enum kbundle_severity severity, const kbundle_image *image,
                                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = kb_vsprintf(&findings->arena, format, arguments);
    va_end(arguments);
    struct kbundle_finding finding = {
        .rule = kbundle_rule(rule)->name,
        .severity = severity,
        .message = message,
        .fault = message,
        .advice = kbundle_rule(rule)->advice,
        .bundle = image ? image->bundle : KBUNDLE_NO_BUNDLE,
        .location =
            image && image->place && *image->place->location ? image->place->location : NULL,
        .image = image,
        .offset = KBUNDLE_NO_OFFSET,
    };
    if (!KB_PUSH_UNSHARED(&findings->arena, &findings->list, finding))
        return NULL;
    return &findings->list.items[findings->list.count - 1];
}

struct kbundle_finding *kb_add_bundle_finding(struct kb_findings *findings, enum kb_rule rule,
                                              const kbundle_image *image, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *fault = kb_vsprintf(&findings->arena, format, arguments);
    va_end(arguments);
    struct kbundle_finding *finding =
        kb_add_finding(findings, rule, KBUNDLE_SEVERITY_ERROR, image, "bundle %zu %s",
                       image->bundle, fault ? fault : "");
    if (finding) {
        finding->fault = fault;
        finding->image = NULL;
    }
    return finding;
}

void kb_findings_inherit_failure(struct kb_findings *findings, const struct kb_arena *scratch)
{
    kb_arena_inherit_failure(&findings->arena, scratch);
}

void kb_findings_add_error(struct kb_findings *findings, enum kb_rule rule,
                           const kbundle_image *image, const kbundle_error *error)
{
    enum kbundle_code code = kbundle_error_code(error);
    if (code == KBUNDLE_ERROR_DIGEST)
        rule = KB_RULE_DIGEST;
    else if (code == KBUNDLE_ERROR_LIMIT)
        rule = KB_RULE_LIMIT;
    struct kbundle_finding *finding = kb_add_finding(findings, rule, KBUNDLE_SEVERITY_ERROR, image,
                                                     "%s", kbundle_error_cause(error));
    if (!finding)
        return;
    if (code == KBUNDLE_ERROR_FOREIGN) {
        finding->severity = KBUNDLE_SEVERITY_WARNING;
        finding->advice = "Check this file with the tools of its platform.";
    }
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
