/* A report for people. The repeats of a fault, in one file or in many, are one entry, and the
 * entries of a rule are followed by what to do about them. */
#include <stdio.h>

#include "base/map.h"
#include "cli/verify_report.h"

enum {
    MAX_ENTRIES_OF_RULE = 10, /* that one file may add */
    MAX_RUNS = 6,
    MAX_FILE_NAMES = 3,
};

struct entry {
    const char *line; /* of the first finding */
    size_t count, file_count;
    const char *files[MAX_FILE_NAMES], *last_file;
    KB_VECTOR(size_t) bundles; /* of the first file */
};

/* The findings that have one rule, severity and advice. */
struct group {
    const char *advice;
    KB_VECTOR(struct entry) entries;
    struct kb_map by_fault;
    size_t first_of_report; /* the first entry that the current report has added */
    size_t hidden;
};

struct merged_findings {
    KB_VECTOR(struct group) groups;
    struct kb_map by_key;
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

static const char *line_of(struct kb_arena *arena, const struct kbundle_finding *finding,
                           const char *file)
{
    KB_BUFFER(line);
    kb_append_format(&line, "%s: ", file);
    append_whereabouts(&line, finding);
    kb_append_format(&line, "%s: %s [%s]", severity_name(finding), finding->message, finding->rule);
    return kb_copy_buffer(arena, &line);
}

static void append_repeats(struct kb_buffer *text, const struct entry *entry)
{
    kb_append_format(text, " (%zu times", entry->count);
    if (entry->file_count > 1) {
        kb_append_format(text, ", in %zu files: also", entry->file_count);
        for (size_t i = 1; i < kb_min(entry->file_count, MAX_FILE_NAMES); i++)
            kb_append_format(text, "%s %s", i > 1 ? "," : "", entry->files[i]);
        kb_append_text(text, entry->file_count > MAX_FILE_NAMES ? ", ..." : "");
    } else if (entry->bundles.count) {
        kb_append_format(text, ", in bundle%s ", kb_plural(entry->bundles.count));
        append_runs(text, entry->bundles.items, entry->bundles.count);
    }
    kb_append_text(text, ")");
}

static void print_groups(struct cli *cli, const struct merged_findings *merged)
{
    for (size_t i = 0; i < merged->groups.count; i++) {
        const struct group *group = &merged->groups.items[i];
        for (size_t j = 0; j < group->entries.count; j++) {
            const struct entry *entry = &group->entries.items[j];
            KB_BUFFER(repeats);
            if (entry->count > 1)
                append_repeats(&repeats, entry);
            if (repeats.failed)
                cli->arena.failure = KBUNDLE_ERROR_MEMORY;
            print_line(cli, "%s%s", entry->line, kb_buffer_text(&repeats));
        }
        if (group->hidden)
            print_line(cli, "    ... and %zu more; --all shows each", group->hidden);
        print_line(cli, "    %s", group->advice);
    }
}

/* Errors and warnings are kept apart, so that the one never hides the other. */
static struct group *group_of(struct kb_arena *arena, struct merged_findings *merged,
                              const struct kbundle_finding *finding)
{
    KB_BUFFER(key);
    kb_append_format(&key, "%s %u %s", finding->rule, finding->severity, finding->advice);
    size_t index = kb_map_find(&merged->by_key, kb_buffer_text(&key));
    if (index == KB_MISSING) {
        index =
            kb_map_add(arena, &merged->by_key, kb_copy_buffer(arena, &key), merged->groups.count);
        KB_PUSH(arena, &merged->groups,
                (struct group){.advice = kb_copy_string(arena, finding->advice)});
    }
    return index < merged->groups.count ? &merged->groups.items[index] : NULL;
}

static void count_repeat(struct kb_arena *arena, struct entry *entry, const char *file,
                         size_t bundle)
{
    entry->count++;
    if (!kb_equal(entry->last_file, file)) {
        entry->last_file = kb_copy_string(arena, file);
        if (entry->file_count < MAX_FILE_NAMES)
            entry->files[entry->file_count] = entry->last_file;
        entry->file_count++;
    }
    if (entry->file_count == 1 && bundle != KBUNDLE_NO_BUNDLE &&
        (!entry->bundles.count || entry->bundles.items[entry->bundles.count - 1] != bundle))
        KB_PUSH(arena, &entry->bundles, bundle);
}

static void add_finding(struct kb_arena *arena, struct group *group,
                        const struct kbundle_finding *finding, const char *file, bool merges)
{
    size_t index = kb_map_find(&group->by_fault, finding->fault);
    if (index == KB_MISSING) {
        index = group->entries.count;
        if (merges && index - group->first_of_report >= MAX_ENTRIES_OF_RULE) {
            group->hidden++;
            return;
        }
        if (merges)
            kb_map_add(arena, &group->by_fault, kb_copy_string(arena, finding->fault), index);
        KB_PUSH(arena, &group->entries, (struct entry){.line = line_of(arena, finding, file)});
    }
    if (index < group->entries.count)
        count_repeat(arena, &group->entries.items[index], file, finding->bundle);
}

static void add_report(struct kb_arena *arena, struct merged_findings *merged,
                       const kbundle_report *result, const char *origin, bool merges)
{
    for (size_t i = 0; i < merged->groups.count; i++)
        merged->groups.items[i].first_of_report = merged->groups.items[i].entries.count;
    const struct kbundle_finding *finding;
    for (size_t i = 0; (finding = kbundle_report_finding(result, i)); i++) {
        const char *file = finding->file ? finding->file : origin ? origin : "kbundle";
        struct group *group = group_of(arena, merged, finding);
        if (group)
            add_finding(arena, group, finding, file, merges);
    }
}

/* With --all nothing is merged, so each file's findings can be printed at once. */
static void add(struct cli *cli, struct tally *tally, const kbundle_report *result,
                const char *origin)
{
    if (option_value(cli, "all")) {
        KB_ARENA(arena);
        struct merged_findings own = {0};
        add_report(&arena, &own, result, origin, false);
        report(cli, kb_arena_check(&arena));
        if (!arena.failure)
            print_groups(cli, &own);
        return;
    }
    if (!tally->merged)
        tally->merged = KB_NEW(&cli->arena, struct merged_findings, 1);
    if (tally->merged)
        add_report(&cli->arena, tally->merged, result, origin, true);
}

static void end(struct cli *cli, const struct tally *tally)
{
    if (tally->merged && !cli->arena.failure) {
        print_groups(cli, tally->merged);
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
