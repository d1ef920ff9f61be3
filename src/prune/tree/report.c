/* The report on a tree adds two lists to that on a file: what changed, and what was left and why.
 */
#include "base/result.h"
#include "prune/tree/job.h"

void kb_job_change(struct kb_tree_job *job, struct kb_item *item, enum kb_fate fate,
                   const char *action)
{
    struct kb_arena *arena = &job->pool.arena;
    item->fate = fate;
    item->is_hashed = false;
    KB_PUSH(arena, &job->report.changed,
            (struct kb_changed_file){kb_copy_string(arena, item->name), action, item->size,
                                     fate == KB_GONE ? 0 : item->bytes.size});
}

void kb_job_leave(struct kb_tree_job *job, struct kb_left_file left)
{
    struct kb_arena *arena = &job->pool.arena;
    left.name = kb_copy_string(arena, left.name);
    left.cause = kb_copy_string(arena, left.cause);
    KB_PUSH(arena, &job->report.left, left);
}

void kb_job_take_back(struct kb_tree_job *job, const struct kb_tree_report *earlier)
{
    struct kb_tree_report *report = &job->report;
    report->file_count = earlier->file_count;
    report->changed.count = earlier->changed.count;
    report->left.count = earlier->left.count;
    report->savings.tallies.count = earlier->savings.tallies.count;
    report->savings.forms.count = earlier->savings.forms.count;
    report->savings.stripped = earlier->savings.stripped;
    report->savings.embedded = earlier->savings.embedded;
    report->savings.embedded_size = earlier->savings.embedded_size;
}

static int largest_change_first(const void *a, const void *b)
{
    const struct kb_changed_file *x = a, *y = b;
    int order = kb_compare(y->old_size, x->old_size);
    return order ? order : strcmp(x->name, y->name);
}

static int largest_left_first(const void *a, const void *b)
{
    const struct kb_left_file *x = a, *y = b;
    int order = kb_compare(y->size, x->size);
    return order ? order : strcmp(x->name, y->name);
}

static void describe_changed(struct kb_tree_report *report, kbundle_result *result)
{
    struct kb_changed_file *files = report->changed.items;
    kb_sort(files, report->changed.count, sizeof *files, largest_change_first);
    kbundle_value *list = kb_put_list(result->root, "files");
    for (size_t i = 0; i < report->changed.count; i++) {
        kbundle_value *row = kb_put_map(list, NULL);
        kb_put_string(row, "file", kb_copy_string(&result->arena, files[i].name));
        kb_put_string(row, "action", files[i].action);
        kb_put_unsigned(row, "old_size", files[i].old_size);
        kb_put_unsigned(row, "new_size", files[i].new_size);
    }
}

static void describe_left(struct kb_tree_report *report, kbundle_result *result)
{
    struct kb_left_file *files = report->left.items;
    kb_sort(files, report->left.count, sizeof *files, largest_left_first);
    kbundle_value *list = kb_put_list(result->root, "left");
    for (size_t i = 0; i < report->left.count; i++) {
        kbundle_value *row = kb_put_map(list, NULL);
        kb_put_string(row, "file", kb_copy_string(&result->arena, files[i].name));
        kb_put_string(row, "reason", files[i].reason);
        kb_put_unsigned(row, "size", files[i].size);
        kb_put_string(row, "cause", kb_copy_string(&result->arena, files[i].cause));
    }
}

kbundle_error *kb_job_describe(struct kb_tree_job *job, kbundle_result **result)
{
    if (!result)
        return kb_arena_check(&job->pool.arena);
    KB_TRY(kb_savings_describe(&job->report.savings, job->name, result));
    kb_put_unsigned((*result)->root, "file_count", job->report.file_count);
    describe_changed(&job->report, *result);
    describe_left(&job->report, *result);
    return kb_result_finish(result, NULL);
}
