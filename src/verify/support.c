/* --supports turns the cells of the coverage table into findings. A file that is a row by itself
 * gets its own at once. Those of per-GPU files must wait until all files have been seen. */
#include "base/text.h"
#include "verify/checks.h"

enum {
    MAX_NAME_LENGTH = 120, /* The mangled names of templates can run to pages. */
};

static const char *list_row_targets(const struct kb_coverage_row *row, enum kb_vendor vendor,
                                    struct kb_arena *arena)
{
    KB_VECTOR(const struct kb_offer *) offers = {0};
    for (size_t i = 0; i < row->parts.count; i++) {
        const struct kb_coverage_part *part = &row->parts.items[i];
        for (size_t j = 0; j < part->alternatives.count; j++) {
            const struct kb_offerings *bundles = &part->alternatives.items[j].bundles;
            for (size_t k = 0; k < bundles->count; k++) {
                struct kb_offers own = bundles->items[k].offers;
                for (size_t n = 0; n < own.count; n++) {
                    if (kb_vendor_of(&own.items[n]->label) == vendor)
                        KB_PUSH(arena, &offers, own.items[n]);
                }
            }
        }
    }
    return kb_list_targets((struct kb_offers){offers.items, offers.count}, arena);
}

static void describe_partial(struct kb_buffer *text, const struct kb_verdict *verdict,
                             const char *device)
{
    size_t missing = verdict->missing_count;
    kb_append_format(text, "%zu of %zu %s %s nothing that %s can run", missing,
                     missing + verdict->native_count + verdict->jit_count,
                     verdict->missing_part ? "sets of alternatives" : "bundles",
                     missing == 1 ? "has" : "have", device);
    if (verdict->missing_part)
        kb_append_format(text, "%s%s", missing == 1 ? ": " : ", such as ", verdict->missing_part);
    const struct kb_sample *kernels = &verdict->missing_kernels;
    for (size_t i = 0; i < kernels->count; i++) {
        const char *name = i + 1 < KB_SAMPLE_SIZE ? kernels->names[i] : "...";
        kb_append_format(text, "%s%.*s%s", i ? ", " : "; it lacks the kernels ", MAX_NAME_LENGTH,
                         name, strlen(name) > MAX_NAME_LENGTH ? "..." : "");
    }
}

static void report_cell(const struct kb_coverage *coverage, size_t row, size_t column,
                        struct kb_findings *findings)
{
    struct kb_verdict verdict = kb_coverage_verdict(coverage, row, column);
    if (!verdict.missing_count && !verdict.doubt)
        return;
    KB_ARENA(scratch);
    KB_BUFFER(text);
    const struct kb_coverage_row *own = &coverage->rows.items[row];
    struct kb_target device = kb_coverage_device(coverage, column);
    const char *name = kb_describe_device(&scratch, coverage->columns.items[column].name, &device);
    if (verdict.cell == KB_CELL_NONE)
        kb_append_format(&text, "no bundle has anything that %s can run; the targets are %s", name,
                         list_row_targets(own, kb_vendor_of(&device), &scratch));
    else if (verdict.cell == KB_CELL_PARTIAL)
        describe_partial(&text, &verdict, name);
    else
        kb_append_format(&text, "%s is not sure to run all the code, since %s", name,
                         verdict.doubt);
    const char *message = kb_copy_buffer(&scratch, &text);
    struct kbundle_finding *finding = kb_add_finding(
        findings, KB_RULE_MISSING_TARGET,
        verdict.cell == KB_CELL_NONE ? KBUNDLE_SEVERITY_ERROR : KBUNDLE_SEVERITY_WARNING, NULL,
        "%s", message ? message : "");
    if (finding)
        finding->file = kb_copy_string(&findings->arena, own->name);
    kb_findings_inherit_failure(findings, &scratch);
}

static void report_row(const struct kb_coverage *coverage, size_t row, struct kb_findings *findings)
{
    for (size_t column = 0; column < coverage->columns.count; column++)
        report_cell(coverage, row, column, findings);
}

/* An archive calls the bundles of a library NAME#0, NAME#1 and so on. */
static kbundle_error *note_split_code(kbundle_policy *policy, const kbundle_file *file)
{
    struct kb_arena *arena = &policy->pool.arena;
    if (file->root.name_in_archive)
        KB_PUSH(arena, &policy->split_libraries,
                (struct kb_split_library){kb_copy_string(arena, kbundle_file_name(file)),
                                          kb_copy_string(arena, file->root.name_in_archive)});
    for (size_t i = 0; i < file->images.count; i++) {
        const kbundle_image *image = file->images.items[i];
        if (!(image->container->traits & KB_SPANS_FILES))
            continue;
        const char *number = strrchr(image->id, '#');
        size_t length = number ? (size_t)(number - image->id) : strlen(image->id);
        if (kb_map_get(&policy->archived_names, image->id, length) == KB_MISSING)
            kb_set_add(arena, &policy->archived_names, kb_copy(arena, image->id, length));
    }
    return kb_arena_check(arena);
}

/* The archives may be in another package, so this is no error. */
static void report_split_libraries(const kbundle_policy *policy, const char *device,
                                   struct kb_findings *findings)
{
    for (size_t i = 0; i < policy->split_libraries.count; i++) {
        struct kb_split_library library = policy->split_libraries.items[i];
        if (kb_set_has(&policy->archived_names, library.name))
            continue;
        struct kbundle_finding *finding = kb_add_finding(
            findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_WARNING, NULL,
            "its code for %s would be in a kpack archive, but none in the release has %s", device,
            library.name);
        if (finding) {
            finding->file = kb_copy_string(&findings->arena, library.file);
            finding->advice = "Verify the archives in the same run.";
        }
    }
}

kbundle_error *kb_check_support(const struct kb_verification *job, struct kb_survey *survey,
                                struct kb_findings *findings)
{
    struct kb_coverage *coverage = &job->policy->coverage;
    const kb_names **kernels = KB_NEW(&survey->arena, const kb_names *, survey->all.count);
    if (!kernels)
        return kb_arena_error(&survey->arena);
    for (size_t i = 0; i < job->count; i++)
        kernels[job->images[i]->index] = job->checked[i].kernels;
    KB_TRY(note_split_code(job->policy, job->file));
    size_t row = coverage->rows.count;
    KB_TRY(kb_coverage_add_survey(coverage, survey, kernels));
    if (row < coverage->rows.count && !coverage->rows.items[row].is_shared)
        report_row(coverage, row, findings);
    return NULL;
}

void kb_conclude_support(const kbundle_policy *policy, struct kb_findings *findings)
{
    const struct kb_coverage *coverage = &policy->coverage;
    for (size_t row = 0; row < coverage->rows.count; row++) {
        if (coverage->rows.items[row].is_shared)
            report_row(coverage, row, findings);
    }
    if (!policy->saw_device_code && policy->demands[KB_ALLOW_EMPTY])
        return;
    for (size_t column = 0; column < coverage->columns.count; column++) {
        const struct kb_coverage_column *own = &coverage->columns.items[column];
        if (kb_vendor_of(&own->device) == KB_VENDOR_AMD)
            report_split_libraries(policy, own->name, findings);
        size_t row = 0;
        while (row < coverage->rows.count &&
               kb_coverage_verdict(coverage, row, column).cell == KB_CELL_EMPTY)
            row++;
        if (row == coverage->rows.count)
            kb_add_finding(findings, KB_RULE_MISSING_TARGET, KBUNDLE_SEVERITY_ERROR, NULL,
                           "no %s code was found, and so nothing that %s can run",
                           kb_vendor_name(kb_vendor_of(&own->device)), own->name);
    }
}
