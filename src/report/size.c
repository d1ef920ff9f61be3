/* kbundle_size() and its kin tell where the bytes go: those of the device code, which sizes.c
 * divides, and those of the whole files, which parts.c does. */
#include "base/result.h"
#include "open/release.h"
#include "report/parts.h"
#include "report/sizes.h"

struct job {
    struct kb_sizes sizes;
    struct kb_parts parts;
    uint64_t files, file_size, size_on_disk, unselected_images;
    const char *last_package;
};

static void job_free(struct job *job)
{
    kb_sizes_free(&job->sizes);
    kb_arena_free(&job->parts.arena);
}

static kbundle_error *take_options(struct job *job, const struct kbundle_size_options *options)
{
    struct kbundle_size_options *own = &job->sizes.options;
    KB_TRY(kb_copy_options(own, sizeof *own, options));
    if (own->grouping > KBUNDLE_BY_TEMPLATE)
        return kb_error(KBUNDLE_ERROR_INVALID, "unknown grouping %" PRIu64, own->grouping);
    return NULL;
}

static kbundle_error *add_file(struct job *job, const kbundle_file *file, struct kb_images images)
{
    uint64_t stored_before = job->sizes.total.stored_size;
    KB_TRY(kb_sizes_add(&job->sizes, images));
    job->files++;
    job->file_size += kbundle_file_size(file);
    job->unselected_images += file->images.count - images.count;
    return kb_error_in(
        kb_parts_add(&job->parts, file, job->sizes.total.stored_size - stored_before),
        kbundle_file_name(file), NULL);
}

static kbundle_error *make_result(struct job *job, kbundle_result **result)
{
    struct kb_sizes *sizes = &job->sizes;
    KB_TRY(kb_result_new(result));
    kbundle_value *root = (*result)->root;
    kb_put_unsigned(root, "file_size", job->file_size);
    kb_put_unsigned(root, "total", sizes->total.size);
    kb_put_unsigned(root, "stored_size", sizes->total.stored_size);
    kb_put_unsigned(root, "duplicate_size", sizes->total.duplicate_size);
    kb_put_unsigned(root, "images", sizes->total.images);
    kb_put_unsigned(root, "unselected_images", job->unselected_images);
    kb_put_unsigned(root, "unlinked_size", sizes->unlinked_size);
    kb_put_unsigned(root, "files", job->files);
    kb_put_unsigned(root, "size_on_disk", job->size_on_disk);
    kbundle_value *problems = kb_put_list(root, "problems");
    for (size_t i = 0; i < sizes->problems.count; i++)
        kb_put_string(
            problems, NULL,
            kb_copy_string(&(*result)->arena, kbundle_error_message(sizes->problems.items[i])));
    kb_sort_size_rows(&sizes->total);
    kb_put_size_rows(kb_put_list(root, "rows"), &sizes->total);
    kb_put_parts(*result, &job->parts);
    return kb_result_finish(result, NULL);
}

kbundle_error *kbundle_size(const kbundle_image *const *images, size_t count,
                            const struct kbundle_size_options *options, kbundle_result **result)
{
    *result = NULL;
    KB_TRY(kb_check_one_file(images, count));
    const kbundle_file *file = images[0]->file;
    KB_CLEANUP(job_free) struct job job = {.size_on_disk = kbundle_file_size(file)};
    KB_TRY(take_options(&job, options));
    KB_TRY(add_file(&job, file, (struct kb_images){images, count}));
    return make_result(&job, result);
}

static kbundle_error *add_member(struct job *job, kbundle_release *release,
                                 const struct kbundle_member *member)
{
    const kbundle_file *package = release->package_file;
    if (!package || member->origin != job->last_package)
        job->size_on_disk += kbundle_file_size(package ? package : member->file);
    job->last_package = package ? member->origin : NULL;

    job->sizes.duplicates.spans_files = job->parts.spans_files = !member->is_alone;
    size_t told = job->sizes.problems.count;
    KB_TRY(add_file(job, member->file, (struct kb_images){member->images, member->image_count}));
    for (; told < job->sizes.problems.count; told++)
        KB_TRY(kb_release_report(release, kb_error_copy(job->sizes.problems.items[told])));
    return NULL;
}

kbundle_error *kbundle_size_release(kbundle_release *release,
                                    const struct kbundle_size_options *options,
                                    kbundle_result **result)
{
    *result = NULL;
    KB_CLEANUP(job_free) struct job job = {0};
    KB_TRY(take_options(&job, options));
    KB_TRY(kb_check_unread(release));
    const struct kbundle_member *member;
    kbundle_error *error;
    while ((error = kbundle_release_next(release, &member)) == NULL && member) {
        if (member->file)
            KB_TRY(add_member(&job, release, member));
    }
    /* Files without device code are still measured: their data may be code that is not read. */
    if (error && kbundle_error_code(error) == KBUNDLE_ERROR_NO_MATCH && job.files &&
        !job.unselected_images)
        error = kb_release_report(release, error);
    return error ? error : make_result(&job, result);
}
