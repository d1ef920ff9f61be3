/*
 * Selects the images of a release, and decides what the caller hears of. A file that was named is
 * expected to have what is asked for. Of those that were found, some one is.
 */
#include "open/release.h"

static kbundle_error *tell(kbundle_release *release, const kbundle_error *problem)
{
    enum kbundle_code code = kbundle_error_code(problem);
    bool is_remark = code == KBUNDLE_ERROR_ABSENT || code == KBUNDLE_ERROR_FOREIGN ||
                     code == KBUNDLE_ERROR_NO_MATCH;
    release->totals.failures += !is_remark;
    release->is_explained |= !is_remark || !release->member.was_found;
    if (!release->options.problem)
        return is_remark && !release->member.is_alone ? NULL : kb_error_copy(problem);
    release->options.problem(release->options.problem_context, problem);
    return NULL;
}

kbundle_error *kb_release_report(kbundle_release *release, kbundle_error *error)
{
    KB_CLEANUP(kb_error_release) kbundle_error *problem = error;
    return problem ? tell(release, problem) : NULL;
}

/* Keeps the first error that says that nothing matches. Any other passes through. */
static kbundle_error *put_off(kbundle_release *release, kbundle_error *error)
{
    if (!error || kbundle_error_code(error) != KBUNDLE_ERROR_NO_MATCH)
        return error;
    if (release->no_match)
        kbundle_error_free(error);
    else
        release->no_match = error;
    return NULL;
}

static kbundle_error *select_images(kbundle_release *release)
{
    struct kbundle_member *member = &release->member;
    const kbundle_file *file = member->file;
    /* Only a named file that is sound needs the error that says that it has no device code. */
    if (!file || (!file->images.count && (member->was_found || file->problems.count)))
        return NULL;
    release->images = calloc(file->images.count + 1, sizeof(const kbundle_image *));
    if (!release->images)
        return kb_out_of_memory();
    member->images = release->images;
    KB_TRY(kbundle_select(file, &release->selector, release->images, &member->image_count));
    release->totals.files++;
    release->totals.images += member->image_count;
    return NULL;
}

kbundle_error *kb_release_select(kbundle_release *release)
{
    return put_off(release, select_images(release));
}

static kbundle_error *examine(kbundle_release *release)
{
    const struct kbundle_member *member = &release->member;
    for (size_t i = 0; member->file && i < member->file->problems.count; i++)
        KB_TRY(tell(release, member->file->problems.items[i]));
    kbundle_error *error = member->file ? select_images(release) : kb_error_copy(member->failure);
    if (member->was_found || member->is_alone)
        error = put_off(release, error);
    return kb_release_report(release, error);
}

static kbundle_error *conclude(kbundle_release *release)
{
    if (release->totals.images)
        return NULL;
    kbundle_error *error = release->no_match;
    if (!error && !release->is_explained)
        error =
            kb_release_no_code(release, release->operand_count == 1 ? release->operands[0] : NULL);
    release->no_match = NULL;
    release->is_explained = true;
    return error;
}

kbundle_error *kbundle_release_next(kbundle_release *release, const struct kbundle_member **member)
{
    KB_TRY(kb_release_next_file(release, member));
    kbundle_error *error = *member ? examine(release) : conclude(release);
    if (error)
        *member = NULL;
    return error;
}

const struct kbundle_release_totals *kbundle_release_totals(const kbundle_release *release)
{
    return &release->totals;
}
