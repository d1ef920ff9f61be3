/*
 * What changed between two releases. A snapshot of both is taken, its parts are paired, and the
 * pairs are compared here, file by file and bundle by bundle. The summary then adds that up.
 */
#include "base/kernel_name.h"
#include "base/result.h"
#include "report/diff/packed.h"
#include "report/diff/record.h"
#include "report/diff/summary.h"

struct job {
    struct kbundle_diff_options options;
    kbundle_result *result;
    struct kb_snapshot snapshot;
    struct kb_partners partners;
    struct kb_changes changes;
    /* For each bundle of a side, and for the end, this is where its copies of kernels start. */
    size_t *first_copies[2];
};

static void compare_digests(const struct kb_subject *subject, struct kb_arena *scratch,
                            const char *field, const struct kb_digest *old,
                            const struct kb_digest *new)
{
    kb_compare_strings(subject, field, old ? kb_copy_hex(scratch, old, sizeof *old) : NULL,
                       new ? kb_copy_hex(scratch, new, sizeof *new) : NULL);
}

static void compare_packed(const struct kb_subject *subject, struct kb_arena *scratch,
                           const char *field, const char *old, const char *new)
{
    const char *name = subject->kernels[KB_AFTER] ? subject->kernels[KB_AFTER]->name : NULL;
    if (old != new)
        kb_compare_values(subject, field, kb_unpack_value(scratch, old, name),
                          kb_unpack_value(scratch, new, name));
}

static void compare_images(const struct kb_subject *subject)
{
    const struct kb_kept_payload *old = subject->images[KB_BEFORE]->payload,
                                 *new = subject->images[KB_AFTER]->payload;
    KB_ARENA(scratch);
    if (!kb_same_payload(subject->images[KB_BEFORE], subject->images[KB_AFTER])) {
        compare_digests(subject, &scratch, "sha256", &old->digest, &new->digest);
        kb_compare_numbers(subject, "size", old->size, new->size);
        compare_packed(subject, &scratch, "payload", old->details, new->details);
    }
    kb_compare_records(subject);
    kb_arena_inherit_failure(subject->changes->arena, &scratch);
}

static void compare_kernels(const struct kb_subject *subject)
{
    const struct kb_kept_kernel *old = subject->kernels[KB_BEFORE],
                                *new = subject->kernels[KB_AFTER];
    KB_ARENA(scratch);
    compare_digests(subject, &scratch, "code", old->has_code ? &old->code : NULL,
                    new->has_code ? &new->code : NULL);
    compare_packed(subject, &scratch, "", old->fields, new->fields);
    compare_packed(subject, &scratch, "args", old->arguments, new->arguments);
    kb_arena_inherit_failure(subject->changes->arena, &scratch);
}

static struct kb_subject subject_of(struct job *job, enum kb_side side,
                                    const struct kb_kept_image *image)
{
    struct kb_subject subject = {.changes = &job->changes};
    subject.images[side] = image;
    return subject;
}

static kbundle_error *is_chosen(const struct job *job, const char *kernel, bool *matches)
{
    return kb_match_kernel(kernel, job->options.kernels, job->options.kernel_count, matches);
}

static kbundle_error *add_whole_image(const struct kb_subject *subject, const struct job *job,
                                      enum kb_side side)
{
    const struct kb_kept_payload *payload = subject->images[side]->payload;
    kbundle_value *kernels = kb_put_list(
        kb_add_change(subject, side == KB_AFTER ? "added" : "removed", NULL), "kernels");
    for (size_t i = 0; kernels && i < payload->kernel_count; i++) {
        bool matches;
        KB_TRY(is_chosen(job, payload->kernels[i].name, &matches));
        if (matches)
            kb_put_kernel_name(&job->changes, kb_put_map(kernels, NULL), "name",
                               payload->kernels[i].name);
    }
    return NULL;
}

/* A pair is compared in the turn of its old side. */
static kbundle_error *list_images(struct job *job, enum kb_side side, size_t bundle_index)
{
    const struct kb_kept_release *sides = job->snapshot.sides;
    const struct kb_kept_bundle *bundle = &sides[side].bundles.items[bundle_index];
    for (size_t i = bundle->first; i < bundle->end; i++) {
        struct kb_subject subject = subject_of(job, side, sides[side].images.items[i]);
        size_t partner = job->partners.images.partners[side][i];
        if (partner == KB_MISSING) {
            KB_TRY(add_whole_image(&subject, job, side));
        } else if (side == KB_BEFORE && !job->options.kernel_count) {
            subject.images[KB_AFTER] = sides[KB_AFTER].images.items[partner];
            compare_images(&subject);
        }
    }
    return NULL;
}

static kbundle_error *compare_pair(struct job *job, struct kb_kernel_copy *old,
                                   const struct kb_kernel_copy *new)
{
    if (!old->is_chosen)
        KB_TRY(is_chosen(job, new->kernel->name, &old->is_chosen));
    if (!old->is_chosen)
        return NULL;
    struct kb_subject subject = {
        &job->changes, {old->image, new->image}, {old->kernel, new->kernel}};
    if (job->partners.bundles.partners[KB_BEFORE][old->image->bundle] != new->image->bundle)
        kb_add_difference(
            &subject, "bundle",
            &(kbundle_value){KBUNDLE_VALUE_UNSIGNED, .number = old->image->bundle_number},
            &(kbundle_value){KBUNDLE_VALUE_UNSIGNED, .number = new->image->bundle_number});
    uint64_t count = job->changes.count;
    compare_kernels(&subject);
    old->has_changed = job->changes.count > count;
    return NULL;
}

/* The kernels of a target that is new to a bundle, or gone from it, get no entries of their own.
 * The entry of their image names them. */
static kbundle_error *list_kernels(struct job *job, enum kb_side side, size_t bundle)
{
    struct kb_partners *partners = &job->partners;
    const struct kb_kept_release *other = &job->snapshot.sides[!side];
    size_t first = job->first_copies[side][bundle], end = job->first_copies[side][bundle + 1];
    size_t other_bundle = partners->bundles.partners[side][bundle];
    KB_ARENA(scratch);
    struct kb_map targets = {0};
    if (first < end && other_bundle != KB_MISSING) {
        const struct kb_kept_bundle *images = &other->bundles.items[other_bundle];
        for (size_t i = images->first; i < images->end; i++)
            kb_set_add(&scratch, &targets, other->images.items[i]->variety->target);
    }
    for (size_t i = first; i < end; i++) {
        struct kb_kernel_copy *copy = &partners->copies[side].items[i];
        size_t partner = partners->kernels.partners[side][i];
        if (partner != KB_MISSING && side == KB_AFTER)
            continue;
        KB_TRY(is_chosen(job, copy->kernel->name, &copy->is_chosen));
        struct kb_subject subject = subject_of(job, side, copy->image);
        subject.kernels[side] = copy->kernel;
        if (partner != KB_MISSING)
            KB_TRY(compare_pair(job, copy, &partners->copies[KB_AFTER].items[partner]));
        else if (copy->is_chosen && kb_set_has(&targets, copy->image->variety->target))
            kb_add_change(&subject, side == KB_AFTER ? "added" : "removed", NULL);
    }
    return kb_arena_check(&scratch);
}

/* Either bundle may be KB_MISSING. */
static kbundle_error *compare_bundles(struct job *job, size_t old, size_t new)
{
    const size_t bundles[2] = {old, new};
    for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++)
        KB_TRY(bundles[side] == KB_MISSING ? NULL : list_images(job, side, bundles[side]));
    for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++)
        KB_TRY(bundles[side] == KB_MISSING ? NULL : list_kernels(job, side, bundles[side]));
    return NULL;
}

/* Compares the bundles of one file, but for those of a new file that an old one has dealt with. */
static kbundle_error *list_bundles(struct job *job, enum kb_side side, size_t file_index)
{
    const struct kb_kept_release *release = &job->snapshot.sides[side];
    const struct kb_kept_file *file = &release->files.items[file_index];
    size_t first = release->images.items[file->first]->bundle;
    for (size_t i = first; i < first + file->bundle_count; i++) {
        size_t partner = job->partners.bundles.partners[side][i];
        if (side == KB_BEFORE)
            KB_TRY(compare_bundles(job, i, partner));
        else if (partner == KB_MISSING)
            KB_TRY(compare_bundles(job, KB_MISSING, i));
    }
    return NULL;
}

/* Either file may be KB_MISSING. */
static kbundle_error *compare_files(struct job *job, size_t old, size_t new, kbundle_value *rows)
{
    const size_t indexes[2] = {old, new};
    const struct kb_kept_file *files[2] = {NULL, NULL};
    struct kb_subject subject = {.changes = &job->changes};
    uint64_t count = job->changes.count;
    for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++) {
        const struct kb_kept_release *release = &job->snapshot.sides[side];
        files[side] = indexes[side] == KB_MISSING ? NULL : &release->files.items[indexes[side]];
        subject.images[side] = files[side] ? release->images.items[files[side]->first] : NULL;
    }
    if (files[KB_BEFORE] && files[KB_AFTER] && !job->options.kernel_count &&
        kb_is_renamed(&job->partners, old))
        kb_compare_strings(&subject, "file", files[KB_BEFORE]->path, files[KB_AFTER]->path);
    for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++)
        KB_TRY(files[side] ? list_bundles(job, side, indexes[side]) : NULL);
    if (job->changes.count > count)
        kb_put_file_row(rows, files, job->changes.count - count);
    return NULL;
}

static kbundle_error *index_copies(struct job *job, enum kb_side side)
{
    size_t count = job->snapshot.sides[side].bundles.count;
    size_t *firsts = job->first_copies[side] = KB_NEW(&job->snapshot.arena, size_t, count + 1);
    if (!firsts)
        return kb_arena_error(&job->snapshot.arena);
    for (size_t i = 0; i < job->partners.copies[side].count; i++)
        firsts[job->partners.copies[side].items[i].image->bundle + 1]++;
    for (size_t i = 0; i < count; i++)
        firsts[i + 1] += firsts[i];
    return NULL;
}

static kbundle_error *compare(struct job *job)
{
    KB_TRY(kb_find_partners(&job->snapshot, &job->partners));
    KB_TRY(index_copies(job, KB_BEFORE));
    KB_TRY(index_copies(job, KB_AFTER));
    const struct kb_pairing *files = &job->partners.files;
    job->changes.list = kb_put_list(job->result->root, "changes");
    kbundle_value *summary = kb_put_map(job->result->root, "summary");
    kbundle_value *rows = kb_put_list(summary, "files");
    for (size_t i = 0; i < files->counts[KB_BEFORE]; i++)
        KB_TRY(compare_files(job, i, files->partners[KB_BEFORE][i], rows));
    for (size_t i = 0; i < files->counts[KB_AFTER]; i++) {
        if (files->partners[KB_AFTER][i] == KB_MISSING)
            KB_TRY(compare_files(job, KB_MISSING, i, rows));
    }
    KB_TRY(kb_summarize(&job->partners, &job->changes, summary));
    return kb_arena_check(&job->snapshot.arena);
}

static void end_job(struct job *job)
{
    kb_snapshot_free(&job->snapshot);
    kbundle_result_free(job->result);
}

#define JOB(name) KB_CLEANUP(end_job) struct job name = {.snapshot.lock = PTHREAD_MUTEX_INITIALIZER}

static kbundle_error *begin(struct job *job, const struct kbundle_diff_options *options)
{
    KB_TRY(kb_copy_options(&job->options, sizeof job->options, options));
    KB_TRY(kb_check_flags(job->options.flags, KBUNDLE_DIFF_DEMANGLE));
    KB_TRY(kb_result_new(&job->result));
    job->snapshot.result = &job->result->arena;
    /* If only some kernels count, the digest of their image cannot show a change for them. */
    job->snapshot.inspect_flags =
        KBUNDLE_INSPECT_ARGUMENTS | (job->options.kernel_count ? KBUNDLE_INSPECT_FINGERPRINTS : 0);
    job->changes = (struct kb_changes){
        &job->result->arena, &job->snapshot, job->options.flags & KBUNDLE_DIFF_DEMANGLE,
        .max_listed = job->options.max_changes ? job->options.max_changes : UINT64_MAX};
    return NULL;
}

static kbundle_error *finish(struct job *job, kbundle_result **result)
{
    kbundle_error *error = compare(job);
    *result = job->result;
    job->result = NULL;
    return kb_result_finish(result, error);
}

kbundle_error *kbundle_diff(const kbundle_image *const *old_images, size_t old_count,
                            const kbundle_image *const *new_images, size_t new_count,
                            const struct kbundle_diff_options *options, kbundle_result **result)
{
    *result = NULL;
    JOB(job);
    KB_TRY(begin(&job, options));
    KB_TRY(kb_snapshot_images(&job.snapshot, KB_BEFORE, (struct kb_images){old_images, old_count}));
    KB_TRY(kb_snapshot_images(&job.snapshot, KB_AFTER, (struct kb_images){new_images, new_count}));
    return finish(&job, result);
}

kbundle_error *kbundle_diff_releases(kbundle_release *old_release, kbundle_release *new_release,
                                     const struct kbundle_diff_options *options,
                                     kbundle_result **result)
{
    *result = NULL;
    JOB(job);
    KB_TRY(begin(&job, options));
    /* One side may have nothing that matches: then everything on the other is new or gone. */
    for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++) {
        kbundle_error *error =
            kb_snapshot_release(&job.snapshot, side, side == KB_AFTER ? new_release : old_release);
        bool may_be_empty = side == KB_BEFORE || job.snapshot.sides[KB_BEFORE].images.count;
        if (error && (kbundle_error_code(error) != KBUNDLE_ERROR_NO_MATCH || !may_be_empty))
            return error;
        kbundle_error_free(error);
    }
    return finish(&job, result);
}
