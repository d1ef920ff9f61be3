/*
 * The RECORD of a wheel, or of a package that pip has installed, is CSV as Python writes it:
 *
 *     torch/lib/libtorch_hip.so,sha256=DIGEST,SIZE
 *
 * The digest is in the base64 of URLs, without padding. Both it and the size may be left empty.
 */
#include <nettle/base64.h>

#include "prune/tree/manifest.h"

/* Reads a field into `value`, and moves `*at` to what ends it. Inside quotes, a field may have
 * commas and line ends, and two quotes stand for one. */
static kbundle_error *read_field(const struct kb_text *text, const char **at,
                                 struct kb_buffer *value)
{
    const char *start = *at;
    while (**at == '"') {
        const char *end = strchr(*at + 1, '"');
        if (!end)
            return kb_bad_text(text, (size_t)(start - text->data), "this quote is never closed");
        kb_append(value, *at + 1, (size_t)(end - *at - 1) + (end[1] == '"'));
        *at = end + 1;
    }
    size_t length = strcspn(*at, ",\r\n");
    kb_append(value, *at, length);
    *at += length;
    return value->failed ? kb_out_of_memory() : NULL;
}

static bool is_blank(const struct kb_buffer *field)
{
    return strspn(kb_buffer_text(field), " \t") == field->size;
}

static kbundle_error *replace_hash_and_size(struct kb_manifest *manifest, const char *start,
                                            const char *end, struct kb_item *file)
{
    struct base64_encode_ctx encoder;
    char digits[BASE64_ENCODE_RAW_LENGTH(sizeof file->digest.bytes) + 1] = "";
    KB_TRY(kb_hash_item(file));
    base64url_encode_init(&encoder);
    size_t length =
        base64_encode_update(&encoder, digits, sizeof file->digest.bytes, file->digest.bytes);
    base64_encode_final(&encoder, digits + length);
    kb_replace_text(manifest, start, end,
                    kb_sprintf(manifest->arena, ",sha256=%.*s,%" PRIu64, (int)strcspn(digits, "="),
                               digits, file->bytes.size));
    return NULL;
}

static kbundle_error *edit_row(struct kb_manifest *manifest, const char **at)
{
    KB_BUFFER(path);
    KB_BUFFER(rest);
    const struct kb_text *text = &manifest->text;
    const char *start = *at;
    KB_TRY(read_field(text, at, &path));
    const char *path_end = *at;
    if (**at != ',' && !is_blank(&path))
        return kb_bad_text(text, (size_t)(start - text->data),
                           "a row must be a path, a hash and a size, with commas between them");
    while (**at == ',') {
        ++*at;
        KB_TRY(read_field(text, at, &rest));
    }
    const char *end = *at;
    *at = kb_after_line_end(end);
    struct kb_listed listed = kb_look_up(manifest, kb_buffer_text(&path));
    if (listed.fate == KB_GONE)
        kb_replace_text(manifest, start, *at, "");
    if (listed.fate == KB_CHANGED && !is_blank(&rest))
        KB_TRY(replace_hash_and_size(manifest, path_end, end, listed.file));
    return NULL;
}

kbundle_error *kb_edit_record(struct kb_manifest *manifest)
{
    for (const char *at = manifest->text.data; *at;)
        KB_TRY(edit_row(manifest, &at));
    return NULL;
}
