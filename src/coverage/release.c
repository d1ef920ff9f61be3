/* The coverage of a whole release, as kbundle.h offers it. */
#include "open/release.h"

#include "base/result.h"
#include "coverage/coverage.h"

kbundle_error *kb_coverage_add_member(struct kb_coverage *coverage,
                                      const struct kbundle_member *member, kbundle_error **damage)
{
    if (!member->file) {
        const char *name = kbundle_error_file(member->failure);
        bool is_empty = kbundle_error_code(member->failure) == KBUNDLE_ERROR_NO_MATCH;
        return is_empty ? NULL : kb_coverage_add_failure(coverage, name ? name : member->origin);
    }
    kbundle_error *error = kb_coverage_add(coverage, member->file);
    if (!error || !kb_error_is_in_input(error))
        return error;
    *damage = error;
    return kb_coverage_add_failure(coverage, kbundle_file_name(member->file));
}

static kbundle_error *add_release(struct kb_coverage *coverage, kbundle_release *release)
{
    KB_TRY(kb_check_unread(release));
    for (;;) {
        const struct kbundle_member *member;
        kbundle_error *error = kbundle_release_next(release, &member);
        /* That a release has no code for any device is an answer like any other. */
        if (error && kbundle_error_code(error) == KBUNDLE_ERROR_NO_MATCH &&
            coverage->columns.count) {
            kbundle_error_free(kb_release_report(release, error));
            return NULL;
        }
        if (error || !member)
            return error;
        KB_CLEANUP(kb_error_release) kbundle_error *damage = NULL;
        KB_TRY(kb_coverage_add_member(coverage, member, &damage));
        if (damage)
            KB_TRY(kb_release_report(release, kb_error_copy(damage)));
    }
}

kbundle_error *kbundle_coverage(kbundle_release *release,
                                const struct kbundle_coverage_options *options,
                                kbundle_result **result)
{
    struct kbundle_coverage_options own;
    *result = NULL;
    KB_TRY(kb_copy_options(&own, sizeof own, options));
    KB_COVERAGE(coverage);
    if (own.cuda_driver)
        KB_TRY(kb_parse_cuda_driver(own.cuda_driver, &coverage.limits.cuda_driver));
    for (size_t i = 0; i < own.device_count; i++)
        KB_TRY(kb_coverage_add_device(&coverage, own.devices[i]));
    /* The metadata of one large code object takes longer to read than all else in a release. */
    release->open.flags |= KBUNDLE_OPEN_LABELS_ONLY;
    KB_TRY(add_release(&coverage, release));
    coverage.is_damaged |= kbundle_release_totals(release)->failures != 0;
    KB_TRY(kb_coverage_finish(&coverage));
    KB_TRY(kb_result_new(result));
    kb_coverage_put(&coverage, (*result)->root);
    return kb_result_finish(result, NULL);
}
