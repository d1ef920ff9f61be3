/*
 * The HTML report. The release is read once: verifying it hands each payload and each file to the
 * parts of the page, which keep only what they may show.
 */
#include <pthread.h>
#include <sys/stat.h>

#include "bytes/output.h"
#include "bytes/store.h"
#include "open/release.h"
#include "report/html/coverage.h"
#include "report/html/document.h"
#include "report/html/findings.h"
#include "report/html/kernels.h"
#include "report/html/names.h"
#include "report/html/sizes.h"
#include "verify/policy.h"
#include "verify/release.h"

/* The bytes that each list may take. With the page's own files, and the rows that pass these
 * limits, they stay under 2 MB. */
enum {
    ROOM_FOR_DEMANDS = 10000,
    ROOM_FOR_COVERAGE = 150000,
    ROOM_FOR_SIZES = 450000,
    ROOM_FOR_KERNELS = 900000,
    ROOM_FOR_FINDINGS = 150000,
};

struct job {
    kbundle_release *release;
    struct kbundle_html_options options;
    struct kbundle_verify_release_options verify;
    kbundle_policy *own_policy;
    struct stat old_output; /* zeros if there is none */
    const char *directory;
    struct kb_coverage coverage;

    pthread_mutex_t lock; /* guards the rest while a file is being verified */
    struct kb_arena arena;
    struct kb_map names; /* of files and targets, which must last as long as the job */
    uint64_t earlier_images;
    struct kb_page_sizes sizes;
    struct kb_page_kernels kernels;
    struct kb_page_findings findings;
    bool is_selection;
};

static void job_free(struct job *job)
{
    kbundle_policy_free(job->own_policy);
    kb_coverage_free(&job->coverage);
    kb_page_sizes_free(&job->sizes);
    kb_page_kernels_free(&job->kernels);
    kb_arena_free(&job->findings.arena);
    kb_arena_free(&job->arena);
    pthread_mutex_destroy(&job->lock);
}

/* Code that is still to be compiled is kept apart from machine code with the same label. */
static const char *target_name(struct kb_arena *arena, const kbundle_image *image,
                               const kbundle_payload *payload)
{
    enum kbundle_format format = payload ? payload->format : image->format;
    if (format != KBUNDLE_FORMAT_PTX && format != KBUNDLE_FORMAT_BITCODE)
        return image->target;
    return kb_sprintf(arena, "%s %s", image->target, kbundle_format_name(format));
}

static kbundle_error *add_kernels(struct job *job, const kbundle_image *image, const char *target,
                                  const struct kb_shares *shares, const kbundle_payload *payload)
{
    const char *file = kb_page_file_name(kbundle_file_name(image->file), job->directory);
    struct kb_kernel_place place = {kb_set_keep(&job->arena, &job->names, file),
                                    kb_set_keep(&job->arena, &job->names, target),
                                    job->earlier_images + image->index};
    KB_TRY(kb_arena_check(&job->arena));
    /* The first shares are those of the kernels that are selected, in order. */
    size_t next = 0;
    KB_EACH_CHILD (kernel, payload->kernels) {
        const struct kb_share *share = &shares->list.items[next];
        if (share->kernel == kb_get_string(kernel, "name"))
            KB_TRY(kb_page_kernels_add(&job->kernels, kernel, share->name, next++, &place));
    }
    return NULL;
}

static kbundle_error *see_payload(void *context, const kbundle_image *image,
                                  const kbundle_payload *payload, bool is_repeat)
{
    struct job *job = context;
    const struct kbundle_selector *selector = &job->release->selector;
    struct kbundle_size_options by_template = {.grouping = KBUNDLE_BY_TEMPLATE,
                                               .kernels = selector->kernels,
                                               .kernel_count = selector->kernel_count};
    KB_SHARES(shares);
    const char *target = target_name(&shares.arena, image, payload);
    KB_TRY(is_repeat ? kb_arena_check(&shares.arena)
                     : kb_share_out(image, payload, &by_template, &shares));
    pthread_mutex_lock(&job->lock);
    kb_page_sizes_add(&job->sizes, image, target, is_repeat ? NULL : &shares);
    kbundle_error *error =
        payload && !is_repeat ? add_kernels(job, image, target, &shares, payload) : NULL;
    pthread_mutex_unlock(&job->lock);
    return error;
}

/* An old page may lie in a directory of the release, so not every file that is found is one. */
static bool is_input(const struct kbundle_member *member)
{
    const kbundle_file *file = member->file;
    return !file || file->is_in_package || file->images.count || file->problems.count;
}

static kbundle_error *check_not_output(const struct job *job, const char *path)
{
    struct stat input;
    if (S_ISREG(job->old_output.st_mode) && stat(path, &input) == 0 &&
        input.st_dev == job->old_output.st_dev && input.st_ino == job->old_output.st_ino)
        return kb_error_in(kb_error(KBUNDLE_ERROR_INVALID, "the page would replace this input"),
                           path, NULL);
    return NULL;
}

static kbundle_error *end_file(struct job *job, const kbundle_file *file,
                               const kbundle_report *report)
{
    bool is_whole = kbundle_report_image_count(report) == file->images.count;
    job->is_selection |= !is_whole;
    job->earlier_images += file->images.count;
    KB_TRY(kb_page_kernels_end_file(&job->kernels));
    return kb_page_sizes_end_file(
        &job->sizes, kb_page_file_name(kbundle_file_name(file), job->directory),
        kbundle_file_size(file), is_whole ? "(not device code)" : "(not selected)");
}

static kbundle_error *take_report(void *context, const struct kbundle_member *member,
                                  const kbundle_report *report)
{
    struct job *job = context;
    if (member && is_input(member))
        KB_TRY(check_not_output(job, member->origin));
    if (member) {
        /* The findings tell of the same damage. */
        KB_CLEANUP(kb_error_release) kbundle_error *damage = NULL;
        KB_TRY(kb_coverage_add_member(&job->coverage, member, &damage));
    }
    if (member && member->file)
        KB_TRY(end_file(job, member->file, report));
    KB_TRY(kb_page_findings_add(&job->findings, report, job->directory));
    return job->verify.take ? job->verify.take(job->verify.take_context, member, report) : NULL;
}

static void write_summary(const struct job *job, struct kb_page_data *data)
{
    const kbundle_release *release = job->release;
    const kb_names *demands = &job->verify.policy->settings;
    struct kb_json *json = &data->json;
    kb_json_open(json, "summary", '{');
    kb_page_text(data, "version", KBUNDLE_VERSION);
    kb_page_text(data, "title", job->options.title);
    kb_json_boolean(json, "is_searched",
                    release->open.flags & (KBUNDLE_OPEN_EMBEDDED | KBUNDLE_OPEN_SCAN));
    kb_json_boolean(json, "is_selection", job->is_selection || release->selector.kernel_count);
    kb_json_boolean(json, "has_only_some_files", release->options.file_count);
    kb_json_unsigned(json, "demand_count", demands->count);
    kb_json_open(json, "demands", '[');
    for (size_t i = 0; i < demands->count && kb_page_has_room(data); i++)
        kb_page_text(data, NULL, demands->items[i]);
    kb_json_close(json, ']');
    kb_json_close(json, '}');
}

static kbundle_error *write_page(struct job *job, struct kb_buffer *page)
{
    KB_CLEANUP(kb_page_data_free) struct kb_page_data data = {0};
    kb_page_data_begin(&data);
    kb_page_allow(&data, ROOM_FOR_DEMANDS);
    write_summary(job, &data);
    kb_page_allow(&data, ROOM_FOR_COVERAGE);
    KB_TRY(kb_page_coverage_write(&job->coverage, &job->verify.policy->coverage, job->directory,
                                  &data));
    kb_page_allow(&data, ROOM_FOR_SIZES);
    kb_page_sizes_write(&job->sizes, &data);
    kb_page_allow(&data, ROOM_FOR_KERNELS);
    kb_page_kernels_write(&job->kernels, &data);
    kb_page_allow(&data, ROOM_FOR_FINDINGS);
    kb_page_findings_write(&job->findings, &data);
    KB_TRY(kb_page_data_end(&data));
    kb_append_document(page, kb_buffer_text(&data.json.text));
    return page->failed ? kb_out_of_memory() : NULL;
}

static kbundle_error *make_page(kbundle_release *release, const struct kbundle_html_options *given,
                                const char *path, struct kb_buffer *page)
{
    KB_CLEANUP(job_free) struct job job = {release, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct kbundle_html_options *options = &job.options;
    KB_TRY(kb_copy_options(options, sizeof *options, given));
    KB_TRY(kb_copy_verify_options(&job.verify, options->verify, &job.own_policy));
    if (!options->title)
        options->title = kb_page_title(&job.arena, release);
    job.directory = kb_page_directory(&job.arena, release);
    KB_TRY(kb_arena_check(&job.arena));
    if (path && stat(path, &job.old_output) != 0)
        job.old_output = (struct stat){0};
    for (size_t i = 0; i < release->operand_count; i++)
        KB_TRY(check_not_output(&job, release->operands[i]));
    job.coverage.limits = job.verify.policy->coverage.limits;
    kb_page_sizes_init(&job.sizes);
    kb_page_kernels_init(&job.kernels);

    /* A page that lacks a file would mislead, so the first that cannot be checked ends the job. */
    release->options.problem = NULL;
    struct kb_payload_watcher watcher = {see_payload, &job};
    struct kbundle_verify_release_options verify = job.verify;
    verify.take = take_report;
    verify.take_context = &job;
    KB_TRY(kb_verify_release(release, &verify, &watcher));
    return write_page(&job, page);
}

kbundle_error *kbundle_write_html(kbundle_release *release, const char *path,
                                  const struct kbundle_html_options *options)
{
    KB_OUTPUT(output);
    KB_BUFFER(page);
    KB_TRY(kb_output_open(&output, path, KB_WRITE_THROUGH));
    KB_TRY(make_page(release, options, path, &page));
    KB_TRY(kb_output_write(&output, &page));
    return kb_output_commit(&output);
}

kbundle_error *kbundle_write_html_fd(kbundle_release *release, int fd,
                                     const struct kbundle_html_options *options)
{
    KB_BUFFER(page);
    KB_TRY(make_page(release, options, NULL, &page));
    int failure = kb_write_all(fd, page.data, page.size);
    return failure ? kb_system_error("output", "write", failure) : NULL;
}
