/* Documents can be tens of megabytes of short values. They pass through the cursor's window, and
 * only the strings that are wanted are kept. For speed, the reader steps through that by itself. */
#include "text/msgpack.h"

#include "bytes/cursor.h"
#include "bytes/table_limit.h"

enum {
    MAX_DEPTH = 16,
    SHORT_KEY = 48,
    KNOWN_KEYS = 128,
};

/* A few keys make up most of a document, so what was chosen for them is remembered. */
struct known_key {
    char text[SHORT_KEY];
    unsigned size, depth;
    const char *chosen;
};

struct reader {
    const uint8_t *at, *end; /* The cursor stands at `end`. */
    struct kb_cursor *cursor;
    struct kb_arena *arena;
    struct kb_msgpack_options options;
    const char *fault;
    struct known_key keys[KNOWN_KEYS];
};

/* The head of a value. `number` is the scalar's bits, or the length of a string, list or map. For a
 * null, it counts the bytes to skip. */
struct token {
    enum kbundle_value_type type;
    uint64_t number;
};

/* Gives the window back to the cursor, and tells whether `size` more bytes are there. */
static bool hand_over(struct reader *reader, uint64_t size)
{
    reader->cursor->position -= (uint64_t)(reader->end - reader->at);
    reader->end = reader->at;
    if (size > kb_left(reader->cursor))
        reader->fault = "it is cut short";
    return !reader->fault;
}

static bool refill(struct reader *reader, size_t needed)
{
    if (!hand_over(reader, needed))
        return false;
    size_t visible = kb_peek(reader->cursor, needed, &reader->at);
    reader->end = reader->at + visible;
    reader->cursor->position += visible;
    if (!visible)
        reader->fault = "it cannot be read";
    return visible;
}

/* Moves past a few bytes, and gives where they start. */
static inline const uint8_t *advance(struct reader *reader, size_t size)
{
    if (size > (size_t)(reader->end - reader->at) && !refill(reader, size))
        return NULL;
    reader->at += size;
    return reader->at - size;
}

static inline void skip(struct reader *reader, uint64_t size)
{
    if (size <= (uint64_t)(reader->end - reader->at))
        reader->at += size;
    else if (hand_over(reader, size))
        kb_skip(reader->cursor, size);
}

static uint64_t big_endian(struct reader *reader, unsigned size)
{
    const uint8_t *bytes = advance(reader, size);
    uint64_t number = 0;
    for (unsigned i = 0; bytes && i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

static struct token signed_token(struct reader *reader, unsigned size)
{
    uint64_t sign = UINT64_C(1) << (8 * size - 1), bits = big_endian(reader, size);
    return (struct token){bits & sign ? KBUNDLE_VALUE_NEGATIVE : KBUNDLE_VALUE_UNSIGNED,
                          (bits ^ sign) - sign};
}

static struct token real_token(struct reader *reader, unsigned size)
{
    union {
        uint64_t bits;
        double value;
    } wide = {big_endian(reader, size)};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    if (size == sizeof narrow)
        wide.value = narrow.value;
    return (struct token){KBUNDLE_VALUE_REAL, wide.bits};
}

static struct token read_rare_token(struct reader *reader, unsigned byte)
{
    if (byte >= 0xe0)
        return (struct token){KBUNDLE_VALUE_NEGATIVE, (uint64_t)byte - 256};
    if (byte >= 0xdc)
        return (struct token){byte >= 0xde ? KBUNDLE_VALUE_MAP : KBUNDLE_VALUE_LIST,
                              big_endian(reader, 2U << (byte & 1))};
    if (byte >= 0xd9)
        return (struct token){KBUNDLE_VALUE_STRING, big_endian(reader, 1U << (byte - 0xd9))};
    if (byte >= 0xd4) /* extensions of fixed size */
        return (struct token){KBUNDLE_VALUE_NULL, 1 + (1U << (byte - 0xd4))};
    if (byte >= 0xd0)
        return signed_token(reader, 1U << (byte - 0xd0));
    if (byte >= 0xcc)
        return (struct token){KBUNDLE_VALUE_UNSIGNED, big_endian(reader, 1U << (byte - 0xcc))};
    if (byte >= 0xca)
        return real_token(reader, 4U << (byte - 0xca));
    if (byte >= 0xc7) /* extensions */
        return (struct token){KBUNDLE_VALUE_NULL, 1 + big_endian(reader, 1U << (byte - 0xc7))};
    if (byte >= 0xc4) /* binary */
        return (struct token){KBUNDLE_VALUE_NULL, big_endian(reader, 1U << (byte - 0xc4))};
    if (byte >= 0xc2)
        return (struct token){KBUNDLE_VALUE_BOOLEAN, byte & 1};
    if (byte == 0xc1)
        reader->fault = "it has a byte that MessagePack does not use";
    return (struct token){KBUNDLE_VALUE_NULL, 0};
}

static inline struct token read_token(struct reader *reader)
{
    const uint8_t *first = advance(reader, 1);
    if (!first)
        return (struct token){KBUNDLE_VALUE_NULL, 0};
    unsigned byte = *first;
    if (byte < 0x80)
        return (struct token){KBUNDLE_VALUE_UNSIGNED, byte};
    if (byte < 0xa0)
        return (struct token){byte < 0x90 ? KBUNDLE_VALUE_MAP : KBUNDLE_VALUE_LIST, byte & 15};
    if (byte < 0xc0)
        return (struct token){KBUNDLE_VALUE_STRING, byte & 31};
    return read_rare_token(reader, byte);
}

/* Skips what belongs to a value whose token has been read. This does not recurse. */
static inline void skip_rest(struct reader *reader, struct token token)
{
    for (uint64_t values = 0; !reader->fault; values--, token = read_token(reader)) {
        if (token.type == KBUNDLE_VALUE_STRING || token.type == KBUNDLE_VALUE_NULL)
            skip(reader, token.number);
        else if (token.type == KBUNDLE_VALUE_LIST || token.type == KBUNDLE_VALUE_MAP)
            values += token.number << (token.type == KBUNDLE_VALUE_MAP);
        if (values == 0)
            return;
    }
}

static const char *take_string(struct reader *reader, uint64_t size)
{
    if (size <= (uint64_t)(reader->end - reader->at))
        return kb_copy(reader->arena, advance(reader, size), size);
    return hand_over(reader, size) ? kb_read_text(reader->cursor, reader->arena, size) : "";
}

static const char *choose_key(const struct reader *reader, const char *key, unsigned depth)
{
    const struct kb_msgpack_options *options = &reader->options;
    return options->choose_key ? options->choose_key(options->context, key, depth) : key;
}

static const char *read_short_key(struct reader *reader, size_t size, unsigned depth)
{
    const uint8_t *bytes = advance(reader, size);
    if (!bytes)
        return NULL;
    size_t hash = 31 * size + 7 * (size_t)bytes[size / 2] + bytes[size - 1] + depth;
    struct known_key *key = &reader->keys[hash % KNOWN_KEYS];
    if (key->size != size || key->depth != depth || memcmp(key->text, bytes, size) != 0) {
        *key = (struct known_key){.size = (unsigned)size, .depth = depth};
        memcpy(key->text, bytes, size);
        key->chosen = kb_copy_string(reader->arena, choose_key(reader, key->text, depth));
    }
    return key->chosen;
}

/* Gives NULL for a member that is to be skipped. */
static const char *read_key(struct reader *reader, unsigned depth)
{
    struct token token = read_token(reader);
    const char *key = NULL;
    if (token.type == KBUNDLE_VALUE_STRING && token.number && token.number < SHORT_KEY)
        return read_short_key(reader, token.number, depth);
    if (token.type == KBUNDLE_VALUE_STRING)
        key = take_string(reader, token.number);
    else if (token.type == KBUNDLE_VALUE_UNSIGNED)
        key = kb_sprintf(reader->arena, "%" PRIu64, token.number);
    else if (token.type == KBUNDLE_VALUE_NEGATIVE)
        key = kb_sprintf(reader->arena, "-%" PRIu64, -token.number);
    else
        skip_rest(reader, token);
    return key ? choose_key(reader, key, depth) : NULL;
}

static kbundle_value *read_value(struct reader *reader, unsigned depth)
{
    struct token token = read_token(reader);
    bool has_children = token.type == KBUNDLE_VALUE_LIST || token.type == KBUNDLE_VALUE_MAP;
    bool is_null = token.type == KBUNDLE_VALUE_NULL || (has_children && depth == MAX_DEPTH);
    kbundle_value *value = kb_value_new(reader->arena, is_null ? KBUNDLE_VALUE_NULL : token.type);
    if (!value)
        return NULL;
    if (is_null) {
        skip_rest(reader, token);
    } else if (token.type == KBUNDLE_VALUE_STRING) {
        value->string = take_string(reader, token.number);
    } else if (!has_children) {
        value->number = token.number;
    } else {
        for (uint64_t i = 0; i < token.number && !reader->fault && !reader->arena->failure; i++) {
            const char *key = token.type == KBUNDLE_VALUE_MAP ? read_key(reader, depth) : NULL;
            if (token.type == KBUNDLE_VALUE_MAP && !key)
                skip_rest(reader, read_token(reader));
            else
                kb_attach(value, key, read_value(reader, depth + 1));
        }
    }
    return value;
}

bool kb_starts_msgpack_map(const struct kb_head *head)
{
    uint8_t first = (uint8_t)head->bytes[0];
    return (first & 0xf0) == 0x80 || first == 0xde || first == 0xdf;
}

kbundle_error *kb_msgpack_read(struct kb_range range, struct kb_msgpack_options options,
                               struct kb_arena *arena, kbundle_value **root)
{
    KB_TRY(kb_charge_for_reading(arena, range));
    KB_HOLD(held, range);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, range);
    struct reader reader = {cursor.window, cursor.window, &cursor, arena, .options = options};
    *root = read_value(&reader, 0);
    KB_TRY(kb_arena_check(arena));
    if (hand_over(&reader, 0)) {
        kb_skip_zeros(&cursor);
        reader.fault = kb_left(&cursor) ? "stray bytes follow it" : NULL;
    }
    KB_TRY(kb_cursor_check(&cursor, options.what));
    if (reader.fault)
        return kb_damaged(range, cursor.position, "bad %s: %s", options.what, reader.fault);
    return NULL;
}
