/*
 * A directory cannot be without a name, and a process cannot keep thousands of nameless files open.
 * So what is new is first staged under hidden names, and then renamed. An interrupt is held back
 * meanwhile, and takes effect once those names are gone again.
 *
 * No file is ever opened for writing unless it was just created. So nothing is written through a
 * symbolic link, and no other tree changes through a hard link.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "prune/save.h"
#include "prune/tree/directory.h"

/* After so many bytes, copying looks for an interrupt. */
#define COPY_STEP (64 * KB_MIB)

static const int interrupts[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

struct staging {
    const struct kb_tree_job *job;
    struct kb_inventory *inventory;
    const char *output; /* NULL in place */
    sigset_t held, before;
    unsigned hidden_names;
};

static struct kb_disk_item *item_at(const struct staging *staging, size_t index)
{
    return kb_on_disk(staging->inventory->items.items[index]);
}

static void hold_interrupts(struct staging *staging)
{
    sigemptyset(&staging->held);
    pthread_sigmask(SIG_BLOCK, NULL, &staging->before);
    for (size_t i = 0; i < KB_COUNT(interrupts); i++) {
        struct sigaction action;
        sigaction(interrupts[i], NULL, &action);
        if (action.sa_handler != SIG_IGN && !sigismember(&staging->before, interrupts[i]))
            sigaddset(&staging->held, interrupts[i]);
    }
    pthread_sigmask(SIG_BLOCK, &staging->held, NULL);
}

static kbundle_error *check_interrupts(const struct staging *staging)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < KB_COUNT(interrupts); i++) {
        if (sigismember(&pending, interrupts[i]) && sigismember(&staging->held, interrupts[i]))
            return kb_system_error(staging->job->name, "prune", EINTR);
    }
    return NULL;
}

/* Removes whatever is still staged, and lets an interrupt through. */
static void staging_end(struct staging *staging)
{
    size_t count = staging->inventory->items.count;
    for (size_t i = 0; i < count; i++) {
        if (item_at(staging, i)->staged && item_at(staging, i)->item.type == KB_DIRECTORY)
            chmod(item_at(staging, i)->staged, S_IRWXU);
    }
    for (size_t i = count; i--;) {
        if (item_at(staging, i)->staged)
            remove(item_at(staging, i)->staged);
    }
    pthread_sigmask(SIG_SETMASK, &staging->before, NULL);
}

/* Gives a name in the same directory as `path` that nothing has. */
static const char *hidden_name(struct staging *staging, const char *path)
{
    const char *name;
    struct stat status;
    do {
        name = kb_sprintf(&staging->inventory->arena, "%.*s.kbundle-%d-%u",
                          (int)(kb_base_name(path) - path), path, (int)getpid(),
                          staging->hidden_names++);
    } while (name && lstat(name, &status) == 0);
    return name;
}

static kbundle_error *check_unchanged(const struct kb_disk_item *item)
{
    const struct stat *old = &item->status;
    struct stat now;
    if (lstat(item->item.name, &now) == 0 && now.st_dev == old->st_dev &&
        now.st_ino == old->st_ino && now.st_size == old->st_size &&
        now.st_mtim.tv_sec == old->st_mtim.tv_sec && now.st_mtim.tv_nsec == old->st_mtim.tv_nsec)
        return NULL;
    return kb_error_in(kb_error(KBUNDLE_ERROR_IO, "the file changed while it was being read"),
                       item->item.name, NULL);
}

/* Holes stay holes. */
static kbundle_error *copy_bytes(const struct staging *staging, struct kb_range from, int to,
                                 const char *name)
{
    int fd = from.source->store.fd;
    for (uint64_t at = from.offset, end = at + from.size; at < end;) {
        off_t data = lseek(fd, (off_t)at, SEEK_DATA);
        if (data < 0 && errno != ENXIO)
            return kb_system_error(from.source->name, "read", errno);
        at = kb_min((uint64_t)data, end);
        uint64_t size =
            kb_min(kb_min((uint64_t)lseek(fd, (off_t)at, SEEK_HOLE), end) - at, COPY_STEP);
        if (lseek(to, (off_t)(at - from.offset), SEEK_SET) < 0)
            return kb_system_error(name, "write", errno);
        KB_TRY(kb_range_write((struct kb_range){from.source, at, size}, to, name));
        KB_TRY(check_interrupts(staging));
        at += size;
    }
    sigset_t before;
    kb_block_write_signals(&before);
    int failure = ftruncate(to, (off_t)from.size) == 0 ? 0 : errno;
    kb_unblock_write_signals(&before, failure);
    return failure ? kb_system_error(name, "write", failure) : NULL;
}

/* This goes by `fd` unless that is -1. */
static kbundle_error *copy_attributes(const struct kb_disk_item *item, int fd, const char *name)
{
    const struct stat *old = &item->status;
    const struct timespec times[] = {old->st_atim, old->st_mtim};
    const char *path = item->staged;
    mode_t mode = fd < 0 ? kb_inherit_owner(AT_FDCWD, path, old) : kb_inherit_owner(fd, "", old);
    if (!S_ISLNK(old->st_mode) && (fd < 0 ? chmod(path, mode) : fchmod(fd, mode)) != 0 &&
        errno != EPERM)
        return kb_system_error(name, "set the mode", errno);
    if ((fd < 0 ? utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) : futimens(fd, times)) !=
            0 &&
        errno != EPERM)
        return kb_system_error(name, "set the time", errno);
    return NULL;
}

static kbundle_error *fill_file(const struct staging *staging, const struct kb_disk_item *file,
                                int fd, const char *name)
{
    KB_CLEANUP(kb_pool_free) struct kb_pool pool;
    struct kb_range bytes = file->item.bytes;
    KB_TRY(kb_pool_init(&pool, NULL));
    if (file->item.fate == KB_UNCHANGED)
        KB_TRY(kb_source_path(&pool, file->item.name, KB_NAMED_BY_INPUT, &bytes));
    KB_HOLD(held, bytes);
    KB_TRY(copy_bytes(staging, bytes, fd, name));
    KB_TRY(check_unchanged(file));
    KB_TRY(copy_attributes(file, fd, name));
    /* In place, the only other copy is about to go, so this one must outlast a crash. */
    if (!staging->output && fsync(fd) != 0 && errno != EINVAL)
        return kb_system_error(name, "write", errno);
    return NULL;
}

/* Gives a negative number on failure, and for a regular file a descriptor. */
static int create(const struct kb_disk_item *item, const char *path)
{
    switch (item->item.type) {
    case KB_REGULAR_FILE:
        return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    case KB_DIRECTORY:
        return mkdir(path, S_IRWXU);
    case KB_SYMBOLIC_LINK:
        return symlink(item->link_text, path);
    case KB_HARD_LINK:
        return linkat(AT_FDCWD, kb_on_disk(item->item.first_name)->staged, AT_FDCWD, path, 0);
    default:
        return mknod(path, item->status.st_mode, item->status.st_rdev);
    }
}

/* Makes the new form of an item at `path`. `name` is what it is going to be called. */
static kbundle_error *stage(const struct staging *staging, size_t index, const char *path,
                            const char *name)
{
    struct kb_disk_item *item = item_at(staging, index);
    if (!path || !name)
        return kb_arena_error(&staging->inventory->arena);
    kb_job_progress(staging->job, (struct kbundle_progress){"writing", name, index,
                                                            staging->inventory->items.count});
    int fd = create(item, path);
    if (fd < 0)
        return kb_system_error(name, "create", errno);
    item->staged = path;
    if (item->item.type != KB_REGULAR_FILE)
        return check_interrupts(staging);
    kbundle_error *error = fill_file(staging, item, fd, name);
    if (close(fd) != 0 && !error)
        error = kb_system_error(name, "write", errno);
    return error;
}

kbundle_error *kb_write_directory(const struct kb_tree_job *job, struct kb_inventory *inventory,
                                  const char *output)
{
    KB_CLEANUP(staging_end) struct staging staging = {job, inventory, .output = output};
    hold_interrupts(&staging);
    struct kb_arena *arena = &inventory->arena;
    size_t count = inventory->items.count;
    const char *top = hidden_name(&staging, output);
    KB_TRY(stage(&staging, 0, top, output));
    for (size_t i = 1; i < count; i++) {
        const struct kb_item *item = inventory->items.items[i];
        if (kb_fate_of(item) != KB_GONE)
            KB_TRY(stage(&staging, i, kb_sprintf(arena, "%s/%s", top, item->path),
                         kb_sprintf(arena, "%s/%s", output, item->path)));
    }
    /* A directory gets its mode and its time after all that is in it. */
    for (size_t i = count; i--;) {
        const struct kb_disk_item *item = item_at(&staging, i);
        if (item->staged && !S_ISREG(item->status.st_mode))
            KB_TRY(copy_attributes(item, -1, output));
    }
    KB_TRY(check_interrupts(&staging));
    if (rename(top, output) != 0)
        return kb_system_error(output, "create", errno);
    for (size_t i = 0; i < count; i++)
        item_at(&staging, i)->staged = NULL;
    return NULL;
}

/* In place ------------------------------------------------------------------------------------- */

static const struct kb_disk_item *directory_of(struct kb_inventory *inventory,
                                               const struct kb_item *item)
{
    const char *path =
        kb_copy(&inventory->arena, item->path, (size_t)(kb_base_name(item->path) - item->path));
    return kb_on_disk(kb_find_item(inventory, path, false));
}

static kbundle_error *prepare(struct staging *staging, size_t index)
{
    const struct kb_item *item = staging->inventory->items.items[index];
    if (kb_fate_of(item) == KB_UNCHANGED)
        return NULL;
    if (kb_fate_of(item) == KB_CHANGED)
        return stage(staging, index, hidden_name(staging, item->name), item->name);
    const struct kb_disk_item *directory = directory_of(staging->inventory, item);
    if (directory && access(directory->item.name, W_OK) != 0)
        return kb_system_error(item->name, "remove", errno);
    return kb_arena_check(&staging->inventory->arena);
}

static kbundle_error *commit(struct kb_inventory *inventory, struct kb_disk_item *item)
{
    const char *name = item->item.name;
    if (!item->staged && kb_fate_of(&item->item) != KB_GONE)
        return NULL;
    if ((item->staged ? rename(item->staged, name) : unlink(name)) != 0)
        return kb_error_while(kb_system_error(name, item->staged ? "replace" : "remove", errno),
                              "pruned only in part, so run it again");
    item->staged = NULL;
    /* A directory that belongs to someone else cannot get its time back, and that does no harm. */
    const struct kb_disk_item *directory = directory_of(inventory, &item->item);
    if (directory)
        utimensat(AT_FDCWD, directory->item.name,
                  (struct timespec[]){directory->status.st_atim, directory->status.st_mtim}, 0);
    return NULL;
}

kbundle_error *kb_update_directory(const struct kb_tree_job *job, struct kb_inventory *inventory)
{
    KB_CLEANUP(staging_end) struct staging staging = {job, .inventory = inventory};
    hold_interrupts(&staging);
    size_t count = inventory->items.count;
    for (size_t i = 0; i < count; i++)
        KB_TRY(prepare(&staging, i));
    for (size_t i = 0; i < count; i++) {
        if (kb_fate_of(inventory->items.items[i]) != KB_UNCHANGED)
            KB_TRY(check_unchanged(item_at(&staging, i)));
    }
    KB_TRY(check_interrupts(&staging));
    /* What refers to a file changes before that file. Should this be cut short, a second run then
     * still finds the files to prune, and comes to the same end. */
    for (size_t i = inventory->updated_manifests.count; i--;)
        KB_TRY(commit(inventory, kb_on_disk(inventory->updated_manifests.items[i])));
    for (size_t i = 0; i < count; i++) {
        if (item_at(&staging, i)->link_text)
            KB_TRY(commit(inventory, item_at(&staging, i)));
    }
    for (size_t i = 0; i < count; i++) {
        if (!item_at(&staging, i)->link_text)
            KB_TRY(commit(inventory, item_at(&staging, i)));
    }
    return NULL;
}
