/* Verifies each file of a release, and then what only all of them together can tell. */
#include "verify/release.h"

#include "open/release.h"
#include "verify/policy.h"

struct job {
    kbundle_release *release;
    struct kbundle_verify_release_options options;
    const struct kb_payload_watcher *watcher;
    bool has_failed;
};

static kbundle_error *hand_over(struct job *job, const struct kbundle_member *member,
                                kbundle_report *report)
{
    job->has_failed |= !kbundle_report_passes(report);
    kbundle_error *error =
        job->options.take ? job->options.take(job->options.take_context, member, report) : NULL;
    kbundle_report_free(report);
    return error;
}

static kbundle_error *verify_member(struct job *job, const struct kbundle_member *member)
{
    struct kbundle_verify_options options = {sizeof options,
                                             member->was_found ? KBUNDLE_VERIFY_ALLOW_EMPTY : 0,
                                             &job->release->selector, job->options.policy};
    kbundle_report *report;
    kbundle_error *error =
        member->file ? kb_verify(member->file, &options, job->watcher, &report)
                     : kbundle_verify_failure(member->failure, job->options.policy, &report);
    return error ? kb_release_report(job->release, error) : hand_over(job, member, report);
}

/* kbundle_verify_end() would say "no device code", which is more than is known without a search,
 * or from some of the files. */
static kbundle_error *report_unsearched(struct job *job)
{
    bool saw_all = (job->release->open.flags & (KBUNDLE_OPEN_EMBEDDED | KBUNDLE_OPEN_SCAN)) &&
                   !job->release->options.file_count;
    if (saw_all || job->options.policy->saw_device_code || job->has_failed)
        return NULL;
    KB_CLEANUP(kb_error_release) kbundle_error *failure = kb_release_no_code(job->release, NULL);
    kbundle_report *report;
    KB_TRY(kbundle_verify_failure(failure, job->options.policy, &report));
    return hand_over(job, NULL, report);
}

static kbundle_error *verify_all(struct job *job)
{
    kbundle_policy *policy = job->options.policy;
    KB_TRY(kb_check_unread(job->release));
    for (;;) {
        const struct kbundle_member *member;
        KB_TRY(kb_release_next_file(job->release, &member));
        if (!member)
            break;
        KB_TRY(verify_member(job, member));
    }
    /* The last checks look for what no file had, so they need every file to have been read. */
    if (job->release->totals.failures)
        return NULL;
    /* A listed file is not missing if its name is now a link to a file that was verified. */
    const struct kbundle_file_link *link;
    for (size_t i = 0; (link = kbundle_release_file_link(job->release, i)); i++)
        kb_baseline_add_link(&policy->baseline, link->name, link->target);
    KB_TRY(kb_arena_check(&policy->pool.arena));
    KB_TRY(report_unsearched(job));
    kbundle_report *report;
    KB_TRY(kbundle_verify_end(policy, &report));
    return hand_over(job, NULL, report);
}

kbundle_error *kb_copy_verify_options(struct kbundle_verify_release_options *own,
                                      const struct kbundle_verify_release_options *given,
                                      kbundle_policy **default_policy)
{
    KB_TRY(kb_copy_options(own, sizeof *own, given));
    if (!own->policy) {
        KB_TRY(kbundle_policy_new(NULL, default_policy));
        own->policy = *default_policy;
    }
    return NULL;
}

kbundle_error *kb_verify_release(kbundle_release *release,
                                 const struct kbundle_verify_release_options *options,
                                 const struct kb_payload_watcher *watcher)
{
    return verify_all(&(struct job){release, *options, watcher, false});
}

kbundle_error *kbundle_verify_release(kbundle_release *release,
                                      const struct kbundle_verify_release_options *options,
                                      bool *passes)
{
    struct job job = {.release = release};
    kbundle_policy *default_policy = NULL;
    kbundle_error *error = kb_copy_verify_options(&job.options, options, &default_policy);
    if (!error)
        error = verify_all(&job);
    kbundle_policy_free(default_policy);
    if (passes)
        *passes = !error && !job.has_failed && !release->totals.failures;
    return error;
}
