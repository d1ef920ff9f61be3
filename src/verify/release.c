/* Verifies each file of a release, and then what only all of them together can tell. */
#include "verify/release.h"

#include "open/release.h"
#include "verify/policy.h"

struct job {
    kbundle_release *release;
    kbundle_policy *policy;
    kbundle_report_taker *take;
    void *context;
    const struct kb_payload_watcher *watcher;
    bool has_failed;
};

static kbundle_error *hand_over(struct job *job, const struct kbundle_member *member,
                                kbundle_report *report)
{
    job->has_failed |= !kbundle_report_passes(report);
    kbundle_error *error = job->take(job->context, member, report);
    kbundle_report_free(report);
    return error;
}

static kbundle_error *verify_member(struct job *job, const struct kbundle_member *member)
{
    struct kbundle_verify_options options = {sizeof options,
                                             member->was_found ? KBUNDLE_VERIFY_ALLOW_EMPTY : 0,
                                             &job->release->selector, job->policy};
    kbundle_report *report;
    kbundle_error *error = member->file
                               ? kb_verify(member->file, &options, job->watcher, &report)
                               : kbundle_verify_failure(member->failure, job->policy, &report);
    return error ? kb_release_report(job->release, error) : hand_over(job, member, report);
}

/* kbundle_verify_end() would say "no device code", which is more than is known without a search,
 * or from some of the files. */
static kbundle_error *report_unsearched(struct job *job)
{
    bool saw_all = (job->release->open.flags & (KBUNDLE_OPEN_EMBEDDED | KBUNDLE_OPEN_SCAN)) &&
                   !job->release->options.file_count;
    if (saw_all || job->policy->saw_device_code || job->has_failed)
        return NULL;
    KB_CLEANUP(kb_error_release) kbundle_error *failure = kb_release_no_code(job->release, NULL);
    kbundle_report *report;
    KB_TRY(kbundle_verify_failure(failure, job->policy, &report));
    return hand_over(job, NULL, report);
}

kbundle_error *kb_verify_release(kbundle_release *release, kbundle_policy *policy,
                                 kbundle_report_taker *take, void *context,
                                 const struct kb_payload_watcher *watcher)
{
    struct job job = {release, policy, take, context, watcher, false};
    for (;;) {
        const struct kbundle_member *member;
        KB_TRY(kb_release_next_file(release, &member));
        if (!member)
            break;
        KB_TRY(verify_member(&job, member));
    }
    /* The last checks look for what no file had, so they need every file to have been read. */
    if (release->totals.failures)
        return NULL;
    const struct kbundle_file_link *link;
    for (size_t i = 0; (link = kbundle_release_link(release, i)); i++)
        KB_TRY(kbundle_policy_add_link(policy, link->name, link->target));
    KB_TRY(report_unsearched(&job));
    kbundle_report *report;
    KB_TRY(kbundle_verify_end(policy, &report));
    return hand_over(&job, NULL, report);
}

kbundle_error *kbundle_verify_release(kbundle_release *release, kbundle_policy *policy,
                                      kbundle_report_taker *take, void *context)
{
    return kb_verify_release(release, policy, take, context, NULL);
}
