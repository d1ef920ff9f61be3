/* A report for people. The faults of a rule are followed by what to do about them. */
#include <stdio.h>

#include "cli/verify_report.h"

enum {
    MAX_RUNS = 6
};

void append_whereabouts(struct kb_buffer *text, const struct kbundle_finding *finding)
{
    if (finding->location)
        kb_append_format(text, "%s: ", finding->location);
    if (finding->image)
        kb_append_format(text, "image %zu (%s): ", kbundle_image_index(finding->image),
                         kbundle_image_target(finding->image));
    if (finding->offset != KBUNDLE_NO_OFFSET)
        kb_append_format(text, "offset 0x%" PRIx64 ": ", finding->offset);
}

/* Appends ascending numbers as ranges, as in "0-3, 7". */
static void append_runs(struct kb_buffer *text, const size_t *numbers, size_t count)
{
    for (size_t first = 0, end, runs = 0; first < count; first = end) {
        for (end = first + 1; end < count && numbers[end] == numbers[end - 1] + 1;)
            end++;
        if (++runs > MAX_RUNS) {
            kb_append_text(text, ", ...");
            return;
        }
        kb_append_format(text, "%s%zu", first ? ", " : "", numbers[first]);
        if (end > first + 1)
            kb_append_format(text, "-%zu", numbers[end - 1]);
    }
}

static void append_repeats(struct kb_buffer *text, const struct kb_merged_fault *fault)
{
    kb_append_format(text, " (%zu times", fault->count);
    if (fault->file_count > 1) {
        kb_append_format(text, ", in %zu files: also", fault->file_count);
        for (size_t i = 1; i < kb_min(fault->file_count, KB_MAX_NAMED_FILES); i++)
            kb_append_format(text, "%s %s", i > 1 ? "," : "", fault->files[i]);
        kb_append_text(text, fault->file_count > KB_MAX_NAMED_FILES ? ", ..." : "");
    } else if (fault->bundles.count) {
        kb_append_format(text, ", in bundle%s ", kb_plural(fault->bundles.count));
        append_runs(text, fault->bundles.items, fault->bundles.count);
    }
    kb_append_text(text, ")");
}

static void print_groups(struct cli *cli, const struct kb_merged_findings *merged)
{
    for (size_t i = 0; i < merged->groups.count; i++) {
        const struct kb_finding_group *group = &merged->groups.items[i];
        for (size_t j = 0; j < group->faults.count; j++) {
            const struct kb_merged_fault *fault = &group->faults.items[j];
            KB_BUFFER(repeats);
            if (fault->count > 1)
                append_repeats(&repeats, fault);
            if (repeats.failed)
                cli->arena.failure = KBUNDLE_ERROR_MEMORY;
            print_line(cli, "%s: %s%s: %s [%s]%s", fault->files[0], fault->place,
                       severity_name(group->severity), fault->message, group->rule,
                       kb_buffer_text(&repeats));
        }
        if (group->hidden)
            print_line(cli, "    ... and %zu more; --all shows each", group->hidden);
        print_line(cli, "    %s", group->advice);
    }
}

static void add_report(struct kb_arena *arena, struct kb_merged_findings *merged,
                       const kbundle_report *result, const char *origin)
{
    merged->append_place = append_whereabouts;
    kb_merge_next_file(merged);
    const struct kbundle_finding *finding;
    for (size_t i = 0; (finding = kbundle_report_finding(result, i)); i++)
        kb_merge_finding(arena, merged, finding, finding->file ? finding->file : origin);
}

/* With --all nothing is merged, so each file's findings can be printed at once. */
static void add(struct cli *cli, struct tally *tally, const kbundle_report *result,
                const char *origin)
{
    if (option_value(cli, "all")) {
        KB_ARENA(arena);
        struct kb_merged_findings own = {.keeps_each = true};
        add_report(&arena, &own, result, origin);
        report(cli, kb_arena_check(&arena));
        if (!arena.failure)
            print_groups(cli, &own);
        return;
    }
    add_report(&cli->arena, &tally->merged, result, origin);
}

static void end(struct cli *cli, const struct tally *tally)
{
    if (!cli->arena.failure) {
        print_groups(cli, &tally->merged);
        report(cli, kb_arena_check(&cli->arena));
    }
    if (!tally->files && cli->status == STATUS_TROUBLE)
        return;
    /* This needs no memory, so that nothing can fail once "ok" has been said. */
    printf("%s: %zu image%s in %zu file%s, %zu error%s, %zu warning%s",
           cli->status == STATUS_YES ? "ok" : "FAILED", tally->images, kb_plural(tally->images),
           tally->files, kb_plural(tally->files), tally->errors, kb_plural(tally->errors),
           tally->warnings, kb_plural(tally->warnings));
    if (tally->waived)
        printf(", %zu waived", tally->waived);
    puts(searches(cli) ? "" : "; embedded code was not searched for");
}

const struct report_form text_report = {NULL, add, end};
