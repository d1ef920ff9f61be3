/*
 * Selects the images of a release, and decides what the caller hears of. A file that was named is
 * expected to have what is asked for. Of those that were found, some one is.
 */
#include "base/sorted.h"
#include "open/release.h"

enum {
    MAX_LISTED_TARGETS = 40
};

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

static void note_unmatched(kbundle_release *release, const kbundle_file *file)
{
    struct kb_arena *arena = &release->unmatched.arena;
    kb_names *targets = &release->unmatched.targets;
    release->unmatched.count++;
    for (size_t i = 0; i < file->images.count && targets->count <= MAX_LISTED_TARGETS; i++) {
        const char *target = file->images.items[i]->target;
        if (!kb_set_has(&release->unmatched.seen, target) &&
            KB_PUSH(arena, targets, kb_copy_string(arena, target)))
            kb_set_add(arena, &release->unmatched.seen, targets->items[targets->count - 1]);
    }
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
    kbundle_error *error =
        kbundle_select(file, &release->selector, release->images, &member->image_count);
    if (!member->image_count && member->was_found)
        note_unmatched(release, file);
    release->totals.files += member->image_count != 0;
    release->totals.images += member->image_count;
    return error;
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

/* One file's own error lists what that file has, which says little of a release of many. */
static kbundle_error *no_match_in_many(kbundle_release *release)
{
    KB_TRY(kb_arena_check(&release->unmatched.arena));
    const kb_names *targets = &release->unmatched.targets;
    kb_sort_names(targets->items, kb_min(targets->count, MAX_LISTED_TARGETS));
    KB_BUFFER(list);
    for (size_t i = 0; i < targets->count; i++)
        kb_append_item(&list, i < MAX_LISTED_TARGETS ? targets->items[i] : "...");
    bool by_target = release->selector.target_count || release->selector.device_count;
    return kb_error(KBUNDLE_ERROR_NO_MATCH, "no image of %zu files matches%s%s",
                    release->unmatched.count, by_target ? "; the targets are " : "",
                    by_target ? kb_buffer_text(&list) : "");
}

static kbundle_error *why_nothing(kbundle_release *release)
{
    if (release->unmatched.count > 1)
        return no_match_in_many(release);
    if (release->no_match)
        return kb_error_copy(release->no_match);
    if (release->is_explained)
        return NULL;
    return kb_release_no_code(release, NULL);
}

static kbundle_error *conclude(kbundle_release *release)
{
    if (release->totals.images)
        return NULL;
    return kb_error_in(why_nothing(release),
                       release->operand_count == 1 ? release->operands[0] : NULL, NULL);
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
