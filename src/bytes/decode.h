/* Compressed data as a source. It is decoded only when it is first held, so that listing a file
 * costs no more than reading its headers. */
#ifndef KB_BYTES_DECODE_H
#define KB_BYTES_DECODE_H

#include "bytes/hash.h"

/* The largest zstd window that is written or read: zstd's own default limit, 128 MiB. */
#define KB_MAX_WINDOW_LOG 27
#define KB_MAX_WINDOW (UINT64_C(1) << KB_MAX_WINDOW_LOG)

/* A zstd frame has its magic, a byte of flags, and then a byte for the size of its window, unless
 * this flag is set. */
#define KB_ZSTD_SINGLE_SEGMENT 0x20
#define KB_ZSTD_WINDOW_OFFSET 5

/* Lowers that byte to the largest window that is read, and tells whether it was higher. The frame
 * then decodes as before, provided that its content is no larger than KB_MAX_WINDOW. */
bool kb_narrow_zstd_window(uint8_t *window);

/* A unit is what must be decoded as a whole: one zstd frame, zlib stream or LZ4 block. */
struct kb_unit {
    enum kbundle_compression codec;
    enum {
        KB_UNCHECKED,
        KB_SHA256_OF_STORED,
        KB_HALF_MD5_OF_DECODED, /* its first 8 bytes */
    } check;
    struct kb_digest digest;
    struct kb_range stored;
    struct kb_range prefix; /* earlier bytes that a zstd frame may refer to */
    uint64_t size;          /* decoded, as the input declares it; it may be a lie */
};

KB_MUST_CHECK kbundle_error *kb_source_decoded(struct kb_pool *pool, const struct kb_unit *unit,
                                               struct kb_range *out);
/* Adds `more` to `*total`, and fails if that is then over the pool's max-total-decoded-size. A
 * limit on each unit alone would let a small file with many units take hours. */
KB_MUST_CHECK kbundle_error *kb_add_decoded_size(const struct kb_pool *pool, uint64_t *total,
                                                 uint64_t more);
/* How many threads may each hold one of the pool's decoded sources. Large ones get fewer than were
 * asked for, but no fewer than the default, so that memory does not grow with the cores. */
unsigned kb_decoding_threads(const struct kb_pool *pool);
/* The unit behind a range of a decoded source; else NULL. */
const struct kb_unit *kb_unit_of(struct kb_range range);

/* How many bytes of the file a range takes. A part of a unit takes its share of the unit. */
uint64_t kb_stored_size(struct kb_range range);

/* Decodes just the first `size` bytes, unchecked, into memory. Not for LZ4. */
KB_MUST_CHECK kbundle_error *kb_decode_start(const struct kb_unit *unit, uint64_t size,
                                             struct kb_store *out);
/* Shortens `unit->stored` to where its stream ends, which takes decoding it. Not for LZ4. */
KB_MUST_CHECK kbundle_error *kb_decode_measure(struct kb_pool *pool, struct kb_unit *unit);
/* The size that a zstd frame declares for its content. */
KB_MUST_CHECK kbundle_error *kb_zstd_content_size(struct kb_range frame, uint64_t *size);

#endif
