/* A store keeps the bytes of a source, in memory or in an open file. Large data moves to a
 * temporary file, so that memory does not follow the size of an input. */
#ifndef KB_BYTES_STORE_H
#define KB_BYTES_STORE_H

#include <signal.h>

#include "base/error.h"

/* A sink takes bytes in order: it may hash, compress, keep or write them. */
struct kb_sink {
    kbundle_error *(*write)(void *context, const void *data, size_t size);
    void *context;
};

/* The size of the pieces in which large data moves. */
#define KB_CHUNK (128 * KB_KIB)

/* A zeroed store is empty. Appending fills memory first, and spills to a nameless temporary
 * file beyond `memory_limit`. */
struct kb_store {
    const char *data;
    char *owned; /* `data`, unless that is borrowed */
    uint64_t size, capacity, memory_limit;
    bool in_file;
    int fd;
    uint64_t start; /* of the bytes in `fd` */
    /* This may be a borrowed copy of the first bytes in `fd`, which spares their readers a call. */
    const char *head;
    size_t head_size;
};

void kb_store_free(struct kb_store *store);
KB_MUST_CHECK kbundle_error *kb_store_append(struct kb_store *store, const void *data, size_t size);
struct kb_sink kb_store_sink(struct kb_store *store);
/* Gives 0 or an errno; ENODATA if the file has become shorter. */
int kb_store_read(const struct kb_store *store, uint64_t offset, void *out, size_t size);
/* Hands a part of the store to `sink`, in pieces. `name` is for errors. */
KB_MUST_CHECK kbundle_error *kb_store_stream(const struct kb_store *store, const char *name,
                                             uint64_t offset, uint64_t size, struct kb_sink sink);

/* Like malloc, but a large block gets huge pages, which are quicker to fill. */
void *kb_allocate_bulk(size_t size);

/* A write to a closed pipe or beyond `ulimit -f` raises a signal that would end the caller's
 * program. Between these two calls it only fails, with the errno that is passed as `failure`. */
void kb_block_write_signals(sigset_t *before);
void kb_unblock_write_signals(const sigset_t *before, int failure);

/* Gives 0 or an errno, and raises no signal. */
int kb_write_all(int fd, const void *data, size_t size);
/* Opens a file in $TMPDIR that has no name, and so vanishes however the process ends. */
KB_MUST_CHECK kbundle_error *kb_temporary_file(int *fd);

#endif
