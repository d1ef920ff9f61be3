/* A report for people: the repeats of a fault are one entry, and each rule says what to do. */
#include <stdio.h>

#include "base/map.h"
#include "cli/verify_report.h"

enum {
    MAX_ENTRIES_OF_RULE = 10, /* in one file */
    MAX_RUNS = 6,
};

struct entry {
    const struct kbundle_finding *first;
    size_t count;
    KB_VECTOR(size_t) bundles;
};

struct rule_entries {
    KB_VECTOR(struct entry) entries;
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

static void print_entry(struct cli *cli, const struct entry *entry, const char *origin)
{
    const struct kbundle_finding *finding = entry->first;
    const char *file = finding->file ? finding->file : origin;
    KB_BUFFER(line);
    kb_append_format(&line, "%s: ", file ? file : "kbundle");
    append_whereabouts(&line, finding);
    kb_append_format(&line, "%s: %s [%s]", severity_name(finding), finding->message, finding->rule);
    if (entry->count > 1) {
        kb_append_format(&line, " (%zu times", entry->count);
        if (entry->bundles.count)
            kb_append_format(&line, ", in bundle%s ", kb_plural(entry->bundles.count));
        append_runs(&line, entry->bundles.items, entry->bundles.count);
        kb_append_text(&line, ")");
    }
    if (line.failed)
        cli->arena.failure = KBUNDLE_ERROR_MEMORY;
    print_line(cli, "%s", kb_buffer_text(&line));
}

static void count_finding(struct kb_arena *arena, struct rule_entries *rule,
                          struct kb_map *by_fault, const char *key,
                          const struct kbundle_finding *finding)
{
    size_t index =
        key ? kb_map_add(arena, by_fault, key, rule->entries.count) : rule->entries.count;
    if (index == rule->entries.count)
        KB_PUSH(arena, &rule->entries, (struct entry){.first = finding});
    if (index >= rule->entries.count)
        return;
    struct entry *entry = &rule->entries.items[index];
    entry->count++;
    if (finding->bundle != KBUNDLE_NO_BUNDLE &&
        (!entry->bundles.count ||
         entry->bundles.items[entry->bundles.count - 1] != finding->bundle))
        KB_PUSH(arena, &entry->bundles, finding->bundle);
}

static void print_rule(struct cli *cli, const struct rule_entries *rule, const char *origin)
{
    size_t most = option_value(cli, "all") ? SIZE_MAX : MAX_ENTRIES_OF_RULE, hidden = 0;
    for (size_t i = 0; i < rule->entries.count; i++) {
        if (i < most)
            print_entry(cli, &rule->entries.items[i], origin);
        else
            hidden += rule->entries.items[i].count;
    }
    if (hidden)
        print_line(cli, "    ... and %zu more; --all shows each", hidden);
    print_line(cli, "    %s", rule->entries.items[0].first->advice);
}

static void add(struct cli *cli, const kbundle_report *result, const char *origin)
{
    KB_ARENA(arena);
    KB_VECTOR(struct rule_entries) rules = {0};
    struct kb_map by_rule = {0}, by_fault = {0};
    bool merges = !option_value(cli, "all");
    const struct kbundle_finding *finding;
    for (size_t i = 0; (finding = kbundle_report_finding(result, i)); i++) {
        /* Errors and warnings are kept apart, so that the one never hides the other. */
        const char *rule = kb_sprintf(&arena, "%s %u", finding->rule, finding->severity);
        size_t index = kb_map_add(&arena, &by_rule, rule, rules.count);
        if (index == rules.count)
            KB_PUSH(&arena, &rules, (struct rule_entries){0});
        const char *key = merges ? kb_sprintf(&arena, "%zu %s\n%s", index,
                                              finding->file ? finding->file : "", finding->fault)
                                 : NULL;
        if (index < rules.count)
            count_finding(&arena, &rules.items[index], &by_fault, key, finding);
    }
    report(cli, kb_arena_check(&arena));
    for (size_t i = 0; i < rules.count && !arena.failure; i++)
        print_rule(cli, &rules.items[i], origin);
}

static void end(struct cli *cli, const struct tally *tally)
{
    if (!tally->files && cli->status == STATUS_TROUBLE)
        return;
    /* This needs no memory, so that nothing can fail once "ok" has been said. */
    printf("%s: %zu image%s in %zu file%s, %zu error%s, %zu warning%s",
           cli->status == STATUS_YES ? "ok" : "FAILED", tally->images, kb_plural(tally->images),
           tally->files, kb_plural(tally->files), tally->errors, kb_plural(tally->errors),
           tally->warnings, kb_plural(tally->warnings));
    if (tally->waived)
        printf(", %zu waived", tally->waived);
    putchar('\n');
}

const struct report_form text_report = {NULL, add, end};
