#include "bytes/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "bytes/plan.h"

enum {
    MAX_LINKS = 40, /* as many as the kernel follows */
};

/* The directory of `path`, as "DIRECTORY/." or just ".". */
static void append_directory(struct kb_buffer *buffer, const char *path)
{
    kb_append_format(buffer, "%.*s.", (int)(kb_base_name(path) - path), path);
}

/* Moves `path` on to where its link leads. Unlike realpath, this needs no target that exists. */
static bool follow_link(struct kb_buffer *path)
{
    char target[PATH_MAX];
    ssize_t size = path->failed ? 0 : readlink(path->data, target, sizeof target);
    if (size <= 0)
        return false;
    path->size = target[0] == '/' ? 0 : (size_t)(kb_base_name(path->data) - path->data);
    kb_append(path, target, (size_t)size);
    return true;
}

static bool is_open_as(const char *path, int fd)
{
    struct stat x, y;
    return stat(path, &x) == 0 && fstat(fd, &y) == 0 && x.st_dev == y.st_dev &&
           x.st_ino == y.st_ino;
}

/* N if the path is /proc/self/fd/N, however its directory is spelt, or the same descriptor in a
 * process that shares it, such as the calling shell; else -1. */
static int own_descriptor(const char *path)
{
    uint64_t fd;
    char directory[PATH_MAX], ours[PATH_MAX], theirs[PATH_MAX];
    if (!kb_parse_decimal(kb_base_name(path), INT_MAX, &fd))
        return -1;
    snprintf(directory, sizeof directory, "%.*s.", (int)(kb_base_name(path) - path), path);
    if (!realpath(directory, theirs) || !kb_after(theirs, "/proc/") || !kb_ends_with(theirs, "/fd"))
        return -1;
    bool is_own =
        (realpath("/proc/self/fd", ours) && kb_equal(ours, theirs)) || is_open_as(path, (int)fd);
    return is_own ? (int)fd : -1;
}

/* Follows links as far as a file or a descriptor. `*fd` is the descriptor, or -1. */
static kbundle_error *resolve(const char *name, struct kb_buffer *path, int *fd)
{
    for (int hops = 0; (*fd = own_descriptor(kb_buffer_text(path))) < 0 && follow_link(path);
         hops++) {
        if (hops == MAX_LINKS)
            return kb_system_error(name, "open", ELOOP);
    }
    return path->failed ? kb_out_of_memory() : NULL;
}

kbundle_error *kb_names_descriptor(const char *name, bool *is_descriptor)
{
    KB_BUFFER(path);
    int fd;
    kb_append_text(&path, name);
    KB_TRY(resolve(name, &path, &fd));
    *is_descriptor = fd >= 0;
    return NULL;
}

static kbundle_error *open_nameless(struct kb_output *output)
{
    KB_BUFFER(directory);
    append_directory(&directory, output->path.data);
    if (directory.failed)
        return kb_out_of_memory();
    output->fd = open(directory.data, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (output->fd >= 0)
        return NULL;
    if (errno != EOPNOTSUPP && errno != EISDIR)
        return kb_system_error(output->name, "create", errno);
    /* This file system has no nameless files; committing will copy. */
    return kb_temporary_file(&output->fd);
}

/* A descriptor may lead to a log that others write to as well, which must not be replaced. */
static kbundle_error *open_direct(struct kb_output *output, int descriptor)
{
    /* A file that is closed on exec was not inherited, and may well be another of our outputs. */
    if (output->keeps_mode && fcntl(descriptor, F_GETFD) == FD_CLOEXEC)
        return kb_system_error(output->name, "open", EBADF);
    output->is_direct = true;
    output->fd = descriptor >= 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0)
                                 : open(output->name, O_WRONLY | O_CLOEXEC);
    return output->fd < 0 ? kb_system_error(output->name, "open", errno) : NULL;
}

kbundle_error *kb_output_open(struct kb_output *output, const char *name, enum kb_existing existing)
{
    *output = (struct kb_output){.name = strdup(name)};
    kb_append_text(&output->path, name);
    if (!output->name || output->path.failed)
        return kb_out_of_memory();
    struct stat old;
    bool exists = (existing == KB_REPLACE ? lstat(name, &old) : stat(name, &old)) == 0;
    if (exists && S_ISDIR(old.st_mode))
        return kb_system_error(name, "write", EISDIR);
    if (exists && S_ISREG(old.st_mode)) {
        output->keeps_mode = true;
        output->mode = old.st_mode & 0777;
    }
    int descriptor = -1;
    if (existing == KB_WRITE_THROUGH)
        KB_TRY(resolve(name, &output->path, &descriptor));
    bool is_pipe_or_device = existing == KB_WRITE_THROUGH && exists && !S_ISREG(old.st_mode);
    KB_TRY(descriptor >= 0 || is_pipe_or_device ? open_direct(output, descriptor)
                                                : open_nameless(output));
    output->is_open = true;
    return NULL;
}

kbundle_error *kb_output_write(struct kb_output *output, const struct kb_buffer *buffer)
{
    if (buffer->failed)
        return kb_out_of_memory();
    int failure = kb_write_all(output->fd, buffer->data, buffer->size);
    return failure ? kb_system_error(output->name, "write", failure) : NULL;
}

static bool link_as(const struct kb_output *output, const char *path)
{
    char handle[40];
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", output->fd);
    return linkat(AT_FDCWD, handle, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static kbundle_error *copy_to(const struct kb_output *output, int fd)
{
    struct stat status;
    if (fstat(output->fd, &status) != 0)
        return kb_system_error(output->name, "write", errno);
    struct kb_source nameless = {.name = output->name, .size = (uint64_t)status.st_size};
    nameless.store = (struct kb_store){.size = nameless.size, .in_file = true, .fd = output->fd};
    return kb_range_write(kb_whole(&nameless), fd, output->name);
}

/* Gives the bytes a name beside the output: by a link if possible, else by a copy. On failure
 * `staged` is empty, unless there is a file to remove. */
static kbundle_error *stage(const struct kb_output *output, struct kb_buffer *staged)
{
    for (unsigned attempt = 0;; attempt++) {
        /* The directory's final dot makes the name a hidden one. */
        append_directory(staged, output->path.data);
        kb_append_format(staged, "kbundle-%d-%d-%u", (int)getpid(), output->fd, attempt);
        if (staged->failed) {
            kb_buffer_clear(staged);
            return kb_out_of_memory();
        }
        if (link_as(output, staged->data))
            return NULL;
        int fd = open(staged->data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0) {
            kbundle_error *error = copy_to(output, fd);
            if (close(fd) != 0 && !error)
                error = kb_system_error(output->name, "write", errno);
            return error;
        }
        kb_buffer_clear(staged);
        if (errno != EEXIST || attempt == 100)
            return kb_system_error(output->name, "create", errno);
    }
}

static kbundle_error *replace(const struct kb_output *output)
{
    KB_BUFFER(staged);
    kbundle_error *error = stage(output, &staged);
    const char *path = kb_buffer_text(&staged);
    if (!error && output->keeps_mode && chmod(path, output->mode) != 0 && errno != EPERM)
        error = kb_system_error(output->name, "set the mode", errno);
    if (!error && rename(path, output->path.data) != 0)
        error = kb_system_error(output->name, "replace", errno);
    if (error && staged.size)
        unlink(path);
    return error;
}

kbundle_error *kb_output_commit(struct kb_output *output)
{
    if (output->is_direct || link_as(output, output->path.data))
        return NULL;
    /* A link cannot replace a file, so the bytes get a second name for a moment. Signals are
     * blocked meanwhile, so that an interrupt does not leave that name behind. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    kbundle_error *error = replace(output);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

void kb_output_close(struct kb_output *output)
{
    if (output->is_open)
        close(output->fd);
    free(output->name);
    kb_buffer_free(&output->path);
    *output = (struct kb_output){0};
}

static bool stat_directory(const char *path, struct stat *status)
{
    KB_BUFFER(directory);
    append_directory(&directory, path);
    return stat(kb_buffer_text(&directory), status) == 0;
}

bool kb_is_same_name(const char *a, const char *b)
{
    struct stat x, y;
    return kb_equal(kb_base_name(a), kb_base_name(b)) && stat_directory(a, &x) &&
           stat_directory(b, &y) && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

kbundle_error *kb_make_directory(const char *path)
{
    KB_BUFFER(part);
    const char *end = path;
    do {
        end += strspn(end, "/");
        end += strcspn(end, "/");
        kb_buffer_clear(&part);
        kb_append(&part, path, (size_t)(end - path));
        if (part.failed)
            return kb_out_of_memory();
        if (mkdir(part.data, 0777) != 0 && errno != EEXIST)
            return kb_system_error(part.data, "create the directory", errno);
    } while (*end);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return kb_system_error(path, "create the directory", ENOTDIR);
    return NULL;
}
