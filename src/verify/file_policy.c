/* What a policy asks of each bundle, and of the file as a whole. */
#include "verify/checks.h"

/* How many names a message lists. */
enum {
    MAX_KERNELS = 3,
};

/* The kernels of one target, which in a SYCL bundle are spread over many images. */
struct target {
    const char *name;
    struct kb_map kernels;
    bool is_unknown;
};

static void report_lacking(const struct target *target, const kb_names *all,
                           const kbundle_image *image, struct kb_findings *findings)
{
    size_t lacking = all->count - target->kernels.count, listed = 0;
    if (target->is_unknown || lacking == 0)
        return;
    KB_BUFFER(names);
    for (size_t i = 0; i < all->count && listed <= MAX_KERNELS; i++) {
        if (!kb_set_has(&target->kernels, all->items[i]))
            kb_append_item(&names, ++listed > MAX_KERNELS ? "..." : all->items[i]);
    }
    kb_add_bundle_finding(findings, KB_RULE_KERNEL_PARITY, image,
                          "has %zu kernel%s for other targets but not for %s: %s", lacking,
                          kb_plural(lacking), target->name, kb_buffer_text(&names));
}

static void check_parity(const struct kb_verification *job, size_t first, size_t end,
                         struct kb_findings *findings)
{
    KB_ARENA(scratch);
    KB_VECTOR(struct target) targets = {0};
    struct kb_map by_name = {0}, seen = {0};
    kb_names all = {0};
    for (size_t i = first; i < end; i++) {
        const kb_names *kernels = job->checked[i].kernels;
        size_t index = kb_map_add(&scratch, &by_name, job->images[i]->target, targets.count);
        if (index == targets.count)
            KB_PUSH(&scratch, &targets, (struct target){.name = job->images[i]->target});
        if (index >= targets.count)
            break;
        targets.items[index].is_unknown |= !kernels;
        for (size_t k = 0; kernels && k < kernels->count; k++) {
            kb_set_add(&scratch, &targets.items[index].kernels, kernels->items[k]);
            if (kb_set_add(&scratch, &seen, kernels->items[k]))
                KB_PUSH(&scratch, &all, kernels->items[k]);
        }
    }
    for (size_t i = 0; i < targets.count && !scratch.failure; i++)
        report_lacking(&targets.items[i], &all, job->images[first], findings);
    kb_findings_inherit_failure(findings, &scratch);
}

static void check_bundle(const struct kb_verification *job, size_t first, size_t end,
                         struct kb_findings *findings)
{
    uint64_t ceiling = job->policy->ceilings[KB_MAX_CCOB_VERSION], version = 0;
    for (size_t i = first; i < end; i++) {
        for (const struct kb_place *place = job->images[i]->place; place; place = place->parent)
            version = kb_max(version, place->facts.ccob_version);
    }
    if (version > ceiling)
        kb_add_bundle_finding(findings, KB_RULE_CCOB_VERSION, job->images[first],
                              "is compressed in version %" PRIu64 ", over the limit of %" PRIu64,
                              version, ceiling);
    if (job->policy->demands[KB_SAME_KERNELS])
        check_parity(job, first, end, findings);
}

static void compare_with_baseline(struct kb_verification *job, struct kb_findings *findings)
{
    const struct kb_digest **digests =
        KB_NEW(&job->arena, const struct kb_digest *, job->file->images.count);
    for (size_t i = 0; digests && i < job->count; i++)
        digests[job->images[i]->index] = job->checked[i].digest;
    if (digests)
        kb_baseline_compare(&job->policy->baseline, job->file, digests, findings);
    kb_findings_inherit_failure(findings, &job->arena);
}

void kb_apply_file_policy(struct kb_verification *job, struct kb_findings *findings)
{
    uint64_t size = kbundle_file_size(job->file), ceiling = job->policy->ceilings[KB_MAX_FILE_SIZE];
    if (job->count && size > ceiling)
        kb_add_finding(findings, KB_RULE_SIZE_BUDGET, KBUNDLE_SEVERITY_ERROR, NULL,
                       "the file's size is %" PRIu64 ", over the limit of %" PRIu64, size, ceiling);
    for (size_t first = 0, end; first < job->count; first = end) {
        end = kb_bundle_end(job->images, job->count, first);
        check_bundle(job, first, end, findings);
    }
    if (job->policy->baseline.path)
        compare_with_baseline(job, findings);
}
