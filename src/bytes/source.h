/*
 * Sources of bytes, and ranges of them. Every parser and writer works on ranges, and so need not
 * know whether its input is a file, a piece of memory or the result of decoding another range.
 *
 * A source's bytes are at hand only while somebody holds it: the first hold opens or decodes it,
 * and the last release closes or frees it. So a file may name thousands of sources, and costs
 * only those in use.
 */
#ifndef KB_BYTES_SOURCE_H
#define KB_BYTES_SOURCE_H

#include <pthread.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "bytes/store.h"

/* A pool owns sources and the memory that describes them. Sources are created by one thread at a
 * time, and may be held and read by many. */
struct kb_pool {
    struct kb_arena arena;
    struct kbundle_open_options options; /* with the defaults filled in */
    struct kb_source *sources;
    struct kb_source *spool; /* See spool.h. */
    uint64_t decoded_size;   /* that the decoded sources declare, in all */
    uint64_t largest_decoded_size;
    pthread_mutex_t lock; /* It guards `recent`, and the holds and the loading of all sources. */
    pthread_cond_t loaded;
    /* The pool itself holds the sources that were decoded last, since neighbouring images tend
     * to come from the same one, or to have it as their prefix. */
    struct kb_source *recent[3];
};

struct kb_source {
    struct kb_pool *pool;
    struct kb_source *next;
    const char *name; /* of the file, for messages */
    uint64_t size;
    bool decoded; /* if so, its offsets are not the file's */
    bool is_loading;
    kbundle_error *(*load)(struct kb_source *); /* fills `store`; NULL if that is always full */
    const struct kb_stamp *stamp; /* what a file was like at first; NULL for other sources */
    size_t holds;
    kbundle_error *damage; /* kept from a failed load, which would only fail again */
    struct kb_store store;
};

/* An empty range needs no source. */
struct kb_range {
    struct kb_source *source;
    uint64_t offset, size;
};

KB_MUST_CHECK kbundle_error *kb_pool_init(struct kb_pool *pool,
                                          const struct kbundle_open_options *options);
void kb_pool_free(struct kb_pool *pool);

/* Allocates a struct of `object_size` bytes whose first member is a source. NULL on failure. */
void *kb_source_new(struct kb_pool *pool, size_t object_size, const char *name, uint64_t size);
/* Borrows `data`. */
KB_MUST_CHECK kbundle_error *kb_source_memory(struct kb_pool *pool, const char *name,
                                              const void *data, size_t size, struct kb_range *out);
/* Takes over `store`, and leaves it empty. */
KB_MUST_CHECK kbundle_error *kb_source_store(struct kb_pool *pool, const char *name,
                                             struct kb_store *store, struct kb_range *out);

/* Who names a file, and as what, decides what it may be. */
enum kb_named_by {
    KB_NAMED_BY_USER,  /* may be a pipe, which is read to its end */
    KB_NAMED_AS_TEXT,  /* the same, but a pipe is given up at max-text-size */
    KB_NAMED_BY_INPUT, /* must be a regular file, so that opening it cannot block */
};

#define KB_STDIN_NAME "standard input"

/* Opens a file now, and keeps it open, so that it may lose its name. */
KB_MUST_CHECK kbundle_error *kb_source_open(struct kb_pool *pool, const char *path,
                                            enum kb_named_by named_by, struct kb_range *out);
/* A regular file is open only while it is held. */
KB_MUST_CHECK kbundle_error *kb_source_path(struct kb_pool *pool, const char *path,
                                            enum kb_named_by named_by, struct kb_range *out);
/* The same for a path that the user names, where "-" is standard input. */
KB_MUST_CHECK kbundle_error *kb_source_named(struct kb_pool *pool, const char *path,
                                             enum kb_named_by named_by, struct kb_range *out);
KB_MUST_CHECK kbundle_error *kb_source_fd(struct kb_pool *pool, int fd, const char *name,
                                          struct kb_range *out);
/* How much of a file's name to put before the relative paths in it. A pipe has no directory. */
int kb_directory_length(struct kb_range file);

/* Fails if the range is part of a file that has been written to since it was first seen. What was
 * read before and after could then disagree, like a stored hash and its payload. So this follows
 * every copying, hashing and decoding of a range. The source must be held. */
KB_MUST_CHECK kbundle_error *kb_check_unchanged(struct kb_range range);
/* The same after a read that gave `error`, which this takes over: a change is the truer cause. */
KB_MUST_CHECK kbundle_error *kb_blame_change(kbundle_error *error, struct kb_range range);

/* Declares a hold that is released when its scope ends. Returns from the function on failure. */
#define KB_HOLD(name, range)                              \
    KB_CLEANUP(kb_release) struct kb_source *name = NULL; \
    KB_TRY(kb_hold(range, &name))

KB_MUST_CHECK kbundle_error *kb_hold(struct kb_range range, struct kb_source **held);
void kb_release(struct kb_source **held);

static inline struct kb_range kb_whole(struct kb_source *source)
{
    return (struct kb_range){source, 0, source->size};
}

/* A part that the caller knows to lie inside `range`. */
static inline struct kb_range kb_subrange(struct kb_range range, uint64_t offset, uint64_t size)
{
    return (struct kb_range){range.source, range.offset + offset, size};
}

static inline struct kb_range kb_rest(struct kb_range range, uint64_t offset)
{
    return kb_subrange(range, offset, range.size - offset);
}

/* A part whose offset and size come from the input. If it does not fit, the error calls it `what`
 * and points at `declared_at`, where the input states those numbers. */
KB_MUST_CHECK kbundle_error *kb_slice(struct kb_range range, uint64_t offset, uint64_t size,
                                      uint64_t declared_at, const char *what, struct kb_range *out);

/* These hold the source for as long as they need it. */
KB_MUST_CHECK kbundle_error *kb_range_read(struct kb_range range, uint64_t offset, void *out,
                                           size_t size);
KB_MUST_CHECK kbundle_error *kb_range_stream(struct kb_range range, struct kb_sink sink);
/* Copies the range into an arena, with a NUL after it. */
KB_MUST_CHECK kbundle_error *kb_range_load(struct kb_range range, struct kb_arena *arena,
                                           char **data);

/* The first bytes of a range, by which its type is told; zeros follow them. */
struct kb_head {
    char bytes[128];
    size_t size;
};

KB_MUST_CHECK kbundle_error *kb_range_head(struct kb_range range, struct kb_head *head);
#define KB_HEAD_IS(head, magic) \
    ((head)->size >= sizeof(magic) - 1 && memcmp((head)->bytes, magic, sizeof(magic) - 1) == 0)

/* A range as one piece of memory. A range of a file is mapped, so nothing is copied. */
struct kb_view {
    const char *data;
    struct kb_source *held;
    void *mapping;
    size_t mapping_size;
};

KB_MUST_CHECK kbundle_error *kb_view_open(struct kb_view *view, struct kb_range range);
void kb_view_close(struct kb_view *view);

/* Makes `error` name the file of `range`, and the byte at `offset` in the range. */
KB_MUST_CHECK kbundle_error *kb_error_in_range(kbundle_error *error, struct kb_range range,
                                               uint64_t offset);
#define kb_fail(code, range, offset, ...) \
    kb_error_in_range(kb_error(code, __VA_ARGS__), range, offset)
#define kb_damaged(range, offset, ...) kb_fail(KBUNDLE_ERROR_DAMAGED, range, offset, __VA_ARGS__)
#define kb_unsupported(range, offset, ...) \
    kb_fail(KBUNDLE_ERROR_UNSUPPORTED, range, offset, __VA_ARGS__)

#endif
