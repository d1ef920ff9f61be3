/* Verifying a file collects findings: the damage that opening it met, the faults of its images, and
 * what it lacks under the policy. Those that the policy waives are then taken out. */
#include "format/table.h"
#include "verify/checks.h"

struct kbundle_report {
    struct kb_findings findings;
    size_t image_count, waived_count;
    bool passes;
    bool is_passed_over;
};

static void job_free(struct kb_verification *job)
{
    for (size_t i = 0; job->checked && i < job->count; i++)
        kb_findings_free(&job->checked[i].findings);
    kb_host_close(&job->host);
    kb_arena_free(&job->names_arena);
    kb_arena_free(&job->arena);
}

static void take_findings(struct kb_findings *to, const struct kb_findings *from)
{
    for (size_t i = 0; i < from->list.count; i++) {
        struct kbundle_finding finding = from->list.items[i];
        finding.fault = finding.message = kb_copy_string(&to->arena, finding.message);
        finding.location = kb_copy_string(&to->arena, finding.location);
        KB_PUSH(&to->arena, &to->list, finding);
    }
    kb_findings_inherit_failure(to, &from->arena);
}

/* Lets each format check what its runtime needs of several images together. Embedded code is left
 * out, since its host need not hand it to any runtime as it is. */
static kbundle_error *check_by_format(struct kb_verification *job, struct kb_findings *findings)
{
    const kbundle_image **images = KB_NEW(&job->arena, const kbundle_image *, job->count);
    struct kb_summary *summaries = KB_NEW(&job->arena, struct kb_summary, job->count);
    if (!images || !summaries)
        return kb_arena_error(&job->arena);
    size_t count = 0;
    for (size_t i = 0; i < job->count; i++) {
        images[count] = job->images[i];
        summaries[count] = job->summaries[i];
        count += !job->images[i]->is_embedded;
    }
    for (struct kb_images rest = {images, count}; rest.count;) {
        struct kb_images bundle = kb_take_bundle(&rest);
        const struct kb_format *format = bundle.items[0]->container;
        if (format->check_bundle && !kb_lies_in(bundle.items[0], KB_REPEATS_TARGETS))
            format->check_bundle(bundle.items, bundle.count, findings);
    }
    KB_EACH_FORMAT (format) {
        if (format->check_file)
            format->check_file(job->file, images, summaries, count, findings);
    }
    return NULL;
}

/* Embedded code of other vendors meets no requirement, so it alone must not let a run pass. */
static bool is_passed_over(const struct kb_verification *job)
{
    const kbundle_policy *policy = job->policy;
    for (size_t i = 0; i < policy->requirements.count; i++) {
        for (size_t j = 0; j < job->count; j++) {
            if (!job->images[j]->is_embedded ||
                kb_is_of_vendor(&policy->requirements.items[i].device, job->images[j]))
                return false;
        }
    }
    return policy->requirements.count && !policy->coverage.columns.count;
}

static kbundle_error *verify(const kbundle_file *file, const struct kbundle_verify_options *options,
                             const struct kb_payload_watcher *watcher, kbundle_report *report)
{
    struct kb_findings *findings = &report->findings;
    KB_CLEANUP(job_free) struct kb_verification job = {file, options->policy, watcher, .count = 0};
    bool allows_empty =
        (options->flags & KBUNDLE_VERIFY_ALLOW_EMPTY) || job.policy->demands[KB_ALLOW_EMPTY];
    KB_HOLD(held, file->range);
    KB_TRY(kb_check_tree(&job, allows_empty, findings));
    job.images = KB_NEW(&job.arena, const kbundle_image *, file->images.count);
    if (!job.images)
        return kb_arena_error(&job.arena);
    KB_CLEANUP(kb_error_release)
    kbundle_error *no_match = kbundle_select(file, options->selector, job.images, &job.count);
    if (no_match && kbundle_error_code(no_match) != KBUNDLE_ERROR_NO_MATCH)
        return kb_error_copy(no_match);
    KB_TRY(kb_check_images(&job));
    for (size_t i = 0; i < job.count; i++)
        take_findings(findings, &job.checked[i].findings);
    KB_TRY(check_by_format(&job, findings));
    kb_report_missing_kernels(&job, findings);
    KB_TRY(kb_check_device_link(&job, findings));
    KB_TRY(kb_check_devices(&job, allows_empty, findings));
    kb_apply_file_policy(&job, findings);
    /* A file that could not be read is not known to be empty. */
    if (no_match && !allows_empty && findings->list.count == 0)
        kb_findings_add_error(findings, KB_RULE_NO_DEVICE_CODE, NULL, no_match);
    job.policy->saw_device_code |= file->images.count != 0;
    report->image_count = job.count;
    report->is_passed_over = is_passed_over(&job);
    return kb_check_unchanged(file->range);
}

/* Applies the waivers and gives the verdict. After an error, it frees the report instead. */
static kbundle_error *finish(kbundle_report **report, kbundle_policy *policy, const char *file,
                             kbundle_error *error)
{
    struct kb_findings *findings = &(*report)->findings;
    file = kb_copy_string(&findings->arena, file);
    if (!error)
        error = kb_arena_check(&findings->arena);
    if (error) {
        kbundle_report_free(*report);
        *report = NULL;
        if (policy)
            policy->has_verdict = true;
        return error;
    }
    size_t kept = 0;
    (*report)->passes = true;
    for (size_t i = 0; i < findings->list.count; i++) {
        struct kbundle_finding finding = findings->list.items[i];
        finding.file = finding.file ? finding.file : file;
        if (policy && kb_policy_waives(policy, finding.rule, finding.file))
            continue;
        findings->list.items[kept++] = finding;
        if (finding.severity == KBUNDLE_SEVERITY_ERROR || (policy && policy->demands[KB_STRICT]))
            (*report)->passes = false;
    }
    (*report)->waived_count = findings->list.count - kept;
    findings->list.count = kept;
    if (policy)
        policy->has_verdict |=
            ((*report)->image_count && !(*report)->is_passed_over) || !(*report)->passes;
    return NULL;
}

static void policy_release(kbundle_policy **policy)
{
    kbundle_policy_free(*policy);
}

kbundle_error *kb_verify(const kbundle_file *file, const struct kbundle_verify_options *options,
                         const struct kb_payload_watcher *watcher, kbundle_report **report)
{
    struct kbundle_verify_options own;
    *report = NULL;
    KB_TRY(kb_copy_options(&own, sizeof own, options));
    KB_TRY(kb_check_flags(own.flags, KBUNDLE_VERIFY_ALLOW_EMPTY));
    KB_CLEANUP(policy_release) kbundle_policy *lenient = NULL;
    if (!own.policy) {
        KB_TRY(kbundle_policy_new(NULL, &lenient));
        own.policy = lenient;
    }
    *report = calloc(1, sizeof **report);
    if (!*report)
        return kb_out_of_memory();
    return finish(report, own.policy, kbundle_file_name(file),
                  verify(file, &own, watcher, *report));
}

kbundle_error *kbundle_verify(const kbundle_file *file,
                              const struct kbundle_verify_options *options, kbundle_report **report)
{
    return kb_verify(file, options, NULL, report);
}

kbundle_error *kbundle_verify_failure(const kbundle_error *failure, kbundle_policy *policy,
                                      kbundle_report **report)
{
    *report = calloc(1, sizeof **report);
    if (!*report)
        return kb_out_of_memory();
    bool is_empty = kbundle_error_code(failure) == KBUNDLE_ERROR_NO_MATCH;
    if (!is_empty || !policy || !policy->demands[KB_ALLOW_EMPTY])
        kb_findings_add_error(&(*report)->findings,
                              is_empty ? KB_RULE_NO_DEVICE_CODE : KB_RULE_STRUCTURE, NULL, failure);
    return finish(report, policy, kbundle_error_file(failure),
                  kb_error_is_in_input(failure) ? NULL : kb_error_copy(failure));
}

kbundle_error *kbundle_verify_end(kbundle_policy *policy, kbundle_report **report)
{
    *report = calloc(1, sizeof **report);
    if (!*report)
        return kb_out_of_memory();
    const char *cause = "no device code";
    if (policy->saw_device_code)
        cause = policy->requirements.count
                    ? "no image matches, or there is only embedded code of other vendors"
                    : "no image matches";
    if (!policy->has_verdict && !policy->demands[KB_ALLOW_EMPTY])
        kb_add_finding(&(*report)->findings, KB_RULE_NO_DEVICE_CODE, KBUNDLE_SEVERITY_ERROR, NULL,
                       "%s", cause);
    kb_conclude_support(policy, &(*report)->findings);
    kb_baseline_conclude(&policy->baseline, &(*report)->findings);
    return finish(report, policy, NULL, NULL);
}

bool kbundle_report_passes(const kbundle_report *report)
{
    return report->passes;
}

size_t kbundle_report_image_count(const kbundle_report *report)
{
    return report->image_count;
}

size_t kbundle_report_waived_count(const kbundle_report *report)
{
    return report->waived_count;
}

size_t kbundle_report_finding_count(const kbundle_report *report)
{
    return report->findings.list.count;
}

const struct kbundle_finding *kbundle_report_finding(const kbundle_report *report, size_t index)
{
    return index < report->findings.list.count ? &report->findings.list.items[index] : NULL;
}

void kbundle_report_free(kbundle_report *report)
{
    if (report)
        kb_findings_free(&report->findings);
    free(report);
}
