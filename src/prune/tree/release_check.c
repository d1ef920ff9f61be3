/* Some things can be asked only of a tree as a whole, since its files stand in for each other. */
#include "prune/prune.h"
#include "prune/tree/job.h"

kbundle_error *kb_note_offers(struct kb_tree_job *job, const kbundle_file *file)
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
    for (size_t i = 0; i < options->drop_count; i++) {
        if (!job->has_matched[i])
            kb_job_warn(job, job->name, "there is no image for '%s' to drop", options->drop[i]);
    }
    return NULL;
}
