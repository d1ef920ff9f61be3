/*
 * --require and --require-any: whether a device has something to run in each bundle of a file, or
 * in any. Unlike --supports, these do not ask whose code a bundle has, unless it is embedded.
 */
#include "verify/checks.h"

static struct kb_offers gather_embedded(const struct kb_survey *survey,
                                        const struct kb_target *device, struct kb_arena *arena)
{
    KB_VECTOR(const struct kb_offer *) found = {0};
    for (size_t i = 0; i < survey->bundles.count; i++) {
        const struct kb_offering *bundle = &survey->bundles.items[i];
        for (size_t j = 0; bundle->role == KB_EMBEDDED && j < bundle->offers.count; j++) {
            if (kb_vendor_of(&bundle->offers.items[j]->label) == kb_vendor_of(device))
                KB_PUSH(arena, &found, bundle->offers.items[j]);
        }
    }
    return (struct kb_offers){found.items, found.count};
}

static void report_embedded(const char *device, struct kb_offers offers, struct kb_fit fit,
                            struct kb_arena *scratch, struct kb_findings *findings)
{
    if (!fit.rank)
        kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_ERROR, NULL,
                       "the embedded code has nothing that %s can run; it has %s", device,
                       kb_list_targets(offers, scratch));
    else if (fit.doubt)
        kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_WARNING, NULL,
                       "the embedded code has nothing that %s is sure to run; it has %s, and %s",
                       device, kb_list_targets(offers, scratch), fit.doubt);
}

static void report_bundle(const char *device, const kbundle_image *first, struct kb_offers offers,
                          struct kb_fit fit, struct kb_findings *findings)
{
    KB_ARENA(scratch);
    if (!fit.rank) {
        kb_add_bundle_finding(findings, KB_RULE_MISSING_TARGET, first,
                              "has nothing that %s can run; it has %s", device,
                              kb_list_targets(offers, &scratch));
    } else if (fit.doubt) {
        struct kbundle_finding *finding =
            kb_add_bundle_finding(findings, KB_RULE_MISSING_TARGET, first,
                                  "has nothing that %s is sure to run; it has %s, and %s", device,
                                  kb_list_targets(offers, &scratch), fit.doubt);
        if (finding)
            finding->severity = KBUNDLE_SEVERITY_WARNING;
    }
    kb_findings_inherit_failure(findings, &scratch);
}

static void report_file(const char *device, struct kb_offers offers, struct kb_fit fit,
                        struct kb_findings *findings)
{
    KB_ARENA(scratch);
    if (!fit.rank)
        kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_ERROR, NULL,
                       "no bundle has anything that %s can run; the file has %s", device,
                       offers.count ? kb_list_targets(offers, &scratch)
                                    : "only images that define nothing");
    else if (fit.doubt)
        kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_WARNING, NULL,
                       "no bundle has anything that %s is sure to run; the file has %s, and %s",
                       device, kb_list_targets(offers, &scratch), fit.doubt);
    kb_findings_inherit_failure(findings, &scratch);
}

static void check_requirement(const struct kb_requirement *requirement,
                              const struct kb_target *device, const struct kb_survey *survey,
                              bool allows_empty, struct kb_findings *findings)
{
    const struct kb_offerings *bundles = &survey->bundles;
    struct kb_fit relink = kb_relink_fit(bundles, device), best = {0};
    KB_ARENA(scratch);
    const char *name = kb_describe_device(&scratch, requirement->name, device);
    struct kb_offers embedded = gather_embedded(survey, device, &scratch);
    bool has_code = embedded.count, has_blanks = false;
    for (size_t i = 0; i < bundles->count; i++) {
        const struct kb_offering *bundle = &bundles->items[i];
        const kbundle_image *first = survey->images[i].items[0];
        has_blanks |= bundle->role == KB_PASSED_OVER && !first->is_embedded;
        if (bundle->role == KB_PASSED_OVER || bundle->role == KB_EMBEDDED)
            continue;
        has_code = true;
        struct kb_fit fit = kb_offering_fit(bundles, i, device, relink);
        if (kb_can_serve(bundles, i))
            best = kb_better_fit(best, fit);
        if (requirement->is_for_every_bundle)
            report_bundle(name, first, bundle->offers, fit, findings);
    }
    struct kb_fit fit = kb_best_offer_fit(device, embedded);
    best = kb_better_fit(best, fit);
    if (embedded.count && requirement->is_for_every_bundle)
        report_embedded(name, embedded, fit, &scratch, findings);
    kb_findings_inherit_failure(findings, &scratch);
    /* A file of blanks has no code for any device, and passes only where an empty one would. */
    if (!requirement->is_for_every_bundle && (has_code || (has_blanks && !allows_empty)))
        report_file(name, has_code ? survey->all : (struct kb_offers){0}, best, findings);
    size_t empty = survey->empties.count;
    if (empty && (requirement->is_for_every_bundle || !has_code))
        kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_ERROR, NULL,
                       "%zu bundle%s no image at all, and so none for %s", empty,
                       empty == 1 ? " has" : "s have", requirement->name);
}

kbundle_error *kb_check_devices(const struct kb_verification *job, bool allows_empty,
                                struct kb_findings *findings)
{
    const kbundle_policy *policy = job->policy;
    if (!policy->requirements.count && !policy->coverage.columns.count)
        return NULL;
    /* This has all bundles of the file: a selector must not hide the one that lacks a device. */
    KB_SURVEY(survey);
    KB_TRY(kb_survey_begin(&survey, job->file));
    for (size_t i = 0; i < job->count; i++) {
        survey.offers[job->images[i]->index].cannot_run = kb_is_stranded(job, i);
        kb_survey_refine(&survey, job->images[i]->index, job->summaries[i].format,
                         &job->loaded_targets[i]);
    }
    KB_TRY(kb_survey_finish(&survey, &job->links));
    for (size_t i = 0; i < policy->requirements.count; i++) {
        const struct kb_requirement *requirement = &policy->requirements.items[i];
        struct kb_target device = requirement->device;
        kb_limit_device(&device, policy->coverage.limits);
        KB_TRY(kb_survey_complete(&survey, &device));
        check_requirement(requirement, &device, &survey, allows_empty, findings);
    }
    return policy->coverage.columns.count ? kb_check_support(job, &survey, findings) : NULL;
}
