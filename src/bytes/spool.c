#include "bytes/spool.h"

static struct kb_range take_new_bytes(struct kb_source *spool)
{
    struct kb_range bytes = {spool, spool->size, spool->store.size - spool->size};
    spool->size = spool->store.size;
    return bytes;
}

kbundle_error *kb_spool_store(struct kb_pool *pool, struct kb_store *store, struct kb_range *bytes)
{
    if (!pool->spool) {
        KB_TRY(kb_source_store(pool, KB_SPOOL_NAME, store, bytes));
        pool->spool = bytes->source;
        return NULL;
    }
    kbundle_error *error =
        kb_store_stream(store, KB_SPOOL_NAME, 0, store->size, kb_store_sink(&pool->spool->store));
    *bytes = take_new_bytes(pool->spool);
    return error;
}

kbundle_error *kb_spool_plan(struct kb_pool *pool, const struct kb_plan *plan,
                             struct kb_range *bytes)
{
    KB_TRY(kb_arena_check(plan->arena));
    if (pool->spool && pool->spool->store.in_file) {
        kbundle_error *error = kb_plan_stream(plan, kb_store_sink(&pool->spool->store));
        *bytes = take_new_bytes(pool->spool);
        return error;
    }
    /* The plan may read from the spool, whose memory moves as it grows. */
    KB_CLEANUP(kb_store_free) struct kb_store copy = KB_SPOOL_STORE;
    KB_TRY(kb_plan_stream(plan, kb_store_sink(&copy)));
    return kb_spool_store(pool, &copy, bytes);
}

kbundle_error *kb_spool_buffer(struct kb_pool *pool, struct kb_buffer *buffer, struct kb_plan *plan)
{
    KB_CLEANUP(kb_store_free) struct kb_store copy = KB_SPOOL_STORE;
    struct kb_range bytes;
    KB_TRY(buffer->failed ? kb_out_of_memory()
                          : kb_store_append(&copy, buffer->data, buffer->size));
    KB_TRY(kb_spool_store(pool, &copy, &bytes));
    kb_plan_range(plan, bytes);
    kb_buffer_free(buffer);
    return NULL;
}
