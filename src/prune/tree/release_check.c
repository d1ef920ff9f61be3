/* Some things can be asked only of a tree as a whole, since its files stand in for each other. */
#include "prune/prune.h"
#include "prune/tree/job.h"

/* A file that is rewritten has had its own coverage checked, so its old form stands for its new. */
static kbundle_error *note_coverage(struct kb_tree_job *job, const kbundle_file *file,
                                    enum kb_fate fate)
{
    bool is_per_gpu;
    KB_TRY(kbundle_file_is_per_gpu(file, &is_per_gpu));
    if (!is_per_gpu && fate != KB_GONE)
        return NULL;
    KB_TRY(kb_coverage_add(&job->before, file));
    return fate == KB_GONE ? NULL : kb_coverage_add(&job->after, file);
}

kbundle_error *kb_note_offers(struct kb_tree_job *job, const kbundle_file *file, enum kb_fate fate)
{
    const struct kbundle_prune_options *options = job->options;
    job->has_code |= file->images.count != 0;
    for (size_t i = 0; i < file->images.count; i++) {
        const kbundle_image *image = file->images.items[i];
        bool is_dropped = false;
        for (size_t j = 0; j < options->drop_count && !image->is_for_host; j++) {
            bool matches = kb_image_matches(image, options->drop[j]);
            job->has_matched[j] |= matches;
            is_dropped |= matches && !image->is_embedded;
        }
        for (size_t j = 0; j < options->keep_count && !image->is_for_host && !is_dropped; j++)
            job->is_served[j] = job->is_served[j] || kb_may_need(&job->devices[j], image);
    }
    if (!options->keep_count || !file->images.count)
        return NULL;
    return kb_forgive_input(note_coverage(job, file, fate), NULL);
}

static size_t count_served(const struct kb_coverage *coverage, size_t column)
{
    size_t count = 0;
    for (size_t row = 0; row < coverage->rows.count; row++) {
        struct kb_verdict verdict = kb_coverage_verdict(coverage, row, column);
        count += verdict.native_count + verdict.jit_count;
    }
    return count;
}

/* Once the files for other GPUs are gone, nothing shows any more that one was missing. */
static void warn_of_gaps(const struct kb_tree_job *job, size_t column)
{
    const struct kb_coverage *coverage = &job->before;
    for (size_t row = 0; row < coverage->rows.count; row++) {
        struct kb_verdict verdict = kb_coverage_verdict(coverage, row, column);
        if (verdict.missing_part)
            kb_job_warn(job, coverage->rows.items[row].name,
                        "%s has no file in %zu of %zu sets of per-GPU files, such as %s",
                        coverage->columns.items[column].name, verdict.missing_count,
                        verdict.missing_count + verdict.native_count + verdict.jit_count,
                        verdict.missing_part);
    }
}

static kbundle_error *check_coverage(const struct kb_tree_job *job)
{
    for (size_t column = 0; column < job->before.columns.count; column++) {
        size_t before = count_served(&job->before, column),
               after = count_served(&job->after, column);
        if (after < before)
            return kb_error(KBUNDLE_ERROR_NO_MATCH,
                            "%s would lose %zu bundle%s with the removed files (--allow-missing "
                            "prunes it anyway)",
                            job->before.columns.items[column].name, before - after,
                            kb_plural(before - after));
        warn_of_gaps(job, column);
    }
    return NULL;
}

kbundle_error *kb_check_release(struct kb_tree_job *job)
{
    const struct kbundle_prune_options *options = job->options;
    bool allows_missing = options->flags & KBUNDLE_PRUNE_ALLOW_MISSING;
    if (!job->has_code && !allows_missing) {
        bool is_searched = job->open.flags & (KBUNDLE_OPEN_EMBEDDED | KBUNDLE_OPEN_SCAN);
        return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH, "%s", KB_NO_DEVICE_CODE(is_searched)),
                           job->name, NULL);
    }
    /* A device that nothing serves is likely a typing mistake, which would drop the code meant. */
    for (size_t i = 0; i < options->keep_count && !allows_missing; i++) {
        if (!job->is_served[i])
            return kb_error_in(
                kb_error(
                    KBUNDLE_ERROR_NO_MATCH,
                    "no image would be left for %s in any file (--allow-missing prunes it anyway)",
                    options->keep[i]),
                job->name, NULL);
    }
    if (!allows_missing)
        KB_TRY(kb_error_in(check_coverage(job), job->name, NULL));
    for (size_t i = 0; i < options->drop_count; i++) {
        if (!job->has_matched[i])
            kb_job_warn(job, job->name, "there is no image for '%s' to drop", options->drop[i]);
    }
    return NULL;
}
