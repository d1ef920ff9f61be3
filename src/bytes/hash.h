/* The hashes by which containers detect damage to their contents. Nettle computes them. */
#ifndef KB_BYTES_HASH_H
#define KB_BYTES_HASH_H

#include <nettle/md5.h>
#include <nettle/sha2.h>

#include "bytes/source.h"

enum kb_algorithm {
    KB_SHA256,
    KB_MD5, /* only because compressed offload bundles use it */
};

/* A shorter hash is followed by zeros. */
struct kb_digest {
    uint8_t bytes[KBUNDLE_SHA256_SIZE];
};

struct kb_hash {
    enum kb_algorithm algorithm;
    union {
        struct sha256_ctx sha256;
        struct md5_ctx md5;
    };
    struct kb_sink next;
};

/* Gives a sink that hashes its bytes, and passes them on to `next` if that is not zeroed. */
struct kb_sink kb_hash_begin(struct kb_hash *hash, enum kb_algorithm algorithm,
                             struct kb_sink next);
void kb_hash_update(struct kb_hash *hash, const void *data, size_t size);
struct kb_digest kb_hash_end(struct kb_hash *hash);

KB_MUST_CHECK kbundle_error *kb_range_sha256(struct kb_range range, struct kb_digest *digest);
/* Fails with KBUNDLE_ERROR_DIGEST, naming `what` and the start of `range`, unless the two are
 * equal. */
KB_MUST_CHECK kbundle_error *kb_digest_check(const struct kb_digest *found,
                                             const struct kb_digest *stored, struct kb_range range,
                                             const char *what);
/* The same for the SHA-256 of the range itself. */
KB_MUST_CHECK kbundle_error *kb_range_check(struct kb_range range, const struct kb_digest *stored,
                                            const char *what);

#endif
