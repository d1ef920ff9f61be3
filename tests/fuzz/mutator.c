/*
 * A checksum would stop every mutation at the door, so mutants are sealed again. Doing that here
 * rather than in the target keeps each finding a file that the kbundle command reads as it is.
 */
#include <zstd.h>

#include "bytes/hash.h"
#include "format/kb/kb.h"
#include "fuzz.h"

/* The fuzzer should learn from the library's branches, not from these. */
#define UNWATCHED __attribute__((no_sanitize("coverage")))

enum {
    RECORD_HEADER_SIZE = 12,
    BLOB_RECORD_SIZE = 64, /* and another digest, of the stored bytes, if those are compressed */
    CCOB_2_HEADER_SIZE = 24,
};

UNWATCHED static void seal_blob(uint8_t *record, uint64_t record_size, const uint8_t *blobs,
                                uint64_t blobs_size)
{
    uint64_t offset = kb_load_le(record, 8), size = kb_load_le(record + 8, 8);
    size_t digest_at = kb_load_le(record + 24, 4) == KB_FILE_PLAIN ? 32 : BLOB_RECORD_SIZE;
    if (!kb_fits(offset, size, blobs_size) || !kb_fits(digest_at, SHA256_DIGEST_SIZE, record_size))
        return;
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, blobs + offset, size);
    struct kb_digest digest = kb_hash_end(&hash);
    memcpy(record + digest_at, digest.bytes, SHA256_DIGEST_SIZE);
}

UNWATCHED static void seal_kb(uint8_t *file, size_t size)
{
    uint8_t *index = file + KB_FILE_HEADER_SIZE;
    uint64_t blobs = kb_load_le(file + 24, 8), index_size = kb_load_le(file + 32, 8);
    if (!kb_fits(KB_FILE_HEADER_SIZE, index_size, size) || blobs > size)
        return;
    for (uint64_t at = 0, length; kb_fits(at, RECORD_HEADER_SIZE, index_size); at += length) {
        uint64_t tag = kb_load_le(index + at, 4);
        length = kb_load_le(index + at + 4, 8);
        at += RECORD_HEADER_SIZE;
        if (!kb_fits(at, length, index_size))
            break;
        if (tag == KB_TAG_BLOB && length >= BLOB_RECORD_SIZE)
            seal_blob(index + at, length, file + blobs, size - blobs);
    }
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, file, KB_FILE_DIGEST_OFFSET);
    kb_hash_update(&hash, index, index_size);
    struct kb_digest digest = kb_hash_end(&hash);
    memcpy(file + KB_FILE_DIGEST_OFFSET, digest.bytes, SHA256_DIGEST_SIZE);
}

/* Mutates the bundle inside a compressed one of version 2. Gives the new size, or 0. */
UNWATCHED static size_t mutate_inside_ccob(uint8_t *file, size_t size, size_t room)
{
    static uint8_t bundle[32 * KB_KIB];
    uint8_t *frame = file + CCOB_2_HEADER_SIZE;
    size_t bundle_size = ZSTD_decompress(bundle, sizeof bundle, frame, size - CCOB_2_HEADER_SIZE);
    if (ZSTD_isError(bundle_size))
        return 0;
    bundle_size = LLVMFuzzerMutate(bundle, bundle_size, sizeof bundle);
    size_t frame_size = ZSTD_compress(frame, room - CCOB_2_HEADER_SIZE, bundle, bundle_size, 1);
    if (ZSTD_isError(frame_size))
        return 0;
    kb_store_le(file + 8, 4, CCOB_2_HEADER_SIZE + frame_size);
    kb_store_le(file + 12, 4, bundle_size);
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_MD5, (struct kb_sink){0});
    kb_hash_update(&hash, bundle, bundle_size);
    struct kb_digest digest = kb_hash_end(&hash);
    memcpy(file + 16, digest.bytes, 8);
    return CCOB_2_HEADER_SIZE + frame_size;
}

UNWATCHED size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    bool should_seal = seed % 16 != 0;
    if (should_seal && size > CCOB_2_HEADER_SIZE && room >= size &&
        memcmp(data, "CCOB\2\0\1\0", 8) == 0) {
        size_t new_size = mutate_inside_ccob(data, size, room);
        if (new_size)
            return new_size;
    }
    size = LLVMFuzzerMutate(data, size, room);
    if (should_seal && size >= KB_FILE_HEADER_SIZE && memcmp(data, KB_FILE_MAGIC, 8) == 0)
        seal_kb(data, size);
    return size;
}
