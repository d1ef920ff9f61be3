#include "payload/msgpack.h"

enum {
    MAX_DEPTH = 16,
    KEY_CACHE_SIZE = 128,
};

struct reader {
    struct kb_cursor cursor;
    struct kb_arena *arena;
    const char *skipped;
    const char *fault;
    /* A few dozen keys make up half of the bytes, so each is kept once. */
    const char *keys[KEY_CACHE_SIZE];
};

/* A scalar; or the length of a string, list or map, or of bytes to skip after a null. */
struct token {
    enum kbundle_value_type type;
    uint64_t number;
};

static struct token signed_token(struct kb_cursor *cursor, size_t size)
{
    uint64_t sign = UINT64_C(1) << (8 * size - 1), bits = kb_be(cursor, size);
    return (struct token){bits & sign ? KBUNDLE_VALUE_NEGATIVE : KBUNDLE_VALUE_UNSIGNED,
                          (bits ^ sign) - sign};
}

static struct token read_token(struct reader *reader)
{
    struct kb_cursor *cursor = &reader->cursor;
    unsigned byte = kb_u8(cursor);
    if (byte < 0x80)
        return (struct token){KBUNDLE_VALUE_UNSIGNED, byte};
    if (byte < 0xa0)
        return (struct token){byte < 0x90 ? KBUNDLE_VALUE_MAP : KBUNDLE_VALUE_LIST, byte & 15};
    if (byte < 0xc0)
        return (struct token){KBUNDLE_VALUE_STRING, byte & 31};
    if (byte >= 0xe0)
        return (struct token){KBUNDLE_VALUE_NEGATIVE, (uint64_t)byte - 256};
    if (byte >= 0xdc)
        return (struct token){byte >= 0xde ? KBUNDLE_VALUE_MAP : KBUNDLE_VALUE_LIST,
                              kb_be(cursor, 2U << (byte & 1))};
    if (byte >= 0xd9)
        return (struct token){KBUNDLE_VALUE_STRING, kb_be(cursor, 1U << (byte - 0xd9))};
    if (byte >= 0xd4) /* extensions of fixed size */
        return (struct token){KBUNDLE_VALUE_NULL, 1 + (1U << (byte - 0xd4))};
    if (byte >= 0xd0)
        return signed_token(cursor, 1U << (byte - 0xd0));
    if (byte >= 0xcc)
        return (struct token){KBUNDLE_VALUE_UNSIGNED, kb_be(cursor, 1U << (byte - 0xcc))};
    if (byte >= 0xca) /* floats */
        return (struct token){KBUNDLE_VALUE_NULL, 4U << (byte - 0xca)};
    if (byte >= 0xc7) /* extensions */
        return (struct token){KBUNDLE_VALUE_NULL, 1 + kb_be(cursor, 1U << (byte - 0xc7))};
    if (byte >= 0xc4) /* binary */
        return (struct token){KBUNDLE_VALUE_NULL, kb_be(cursor, 1U << (byte - 0xc4))};
    if (byte >= 0xc2)
        return (struct token){KBUNDLE_VALUE_BOOLEAN, byte & 1};
    if (byte == 0xc1)
        reader->fault = "it has a byte that MessagePack does not use";
    return (struct token){KBUNDLE_VALUE_NULL, 0};
}

static bool has_failed(const struct reader *reader)
{
    return reader->fault || reader->cursor.failed || reader->arena->failure;
}

static void skip_value(struct reader *reader)
{
    for (uint64_t values = 1; values && !has_failed(reader); values--) {
        struct token token = read_token(reader);
        if (token.type == KBUNDLE_VALUE_STRING || token.type == KBUNDLE_VALUE_NULL)
            kb_skip(&reader->cursor, token.number);
        else if (token.type == KBUNDLE_VALUE_LIST || token.type == KBUNDLE_VALUE_MAP)
            values += token.number << (token.type == KBUNDLE_VALUE_MAP);
    }
}

static const char *read_key(struct reader *reader)
{
    struct token token = read_token(reader);
    char text[64];
    const char *key = "";
    if (token.type != KBUNDLE_VALUE_STRING) {
        reader->fault = "a key is not a string";
    } else if (token.number < 3 || token.number >= sizeof text) {
        key = kb_read_text(&reader->cursor, reader->arena, token.number);
    } else {
        kb_read(&reader->cursor, text, token.number);
        text[token.number] = '\0';
        size_t slot =
            token.number * 7 + (size_t)(uint8_t)text[1] * 3 + (uint8_t)text[token.number - 1];
        const char **cached = &reader->keys[slot % KEY_CACHE_SIZE];
        if (!kb_equal(*cached, text))
            *cached = kb_copy_string(reader->arena, text);
        key = *cached ? *cached : "";
    }
    return key + (*key == '.');
}

static kbundle_value *read_value(struct reader *reader, unsigned depth)
{
    struct token token = read_token(reader);
    kbundle_value *value = kb_value_new(reader->arena, token.type);
    if (!value)
        return NULL;
    if (token.type == KBUNDLE_VALUE_NULL) {
        kb_skip(&reader->cursor, token.number);
    } else if (token.type == KBUNDLE_VALUE_STRING) {
        value->string = kb_read_text(&reader->cursor, reader->arena, token.number);
    } else if (token.type != KBUNDLE_VALUE_LIST && token.type != KBUNDLE_VALUE_MAP) {
        value->number = token.number;
    } else if (depth == MAX_DEPTH) {
        reader->fault = "it is nested too deep";
    } else {
        for (uint64_t i = 0; i < token.number && !has_failed(reader); i++) {
            const char *key = token.type == KBUNDLE_VALUE_MAP ? read_key(reader) : NULL;
            if (kb_equal(key, reader->skipped))
                skip_value(reader);
            else
                kb_attach(value, key, read_value(reader, depth + 1));
        }
    }
    return value;
}

kbundle_error *kb_msgpack_read(struct kb_range range, const char *skipped, struct kb_arena *arena,
                               kbundle_value **root)
{
    struct reader reader = {.arena = arena, .skipped = skipped};
    kb_cursor_init(&reader.cursor, range);
    *root = read_value(&reader, 0);
    KB_TRY(kb_cursor_check(&reader.cursor, "the metadata"));
    KB_TRY(kb_arena_check(arena));
    kb_skip_zeros(&reader.cursor);
    if (!reader.fault && kb_left(&reader.cursor))
        reader.fault = "stray bytes follow it";
    if (reader.fault)
        return kb_damaged(range, reader.cursor.position, "bad metadata: %s", reader.fault);
    return NULL;
}
