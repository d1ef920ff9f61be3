#include "bytes/decode.h"

#include <lz4.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/parallel.h"

/* Decoded data beyond this goes to a temporary file. */
#define MEMORY_LIMIT (16 * KB_MIB)
/* Threads that each hold a decoded unit share this much. */
#define MEMORY_FOR_THREADS (8 * MEMORY_LIMIT)

struct decoded_source {
    struct kb_source source;
    struct kb_unit unit;
};

/* One pass over a zstd or zlib stream. zstd's buffer structs serve both. */
struct decoder {
    const struct kb_unit *unit;
    ZSTD_DCtx *zstd;
    z_stream zlib;
    struct kb_view prefix;
    struct kb_arena arena;
    char *chunks;
    ZSTD_inBuffer in;
    ZSTD_outBuffer out;
    bool ended;
};

static void decoder_free(struct decoder *decoder)
{
    ZSTD_freeDCtx(decoder->zstd);
    if (decoder->zlib.state)
        inflateEnd(&decoder->zlib);
    kb_view_close(&decoder->prefix);
    kb_arena_free(&decoder->arena);
}

static kbundle_error *undecodable(const struct kb_unit *unit, const char *reason)
{
    return kb_damaged(unit->stored, 0, "the compressed data is damaged: %s", reason);
}

static kbundle_error *zstd_check(const struct kb_unit *unit, size_t result)
{
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return kb_out_of_memory();
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return kb_fail(KBUNDLE_ERROR_LIMIT, unit->stored, 0,
                       "the compressed data needs a window over the limit of %" PRIu64 " MiB",
                       KB_MAX_WINDOW / KB_MIB);
    return ZSTD_isError(result) ? undecodable(unit, ZSTD_getErrorName(result)) : NULL;
}

static kbundle_error *start_zstd(struct decoder *decoder)
{
    const struct kb_unit *unit = decoder->unit;
    decoder->zstd = ZSTD_createDCtx();
    if (!decoder->zstd)
        return kb_out_of_memory();
    KB_TRY(kb_view_open(&decoder->prefix, unit->prefix));
    return zstd_check(unit,
                      ZSTD_DCtx_refPrefix(decoder->zstd, decoder->prefix.data, unit->prefix.size));
}

static kbundle_error *decoder_init(struct decoder *decoder)
{
    const struct kb_unit *unit = decoder->unit;
    decoder->chunks = kb_alloc(&decoder->arena, 2, KB_CHUNK);
    if (!decoder->chunks)
        return kb_out_of_memory();
    decoder->in.src = decoder->chunks;
    decoder->out.dst = decoder->chunks + KB_CHUNK;
    if (unit->codec == KBUNDLE_COMPRESSION_ZLIB)
        return inflateInit(&decoder->zlib) == Z_OK ? NULL : kb_out_of_memory();
    return start_zstd(decoder);
}

bool kb_narrow_zstd_window(uint8_t *window)
{
    /* The upper five bits are an exponent that starts at 1 KiB, and the others a fraction. */
    const uint8_t widest = (KB_MAX_WINDOW_LOG - 10) << 3;
    if (*window <= widest)
        return false;
    *window = widest;
    return true;
}

/* The decoder has the first bytes of a frame. No window need be larger than the content. */
static void fit_window(struct decoder *decoder)
{
    uint8_t *frame = (uint8_t *)decoder->chunks;
    if (decoder->unit->size <= KB_MAX_WINDOW && decoder->in.size > KB_ZSTD_WINDOW_OFFSET &&
        kb_load_le(frame, 4) == ZSTD_MAGICNUMBER && !(frame[4] & KB_ZSTD_SINGLE_SEGMENT))
        kb_narrow_zstd_window(frame + KB_ZSTD_WINDOW_OFFSET);
}

static kbundle_error *step_zstd(struct decoder *decoder)
{
    size_t result = ZSTD_decompressStream(decoder->zstd, &decoder->out, &decoder->in);
    decoder->ended = result == 0;
    return zstd_check(decoder->unit, result);
}

static kbundle_error *step_zlib(struct decoder *decoder)
{
    z_stream *zlib = &decoder->zlib;
    zlib->next_in = (const Bytef *)decoder->in.src + decoder->in.pos;
    zlib->avail_in = (uInt)(decoder->in.size - decoder->in.pos);
    zlib->next_out = decoder->out.dst;
    zlib->avail_out = (uInt)decoder->out.size;
    int result = inflate(zlib, Z_NO_FLUSH);
    decoder->in.pos = decoder->in.size - zlib->avail_in;
    decoder->out.pos = decoder->out.size - zlib->avail_out;
    decoder->ended = result == Z_STREAM_END;
    if (result == Z_MEM_ERROR)
        return kb_out_of_memory();
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR)
        return NULL;
    return undecodable(decoder->unit, zlib->msg ? zlib->msg : "not a plain zlib stream");
}

static kbundle_error *wrong_size(const struct kb_unit *unit, bool longer)
{
    return kb_damaged(unit->stored, 0,
                      "the compressed data decodes to %s than the %" PRIu64 " bytes declared",
                      longer ? "more" : "fewer", unit->size);
}

/* Decodes until the stream ends or `wanted` bytes are out. */
static kbundle_error *decode_stream(const struct kb_unit *unit, uint64_t wanted,
                                    struct kb_sink sink, uint64_t *consumed)
{
    KB_HOLD(held, unit->stored);
    KB_CLEANUP(decoder_free) struct decoder decoder = {.unit = unit};
    KB_TRY(decoder_init(&decoder));
    uint64_t taken = 0, produced = 0;
    while (!decoder.ended && produced < wanted) {
        if (decoder.in.pos == decoder.in.size) {
            decoder.in.pos = 0;
            decoder.in.size = kb_min(unit->stored.size - taken, kb_min(KB_CHUNK, 2 * taken + 4096));
            KB_TRY(kb_range_read(unit->stored, taken, decoder.chunks, decoder.in.size));
            if (taken == 0 && decoder.zstd)
                fit_window(&decoder);
            taken += decoder.in.size;
            *consumed = taken;
        }
        decoder.out.pos = 0;
        decoder.out.size = kb_min(KB_CHUNK, wanted - produced);
        KB_TRY(decoder.zstd ? step_zstd(&decoder) : step_zlib(&decoder));
        if (!decoder.ended && decoder.in.size == 0 && decoder.out.pos == 0)
            return undecodable(unit, "it is truncated");
        produced += decoder.out.pos;
        if (produced > unit->size)
            return wrong_size(unit, true);
        if (sink.write)
            KB_TRY(sink.write(sink.context, decoder.out.dst, decoder.out.pos));
    }
    *consumed = taken - (decoder.in.size - decoder.in.pos);
    return decoder.ended && produced < unit->size ? wrong_size(unit, false) : NULL;
}

/* An LZ4 block cannot be streamed, so its declared size is allocated. One stored byte yields at
 * most 255, which bounds what a false size can cost. */
static kbundle_error *decode_lz4(const struct kb_unit *unit, struct kb_store *store)
{
    if (unit->size > LZ4_MAX_INPUT_SIZE || unit->stored.size > INT32_MAX ||
        unit->size / 255 > unit->stored.size)
        return wrong_size(unit, false);
    KB_ARENA(arena);
    char *block;
    KB_TRY(kb_range_load(unit->stored, &arena, &block));
    store->data = store->owned = malloc(unit->size + 1);
    if (!store->owned)
        return kb_out_of_memory();
    int size = LZ4_decompress_safe(block, store->owned, (int)unit->stored.size, (int)unit->size);
    if (size < 0)
        return undecodable(unit, "not an LZ4 block of the declared size");
    store->size = (uint64_t)size;
    return store->size == unit->size ? NULL : wrong_size(unit, false);
}

kbundle_error *kb_add_decoded_size(const struct kb_pool *pool, uint64_t *total, uint64_t more)
{
    uint64_t limit = pool->options.max_total_decoded_size;
    *total += kb_min(more, UINT64_MAX - *total);
    if (*total <= limit)
        return NULL;
    return kb_error(KBUNDLE_ERROR_LIMIT,
                    "decodes to more than the limit of %" PRIu64
                    " bytes in all (max-total-decoded-size)",
                    limit);
}

static kbundle_error *count_unit(struct kb_pool *pool, const struct kb_unit *unit)
{
    if (unit->size <= pool->options.max_decoded_size)
        return kb_add_decoded_size(pool, &pool->decoded_size, unit->size);
    return kb_fail(KBUNDLE_ERROR_LIMIT, unit->stored, 0,
                   "decodes to %" PRIu64 " bytes, over the limit of %" PRIu64 " (max-decoded-size)",
                   unit->size, pool->options.max_decoded_size);
}

/* A frame of modest size is decoded in one call, which needs no window and no copy. If anything is
 * amiss, this leaves `store` empty, and decode_in_pieces() will find the cause. */
static kbundle_error *decode_at_once(const struct kb_unit *unit, struct kb_store *store)
{
    if (unit->codec != KBUNDLE_COMPRESSION_ZSTD || unit->size > MEMORY_LIMIT ||
        unit->stored.size > MEMORY_LIMIT)
        return NULL;
    KB_CLEANUP(decoder_free) struct decoder decoder = {.unit = unit};
    char *frame;
    KB_TRY(kb_range_load(unit->stored, &decoder.arena, &frame));
    if (ZSTD_findFrameCompressedSize(frame, unit->stored.size) != unit->stored.size)
        return NULL;
    KB_TRY(start_zstd(&decoder));
    char *data = kb_allocate_bulk(unit->size);
    if (!data)
        return kb_out_of_memory();
    if (ZSTD_decompressDCtx(decoder.zstd, data, unit->size, frame, unit->stored.size) == unit->size)
        *store = (struct kb_store){data, data, unit->size, .capacity = unit->size};
    else
        free(data);
    return NULL;
}

static kbundle_error *decode_in_pieces(const struct kb_unit *unit, struct kb_sink sink)
{
    uint64_t consumed = 0;
    KB_TRY(decode_stream(unit, UINT64_MAX, sink, &consumed));
    if (consumed != unit->stored.size)
        return kb_damaged(unit->stored, consumed, "stray bytes follow the compressed data");
    return NULL;
}

static kbundle_error *decode(const struct kb_unit *unit, struct kb_store *store)
{
    if (unit->check == KB_SHA256_OF_STORED)
        KB_TRY(kb_range_check(unit->stored, &unit->digest, "the compressed data"));
    if (unit->codec == KBUNDLE_COMPRESSION_LZ4)
        return decode_lz4(unit, store);

    KB_TRY(decode_at_once(unit, store));
    bool is_done = store->data != NULL;
    store->memory_limit = unit->size <= MEMORY_LIMIT ? unit->size : 0;
    struct kb_sink sink = kb_store_sink(store);
    struct kb_hash md5;
    if (unit->check == KB_HALF_MD5_OF_DECODED) {
        sink = kb_hash_begin(&md5, KB_MD5, sink);
        kb_hash_update(&md5, is_done ? store->data : "", store->size);
    }
    if (!is_done)
        KB_TRY(decode_in_pieces(unit, sink));
    if (unit->check != KB_HALF_MD5_OF_DECODED)
        return NULL;
    struct kb_digest found = kb_hash_end(&md5);
    memset(found.bytes + 8, 0, sizeof found.bytes - 8);
    return kb_digest_check(&found, &unit->digest, unit->stored, "the compressed data");
}

static kbundle_error *load(struct kb_source *source)
{
    const struct kb_unit *unit = kb_unit_of(kb_whole(source));
    KB_HOLD(held, unit->stored);
    return kb_blame_change(decode(unit, &source->store), unit->stored);
}

kbundle_error *kb_source_decoded(struct kb_pool *pool, const struct kb_unit *unit,
                                 struct kb_range *out)
{
    KB_TRY(count_unit(pool, unit));
    struct decoded_source *decoded =
        kb_source_new(pool, sizeof *decoded, unit->stored.source->name, unit->size);
    if (!decoded)
        return kb_arena_error(&pool->arena);
    pool->largest_decoded_size = kb_max(pool->largest_decoded_size, unit->size);
    decoded->source.decoded = true;
    decoded->source.load = load;
    decoded->unit = *unit;
    *out = kb_whole(&decoded->source);
    return NULL;
}

unsigned kb_decoding_threads(const struct kb_pool *pool)
{
    uint64_t each = kb_min(kb_max(pool->largest_decoded_size, 1), MEMORY_LIMIT);
    return (unsigned)kb_min(kb_thread_count(pool->options.threads), MEMORY_FOR_THREADS / each);
}

const struct kb_unit *kb_unit_of(struct kb_range range)
{
    if (!range.source || range.source->load != load)
        return NULL;
    return &((const struct decoded_source *)(const void *)range.source)->unit;
}

uint64_t kb_stored_size(struct kb_range range)
{
    const struct kb_unit *unit = kb_unit_of(range);
    if (!unit || range.size == unit->size)
        return unit ? kb_stored_size(unit->stored) : range.size;
    return (uint64_t)((double)kb_stored_size(unit->stored) * (double)range.size /
                      (double)unit->size);
}

kbundle_error *kb_decode_start(const struct kb_unit *unit, uint64_t size, struct kb_store *out)
{
    uint64_t consumed;
    *out = (struct kb_store){.memory_limit = MEMORY_LIMIT};
    return decode_stream(unit, size, kb_store_sink(out), &consumed);
}

kbundle_error *kb_decode_measure(struct kb_pool *pool, struct kb_unit *unit)
{
    KB_TRY(count_unit(pool, unit));
    uint64_t consumed = 0;
    KB_CLEANUP(kb_error_release)
    kbundle_error *error = decode_stream(unit, UINT64_MAX, (struct kb_sink){0}, &consumed);
    /* The offset tells a search how much was read in vain. */
    if (kb_error_is_in_input(error))
        return kb_damaged(unit->stored, consumed, "%s", kbundle_error_cause(error));
    if (error)
        return kb_error_copy(error);
    unit->stored.size = consumed;
    /* A sound unit is counted when it becomes a source. */
    pool->decoded_size -= unit->size;
    return NULL;
}

kbundle_error *kb_zstd_content_size(struct kb_range frame, uint64_t *size)
{
    struct kb_head head;
    KB_TRY(kb_range_head(frame, &head));
    *size = ZSTD_getFrameContentSize(head.bytes, head.size);
    if (*size == ZSTD_CONTENTSIZE_ERROR)
        return kb_damaged(frame, 0, "marked as compressed, but is no zstd frame");
    if (*size == ZSTD_CONTENTSIZE_UNKNOWN)
        return kb_damaged(frame, 0, "the zstd frame does not state its content size");
    return NULL;
}
