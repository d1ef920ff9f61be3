/* Checks that the entries of one bundle do not compete for the same device. */
#include "format/offload_bundle/offload_bundle.h"
#include "model/target.h"

/* Names the section or outer entry around a place. Only entries within the same one compete. */
static const char *nearest_name(const struct kb_place *place)
{
    while (place && !place->name)
        place = place->parent;
    return place ? place->name : "";
}

void kb_check_bundle_targets(const kbundle_image *const *images, size_t count,
                             struct kb_findings *findings)
{
    KB_ARENA(scratch);
    struct kb_map targets = {0}, processors = {0};
    for (size_t i = 0; i < count; i++) {
        const kbundle_image *image = images[i];
        struct kb_target target = kb_label_parse(image->triple, image->target);
        KB_ARENA(keys);
        const char *scope =
            kb_sprintf(&keys, "%d %s %s", (int)image->kind, nearest_name(image->place),
                       image->triple ? image->triple : "");
        size_t twin = kb_map_add_copy(&scratch, &targets,
                                      kb_sprintf(&keys, "%s %s", scope, image->target), i);
        const kbundle_image *sibling = images[kb_map_add_copy(
            &scratch, &processors, kb_sprintf(&keys, "%s %s", scope, target.processor), i)];
        kb_arena_inherit_failure(&scratch, &keys);
        struct kb_target other = kb_label_parse(sibling->triple, sibling->target);
        const char *missed = kb_why_entry_is_missed(image);
        if (image->kind == KBUNDLE_KIND_NONE && !image->is_for_host)
            kb_add_finding(findings, KB_RULE_UNKNOWN_KIND, KBUNDLE_SEVERITY_WARNING, image,
                           "the entry '%s' is of no kind that HIP, OpenMP or SYCL looks for",
                           image->id);
        else if (missed)
            kb_add_finding(findings, KB_RULE_UNKNOWN_KIND, KBUNDLE_SEVERITY_WARNING, image,
                           "the entry '%s' may not be found: %s", image->id, missed);
        if (twin != i)
            kb_add_finding(findings, KB_RULE_DUPLICATE_TARGET, KBUNDLE_SEVERITY_ERROR, image,
                           "%s is in the bundle twice, and readers disagree on which one counts",
                           image->target);
        else if ((target.xnack == KB_ANY) != (other.xnack == KB_ANY) ||
                 (target.sramecc == KB_ANY) != (other.sramecc == KB_ANY))
            kb_add_finding(findings, KB_RULE_DUPLICATE_TARGET, KBUNDLE_SEVERITY_ERROR, image,
                           "%s conflicts with %s: one names a feature that the other leaves open",
                           image->target, sibling->target);
    }
    kb_findings_inherit_failure(findings, &scratch);
}
