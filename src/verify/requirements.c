/*
 * --require and --require-any: whether a device has something to run.
 *
 * Mostly each bundle answers for itself. CUDA's device link is the exception, as its result and its
 * inputs are separate bundles. The result serves the GPUs that it was linked for. For a later GPU,
 * the driver compiles the PTX of the inputs and links them again.
 *
 * A library chooses among its embedded code by itself. So all of it that is of the device's vendor
 * answers as one bundle, and the rest is passed over.
 */
#include <limits.h>

#include "payload/blank.h"
#include "verify/checks.h"

enum {
    MAX_TARGETS = 12, /* How many a message lists. */
};

enum role {
    BY_ITSELF,
    PASSED_OVER, /* It neither serves nor fails a device. */
    EMBEDDED,
    LINK_INPUT,
    LINK_RESULT,
};

struct bundle {
    struct kb_images images;
    enum role role;
};

/* All bundles of the file: a selector must not hide the one that lacks a device. */
struct survey {
    struct kb_arena arena;
    const kbundle_image **images; /* Some are copies, which know more than their labels. */
    struct bundle *bundles;
    size_t bundle_count;
    size_t empty_count; /* Bundles without an image, but for those of device links. */
    bool allows_empty;
    bool needs_relink; /* The file is linked, and its device links have produced no code. */
};

static void survey_free(struct survey *survey)
{
    kb_arena_free(&survey->arena);
}

static void replace(struct survey *survey, const kbundle_image *image)
{
    kbundle_image *copy = KB_NEW(&survey->arena, kbundle_image, 1);
    if (copy && image->target) {
        *copy = *image;
        survey->images[image->index] = copy;
    }
}

static void set_cannot_run(struct survey *survey, const kbundle_image *image, bool cannot_run)
{
    kbundle_image copy = *image;
    copy.cannot_run = cannot_run;
    if (cannot_run != image->cannot_run)
        replace(survey, &copy);
}

/* Adds what only decoding could tell. */
static void refine(struct survey *survey, const struct kb_verification *job, size_t index)
{
    const kbundle_image *image = job->images[index];
    const struct kb_summary *summary = &job->summaries[index];
    kbundle_image copy = *image;
    copy.cannot_run = kb_is_stranded(job, index);
    if (copy.format == KBUNDLE_FORMAT_UNSTATED)
        copy.format = summary->format;
    struct kb_target target = kb_label_parse(image->triple, image->target);
    if (kb_target_narrow(&target, &summary->target))
        copy.target = kb_target_text(&survey->arena, &target);
    if (copy.cannot_run != image->cannot_run || copy.format != image->format ||
        copy.target != image->target)
        replace(survey, &copy);
}

static bool can_any_run(struct kb_images images)
{
    for (size_t i = 0; i < images.count; i++) {
        if (!images.items[i]->cannot_run)
            return true;
    }
    return false;
}

/* A link for a GPU that no object was compiled for leaves a blank cubin. */
static kbundle_error *note_result(struct survey *survey, struct bundle *bundle)
{
    bundle->role = LINK_RESULT;
    survey->needs_relink = false;
    for (size_t i = 0; i < bundle->images.count; i++) {
        bool is_blank;
        KB_TRY(kb_check_blank((struct kb_images){&bundle->images.items[i], 1}, &is_blank));
        if (is_blank)
            set_cannot_run(survey, bundle->images.items[i], true);
    }
    return NULL;
}

static void note_input(struct survey *survey, struct bundle *bundle)
{
    bundle->role = LINK_INPUT;
    for (size_t i = 0; i < bundle->images.count; i++)
        set_cannot_run(survey, bundle->images.items[i], false);
}

/* NVIDIA's libraries have relocatable cubins beside their loadable ones, for their own use. */
static bool is_leftover(struct kb_images bundle)
{
    const kbundle_image *first = bundle.items[0];
    return (first->container->traits & KB_KEEPS_LINK_INPUTS) && !can_any_run(bundle) &&
           (first->stage != KB_STAGE_LINK_INPUT || kb_is_link_input(first));
}

static kbundle_error *assign_roles(struct survey *survey, const struct kb_verification *job)
{
    struct kb_images rest = {survey->images, job->file->images.count};
    bool has_loadable_code = false;
    for (size_t i = 0; i < rest.count; i++)
        has_loadable_code |= !rest.items[i]->cannot_run && !rest.items[i]->is_embedded;
    while (rest.count) {
        struct bundle *bundle = &survey->bundles[survey->bundle_count++];
        bundle->images = kb_take_bundle(&rest);
        bool is_blank;
        KB_TRY(kb_check_blank(bundle->images, &is_blank));
        if (!is_blank && bundle->images.items[0]->is_embedded)
            bundle->role = EMBEDDED;
        else if (!is_blank && job->links.count && kb_is_link_input(bundle->images.items[0]))
            note_input(survey, bundle);
        else if (is_blank || (has_loadable_code && is_leftover(bundle->images)))
            bundle->role = PASSED_OVER;
    }
    for (size_t i = 0; i < job->links.count; i++) {
        struct kb_images result = job->links.items[i]->images;
        struct bundle *bundle = result.count ? &survey->bundles[result.items[0]->bundle] : NULL;
        if (bundle && bundle->role == BY_ITSELF)
            KB_TRY(note_result(survey, bundle));
        else if (!bundle && survey->empty_count)
            survey->empty_count--;
    }
    return kb_arena_check(&survey->arena);
}

static kbundle_error *take_survey(struct survey *survey, const struct kb_verification *job)
{
    const kbundle_file *file = job->file;
    survey->images = KB_NEW(&survey->arena, const kbundle_image *, file->images.count);
    survey->bundles = KB_NEW(&survey->arena, struct bundle, file->bundle_count);
    if (!survey->images || !survey->bundles)
        return kb_arena_error(&survey->arena);
    survey->empty_count = file->empty_bundle_count;
    survey->needs_relink = file->root.is_linked;
    for (size_t i = 0; i < file->images.count; i++)
        survey->images[i] = file->images.items[i];
    for (size_t i = 0; i < job->count; i++)
        refine(survey, job, i);
    return assign_roles(survey, job);
}

/* The driver links again if it has PTX to compile, and a cubin or PTX of every other input. */
static struct kb_fit relink_fit(const struct survey *survey, const struct kb_target *device)
{
    struct kb_fit of_ptx = {0}, of_all = {.rank = UINT_MAX};
    for (size_t i = 0; i < survey->bundle_count; i++) {
        if (survey->bundles[i].role != LINK_INPUT)
            continue;
        struct kb_images input = survey->bundles[i].images;
        struct kb_fit best = {0};
        for (size_t j = 0; j < input.count; j++) {
            struct kb_fit fit = kb_device_fit(device, input.items[j]);
            if (input.items[j]->stage != KB_STAGE_LINK_INPUT)
                best = kb_better_fit(best, fit);
            if (input.items[j]->stage == KB_STAGE_PORTABLE)
                of_ptx = kb_better_fit(of_ptx, fit);
        }
        of_all = kb_worse_fit(of_all, best);
    }
    return kb_worse_fit(of_ptx, of_all);
}

static const char *list_targets(struct kb_images images, struct kb_arena *arena)
{
    KB_BUFFER(list);
    struct kb_map seen = {0};
    for (size_t i = 0; i < images.count && seen.count <= MAX_TARGETS; i++) {
        const kbundle_image *image = images.items[i];
        bool is_unlinked = image->cannot_run || kb_is_link_input(image);
        const char *name =
            kb_sprintf(arena, "%s%s", image->target, is_unlinked ? " (unlinked)" : "");
        if (kb_set_add(arena, &seen, name) && name)
            kb_append_item(&list, seen.count > MAX_TARGETS ? "..." : name);
    }
    const char *text = kb_copy_buffer(arena, &list);
    return text ? text : "";
}

static struct kb_images gather_embedded(const struct survey *survey, const struct kb_target *device,
                                        struct kb_arena *arena)
{
    KB_VECTOR(const kbundle_image *) found = {0};
    for (size_t i = 0; i < survey->bundle_count; i++) {
        const struct bundle *bundle = &survey->bundles[i];
        for (size_t j = 0; bundle->role == EMBEDDED && j < bundle->images.count; j++) {
            if (kb_is_of_vendor(device, bundle->images.items[j]))
                KB_PUSH(arena, &found, bundle->images.items[j]);
        }
    }
    return (struct kb_images){found.items, found.count};
}

static void report_embedded(const char *device, struct kb_images images, struct kb_fit fit,
                            struct kb_arena *scratch, struct kb_findings *findings)
{
    if (!fit.rank)
        kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_ERROR, NULL,
                       "the embedded code has nothing that %s can run; it has %s", device,
                       list_targets(images, scratch));
    else if (fit.doubt)
        kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_WARNING, NULL,
                       "the embedded code has nothing that %s is sure to run; it has %s, and %s",
                       device, list_targets(images, scratch), fit.doubt);
}

static void report_bundle(const char *device, struct kb_images bundle, struct kb_fit fit,
                          struct kb_findings *findings)
{
    KB_ARENA(scratch);
    if (!fit.rank) {
        kb_add_bundle_finding(findings, KB_RULE_MISSING_TARGET, bundle.items[0],
                              "has nothing that %s can run; it has %s", device,
                              list_targets(bundle, &scratch));
    } else if (fit.doubt) {
        struct kbundle_finding *finding =
            kb_add_bundle_finding(findings, KB_RULE_MISSING_TARGET, bundle.items[0],
                                  "has nothing that %s is sure to run; it has %s, and %s", device,
                                  list_targets(bundle, &scratch), fit.doubt);
        if (finding)
            finding->severity = KBUNDLE_SEVERITY_WARNING;
    }
    kb_findings_inherit_failure(findings, &scratch);
}

static void report_file(const char *device, struct kb_images images, struct kb_fit fit,
                        struct kb_findings *findings)
{
    KB_ARENA(scratch);
    if (!fit.rank)
        kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_ERROR, NULL,
                       "no bundle has anything that %s can run; the file has %s", device,
                       images.count ? list_targets(images, &scratch)
                                    : "only images that define nothing");
    else if (fit.doubt)
        kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_WARNING, NULL,
                       "no bundle has anything that %s is sure to run; the file has %s, and %s",
                       device, list_targets(images, &scratch), fit.doubt);
    kb_findings_inherit_failure(findings, &scratch);
}

static void check_requirement(const struct kb_requirement *requirement, const struct survey *survey,
                              const kbundle_file *file, struct kb_findings *findings)
{
    struct kb_fit relink = relink_fit(survey, &requirement->device), best = {0};
    KB_ARENA(scratch);
    struct kb_images embedded = gather_embedded(survey, &requirement->device, &scratch);
    bool has_code = embedded.count, has_blanks = false;
    for (size_t i = 0; i < survey->bundle_count; i++) {
        const struct bundle *bundle = &survey->bundles[i];
        has_blanks |= bundle->role == PASSED_OVER && !bundle->images.items[0]->is_embedded;
        if (bundle->role == PASSED_OVER || bundle->role == EMBEDDED)
            continue;
        has_code = true;
        struct kb_fit fit = kb_device_best_fit(&requirement->device, bundle->images);
        if (bundle->role == LINK_RESULT)
            fit = kb_better_fit(fit, relink);
        else if (bundle->role == LINK_INPUT && survey->needs_relink)
            fit = relink;
        /* In a linked file, an input serves only through the result or a new link. */
        if (bundle->role != LINK_INPUT || !file->root.is_linked || survey->needs_relink)
            best = kb_better_fit(best, fit);
        if (requirement->is_for_every_bundle)
            report_bundle(requirement->name, bundle->images, fit, findings);
    }
    struct kb_fit fit = kb_device_best_fit(&requirement->device, embedded);
    best = kb_better_fit(best, fit);
    if (embedded.count && requirement->is_for_every_bundle)
        report_embedded(requirement->name, embedded, fit, &scratch, findings);
    kb_findings_inherit_failure(findings, &scratch);
    /* A file of blanks has no code for any device, and passes only where an empty one would. */
    if (!requirement->is_for_every_bundle && (has_code || (has_blanks && !survey->allows_empty)))
        report_file(requirement->name,
                    (struct kb_images){survey->images, has_code ? file->images.count : 0}, best,
                    findings);
    size_t empty = survey->empty_count;
    if (empty && (requirement->is_for_every_bundle || !has_code))
        kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_ERROR, NULL,
                       "%zu bundle%s no image at all, and so none for %s", empty,
                       empty == 1 ? " has" : "s have", requirement->name);
}

kbundle_error *kb_check_requirements(const struct kb_verification *job, bool allows_empty,
                                     struct kb_findings *findings)
{
    if (!job->policy->requirements.count)
        return NULL;
    KB_CLEANUP(survey_free) struct survey survey = {.allows_empty = allows_empty};
    KB_TRY(take_survey(&survey, job));
    for (size_t i = 0; i < job->policy->requirements.count; i++)
        check_requirement(&job->policy->requirements.items[i], &survey, job->file, findings);
    return NULL;
}
