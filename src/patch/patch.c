/* kbundle_patch(): checks the inputs, takes the steps of patch.h, and reports what changed. */
#include "patch/patch.h"

#include <errno.h>

#include "base/result.h"
#include "bundle/builder.h"
#include "open/open.h"
#include "prune/prune.h"
#include "prune/save.h"
#include "prune/savings.h"

struct job {
    struct kbundle_patch_options options;
    struct kb_patching patching;
    struct kb_rewrite result;
    struct kb_arena arena;
    KB_VECTOR(kbundle_file *) unsearched; /* Inputs that were opened again. */
};

static void job_free(struct job *job)
{
    kb_rosters_free(&job->patching.bundles);
    kb_rewriter_free(&job->patching.rewriter);
    kbundle_builder_free(job->patching.builder);
    for (size_t i = 0; i < job->unsearched.count; i++)
        kbundle_close(job->unsearched.items[i]);
    kb_arena_free(&job->arena);
}

/* Unless embedded code is asked for, `*file` becomes the same file without it. */
static kbundle_error *take_input(struct job *job, const kbundle_file **file)
{
    const kbundle_file *given = *file;
    if (given->is_package)
        return kb_unsupported(given->range, KBUNDLE_NO_OFFSET,
                              "patch takes single files, and this is a package; unpack it, and "
                              "name the file in it");
    if (given->problems.count)
        return kb_error_copy(given->problems.items[0]);
    size_t left_alone = kb_count_left_alone(given);
    if (given->images.count == left_alone)
        return kb_fail(KBUNDLE_ERROR_NO_MATCH, given->range, KBUNDLE_NO_OFFSET, "%s",
                       left_alone ? "there is only embedded code, which patch leaves alone"
                                  : KB_NO_DEVICE_CODE(kb_is_searched(given)));
    if (!left_alone)
        return NULL;
    if (!KB_PUSH(&job->arena, &job->unsearched, NULL))
        return kb_arena_error(&job->arena);
    KB_HOLD(held, given->range);
    kbundle_file **again = &job->unsearched.items[job->unsearched.count - 1];
    KB_TRY(
        kb_open_again(given, given->pool.options.flags & ~(unsigned)KBUNDLE_OPEN_EMBEDDED, again));
    *file = *again;
    return NULL;
}

/* `whole` is the file as the caller has it, whose embedded images are numbered last. */
static kbundle_error *check_index(const kbundle_file *whole, const kbundle_file *file, size_t index)
{
    if (index < file->images.count)
        return NULL;
    if (index < whole->images.count)
        return kb_error_in_image(kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                                          "cannot be replaced: it is embedded code, and nothing "
                                          "tells how the program finds that"),
                                 whole->images.items[index]);
    return kb_fail(KBUNDLE_ERROR_INVALID, file->range, KBUNDLE_NO_OFFSET,
                   "there is no image %zu; the last is %zu", index, whole->images.count - 1);
}

static kbundle_error *replace_images(struct job *job, const kbundle_file *whole)
{
    struct kb_rewriter *rewriter = &job->patching.rewriter;
    bool *is_named = KB_NEW(&job->arena, bool, rewriter->file->images.count);
    for (size_t i = 0; is_named && i < job->options.replace_count; i++) {
        const struct kbundle_replacement *replacement = &job->options.replace[i];
        size_t index = replacement->index;
        KB_TRY(check_index(whole, rewriter->file, index));
        if (is_named[index])
            return kb_error(KBUNDLE_ERROR_INVALID, "image %zu is to be replaced twice", index);
        is_named[index] = true;
        struct kb_range payload;
        if (replacement->data || !replacement->path)
            KB_TRY(kb_source_memory(&rewriter->pool,
                                    replacement->path ? replacement->path : "the replacement",
                                    replacement->data, replacement->data_size, &payload));
        else
            KB_TRY(kb_builder_open(job->patching.builder, replacement->path, KB_NAMED_BY_USER,
                                   &payload));
        KB_TRY(kb_replace_image(&job->patching, rewriter->file->images.items[index], payload));
    }
    return kb_arena_check(&job->arena);
}

static kbundle_error *make_plan(struct job *job, const kbundle_file *whole)
{
    struct kb_patching *patching = &job->patching;
    struct kb_rewriter *rewriter = &patching->rewriter;
    const kbundle_file *file = whole;
    KB_TRY(take_input(job, &file));
    KB_TRY(kb_rewriter_init(rewriter, file));
    rewriter->is_patching = true;
    rewriter->warn = job->options.warn;
    rewriter->warn_context = job->options.warn_context;
    KB_TRY(kb_refuse_fixed_file(file));
    KB_TRY(kbundle_builder_new(&rewriter->pool.options, &patching->builder));
    KB_TRY(kb_rosters_init(&patching->bundles, file));
    KB_TRY(replace_images(job, whole));
    for (size_t i = 0; i < job->options.add_count; i++) {
        const kbundle_file *other = job->options.add[i];
        KB_TRY(take_input(job, &other));
        KB_TRY(kb_add_build(patching, other));
    }
    KB_TRY(kb_warn_of_bundles_left_out(patching));
    KB_TRY(kb_error_in(kb_rewrite_file(rewriter, &file->root, &job->result),
                       kbundle_file_name(file), NULL));
    return kb_arena_check(rewriter->arena);
}

static kbundle_value *put_image(kbundle_result *result, kbundle_value *list,
                                const kbundle_image *image, size_t bundle)
{
    kbundle_value *row = kb_put_map(list, NULL);
    kb_put_unsigned(row, "index", image->index);
    kb_put_unsigned(row, "bundle", bundle);
    kb_put_string(row, "target", kb_copy_string(&result->arena, kb_target_name(image)));
    return row;
}

static kbundle_error *describe(const struct job *job, kbundle_result **result)
{
    const struct kb_rewriter *rewriter = &job->patching.rewriter;
    const kbundle_file *file = rewriter->file;
    KB_TRY(kb_result_new(result));
    kbundle_value *root = (*result)->root;
    struct kb_arena *arena = &(*result)->arena;
    kb_put_string(root, "file", kb_copy_string(arena, kbundle_file_name(file)));
    kb_put_boolean(root, "changed", job->result.fate != KB_UNCHANGED);
    kb_put_unsigned(root, "old_size", file->range.size);
    kb_put_unsigned(root, "new_size", job->result.plan.size);
    kbundle_value *replaced = kb_put_list(root, "replaced"), *added = kb_put_list(root, "added");
    for (size_t i = 0; i < file->images.count; i++) {
        const kbundle_image *image = file->images.items[i];
        const struct kb_edit *edit = &rewriter->edits[i];
        kbundle_value *row =
            edit->input ? put_image(*result, replaced, image, image->bundle) : NULL;
        kb_put_unsigned(row, "old_size", image->payload.bytes.size);
        kb_put_unsigned(row, "new_size", edit->payload.size);
        for (size_t j = 0; j < edit->added.count; j++) {
            struct kb_images images = edit->added.items[j].images;
            for (size_t k = 0; k < images.count; k++)
                kb_put_string(put_image(*result, added, images.items[k], image->bundle), "file",
                              kb_copy_string(arena, kbundle_file_name(images.items[k]->file)));
        }
    }
    kb_put_unsigned(root, "present", job->patching.present_count);
    return kb_result_finish(result, NULL);
}

/* With neither a path nor a descriptor, nothing is written. */
static kbundle_error *patch(const kbundle_file *file, const char *path, int fd,
                            const struct kbundle_patch_options *options, kbundle_result **result)
{
    if (result)
        *result = NULL;
    KB_CLEANUP(job_free) struct job job = {0};
    KB_TRY(kb_copy_options(&job.options, sizeof job.options, options));
    if (!job.options.replace_count && !job.options.add_count)
        return kb_error(KBUNDLE_ERROR_INVALID, "nothing to do; patch needs --replace or --add");
    KB_HOLD(held, file->range);
    struct kb_destination to = kb_destination_of(file, path, fd);
    KB_TRY(make_plan(&job, file));
    /* The result is made first, so that nothing can fail once the output is there. */
    if (result)
        KB_TRY(describe(&job, result));
    kbundle_error *error = kb_save_rewrite(&job.patching.rewriter, &job.result, to);
    return result ? kb_result_finish(result, error) : error;
}

kbundle_error *kbundle_patch(const kbundle_file *file, const char *path,
                             const struct kbundle_patch_options *options, kbundle_result **result)
{
    return patch(file, path, -1, options, result);
}

kbundle_error *kbundle_patch_fd(const kbundle_file *file, int fd,
                                const struct kbundle_patch_options *options,
                                kbundle_result **result)
{
    if (fd >= 0)
        return patch(file, NULL, fd, options, result);
    if (result)
        *result = NULL;
    return kb_system_error("output", "write", EBADF);
}
