#include "bytes/encode.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "base/parallel.h"
#include "bytes/decode.h"
#include "bytes/spool.h"

/* Up to this size a frame is made in one call, which spares zstd its window. */
#define AT_ONCE_LIMIT (16 * KB_MIB)
/* The pieces that threads take of a shared frame. Each starts afresh, so small ones cost size. */
#define PIECE_SIZE (24 * KB_MIB)
#define MAX_WORKERS 4

struct job {
    struct kb_frame *frames;
    unsigned level, threads;
    pthread_mutex_t lock;
    struct kb_store finished; /* in the order in which they finish, which no output shows */
};

struct encoder {
    ZSTD_CCtx *zstd;
    struct kb_view prefix;
    struct kb_arena arena;
    char *chunk;
    struct kb_hash *content_hash;
    struct kb_store content, frame;
};

static void encoder_free(struct encoder *encoder)
{
    ZSTD_freeCCtx(encoder->zstd);
    kb_view_close(&encoder->prefix);
    kb_arena_free(&encoder->arena);
    kb_store_free(&encoder->content);
    kb_store_free(&encoder->frame);
}

static kbundle_error *zstd_check(size_t result)
{
    if (!ZSTD_isError(result))
        return NULL;
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return kb_out_of_memory();
    return kb_error(KBUNDLE_ERROR_IO, "cannot compress: %s", ZSTD_getErrorName(result));
}

/* One worker gives the same bytes as many, but not the same as none. So even -j1 asks for one, and
 * only a zstd that was built without threads goes without. */
static void share_among_threads(ZSTD_CCtx *zstd, unsigned threads)
{
    int workers = (int)kb_min(kb_thread_count(threads), MAX_WORKERS);
    if (!ZSTD_isError(ZSTD_CCtx_setParameter(zstd, ZSTD_c_nbWorkers, workers)))
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_jobSize, (int)PIECE_SIZE);
}

static kbundle_error *configure(struct encoder *encoder, const struct kb_frame *frame,
                                const struct job *job)
{
    ZSTD_CCtx *zstd = encoder->zstd;
    KB_TRY(zstd_check(ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, (int)job->level)));
    if (frame->is_alone && frame->content.size > PIECE_SIZE)
        share_among_threads(zstd, job->threads);
    /* zstd would spend most of its time on indexing the prefix. What relatives share comes in long
     * runs, which a lighter index finds too: it costs about 2% in size. */
    if (frame->prefix.size > 256 * KB_KIB && job->level == KB_DEFAULT_LEVEL) {
        KB_TRY(zstd_check(ZSTD_CCtx_setParameter(zstd, ZSTD_c_strategy, ZSTD_fast)));
        KB_TRY(zstd_check(ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, 16)));
        KB_TRY(zstd_check(ZSTD_CCtx_setParameter(zstd, ZSTD_c_ldmHashRateLog, 9)));
    }
    if (frame->long_distance || frame->prefix.size) {
        KB_TRY(zstd_check(ZSTD_CCtx_setParameter(zstd, ZSTD_c_enableLongDistanceMatching, 1)));
        /* zstd narrows this to what the prefix and the content need. */
        KB_TRY(zstd_check(ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, KB_MAX_WINDOW_LOG)));
    }
    KB_TRY(zstd_check(ZSTD_CCtx_setPledgedSrcSize(zstd, frame->content.size)));
    KB_TRY(kb_view_open(&encoder->prefix, frame->prefix));
    return zstd_check(ZSTD_CCtx_refPrefix(zstd, encoder->prefix.data, frame->prefix.size));
}

static kbundle_error *feed(struct encoder *encoder, ZSTD_inBuffer in, ZSTD_EndDirective directive)
{
    size_t unflushed;
    do {
        ZSTD_outBuffer out = {encoder->chunk, KB_CHUNK, 0};
        unflushed = ZSTD_compressStream2(encoder->zstd, &out, &in, directive);
        KB_TRY(zstd_check(unflushed));
        KB_TRY(kb_store_append(&encoder->frame, encoder->chunk, out.pos));
    } while (directive == ZSTD_e_end ? unflushed != 0 : in.pos < in.size);
    return NULL;
}

static kbundle_error *take(void *context, const void *data, size_t size)
{
    struct encoder *encoder = context;
    if (encoder->content_hash)
        kb_hash_update(encoder->content_hash, data, size);
    if (encoder->content.owned)
        return kb_store_append(&encoder->content, data, size);
    return feed(encoder, (ZSTD_inBuffer){data, size, 0}, ZSTD_e_continue);
}

static kbundle_error *encode_in_pieces(struct encoder *encoder, const struct kb_plan *content)
{
    encoder->chunk = kb_alloc(&encoder->arena, 1, KB_CHUNK);
    KB_TRY(kb_arena_check(&encoder->arena));
    KB_TRY(kb_plan_stream(content, (struct kb_sink){take, encoder}));
    return feed(encoder, (ZSTD_inBuffer){"", 0, 0}, ZSTD_e_end);
}

static kbundle_error *encode_at_once(struct encoder *encoder, const struct kb_plan *content)
{
    size_t size = content->size, bound = ZSTD_compressBound(size);
    char *data = kb_allocate_bulk(size);
    encoder->content = (struct kb_store){data, data, .capacity = size, .memory_limit = size};
    char *frame = kb_allocate_bulk(bound);
    encoder->frame = (struct kb_store){frame, frame, .capacity = bound};
    if (!data || !frame)
        return kb_out_of_memory();
    KB_TRY(kb_plan_stream(content, (struct kb_sink){take, encoder}));
    size_t frame_size = ZSTD_compress2(encoder->zstd, frame, bound, data, size);
    KB_TRY(zstd_check(frame_size));
    encoder->frame.size = frame_size;
    return NULL;
}

static kbundle_error *compress_frame(void *context, size_t index)
{
    struct job *job = context;
    struct kb_frame *frame = &job->frames[index];
    KB_CLEANUP(encoder_free) struct encoder encoder = {.frame = KB_SPOOL_STORE};
    encoder.zstd = ZSTD_createCCtx();
    encoder.content_hash = frame->content_hash;
    if (!encoder.zstd)
        return kb_out_of_memory();
    KB_TRY(configure(&encoder, frame, job));
    KB_TRY((frame->content.size <= AT_ONCE_LIMIT ? encode_at_once
                                                 : encode_in_pieces)(&encoder, &frame->content));
    struct kb_hash hash;
    KB_TRY(kb_store_stream(&encoder.frame, KB_SPOOL_NAME, 0, encoder.frame.size,
                           kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0})));
    frame->stored_digest = kb_hash_end(&hash);

    pthread_mutex_lock(&job->lock);
    frame->stored = (struct kb_range){NULL, job->finished.size, encoder.frame.size};
    kbundle_error *error = kb_store_stream(&encoder.frame, KB_SPOOL_NAME, 0, encoder.frame.size,
                                           kb_store_sink(&job->finished));
    pthread_mutex_unlock(&job->lock);
    return error;
}

static void job_free(struct job *job)
{
    pthread_mutex_destroy(&job->lock);
    kb_store_free(&job->finished);
}

kbundle_error *kb_compress(struct kb_pool *pool, struct kb_frame *frames, size_t count,
                           unsigned level, unsigned threads)
{
    KB_CLEANUP(job_free)
    struct job job = {frames, level, threads, PTHREAD_MUTEX_INITIALIZER, KB_SPOOL_STORE};
    KB_TRY(kb_parallel_for(count, threads, compress_frame, &job));
    struct kb_range all;
    KB_TRY(kb_spool_store(pool, &job.finished, &all));
    for (size_t i = 0; i < count; i++)
        frames[i].stored = kb_subrange(all, frames[i].stored.offset, frames[i].stored.size);
    return NULL;
}
