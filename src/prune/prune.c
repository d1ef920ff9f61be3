/* Pruning: make the plan, run it into a file without a name, verify that, and hand it over. */
#include <errno.h>
#include <unistd.h>

#include "base/result.h"
#include "bytes/encode.h"
#include "bytes/output.h"
#include "prune/check.h"

/* With neither a path nor a descriptor, nothing is written. */
struct destination {
    const char *path;
    int fd;
};

static kbundle_error *check_options(const struct kbundle_prune_options *options)
{
    bool compresses = options->flags & KBUNDLE_PRUNE_COMPRESS;
    bool decompresses = options->flags & KBUNDLE_PRUNE_DECOMPRESS;
    KB_TRY(kb_check_flags(options->flags, KBUNDLE_PRUNE_ALLOW_MISSING));
    if (decompresses && (compresses || options->ccob_version))
        return kb_error(KBUNDLE_ERROR_INVALID, "--decompress does not go with %s",
                        compresses ? "--compress" : "--ccob-version");
    if (options->compression_level > KB_MAX_LEVEL || (options->compression_level && !compresses))
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "the compression level is from 1 to %d, and goes with --compress",
                        KB_MAX_LEVEL);
    if (options->ccob_version == 1 || options->ccob_version > 3)
        return kb_error(KBUNDLE_ERROR_INVALID, "--ccob-version is 2 or 3");
    if (!(options->flags & ~(uint64_t)KBUNDLE_PRUNE_ALLOW_MISSING) && !options->keep_count &&
        !options->drop_count && !options->ccob_version)
        return kb_error(KBUNDLE_ERROR_INVALID, "nothing to do; prune needs --keep, --drop, "
                                               "--compress, --decompress or --strip-debug");
    for (size_t i = 0; i < options->drop_count; i++)
        KB_TRY(kb_check_target_pattern("drop", options->drop[i]));
    return NULL;
}

static kbundle_error *make_plan(struct kb_pruner *pruner, struct kb_pruned *pruned)
{
    const kbundle_file *file = pruner->file;
    /* What could not be read could not be moved. */
    if (file->problems.count)
        return kb_error_copy(file->problems.items[0]);
    if (!file->images.count && !kb_is_asked(pruner, KBUNDLE_PRUNE_ALLOW_MISSING))
        return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH, "no device code"),
                           kbundle_file_name(file), NULL);
    KB_TRY(kb_check_not_fixed(file));
    KB_TRY(kb_choose_images(pruner));
    struct kb_images images = {kb_file_images(file), file->images.count};
    kbundle_error *error = kb_prune_file(pruner, file->range, images, pruned);
    if (!error && pruned->fate == KB_GONE)
        error = kb_error(KBUNDLE_ERROR_NO_MATCH,
                         "nothing would be left: a file of this kind cannot be without images");
    KB_TRY(kb_error_in(error, kbundle_file_name(file), NULL));
    if (pruner->has_unstripped_bitcode)
        kb_prune_warn(pruner, "bitcode is not stripped; strip what is linked from it");
    return kb_arena_check(pruner->arena);
}

static void file_release(kbundle_file **file)
{
    kbundle_close(*file);
}

static void report_release(kbundle_report **report)
{
    kbundle_report_free(*report);
}

static kbundle_error *write_and_verify(struct kb_pruner *pruner, const struct kb_plan *plan, int fd,
                                       const char *name)
{
    KB_TRY(kb_plan_write(plan, fd, name));
    if (lseek(fd, 0, SEEK_SET) != 0)
        return kb_system_error(name, "read", errno);
    KB_CLEANUP(file_release) kbundle_file *output = NULL;
    struct kbundle_open_options open = pruner->pool.options;
    open.flags &= ~(unsigned)KBUNDLE_OPEN_KEEP_GOING;
    KB_TRY(kb_pruning_fault(pruner, kbundle_open_fd(fd, name, &open, &output)));
    const kbundle_image **origins;
    KB_TRY(kb_check_pruned(pruner, output, &origins));

    KB_CLEANUP(report_release) kbundle_report *of_output = NULL;
    KB_CLEANUP(report_release) kbundle_report *of_input = NULL;
    struct kbundle_verify_options options = {.size = sizeof options,
                                             .flags = KBUNDLE_VERIFY_ALLOW_EMPTY};
    KB_TRY(kbundle_verify(output, &options, &of_output));
    if (!kbundle_report_finding_count(of_output))
        return NULL;
    KB_TRY(kbundle_verify(pruner->file, &options, &of_input));
    return kb_compare_findings(pruner, origins, of_input, of_output);
}

/* A pipe cannot take back what it got, so it gets a copy of a file that has been verified. */
static kbundle_error *write_to_stream(struct kb_pruner *pruner, const struct kb_plan *plan, int fd,
                                      const char *name)
{
    struct kb_source copy = {.name = pruner->spool->name, .size = plan->size};
    int temporary;
    KB_TRY(kb_temporary_file(&temporary));
    copy.store = (struct kb_store){.size = plan->size, .in_file = true, .fd = temporary};
    kbundle_error *error = write_and_verify(pruner, plan, temporary, copy.name);
    if (!error)
        error = kb_range_write(kb_whole(&copy), fd, name);
    close(temporary);
    return error;
}

/* False for memory, and for the nameless file that holds what came through a pipe. */
static bool stat_input(const kbundle_file *file, struct stat *status)
{
    const struct kb_store *store = &file->range.source->store;
    return store->in_file && fstat(store->fd, status) == 0 && status->st_nlink;
}

/* A copy belongs to whoever makes it, so only the file itself keeps its set-ID bits, and only if
 * it keeps its owner. */
static kbundle_error *inherit_mode(struct kb_output *output, const struct stat *input,
                                   bool is_in_place)
{
    bool keeps_owner = is_in_place && fchown(output->fd, input->st_uid, input->st_gid) == 0;
    output->keeps_mode = true;
    output->mode = input->st_mode & (keeps_owner ? 07777 : 0777);
    if (fchmod(output->fd, output->mode) != 0 && errno != EPERM)
        return kb_system_error(output->name, "set the mode", errno);
    return NULL;
}

static kbundle_error *write_to_path(struct kb_pruner *pruner, const struct kb_pruned *pruned,
                                    const char *path)
{
    struct stat input, old;
    bool has_mode = stat_input(pruner->file, &input);
    bool is_in_place = has_mode && stat(path, &old) == 0 && old.st_dev == input.st_dev &&
                       old.st_ino == input.st_ino;
    if (is_in_place && pruned->fate == KB_UNCHANGED)
        return NULL;
    KB_OUTPUT(output);
    KB_TRY(kb_output_open(&output, path, KB_WRITE_THROUGH));
    if (output.is_direct)
        return write_to_stream(pruner, &pruned->plan, output.fd, path);
    KB_TRY(write_and_verify(pruner, &pruned->plan, output.fd, path));
    if (has_mode)
        KB_TRY(inherit_mode(&output, &input, is_in_place));
    /* The only copy is about to go, so the new one must outlast a crash. */
    if (is_in_place && fsync(output.fd) != 0 && errno != EINVAL)
        return kb_system_error(path, "write", errno);
    return kb_output_commit(&output);
}

/* PTX and LTO code share their targets with cubins, so they go by nvcc's names, as in --drop. */
static const char *target_name(const kbundle_image *image)
{
    bool has_own_name = image->kind == KBUNDLE_KIND_CUDA &&
                        (kb_after(image->id, "compute_") || kb_after(image->id, "lto_"));
    return has_own_name ? image->id : image->target;
}

static void describe_targets(const struct kb_pruner *pruner, kbundle_result *result)
{
    KB_ARENA(scratch);
    struct kb_map indexes = {0};
    KB_VECTOR(kbundle_value *) rows = {0};
    kbundle_value *list = kb_put_list(result->root, "targets");
    for (size_t i = 0; i < pruner->file->images.count && !scratch.failure; i++) {
        const char *target = target_name(pruner->file->images.items[i]);
        size_t index = kb_map_add(&scratch, &indexes, target, rows.count);
        if (index == rows.count) {
            kbundle_value *row = kb_put_map(list, NULL);
            kb_put_string(row, "name", kb_copy_string(&result->arena, target));
            kb_put_unsigned(row, "kept", 0);
            kb_put_unsigned(row, "dropped", 0);
            KB_PUSH(&scratch, &rows, row);
        }
        kbundle_value *count =
            index < rows.count
                ? kb_put_once(rows.items[index], pruner->is_kept[i] ? "kept" : "dropped",
                              KBUNDLE_VALUE_UNSIGNED)
                : NULL;
        if (count)
            count->number++;
    }
    kb_arena_inherit_failure(&result->arena, &scratch);
}

static void describe_compression(const struct kb_pruner *pruner, kbundle_result *result)
{
    const struct {
        bool is_used;
        const char *name, *runtimes;
    } forms[] = {
        {pruner->has_ccob[1], "ccob-1", "LLVM 18 and later, but not the HIP runtime of ROCm 6.2"},
        {pruner->has_ccob[2], "ccob-2", "ROCm 6.2 and later, and LLVM 19 and later"},
        {pruner->has_ccob[3], "ccob-3", "ROCm 7.2 and later (not ROCm 6), and LLVM 20 and later"},
        {pruner->has_zstd_fatbin, "fatbin-zstd", "the drivers of CUDA 12.4 and later"},
    };
    kbundle_value *list = kb_put_list(result->root, "compression");
    for (size_t i = 0; i < KB_COUNT(forms); i++) {
        kbundle_value *row = forms[i].is_used ? kb_put_map(list, NULL) : NULL;
        kb_put_string(row, "name", forms[i].name);
        kb_put_string(row, "runtimes", forms[i].runtimes);
    }
}

static kbundle_error *describe(const struct kb_pruner *pruner, const struct kb_pruned *pruned,
                               kbundle_result **result)
{
    KB_TRY(kb_result_new(result));
    kbundle_value *root = (*result)->root;
    kb_put_string(root, "file", kb_copy_string(&(*result)->arena, kbundle_file_name(pruner->file)));
    kb_put_boolean(root, "changed", pruned->fate != KB_UNCHANGED);
    kb_put_unsigned(root, "old_size", pruner->file->range.size);
    kb_put_unsigned(root, "new_size", pruned->plan.size);
    kb_put_unsigned(root, "stripped", pruner->stripped_count);
    describe_targets(pruner, *result);
    describe_compression(pruner, *result);
    return kb_result_finish(result, NULL);
}

static kbundle_error *prune(const kbundle_file *file, struct destination to,
                            const struct kbundle_prune_options *options, kbundle_result **result)
{
    struct kbundle_prune_options own;
    if (result)
        *result = NULL;
    KB_TRY(kb_copy_options(&own, sizeof own, options));
    KB_TRY(check_options(&own));
    KB_CLEANUP(kb_pruner_free) struct kb_pruner pruner = {0};
    struct kb_pruned pruned = {0};
    KB_TRY(kb_pruner_init(&pruner, file, &own));
    KB_TRY(make_plan(&pruner, &pruned));
    /* First, so that nothing can fail once the output is there. */
    if (result)
        KB_TRY(describe(&pruner, &pruned, result));
    kbundle_error *error = to.path      ? write_to_path(&pruner, &pruned, to.path)
                           : to.fd >= 0 ? write_to_stream(&pruner, &pruned.plan, to.fd, "output")
                                        : NULL;
    return result ? kb_result_finish(result, error) : error;
}

kbundle_error *kbundle_prune(const kbundle_file *file, const char *path,
                             const struct kbundle_prune_options *options, kbundle_result **result)
{
    return prune(file, (struct destination){path, -1}, options, result);
}

kbundle_error *kbundle_prune_fd(const kbundle_file *file, int fd,
                                const struct kbundle_prune_options *options,
                                kbundle_result **result)
{
    if (fd >= 0)
        return prune(file, (struct destination){NULL, fd}, options, result);
    if (result)
        *result = NULL;
    return kb_system_error("output", "write", EBADF);
}
