/* Verifying: what the walk found, then each image by itself, then the images of each bundle. */
#include "base/parallel.h"
#include "container/offload_bundle.h"
#include "container/sycl.h"
#include "model/records.h"
#include "payload/label.h"

struct kbundle_report {
    struct kb_findings findings;
    size_t image_count;
};

struct slot {
    struct kb_findings findings;
    struct kb_summary summary;
};

struct job {
    struct kb_arena arena;
    const kbundle_image **images;
    size_t count;
    struct slot *slots;
};

static void job_free(struct job *job)
{
    for (size_t i = 0; job->slots && i < job->count; i++)
        kb_findings_free(&job->slots[i].findings);
    kb_arena_free(&job->arena);
}

static kbundle_error *check_payload(const kbundle_image *image, struct slot *slot)
{
    KB_HOLD(held, image->payload.bytes);
    KB_TRY(kb_findings_absorb(&slot->findings, KB_RULE_DIGEST, image,
                              kb_content_check(&image->payload, "the payload")));
    KB_PAYLOAD(payload);
    KB_TRY(kb_findings_absorb(&slot->findings, KB_RULE_PAYLOAD, image,
                              kb_payload_read(image->payload.bytes, 0, &payload)));
    if (payload) {
        slot->summary = kb_payload_summary(payload);
        kb_check_label(image, payload, &slot->findings);
    }
    return NULL;
}

static kbundle_error *check_records(const kbundle_image *image)
{
    KB_ARENA(scratch);
    kbundle_image copy = *image;
    return kb_records_read(&scratch, &copy);
}

static kbundle_error *check_image(void *context, size_t index)
{
    struct job *job = context;
    const kbundle_image *image = job->images[index];
    struct kb_findings *findings = &job->slots[index].findings;
    KB_TRY(kb_findings_absorb(findings, KB_RULE_STRUCTURE, image,
                              check_payload(image, &job->slots[index])));
    KB_TRY(kb_findings_absorb(findings, KB_RULE_STRUCTURE, image,
                              kb_content_check(&image->manifest, "the manifest")));
    KB_TRY(kb_findings_absorb(findings, KB_RULE_RECORD, image, check_records(image)));
    kb_check_coherence(image, findings);
    return kb_arena_check(&findings->arena);
}

static void check_bundles(const struct job *job, struct kb_findings *findings)
{
    KB_CLEANUP(kb_sycl_hazards_free) struct kb_sycl_hazards hazards = {0};
    for (size_t i = 0; i < job->count; i++) {
        if (job->images[i]->container == KBUNDLE_CONTAINER_SYCL_OBJECT)
            kb_sycl_note_image(&hazards, job->images[i], &job->slots[i].summary);
    }
    for (size_t i = 0; i < job->count; i++) {
        if (job->images[i]->container == KBUNDLE_CONTAINER_SYCL_OBJECT)
            kb_sycl_check_hazards(&hazards, job->images[i], &job->slots[i].summary, findings);
    }
    /* A SYCL program has many images for one target, each in a bundle of its own. */
    for (size_t first = 0, end; first < job->count; first = end) {
        end = kb_bundle_end(job->images, job->count, first);
        if (job->images[first]->container == KBUNDLE_CONTAINER_OFFLOAD_BUNDLE &&
            !job->images[first]->version)
            kb_check_bundle_targets(job->images + first, end - first, findings);
    }
}

static void take_findings(struct kb_findings *to, const struct kb_findings *from)
{
    for (size_t i = 0; i < from->list.count; i++) {
        struct kbundle_finding finding = from->list.items[i];
        finding.message = kb_copy_string(&to->arena, finding.message);
        finding.location = kb_copy_string(&to->arena, finding.location);
        KB_PUSH(&to->arena, &to->list, finding);
    }
}

static kbundle_error *report_problems(const kbundle_file *file, bool allows_empty,
                                      struct kb_findings *findings)
{
    for (size_t i = 0; i < file->problems.count; i++) {
        const kbundle_error *problem = file->problems.items[i];
        bool is_absent = kbundle_error_code(problem) == KBUNDLE_ERROR_ABSENT;
        if (!kb_error_is_in_input(problem))
            return kb_error_copy(problem);
        if (!is_absent || !allows_empty)
            kb_findings_add_error(findings,
                                  is_absent               ? KB_RULE_NO_DEVICE_CODE
                                  : file->is_bare_payload ? KB_RULE_PAYLOAD
                                                          : KB_RULE_STRUCTURE,
                                  NULL, problem);
    }
    for (size_t i = 0; i < file->checks.count; i++) {
        const struct kb_deferred_check *check = &file->checks.items[i];
        KB_TRY(kb_findings_absorb(findings, KB_RULE_STRUCTURE, NULL,
                                  kb_error_in(check->run(check, findings), NULL, check->location)));
    }
    return NULL;
}

static kbundle_error *select_images(const kbundle_file *file,
                                    const struct kbundle_verify_options *options, struct job *job,
                                    struct kb_findings *findings)
{
    job->images = KB_NEW(&job->arena, const kbundle_image *, file->images.count);
    if (!job->images)
        return kb_arena_error(&job->arena);
    kbundle_error *error = kbundle_select(file, options->selector, job->images, &job->count);
    if (!error || kbundle_error_code(error) != KBUNDLE_ERROR_NO_MATCH)
        return error;
    /* A file that could not be read is not known to be empty. */
    if (!(options->flags & KBUNDLE_VERIFY_ALLOW_EMPTY) && file->problems.count == 0)
        kb_findings_add_error(findings, KB_RULE_NO_DEVICE_CODE, NULL, error);
    kbundle_error_free(error);
    return NULL;
}

static kbundle_error *verify(const kbundle_file *file, const struct kbundle_verify_options *options,
                             kbundle_report *report)
{
    struct kb_findings *findings = &report->findings;
    KB_CLEANUP(job_free) struct job job = {0};
    KB_TRY(report_problems(file, options->flags & KBUNDLE_VERIFY_ALLOW_EMPTY, findings));
    KB_TRY(select_images(file, options, &job, findings));
    job.slots = KB_NEW(&job.arena, struct slot, job.count);
    if (!job.slots)
        return kb_arena_error(&job.arena);
    KB_TRY(kb_parallel_for(job.count, file->pool.options.threads, check_image, &job));
    for (size_t i = 0; i < job.count; i++)
        take_findings(findings, &job.slots[i].findings);
    check_bundles(&job, findings);
    report->image_count = job.count;
    return kb_arena_check(&findings->arena);
}

kbundle_error *kbundle_verify(const kbundle_file *file,
                              const struct kbundle_verify_options *options, kbundle_report **report)
{
    struct kbundle_verify_options own;
    *report = NULL;
    KB_TRY(kb_copy_options(&own, sizeof own, options));
    KB_TRY(kb_check_flags(own.flags, KBUNDLE_VERIFY_ALLOW_EMPTY));
    kbundle_report *result = calloc(1, sizeof *result);
    if (!result)
        return kb_out_of_memory();
    kbundle_error *error = verify(file, &own, result);
    if (error)
        kbundle_report_free(result);
    else
        *report = result;
    return error;
}

size_t kbundle_report_image_count(const kbundle_report *report)
{
    return report->image_count;
}

size_t kbundle_report_finding_count(const kbundle_report *report)
{
    return report->findings.list.count;
}

const struct kbundle_finding *kbundle_report_finding(const kbundle_report *report, size_t index)
{
    return index < report->findings.list.count ? &report->findings.list.items[index] : NULL;
}

void kbundle_report_free(kbundle_report *report)
{
    if (report)
        kb_findings_free(&report->findings);
    free(report);
}
