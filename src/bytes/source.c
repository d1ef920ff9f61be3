#include "bytes/source.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

kbundle_error *kb_pool_init(struct kb_pool *pool, const struct kbundle_open_options *options)
{
    *pool = (struct kb_pool){.lock = PTHREAD_MUTEX_INITIALIZER, .loaded = PTHREAD_COND_INITIALIZER};
    struct kbundle_open_options *own = &pool->options;
    KB_TRY(kb_copy_options(own, sizeof *own, options));
    KB_TRY(kb_check_flags(own->flags, KBUNDLE_OPEN_LABELS_ONLY));
    /* Release 0.1 refused a value just behind its struct, and its programs check that. */
    if (own->reserved)
        return kb_error(KBUNDLE_ERROR_UNSUPPORTED, "the reserved member of the options is set");
    /* Each level of nesting takes stack. */
    if (own->max_depth > 64)
        return kb_error(KBUNDLE_ERROR_INVALID, "max-depth can be at most 64");
    own->max_depth = own->max_depth ? own->max_depth : 16;
    own->max_images = own->max_images ? own->max_images : UINT64_C(1) << 20;
    own->max_decoded_size = own->max_decoded_size ? own->max_decoded_size : 16 * KB_GIB;
    if (!own->max_total_decoded_size)
        own->max_total_decoded_size = kb_max(64 * KB_GIB, own->max_decoded_size);
    own->max_text_size = own->max_text_size ? own->max_text_size : 64 * KB_MIB;
    own->max_table_size = own->max_table_size ? own->max_table_size : 64 * KB_MIB;
    return NULL;
}

void kb_pool_free(struct kb_pool *pool)
{
    for (struct kb_source *source = pool->sources; source; source = source->next) {
        kb_store_free(&source->store);
        kbundle_error_free(source->damage);
    }
    pthread_cond_destroy(&pool->loaded);
    pthread_mutex_destroy(&pool->lock);
    kb_arena_free(&pool->arena);
}

void *kb_source_new(struct kb_pool *pool, size_t object_size, const char *name, uint64_t size)
{
    struct kb_source *source = kb_alloc(&pool->arena, 1, object_size);
    if (source) {
        *source = (struct kb_source){pool, pool->sources, name, .size = size};
        pool->sources = source;
    }
    return source;
}

kbundle_error *kb_source_store(struct kb_pool *pool, const char *name, struct kb_store *store,
                               struct kb_range *out)
{
    name = kb_copy_string(&pool->arena, name);
    struct kb_source *source = kb_source_new(pool, sizeof *source, name, store->size);
    if (!source) {
        kb_store_free(store);
        return kb_arena_error(&pool->arena);
    }
    source->store = *store;
    *store = (struct kb_store){0};
    *out = kb_whole(source);
    return NULL;
}

kbundle_error *kb_source_memory(struct kb_pool *pool, const char *name, const void *data,
                                size_t size, struct kb_range *out)
{
    return kb_source_store(pool, name, &(struct kb_store){.data = data, .size = size}, out);
}

/* Loading takes holds on other sources. It runs unlocked, so that no thread ever has two locks. */
static kbundle_error *add_hold(struct kb_source *source)
{
    pthread_mutex_lock(&source->pool->lock);
    while (source->is_loading)
        pthread_cond_wait(&source->pool->loaded, &source->pool->lock);
    kbundle_error *error = source->damage ? kb_error_copy(source->damage) : NULL;
    if (!error && source->holds == 0) {
        source->is_loading = true;
        pthread_mutex_unlock(&source->pool->lock);
        error = source->load(source);
        pthread_mutex_lock(&source->pool->lock);
        source->is_loading = false;
        pthread_cond_broadcast(&source->pool->loaded);
        if (error)
            kb_store_free(&source->store);
        if (kb_error_is_in_input(error))
            source->damage = kb_error_copy(error);
    }
    if (!error)
        source->holds++;
    pthread_mutex_unlock(&source->pool->lock);
    return error;
}

/* Moves a source that the caller holds to the front of the pool's recent ones. The pool takes a
 * hold on it, and gives up the one on the entry that is pushed out: the oldest, or the source's
 * own earlier entry. */
static void keep_recent(struct kb_source *source)
{
    struct kb_pool *pool = source->pool;
    struct kb_source *pushed = source;
    pthread_mutex_lock(&pool->lock);
    source->holds++;
    for (size_t i = 0; i < KB_COUNT(pool->recent); i++) {
        struct kb_source *older = pool->recent[i];
        pool->recent[i] = pushed;
        pushed = older;
        if (pushed == source)
            break;
    }
    pthread_mutex_unlock(&pool->lock);
    kb_release(&pushed);
}

kbundle_error *kb_hold(struct kb_range range, struct kb_source **held)
{
    *held = NULL;
    if (!range.source || !range.source->load)
        return NULL;
    KB_TRY(add_hold(range.source));
    if (range.source->decoded)
        keep_recent(range.source);
    *held = range.source;
    return NULL;
}

void kb_release(struct kb_source **held)
{
    struct kb_source *source = *held;
    if (!source)
        return;
    struct kb_store unused = {0};
    pthread_mutex_lock(&source->pool->lock);
    if (--source->holds == 0) {
        unused = source->store;
        source->store = (struct kb_store){0};
    }
    pthread_mutex_unlock(&source->pool->lock);
    kb_store_free(&unused); /* This may take long, so it runs unlocked. */
    *held = NULL;
}

kbundle_error *kb_error_in_range(kbundle_error *error, struct kb_range range, uint64_t offset)
{
    if (!error || !range.source)
        return error;
    if (offset != KBUNDLE_NO_OFFSET && range.source->decoded)
        error = kb_error_while(error, "decoded offset 0x%" PRIx64, range.offset + offset);
    else if (offset != KBUNDLE_NO_OFFSET)
        error = kb_error_at(error, range.offset + offset);
    return kb_error_in(error, range.source->name, NULL);
}

kbundle_error *kb_slice(struct kb_range range, uint64_t offset, uint64_t size, uint64_t declared_at,
                        const char *what, struct kb_range *out)
{
    *out = (struct kb_range){0};
    if (!kb_fits(offset, size, range.size))
        return kb_damaged(range, declared_at,
                          "truncated or damaged: %s takes %" PRIu64 " bytes at %" PRIu64
                          ", but there are only %" PRIu64 " in all",
                          what, size, offset, range.size);
    *out = kb_subrange(range, offset, size);
    return NULL;
}

kbundle_error *kb_range_read(struct kb_range range, uint64_t offset, void *out, size_t size)
{
    struct kb_range part;
    KB_TRY(kb_slice(range, offset, size, kb_min(offset, range.size), "a record", &part));
    if (size == 0)
        return NULL;
    KB_HOLD(held, range);
    int failure = kb_store_read(&range.source->store, part.offset, out, size);
    return failure ? kb_system_error(range.source->name, "read", failure) : NULL;
}

kbundle_error *kb_blame_change(kbundle_error *error, struct kb_range range)
{
    kbundle_error *change = kb_check_unchanged(range);
    if (!change)
        return error;
    kbundle_error_free(error);
    return change;
}

kbundle_error *kb_range_stream(struct kb_range range, struct kb_sink sink)
{
    KB_HOLD(held, range);
    kbundle_error *error = range.size ? kb_store_stream(&range.source->store, range.source->name,
                                                        range.offset, range.size, sink)
                                      : NULL;
    return kb_blame_change(error, range);
}

kbundle_error *kb_range_load(struct kb_range range, struct kb_arena *arena, char **data)
{
    *data = kb_alloc(arena, range.size + 1, 1);
    if (!*data)
        return kb_arena_error(arena);
    return kb_range_read(range, 0, *data, range.size);
}

kbundle_error *kb_range_head(struct kb_range range, struct kb_head *head)
{
    *head = (struct kb_head){.size = kb_min(range.size, sizeof head->bytes - 1)};
    return kb_range_read(range, 0, head->bytes, head->size);
}

kbundle_error *kb_view_open(struct kb_view *view, struct kb_range range)
{
    *view = (struct kb_view){.data = ""};
    if (range.size == 0)
        return NULL;
    KB_TRY(kb_hold(range, &view->held));
    const struct kb_store *store = &range.source->store;
    if (!store->in_file) {
        view->data = store->data + range.offset;
        return NULL;
    }
    uint64_t start = store->start + range.offset;
    uint64_t lead = start % (uint64_t)sysconf(_SC_PAGESIZE);
    void *mapping =
        mmap(NULL, lead + range.size, PROT_READ, MAP_PRIVATE, store->fd, (off_t)(start - lead));
    int failure = errno;
    /* The mapping keeps the file alive by itself. */
    kb_release(&view->held);
    if (mapping == MAP_FAILED)
        return kb_system_error(range.source->name, "map", failure);
    *view = (struct kb_view){(char *)mapping + lead, NULL, mapping, lead + range.size};
    return NULL;
}

void kb_view_close(struct kb_view *view)
{
    if (view->mapping)
        munmap(view->mapping, view->mapping_size);
    kb_release(&view->held);
    *view = (struct kb_view){0};
}
