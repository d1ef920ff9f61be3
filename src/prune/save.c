#include "prune/save.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "bytes/output.h"
#include "bytes/spool.h"
#include "prune/prune.h"

kbundle_error *kb_write_checked(struct kb_rewriter *rewriter, const struct kb_plan *plan, int fd,
                                const char *name)
{
    off_t start = lseek(fd, 0, SEEK_CUR);
    KB_TRY(kb_plan_write(plan, fd, name));
    if (lseek(fd, start, SEEK_SET) < 0)
        return kb_system_error(name, "read", errno);
    return kb_check_pruned(rewriter, fd, name);
}

/* A pipe cannot take back what it got, so it gets a copy of a file that has been verified. */
static kbundle_error *write_to_stream(struct kb_rewriter *rewriter, const struct kb_plan *plan,
                                      int fd, const char *name)
{
    if (!rewriter)
        return kb_plan_write(plan, fd, name);
    struct kb_source copy = {.name = KB_SPOOL_NAME, .size = plan->size};
    int temporary;
    KB_TRY(kb_temporary_file(&temporary));
    copy.store = (struct kb_store){.size = plan->size, .in_file = true, .fd = temporary};
    kbundle_error *error = kb_write_checked(rewriter, plan, temporary, copy.name);
    if (!error)
        error = kb_range_write(kb_whole(&copy), fd, name);
    close(temporary);
    return error;
}

/* Gives false if the input is memory, or the nameless file that holds what came through a pipe. */
static bool stat_input(const kbundle_file *file, struct stat *status)
{
    const struct kb_store *store = &file->range.source->store;
    return store->in_file && fstat(store->fd, status) == 0 && status->st_nlink;
}

static bool leads_to_input(const char *path, const kbundle_file *file)
{
    struct stat input, named;
    return stat_input(file, &input) && stat(path, &named) == 0 && named.st_dev == input.st_dev &&
           named.st_ino == input.st_ino;
}

struct kb_destination kb_destination_of(const kbundle_file *input, const char *path, int fd)
{
    return (struct kb_destination){path, fd, path && leads_to_input(path, input)};
}

/* The only copy is about to go, so the new one must outlast a crash, and no later work be lost. */
static kbundle_error *prepare_to_replace(const kbundle_file *file, const struct kb_output *output)
{
    if (fsync(output->fd) != 0 && errno != EINVAL)
        return kb_system_error(output->name, "write", errno);
    if (!leads_to_input(output->name, file))
        return kb_error_in(
            kb_error(KBUNDLE_ERROR_IO, "the file was replaced while it was being read"),
            output->name, NULL);
    return kb_check_unchanged(file->range);
}

/* Whoever cannot give a file away may still be in its group, which must not lose its access. */
mode_t kb_inherit_owner(int fd, const char *path, const struct stat *old)
{
    const int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
    if (fchownat(fd, path, old->st_uid, old->st_gid, flags) == 0)
        return old->st_mode & 07777;
    bool keeps_group = fchownat(fd, path, (uid_t)-1, old->st_gid, flags) == 0;
    return old->st_mode & (!S_ISDIR(old->st_mode) ? 0777 : keeps_group ? 07777 : 01777);
}

/* A copy belongs to whoever makes it, so only the file itself keeps its owner and set-ID bits. */
static kbundle_error *inherit_mode(struct kb_output *output, const struct stat *input,
                                   bool is_in_place)
{
    output->keeps_mode = true;
    output->mode = is_in_place ? kb_inherit_owner(output->fd, "", input) : input->st_mode & 0777;
    if (fchmod(output->fd, output->mode) != 0 && errno != EPERM)
        return kb_system_error(output->name, "set the mode", errno);
    return NULL;
}

/* Without a rewriter, the bytes have been checked already. */
static kbundle_error *write_to_path(const kbundle_file *file, struct kb_rewriter *rewriter,
                                    const struct kb_rewrite *result, const char *path,
                                    bool is_in_place)
{
    if (is_in_place && result->fate == KB_UNCHANGED)
        return NULL;
    KB_OUTPUT(output);
    KB_TRY(kb_output_open(&output, path, KB_WRITE_THROUGH));
    if (output.is_direct && is_in_place)
        return kb_error_in(
            kb_error(KBUNDLE_ERROR_INVALID,
                     "a file cannot be replaced through a descriptor; give its name"),
            path, NULL);
    if (output.is_direct)
        return write_to_stream(rewriter, &result->plan, output.fd, path);
    KB_TRY(rewriter ? kb_write_checked(rewriter, &result->plan, output.fd, path)
                    : kb_plan_write(&result->plan, output.fd, path));
    struct stat input;
    if (stat_input(file, &input))
        KB_TRY(inherit_mode(&output, &input, is_in_place));
    if (is_in_place)
        KB_TRY(prepare_to_replace(file, &output));
    return kb_output_commit(&output);
}

static kbundle_error *save(const kbundle_file *input, struct kb_rewriter *rewriter,
                           const struct kb_rewrite *result, struct kb_destination to)
{
    if (to.path)
        return write_to_path(input, rewriter, result, to.path, to.is_in_place);
    return to.fd >= 0 ? write_to_stream(rewriter, &result->plan, to.fd, "output") : NULL;
}

kbundle_error *kb_save_rewrite(struct kb_rewriter *rewriter, const struct kb_rewrite *result,
                               struct kb_destination to)
{
    return save(rewriter->file, rewriter, result, to);
}

kbundle_error *kb_save_checked(const kbundle_file *input, const struct kb_rewrite *result,
                               struct kb_destination to)
{
    return save(input, NULL, result, to);
}
