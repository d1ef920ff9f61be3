#include "io/encode.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "base/parallel.h"
#include "io/decode.h"

struct job {
    struct kb_frame *frames;
    unsigned level;
    pthread_mutex_t lock;
    struct kb_store finished; /* in the order in which they finish, which no output shows */
};

struct encoder {
    ZSTD_CCtx *zstd;
    struct kb_view prefix;
    struct kb_arena arena;
    char *chunk;
    struct kb_store frame;
    struct kb_sink sink;
};

static void encoder_free(struct encoder *encoder)
{
    ZSTD_freeCCtx(encoder->zstd);
    kb_view_close(&encoder->prefix);
    kb_arena_free(&encoder->arena);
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

static kbundle_error *configure(struct encoder *encoder, const struct kb_frame *frame,
                                unsigned level)
{
    ZSTD_CCtx *zstd = encoder->zstd;
    KB_TRY(zstd_check(ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, (int)level)));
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
        KB_TRY(encoder->sink.write(encoder->sink.context, encoder->chunk, out.pos));
    } while (directive == ZSTD_e_end ? unflushed != 0 : in.pos < in.size);
    return NULL;
}

static kbundle_error *take(void *encoder, const void *data, size_t size)
{
    return feed(encoder, (ZSTD_inBuffer){data, size, 0}, ZSTD_e_continue);
}

static kbundle_error *compress_frame(void *context, size_t index)
{
    struct job *job = context;
    struct kb_frame *frame = &job->frames[index];
    KB_CLEANUP(encoder_free) struct encoder encoder = {.frame.memory_limit = 2 * KB_MIB};
    encoder.zstd = ZSTD_createCCtx();
    encoder.chunk = kb_alloc(&encoder.arena, 1, KB_CHUNK);
    if (!encoder.zstd || !encoder.chunk)
        return kb_out_of_memory();
    struct kb_hash hash;
    encoder.sink = kb_hash_begin(&hash, KB_SHA256, kb_store_sink(&encoder.frame));
    KB_TRY(configure(&encoder, frame, job->level));
    KB_TRY(kb_plan_stream(&frame->content, (struct kb_sink){take, &encoder}));
    KB_TRY(feed(&encoder, (ZSTD_inBuffer){"", 0, 0}, ZSTD_e_end));
    frame->stored_digest = kb_hash_end(&hash);

    pthread_mutex_lock(&job->lock);
    frame->stored = (struct kb_range){NULL, job->finished.size, encoder.frame.size};
    kbundle_error *error = kb_store_stream(&encoder.frame, "a temporary file", 0,
                                           encoder.frame.size, kb_store_sink(&job->finished));
    pthread_mutex_unlock(&job->lock);
    return error;
}

static void job_free(struct job *job)
{
    pthread_mutex_destroy(&job->lock);
    kb_store_free(&job->finished);
}

kbundle_error *kb_compress(struct kb_pool *pool, struct kb_frame *frames, size_t count,
                           unsigned level)
{
    KB_CLEANUP(job_free)
    struct job job = {frames, level, PTHREAD_MUTEX_INITIALIZER, {.memory_limit = 2 * KB_MIB}};
    KB_TRY(kb_parallel_for(count, pool->options.threads, compress_frame, &job));
    struct kb_range all;
    KB_TRY(kb_source_store(pool, "a temporary file", &job.finished, &all));
    for (size_t i = 0; i < count; i++)
        frames[i].stored.source = all.source;
    return NULL;
}
