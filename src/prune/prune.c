/* Pruning removes images from a file that is already built, and reports what that saved. */
#include <errno.h>

#include "base/result.h"
#include "bytes/encode.h"
#include "format/writer.h"
#include "open/open.h"
#include "prune/prune.h"
#include "prune/savings.h"

kbundle_error *kb_read_prune_options(struct kbundle_prune_options *options,
                                     const struct kbundle_prune_options *given)
{
    const uint64_t modifiers =
        KBUNDLE_PRUNE_ALLOW_MISSING | KBUNDLE_PRUNE_FORCE | KBUNDLE_PRUNE_REMOVE_FILES;
    KB_TRY(kb_copy_options(options, sizeof *options, given));
    bool compresses = options->flags & KBUNDLE_PRUNE_COMPRESS;
    bool decompresses = options->flags & KBUNDLE_PRUNE_DECOMPRESS;
    KB_TRY(kb_check_flags(options->flags, KBUNDLE_PRUNE_REMOVE_FILES));
    if ((options->flags & KBUNDLE_PRUNE_BEST) && !options->keep_count)
        return kb_error(KBUNDLE_ERROR_INVALID, "--best needs the devices of --keep");
    if (decompresses && (compresses || options->ccob_version))
        return kb_error(KBUNDLE_ERROR_INVALID, "--decompress does not go with %s",
                        compresses ? "--compress" : "--ccob-version");
    if (options->compression_level && !compresses)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "the compression level is from 1 to %d, and goes with --compress",
                        KB_MAX_LEVEL);
    KB_TRY(kb_check_compression(options->compression_level, options->ccob_version));
    if (!(options->flags & ~modifiers) && !options->keep_count && !options->drop_count &&
        !options->ccob_version)
        return kb_error(KBUNDLE_ERROR_INVALID, "nothing to do; prune needs --keep, --drop, "
                                               "--compress, --decompress or --strip-debug");
    for (size_t i = 0; i < options->drop_count; i++)
        KB_TRY(kb_check_target_pattern("drop", options->drop[i]));
    return NULL;
}

size_t kb_count_left_alone(const kbundle_file *file)
{
    bool takes_embedded_code = file->pool.options.flags & KBUNDLE_OPEN_SCAN;
    return takes_embedded_code
               ? 0
               : file->images.count - kb_count_registered((struct kb_images){kb_file_images(file),
                                                                             file->images.count});
}

static kbundle_error *check_input(const kbundle_file *file,
                                  const struct kbundle_prune_options *options)
{
    size_t left_alone = kb_count_left_alone(file);
    if (file->problems.count)
        return kb_error_copy(file->problems.items[0]);
    if (file->images.count > left_alone || (options->flags & KBUNDLE_PRUNE_ALLOW_MISSING))
        return NULL;
    if (left_alone)
        return kb_fail(KBUNDLE_ERROR_NO_MATCH, file->range, KBUNDLE_NO_OFFSET,
                       "nothing to prune: there is only embedded code (%zu image%s), which stays",
                       left_alone, kb_plural(left_alone));
    return kb_fail(KBUNDLE_ERROR_NO_MATCH, file->range, KBUNDLE_NO_OFFSET, "%s",
                   KB_NO_DEVICE_CODE(kb_is_searched(file)));
}

kbundle_error *kb_pruning_choose(struct kb_pruning *pruning)
{
    const struct kbundle_prune_options *options = pruning->options;
    const kbundle_file *file = pruning->file;
    struct kb_rewriter *rewriter = &pruning->rewriter;
    /* Unless embedded code is asked for, pruning goes by the file as it is without a search. */
    unsigned flags = file->pool.options.flags & ~(unsigned)KBUNDLE_OPEN_EMBEDDED;
    if (kb_count_left_alone(file))
        KB_TRY(kb_open_again(file, flags, &pruning->unsearched));
    KB_TRY(kb_rewriter_init(rewriter, pruning->unsearched ? pruning->unsearched : file));
    if (!pruning->is_in_tree)
        KB_TRY(kb_refuse_fixed_file(rewriter->file));
    rewriter->recoding = (struct kb_recoding){options->flags & KBUNDLE_PRUNE_COMPRESS,
                                              options->flags & KBUNDLE_PRUNE_DECOMPRESS,
                                              options->compression_level, options->ccob_version};
    rewriter->is_forced = options->flags & KBUNDLE_PRUNE_FORCE;
    /* With --drop, the user may well mean to take code from a kept device. */
    rewriter->served_devices = options->keep;
    rewriter->served_count = options->drop_count ? 0 : options->keep_count;
    rewriter->warn = options->warn;
    rewriter->warn_context = options->warn_context;
    return kb_choose_images(rewriter, options, pruning->is_in_tree);
}

kbundle_error *kb_pruning_plan(struct kb_pruning *pruning)
{
    struct kb_rewriter *rewriter = &pruning->rewriter;
    const kbundle_file *file = rewriter->file;
    bool strips = pruning->options->flags & KBUNDLE_PRUNE_STRIP_DEBUG;
    if (strips)
        KB_TRY(kb_strip_images(rewriter));
    KB_TRY(kb_error_in(kb_rewrite_file(rewriter, &file->root, &pruning->result),
                       kbundle_file_name(file), NULL));
    if (pruning->result.fate == KB_GONE)
        return kb_nothing_left(file);
    if (!rewriter->is_forced)
        KB_TRY(kb_refuse_unreadable_forms(rewriter));
    if (strips)
        KB_TRY(kb_warn_of_debug_left(rewriter, pruning->file));
    return kb_arena_check(rewriter->arena);
}

kbundle_error *kb_nothing_left(const kbundle_file *file)
{
    return kb_fail(KBUNDLE_ERROR_NO_MATCH, file->range, KBUNDLE_NO_OFFSET,
                   "nothing would be left: a file of this kind cannot be without images");
}

void kb_pruning_free(struct kb_pruning *pruning)
{
    kb_rewriter_free(&pruning->rewriter);
    kbundle_close(pruning->unsearched);
}

static kbundle_error *describe(const struct kb_pruning *pruning, kbundle_result **result)
{
    KB_ARENA(scratch);
    struct kb_savings savings = {&scratch, .has_changed = pruning->result.fate != KB_UNCHANGED,
                                 .old_size = pruning->file->range.size,
                                 .new_size = pruning->result.plan.size};
    kb_savings_add_embedded(&savings, pruning->file);
    kb_savings_add_edits(&savings, &pruning->rewriter);
    return kb_savings_describe(&savings, kbundle_file_name(pruning->file), result);
}

/* With neither a path nor a descriptor, nothing is written. */
static kbundle_error *prune(const kbundle_file *file, const char *path, int fd,
                            const struct kbundle_prune_options *options, kbundle_result **result)
{
    struct kbundle_prune_options own;
    if (result)
        *result = NULL;
    KB_TRY(kb_read_prune_options(&own, options));
    KB_HOLD(held, file->range);
    struct kb_destination to = kb_destination_of(file, path, fd);
    if (file->is_package)
        return kb_prune_package(file, to, &own, result);
    KB_TRY(check_input(file, &own));
    KB_CLEANUP(kb_pruning_free) struct kb_pruning pruning = {.file = file, .options = &own};
    KB_TRY(kb_pruning_choose(&pruning));
    KB_TRY(kb_pruning_plan(&pruning));
    /* The result is made first, so that nothing can fail once the output is there. */
    if (result)
        KB_TRY(describe(&pruning, result));
    kbundle_error *error = kb_save_rewrite(&pruning.rewriter, &pruning.result, to);
    return result ? kb_result_finish(result, error) : error;
}

kbundle_error *kbundle_prune(const kbundle_file *file, const char *path,
                             const struct kbundle_prune_options *options, kbundle_result **result)
{
    return prune(file, path, -1, options, result);
}

kbundle_error *kbundle_prune_fd(const kbundle_file *file, int fd,
                                const struct kbundle_prune_options *options,
                                kbundle_result **result)
{
    if (fd >= 0)
        return prune(file, NULL, fd, options, result);
    if (result)
        *result = NULL;
    return kb_system_error("output", "write", EBADF);
}
