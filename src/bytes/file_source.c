/* Files and pipes as sources. Parsers jump about, so a pipe is first read to its end. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "bytes/source.h"

enum {
    HEAD_SIZE = 1024, /* This is as much as it takes to tell the type of nearly any file. */
};

struct kb_stamp {
    dev_t device;
    ino_t inode;
    off_t size;
    struct timespec modified;
};

static kbundle_error *add_stamp(struct kb_source *source, const struct stat *status)
{
    struct kb_stamp *stamp = KB_NEW(&source->pool->arena, struct kb_stamp, 1);
    if (!stamp)
        return kb_arena_error(&source->pool->arena);
    *stamp = (struct kb_stamp){status->st_dev, status->st_ino, status->st_size, status->st_mtim};
    source->stamp = stamp;
    return NULL;
}

kbundle_error *kb_check_unchanged(struct kb_range range)
{
    const struct kb_stamp *stamp = range.source ? range.source->stamp : NULL;
    if (!stamp)
        return NULL;
    struct stat now;
    if (fstat(range.source->store.fd, &now) != 0)
        return kb_system_error(range.source->name, "examine", errno);
    if (now.st_dev == stamp->device && now.st_ino == stamp->inode && now.st_size == stamp->size &&
        now.st_mtim.tv_sec == stamp->modified.tv_sec &&
        now.st_mtim.tv_nsec == stamp->modified.tv_nsec)
        return NULL;
    return kb_fail(KBUNDLE_ERROR_IO, range, KBUNDLE_NO_OFFSET,
                   "the file changed while it was being read");
}

/* A file that is known by its path is open only while it is held, so that a job may have more
 * inputs than the process has descriptors. */
static kbundle_error *reopen(struct kb_source *source)
{
    int fd = open(source->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return kb_system_error(source->name, "open", errno);
    source->store = (struct kb_store){.size = source->size, .in_file = true, .fd = fd};
    return kb_check_unchanged(kb_whole(source));
}

static kbundle_error *read_to_end(struct kb_pool *pool, int fd, const char *name, bool is_device,
                                  bool is_text, struct kb_range *out)
{
    KB_CLEANUP(kb_store_free) struct kb_store store = {.memory_limit = 4 * KB_MIB};
    uint64_t limit = is_text ? pool->options.max_text_size : pool->options.max_decoded_size;
    char chunk[16 * KB_KIB];
    for (ssize_t count; (count = read(fd, chunk, sizeof chunk)) != 0;) {
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return kb_system_error(name, "read", errno);
        /* /dev/null is a fair input; /dev/zero would never end. */
        if (is_device)
            return kb_error(KBUNDLE_ERROR_IO, "is a device, not a file");
        if (store.size + (size_t)count > limit)
            return kb_error(KBUNDLE_ERROR_LIMIT, "longer than the limit of %" PRIu64 " bytes (%s)",
                            limit, is_text ? "max-text-size" : "max-decoded-size");
        KB_TRY(kb_store_append(&store, chunk, (size_t)count));
    }
    return kb_source_store(pool, name, &store, out);
}

static kbundle_error *from_stream(struct kb_pool *pool, int fd, const struct stat *status,
                                  const char *name, enum kb_named_by named_by, struct kb_range *out)
{
    bool is_device = (S_ISCHR(status->st_mode) && !isatty(fd)) || S_ISBLK(status->st_mode);
    return kb_error_in(read_to_end(pool, fd, name, is_device, named_by == KB_NAMED_AS_TEXT, out),
                       name, NULL);
}

/* Takes over the descriptor. Most files of a tree are turned down after several looks at their
 * start, so that is read once. If it cannot be, the first of those looks reports it. */
static kbundle_error *from_file(struct kb_pool *pool, int fd, const struct stat *status,
                                uint64_t position, const char *name, struct kb_range *out)
{
    struct kb_store store = {.in_file = true, .fd = fd};
    store.start = kb_min(position, (uint64_t)status->st_size);
    store.size = (uint64_t)status->st_size - store.start;
    size_t size = kb_min(store.size, HEAD_SIZE);
    char *head = kb_alloc(&pool->arena, size, 1);
    if (head && kb_store_read(&store, 0, head, size) == 0) {
        store.head = head;
        store.head_size = size;
    }
    KB_TRY(kb_source_store(pool, name, &store, out));
    return add_stamp(out->source, status);
}

static kbundle_error *from_descriptor(struct kb_pool *pool, int fd, const char *name,
                                      enum kb_named_by named_by, struct kb_range *out)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return kb_system_error(name, "read", errno);
    if (!S_ISREG(status.st_mode))
        return from_stream(pool, fd, &status, name, named_by, out);
    off_t position = lseek(fd, 0, SEEK_CUR);
    int own = position < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return own < 0 ? kb_system_error(name, "read", errno)
                   : from_file(pool, own, &status, (uint64_t)position, name, out);
}

kbundle_error *kb_source_fd(struct kb_pool *pool, int fd, const char *name, struct kb_range *out)
{
    return from_descriptor(pool, fd, name, KB_NAMED_BY_USER, out);
}

kbundle_error *kb_source_open(struct kb_pool *pool, const char *path, enum kb_named_by named_by,
                              struct kb_range *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return kb_system_error(path, "open", errno);
    struct stat status;
    kbundle_error *error = fstat(fd, &status) != 0 ? kb_system_error(path, "read", errno) : NULL;
    if (!error && S_ISREG(status.st_mode))
        return from_file(pool, fd, &status, 0, path, out);
    if (!error)
        error = from_stream(pool, fd, &status, path, named_by, out);
    close(fd);
    return error;
}

kbundle_error *kb_source_path(struct kb_pool *pool, const char *path, enum kb_named_by named_by,
                              struct kb_range *out)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return kb_system_error(path, "open", errno);
    if (S_ISDIR(status.st_mode))
        return kb_system_error(path, "read", EISDIR);
    if (!S_ISREG(status.st_mode) && named_by == KB_NAMED_BY_INPUT)
        return kb_error_in(kb_error(KBUNDLE_ERROR_IO, "is not a regular file"), path, NULL);
    if (!S_ISREG(status.st_mode))
        return kb_source_open(pool, path, named_by, out);

    const char *name = kb_copy_string(&pool->arena, path);
    struct kb_source *source = kb_source_new(pool, sizeof *source, name, (uint64_t)status.st_size);
    if (!source)
        return kb_arena_error(&pool->arena);
    source->load = reopen;
    *out = kb_whole(source);
    return add_stamp(source, &status);
}

kbundle_error *kb_source_named(struct kb_pool *pool, const char *path, enum kb_named_by named_by,
                               struct kb_range *out)
{
    return kb_equal(path, "-") ? from_descriptor(pool, STDIN_FILENO, KB_STDIN_NAME, named_by, out)
                               : kb_source_path(pool, path, named_by, out);
}

int kb_directory_length(struct kb_range file)
{
    const char *path = file.source->name;
    bool has_directory = file.source->load == reopen && !kb_equal(path, "/dev/stdin") &&
                         !kb_after(path, "/dev/fd/") && !kb_after(path, "/proc/self/fd/");
    return has_directory ? (int)(kb_base_name(path) - path) : 0;
}
