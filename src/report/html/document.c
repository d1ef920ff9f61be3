#include "report/html/document.h"

#include <nettle/base64.h>
#include <nettle/sha2.h>

/* report/page.mk turns each file into a list of its bytes. */
static const char html[] = {
#include "page.html.inc"
};
static const char style[] = {
#include "page.css.inc"
};
static const char script[] = {
#include "page.js.inc"
};

struct hash_text {
    char text[BASE64_ENCODE_RAW_LENGTH(SHA256_DIGEST_SIZE) + 1];
};

/* The Content-Security-Policy allows our own style and script by their hashes, and nothing else. */
static struct hash_text hash_of(const char *source)
{
    struct sha256_ctx context;
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct hash_text hash = {{0}};
    sha256_init(&context);
    sha256_update(&context, strlen(source), (const uint8_t *)source);
    sha256_digest(&context, sizeof digest, digest);
    base64_encode_raw(hash.text, sizeof digest, digest);
    return hash;
}

void kb_append_document(struct kb_buffer *document, const char *data)
{
    const struct hash_text style_hash = hash_of(style), script_hash = hash_of(script);
    /* These are in the order in which page.html has them. */
    const char *const fields[][2] = {
        {"@STYLE_HASH@", style_hash.text},
        {"@SCRIPT_HASH@", script_hash.text},
        {"@STYLE@", style},
        {"@DATA@", data},
        {"@SCRIPT@", script},
    };
    const char *rest = html;
    for (size_t i = 0; i < KB_COUNT(fields); i++) {
        const char *field = strstr(rest, fields[i][0]);
        kb_append(document, rest, (size_t)(field - rest));
        kb_append_text(document, fields[i][1]);
        rest = field + strlen(fields[i][0]);
    }
    kb_append_text(document, rest);
}
