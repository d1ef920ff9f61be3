/* Decides what becomes of each file of a tree, and then of what refers to it. */
#include "bytes/spool.h"
#include "model/device.h"
#include "prune/prune.h"
#include "prune/save.h"
#include "prune/tree/manifest.h"

/* Damage counts for more than a part that is only of an unknown kind. A file that merely leaves its
 * code out, as a debug file does, has nothing to prune. */
static const kbundle_error *worst_problem(const kbundle_file *file)
{
    const kbundle_error *worst = NULL;
    for (size_t i = 0; i < file->problems.count; i++) {
        enum kbundle_code code = kbundle_error_code(file->problems.items[i]);
        if (code == KBUNDLE_ERROR_DAMAGED || code == KBUNDLE_ERROR_DIGEST)
            return file->problems.items[i];
        if (!worst && (code != KBUNDLE_ERROR_ABSENT || file->images.count))
            worst = file->problems.items[i];
    }
    return worst;
}

static bool is_of_kept_vendor(const struct kb_tree_job *job, const kbundle_file *file,
                              bool counts_embedded)
{
    for (size_t i = 0; i < file->images.count; i++) {
        const kbundle_image *image = file->images.items[i];
        if (image->is_for_host || (image->is_embedded && !counts_embedded))
            continue;
        for (size_t j = 0; j < job->options->keep_count; j++) {
            if (kb_is_of_vendor(&job->devices[j], image) || kb_may_need(&job->devices[j], image))
                return true;
        }
    }
    return !job->options->keep_count;
}

static void leave(struct kb_tree_job *job, const struct kb_item *item, const char *reason)
{
    kb_job_leave(job, (struct kb_left_file){item->name, reason, .size = item->size});
}

static bool has_work(const struct kb_pruning *pruning)
{
    const struct kb_rewriter *rewriter = &pruning->rewriter;
    for (size_t i = 0; i < rewriter->file->images.count; i++) {
        if (!kb_is_kept(rewriter, rewriter->file->images.items[i]))
            return true;
    }
    return rewriter->recoding.compresses || rewriter->recoding.decompresses ||
           rewriter->recoding.ccob_version || (pruning->options->flags & KBUNDLE_PRUNE_STRIP_DEBUG);
}

static kbundle_error *rewrite(struct kb_tree_job *job, struct kb_item *item,
                              struct kb_pruning *pruning)
{
    kbundle_error *error = kb_pruning_plan(pruning);
    /* Such a file is an object, which a link may name, so it is not removed either. */
    if (error && pruning->result.fate == KB_GONE) {
        kbundle_error_free(error);
        return kb_unsupported(pruning->file->range, KBUNDLE_NO_OFFSET,
                              "a file of this kind cannot be without images");
    }
    KB_TRY(error);
    if (pruning->result.fate == KB_UNCHANGED)
        return NULL;
    int fd;
    KB_TRY(kb_job_start_bytes(job, &fd));
    KB_TRY(kb_write_checked(&pruning->rewriter, &pruning->result.plan, fd, KB_SPOOL_NAME));
    KB_TRY(kb_job_end_bytes(job, &item->bytes));
    kb_job_change(job, item, KB_CHANGED, "pruned");
    return NULL;
}

static kbundle_error *prune_images(struct kb_tree_job *job, struct kb_item *item,
                                   const kbundle_file *file)
{
    KB_HOLD(held, file->range);
    KB_CLEANUP(kb_pruning_free)
    struct kb_pruning pruning = {file, job->options, .is_in_tree = true};
    KB_TRY(kb_pruning_choose(&pruning));
    if (kb_would_vanish(&pruning.rewriter)) {
        if (!(job->options->flags & KBUNDLE_PRUNE_REMOVE_FILES) || item->hides_another) {
            leave(job, item, "unneeded");
            return NULL;
        }
        kb_job_change(job, item, KB_GONE, "removed");
    } else if (has_work(&pruning)) {
        KB_TRY(rewrite(job, item, &pruning));
    }
    kb_savings_add_edits(&job->report.savings, &pruning.rewriter);
    return NULL;
}

static kbundle_error *prune_file(struct kb_tree_job *job, struct kb_item *item,
                                 const kbundle_file *file)
{
    const kbundle_error *problem = worst_problem(file);
    if (problem)
        return kb_error_copy(problem);
    if (!file->images.count)
        return NULL;
    if (!is_of_kept_vendor(job, file, true)) {
        leave(job, item, "other-vendor");
        return NULL;
    }
    size_t left_alone = kb_count_left_alone(file);
    if (left_alone < file->images.count && is_of_kept_vendor(job, file, !left_alone))
        KB_TRY(prune_images(job, item, file));
    struct kb_savings *savings = &job->report.savings;
    uint64_t before = savings->embedded_size;
    kb_savings_add_embedded(savings, file);
    if (left_alone)
        kb_job_leave(job, (struct kb_left_file){item->name, "embedded",
                                                .size = savings->embedded_size - before});
    return NULL;
}

kbundle_error *kb_prune_item(struct kb_tree_job *job, struct kb_item *item,
                             const kbundle_file *file)
{
    if (file->is_package) {
        struct kb_tree_report earlier = job->report;
        kbundle_error *error = kb_prune_package_item(job, item, file);
        if (error)
            kb_job_take_back(job, &earlier);
        else if (item->fate == KB_CHANGED)
            kb_job_change(job, item, KB_CHANGED, "repacked");
        return kb_job_excuse(job, item, error);
    }
    job->report.file_count++;
    item->has_code = file->images.count;
    KB_TRY(kb_job_excuse(job, item, prune_file(job, item, file)));
    return kb_note_offers(job, file, item->fate);
}

static void remove_dangling_links(struct kb_tree_job *job, const struct kb_inventory *inventory)
{
    for (size_t i = 0; i < inventory->items.count; i++) {
        struct kb_item *item = inventory->items.items[i];
        const struct kb_item *target =
            item->target ? kb_find_item(inventory, item->path, true) : item->first_name;
        if (target && kb_fate_of(target) == KB_GONE)
            kb_job_change(job, item, KB_GONE, "unlinked");
    }
}

static size_t stem_length(const char *path)
{
    const char *dot = strrchr(kb_base_name(path), '.');
    return dot ? (size_t)(dot - path) : strlen(path);
}

/* Tensile describes each X.co in an X.dat. Nothing tells whether a library reads such a file even
 * on another GPU, so it stays, and the report shows what that costs. */
static void note_companions(struct kb_tree_job *job, struct kb_inventory *inventory)
{
    struct kb_map stems = {0};
    for (size_t i = 0; i < inventory->items.count; i++) {
        const struct kb_item *item = inventory->items.items[i];
        if (item->fate == KB_GONE)
            kb_map_intern(&inventory->arena, &stems, item->path, stem_length(item->path), i);
    }
    for (size_t i = 0; i < inventory->items.count; i++) {
        const struct kb_item *item = inventory->items.items[i];
        if (item->type == KB_REGULAR_FILE && !item->has_code && item->fate == KB_UNCHANGED &&
            kb_map_get(&stems, item->path, stem_length(item->path)) != KB_MISSING)
            leave(job, item, "companion");
    }
}

kbundle_error *kb_settle(struct kb_tree_job *job, struct kb_inventory *inventory)
{
    if (kb_changes_any(inventory->items)) {
        remove_dangling_links(job, inventory);
        note_companions(job, inventory);
        KB_TRY(kb_update_manifests(job, inventory));
        kb_warn_of_signatures(job, inventory);
    }
    return kb_arena_check(&inventory->arena);
}
