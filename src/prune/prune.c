/* Pruning removes images from a file that is already built, and reports what that saved. */
#include <errno.h>

#include "base/result.h"
#include "bytes/encode.h"
#include "format/writer.h"
#include "open/open.h"
#include "prune/prune.h"
#include "prune/save.h"

static kbundle_error *check_options(const struct kbundle_prune_options *options)
{
    bool compresses = options->flags & KBUNDLE_PRUNE_COMPRESS;
    bool decompresses = options->flags & KBUNDLE_PRUNE_DECOMPRESS;
    KB_TRY(kb_check_flags(options->flags, KBUNDLE_PRUNE_BEST));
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
    if (!(options->flags & ~(uint64_t)(KBUNDLE_PRUNE_ALLOW_MISSING | KBUNDLE_PRUNE_FORCE)) &&
        !options->keep_count && !options->drop_count && !options->ccob_version)
        return kb_error(KBUNDLE_ERROR_INVALID, "nothing to do; prune needs --keep, --drop, "
                                               "--compress, --decompress or --strip-debug");
    for (size_t i = 0; i < options->drop_count; i++)
        KB_TRY(kb_check_target_pattern("drop", options->drop[i]));
    return NULL;
}

struct embedded_code {
    size_t count;
    uint64_t stored_size;
};

static struct embedded_code embedded_code_of(const kbundle_file *file)
{
    struct embedded_code code = {0};
    for (size_t i = 0; i < file->images.count; i++) {
        const kbundle_image *image = file->images.items[i];
        code.count += image->is_embedded;
        code.stored_size += image->is_embedded ? image->stored_size : 0;
    }
    return code;
}

/* `left_alone` counts the images that are not to be pruned. */
static kbundle_error *check_input(const kbundle_file *file, size_t left_alone,
                                  const struct kbundle_prune_options *options)
{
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

static kbundle_error *make_plan(struct kb_rewriter *rewriter,
                                const struct kbundle_prune_options *options,
                                struct kb_rewrite *pruned)
{
    const kbundle_file *file = rewriter->file;
    KB_TRY(kb_refuse_fixed_file(file));
    rewriter->recoding = (struct kb_recoding){options->flags & KBUNDLE_PRUNE_COMPRESS,
                                              options->flags & KBUNDLE_PRUNE_DECOMPRESS,
                                              options->compression_level, options->ccob_version};
    rewriter->is_forced = options->flags & KBUNDLE_PRUNE_FORCE;
    rewriter->warn = options->warn;
    rewriter->warn_context = options->warn_context;
    KB_TRY(kb_choose_images(rewriter, options));
    if (options->flags & KBUNDLE_PRUNE_STRIP_DEBUG)
        KB_TRY(kb_strip_images(rewriter));
    KB_TRY(
        kb_error_in(kb_rewrite_file(rewriter, &file->root, pruned), kbundle_file_name(file), NULL));
    if (pruned->fate == KB_GONE)
        return kb_fail(KBUNDLE_ERROR_NO_MATCH, file->range, KBUNDLE_NO_OFFSET,
                       "nothing would be left: a file of this kind cannot be without images");
    if (!rewriter->is_forced)
        KB_TRY(kb_refuse_unreadable_forms(rewriter));
    return kb_arena_check(rewriter->arena);
}

/* PTX and LTO code share their targets with cubins, so they go by nvcc's names, as in --drop. */
static const char *target_name(const kbundle_image *image)
{
    bool has_own_name = image->kind == KBUNDLE_KIND_CUDA &&
                        (kb_after(image->id, "compute_") || kb_after(image->id, "lto_"));
    return has_own_name ? image->id : image->target;
}

struct tally {
    const char *name;
    size_t count, kept;
};

static void describe_targets(const struct kb_rewriter *rewriter, kbundle_result *result)
{
    KB_ARENA(scratch);
    struct kb_map indexes = {0};
    struct tally *tallies = KB_NEW(&scratch, struct tally, rewriter->file->images.count);
    for (size_t i = 0; tallies && i < rewriter->file->images.count; i++) {
        const kbundle_image *image = rewriter->file->images.items[i];
        const char *name = target_name(image);
        struct tally *tally = &tallies[kb_map_add(&scratch, &indexes, name, indexes.count)];
        tally->name = name;
        tally->count++;
        tally->kept += kb_is_kept(rewriter, image);
    }
    kbundle_value *list = kb_put_list(result->root, "targets");
    for (size_t i = 0; i < indexes.count; i++) {
        kbundle_value *row = kb_put_map(list, NULL);
        kb_put_string(row, "name", kb_copy_string(&result->arena, tallies[i].name));
        kb_put_unsigned(row, "kept", tallies[i].kept);
        kb_put_unsigned(row, "dropped", tallies[i].count - tallies[i].kept);
    }
    kb_arena_inherit_failure(&result->arena, &scratch);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct kb_compressed_form *)a)->name,
                  ((const struct kb_compressed_form *)b)->name);
}

static void describe_compression(const struct kb_rewriter *rewriter, kbundle_result *result)
{
    struct kb_compressed_form *forms = rewriter->forms.items;
    kb_sort(forms, rewriter->forms.count, sizeof *forms, by_name);
    kbundle_value *list = kb_put_list(result->root, "compression");
    for (size_t i = 0; i < rewriter->forms.count; i++) {
        kbundle_value *row = kb_put_map(list, NULL);
        kb_put_string(row, "name", forms[i].name);
        kb_put_string(row, "runtimes", forms[i].runtimes);
    }
}

static kbundle_error *describe(const struct kb_rewriter *rewriter, const struct kb_rewrite *pruned,
                               struct embedded_code embedded, kbundle_result **result)
{
    KB_TRY(kb_result_new(result));
    kbundle_value *root = (*result)->root;
    kb_put_string(root, "file",
                  kb_copy_string(&(*result)->arena, kbundle_file_name(rewriter->file)));
    kb_put_boolean(root, "changed", pruned->fate != KB_UNCHANGED);
    kb_put_unsigned(root, "old_size", rewriter->file->range.size);
    kb_put_unsigned(root, "new_size", pruned->plan.size);
    size_t stripped = 0;
    for (size_t i = 0; i < rewriter->file->images.count; i++)
        stripped += rewriter->edits[i].action == KB_EDIT_REPLACE;
    kb_put_unsigned(root, "stripped", stripped);
    if (embedded.count) {
        kbundle_value *map = kb_put_map(root, "embedded");
        kb_put_unsigned(map, "images", embedded.count);
        kb_put_unsigned(map, "stored_size", embedded.stored_size);
    }
    describe_targets(rewriter, *result);
    describe_compression(rewriter, *result);
    return kb_result_finish(result, NULL);
}

/* With neither a path nor a descriptor, nothing is written. */
static kbundle_error *prune(const kbundle_file *file, const char *path, int fd,
                            const struct kbundle_prune_options *options, kbundle_result **result)
{
    struct kbundle_prune_options own;
    if (result)
        *result = NULL;
    KB_TRY(kb_copy_options(&own, sizeof own, options));
    KB_TRY(check_options(&own));
    KB_HOLD(held, file->range);
    /* Embedded code cannot be moved, since nothing tells how the program finds it. Unless it is
     * asked for, pruning goes by the file as it is without a search. */
    unsigned flags = file->pool.options.flags;
    struct embedded_code embedded = embedded_code_of(file);
    size_t left_alone = flags & KBUNDLE_OPEN_SCAN ? 0 : embedded.count;
    KB_TRY(check_input(file, left_alone, &own));
    KB_FILE(unsearched);
    if (left_alone)
        KB_TRY(kb_open_again(file, flags & ~(unsigned)KBUNDLE_OPEN_EMBEDDED, &unsearched));
    KB_CLEANUP(kb_rewriter_free) struct kb_rewriter rewriter = {0};
    struct kb_rewrite pruned = {0};
    KB_TRY(kb_rewriter_init(&rewriter, unsearched ? unsearched : file));
    KB_TRY(make_plan(&rewriter, &own, &pruned));
    if (own.flags & KBUNDLE_PRUNE_STRIP_DEBUG)
        KB_TRY(kb_warn_of_debug_left(&rewriter, file));
    /* The result is made first, so that nothing can fail once the output is there. */
    if (result)
        KB_TRY(describe(&rewriter, &pruned, embedded, result));
    kbundle_error *error = kb_save_rewrite(&rewriter, &pruned, path, fd);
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
