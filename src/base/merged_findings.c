#include "base/merged_findings.h"

enum {
    MAX_FAULTS_OF_FILE = 10 /* in one group */
};

/* Errors and warnings are kept apart, so that the one never hides the other. */
static struct kb_finding_group *group_of(struct kb_arena *arena, struct kb_merged_findings *merged,
                                         const struct kbundle_finding *finding)
{
    KB_BUFFER(key);
    kb_append_format(&key, "%s %u %s", finding->rule, finding->severity, finding->advice);
    size_t index = kb_map_find(&merged->by_key, kb_buffer_text(&key));
    if (index == KB_MISSING) {
        index =
            kb_map_add(arena, &merged->by_key, kb_copy_buffer(arena, &key), merged->groups.count);
        KB_PUSH(arena, &merged->groups,
                (struct kb_finding_group){.rule = kb_copy_string(arena, finding->rule),
                                          .advice = kb_copy_string(arena, finding->advice),
                                          .severity = finding->severity});
    }
    return index < merged->groups.count ? &merged->groups.items[index] : NULL;
}

static void count_repeat(struct kb_arena *arena, struct kb_merged_fault *fault, const char *file,
                         size_t bundle)
{
    fault->count++;
    if (!kb_equal(fault->last_file, file)) {
        fault->last_file = kb_copy_string(arena, file);
        if (fault->file_count < KB_MAX_NAMED_FILES)
            fault->files[fault->file_count] = fault->last_file;
        fault->file_count++;
    }
    if (fault->file_count == 1 && bundle != KBUNDLE_NO_BUNDLE &&
        (!fault->bundles.count || fault->bundles.items[fault->bundles.count - 1] != bundle))
        KB_PUSH(arena, &fault->bundles, bundle);
}

void kb_merge_next_file(struct kb_merged_findings *merged)
{
    for (size_t i = 0; i < merged->groups.count; i++)
        merged->groups.items[i].first_of_file = merged->groups.items[i].faults.count;
}

void kb_merge_finding(struct kb_arena *arena, struct kb_merged_findings *merged,
                      const struct kbundle_finding *finding, const char *file)
{
    struct kb_finding_group *group = group_of(arena, merged, finding);
    if (!group)
        return;
    group->count++;
    size_t index = kb_map_find(&group->by_fault, finding->fault);
    if (index == KB_MISSING) {
        index = group->faults.count;
        if (!merged->keeps_each && index - group->first_of_file >= MAX_FAULTS_OF_FILE) {
            group->hidden++;
            return;
        }
        if (!merged->keeps_each)
            kb_map_add(arena, &group->by_fault, kb_copy_string(arena, finding->fault), index);
        KB_BUFFER(place);
        merged->append_place(&place, finding);
        KB_PUSH(arena, &group->faults,
                (struct kb_merged_fault){.place = kb_copy_buffer(arena, &place),
                                         .message = kb_copy_string(arena, finding->message)});
    }
    if (index < group->faults.count)
        count_repeat(arena, &group->faults.items[index], file, finding->bundle);
}
