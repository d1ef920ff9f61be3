#include "bytes/hash.h"

#include <nettle/version.h>

#include "base/text.h"

/* Nettle 4 has dropped the argument that says how much of a digest to write. */
#if NETTLE_VERSION_MAJOR >= 4
#define WHOLE_DIGEST(size, bytes) bytes
#else
#define WHOLE_DIGEST(size, bytes) size, bytes
#endif

void kb_hash_update(struct kb_hash *hash, const void *data, size_t size)
{
    if (hash->algorithm == KB_SHA256)
        sha256_update(&hash->sha256, size, data);
    else
        md5_update(&hash->md5, size, data);
}

static kbundle_error *hash_and_pass_on(void *context, const void *data, size_t size)
{
    struct kb_hash *hash = context;
    kb_hash_update(hash, data, size);
    return hash->next.write ? hash->next.write(hash->next.context, data, size) : NULL;
}

struct kb_sink kb_hash_begin(struct kb_hash *hash, enum kb_algorithm algorithm, struct kb_sink next)
{
    hash->algorithm = algorithm;
    hash->next = next;
    if (algorithm == KB_SHA256)
        sha256_init(&hash->sha256);
    else
        md5_init(&hash->md5);
    return (struct kb_sink){hash_and_pass_on, hash};
}

struct kb_digest kb_hash_end(struct kb_hash *hash)
{
    struct kb_digest digest = {0};
    if (hash->algorithm == KB_SHA256)
        sha256_digest(&hash->sha256, WHOLE_DIGEST(SHA256_DIGEST_SIZE, digest.bytes));
    else
        md5_digest(&hash->md5, WHOLE_DIGEST(MD5_DIGEST_SIZE, digest.bytes));
    return digest;
}

kbundle_error *kb_range_sha256(struct kb_range range, struct kb_digest *digest)
{
    struct kb_hash hash;
    KB_TRY(kb_range_stream(range, kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0})));
    *digest = kb_hash_end(&hash);
    return NULL;
}

kbundle_error *kb_digest_check(const struct kb_digest *found, const struct kb_digest *stored,
                               struct kb_range range, const char *what)
{
    if (memcmp(found, stored, sizeof *found) == 0)
        return NULL;
    KB_BUFFER(hashes);
    kb_append_hex(&hashes, found->bytes, 8);
    kb_append_text(&hashes, " found, ");
    kb_append_hex(&hashes, stored->bytes, 8);
    return kb_fail(KBUNDLE_ERROR_DIGEST, range, 0,
                   "%s is damaged: its hash differs from the stored one (%s stored)", what,
                   kb_buffer_text(&hashes));
}

kbundle_error *kb_range_check(struct kb_range range, const struct kb_digest *stored,
                              const char *what)
{
    struct kb_digest found;
    KB_TRY(kb_range_sha256(range, &found));
    return kb_digest_check(&found, stored, range, what);
}
