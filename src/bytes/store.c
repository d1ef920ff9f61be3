#include "bytes/store.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/arena.h"

void *kb_allocate_bulk(size_t size)
{
    if (size < 2 * KB_HUGE_PAGE)
        return malloc(size + 1);
    void *memory;
    if (posix_memalign(&memory, KB_HUGE_PAGE, size) != 0)
        return NULL;
    kb_advise_bulk(memory, size);
    return memory;
}

static sigset_t write_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    return signals;
}

void kb_block_write_signals(sigset_t *before)
{
    sigset_t signals = write_signals();
    pthread_sigmask(SIG_BLOCK, &signals, before);
}

void kb_unblock_write_signals(const sigset_t *before, int failure)
{
    /* The signal that came with the failure is pending now, and is taken off unhandled. */
    sigset_t signals = write_signals();
    if (failure == EPIPE || failure == EFBIG)
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

int kb_write_all(int fd, const void *data, size_t size)
{
    if (size == 0)
        return 0;
    sigset_t before;
    kb_block_write_signals(&before);
    int failure = 0;
    for (size_t done = 0; done < size && !failure;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            failure = errno;
    }
    kb_unblock_write_signals(&before, failure);
    return failure;
}

static const char *temporary_directory(void)
{
    const char *directory = secure_getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

kbundle_error *kb_temporary_file(int *fd)
{
    *fd = open(temporary_directory(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (*fd >= 0)
        return NULL;
    KB_BUFFER(path);
    kb_append_format(&path, "%s/kbundle-XXXXXX", temporary_directory());
    if (path.failed)
        return kb_out_of_memory();
    *fd = mkostemp(path.data, O_CLOEXEC);
    if (*fd < 0)
        return kb_system_error(temporary_directory(), "create a temporary file", errno);
    unlink(path.data);
    return NULL;
}

void kb_store_free(struct kb_store *store)
{
    free(store->owned);
    if (store->in_file)
        close(store->fd);
    *store = (struct kb_store){0};
}

static kbundle_error *append_to_file(struct kb_store *store, const void *data, size_t size)
{
    int failure = kb_write_all(store->fd, data, size);
    if (failure)
        return kb_system_error(temporary_directory(), "write a temporary file", failure);
    store->size += size;
    return NULL;
}

static kbundle_error *spill(struct kb_store *store)
{
    int fd;
    KB_CLEANUP(kb_error_release) kbundle_error *error = kb_temporary_file(&fd);
    if (error) {
        /* The bytes stay in memory, so that a program with no writable directory can still load
         * its device code. */
        store->memory_limit = SIZE_MAX;
        return NULL;
    }
    KB_CLEANUP(kb_store_free) struct kb_store old = *store;
    *store = (struct kb_store){.in_file = true, .fd = fd};
    return append_to_file(store, old.data, old.size);
}

kbundle_error *kb_store_append(struct kb_store *store, const void *data, size_t size)
{
    if (size == 0)
        return NULL;
    if (!store->in_file && store->size + size > store->memory_limit)
        KB_TRY(spill(store));
    if (store->in_file)
        return append_to_file(store, data, size);
    if (store->size + size > store->capacity) {
        uint64_t capacity = kb_min(2 * store->size + size, store->memory_limit);
        char *larger = realloc(store->owned, capacity);
        if (!larger)
            return kb_out_of_memory();
        store->data = store->owned = larger;
        store->capacity = capacity;
    }
    memcpy(store->owned + store->size, data, size);
    store->size += size;
    return NULL;
}

static kbundle_error *append_as_sink(void *store, const void *data, size_t size)
{
    return kb_store_append(store, data, size);
}

struct kb_sink kb_store_sink(struct kb_store *store)
{
    return (struct kb_sink){append_as_sink, store};
}

int kb_store_read(const struct kb_store *store, uint64_t offset, void *out, size_t size)
{
    if (size == 0)
        return 0;
    if (!kb_fits(offset, size, store->size))
        return ENODATA;
    if (!store->in_file || kb_fits(offset, size, store->head_size)) {
        memcpy(out, (store->in_file ? store->head : store->data) + offset, size);
        return 0;
    }
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(store->fd, (char *)out + done, size - done,
                              (off_t)(store->start + offset + done));
        if (count == 0)
            return ENODATA;
        if (count < 0 && errno != EINTR)
            return errno;
        done += count < 0 ? 0 : (size_t)count;
    }
    return 0;
}

kbundle_error *kb_store_stream(const struct kb_store *store, const char *name, uint64_t offset,
                               uint64_t size, struct kb_sink sink)
{
    KB_ARENA(arena);
    char *chunk = store->in_file ? kb_alloc(&arena, kb_min(size, KB_CHUNK), 1) : NULL;
    KB_TRY(kb_arena_check(&arena));
    for (uint64_t done = 0; done < size; done += KB_CHUNK) {
        size_t count = kb_min(size - done, KB_CHUNK);
        int failure = chunk ? kb_store_read(store, offset + done, chunk, count) : 0;
        if (failure)
            return kb_system_error(name, "read", failure);
        KB_TRY(sink.write(sink.context, chunk ? chunk : store->data + offset + done, count));
    }
    return NULL;
}
