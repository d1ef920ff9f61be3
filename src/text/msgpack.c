/* Documents can be megabytes of short strings. For speed, one is parsed in memory rather than
 * through a cursor, and its strings stay there: each is ended by overwriting the byte after it. */
#include "text/msgpack.h"

enum {
    MAX_DEPTH = 16,
};

struct reader {
    uint8_t *at, *end; /* there is a zero at `end` */
    uint8_t next;      /* what was at `at`, before a string's NUL took its place */
    struct kb_arena *arena;
    struct kb_msgpack_options options;
    const char *fault;
};

/* The head of a value. `number` is the scalar itself, or the length of a string, list or map. For a
 * null, it counts the bytes to skip. */
struct token {
    enum kbundle_value_type type;
    uint64_t number;
};

/* Moves past `size` bytes, and gives where they start. */
static inline uint8_t *advance(struct reader *reader, uint64_t size)
{
    uint8_t *start = reader->at;
    if (size > (uint64_t)(reader->end - start)) {
        reader->fault = "it is cut short";
        return NULL;
    }
    reader->at += size;
    reader->next = *reader->at;
    return start;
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
    if (byte >= 0xca) /* floats */
        return (struct token){KBUNDLE_VALUE_NULL, 4U << (byte - 0xca)};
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
    unsigned byte = reader->next;
    if (!advance(reader, 1))
        return (struct token){KBUNDLE_VALUE_NULL, 0};
    if (byte < 0x80)
        return (struct token){KBUNDLE_VALUE_UNSIGNED, byte};
    if (byte < 0xa0)
        return (struct token){byte < 0x90 ? KBUNDLE_VALUE_MAP : KBUNDLE_VALUE_LIST, byte & 15};
    if (byte < 0xc0)
        return (struct token){KBUNDLE_VALUE_STRING, byte & 31};
    return read_rare_token(reader, byte);
}

static void skip_value(struct reader *reader)
{
    for (uint64_t values = 1; values && !reader->fault; values--) {
        struct token token = read_token(reader);
        if (token.type == KBUNDLE_VALUE_STRING || token.type == KBUNDLE_VALUE_NULL)
            advance(reader, token.number);
        else if (token.type == KBUNDLE_VALUE_LIST || token.type == KBUNDLE_VALUE_MAP)
            values += token.number << (token.type == KBUNDLE_VALUE_MAP);
    }
}

static const char *take_string(struct reader *reader, uint64_t size)
{
    const uint8_t *start = advance(reader, size);
    if (!start)
        return "";
    *reader->at = '\0';
    return (const char *)start;
}

/* Gives NULL for a member that is to be skipped. */
static const char *read_key(struct reader *reader, unsigned depth)
{
    struct token token = read_token(reader);
    if (token.type != KBUNDLE_VALUE_STRING) {
        reader->fault = reader->fault ? reader->fault : "a key is not a string";
        return "";
    }
    const char *key = take_string(reader, token.number);
    return reader->options.choose_key(reader->options.context, key, depth);
}

static kbundle_value *read_value(struct reader *reader, unsigned depth)
{
    struct token token = read_token(reader);
    kbundle_value *value = kb_value_new(reader->arena, token.type);
    if (!value)
        return NULL;
    if (token.type == KBUNDLE_VALUE_NULL) {
        advance(reader, token.number);
    } else if (token.type == KBUNDLE_VALUE_STRING) {
        value->string = take_string(reader, token.number);
    } else if (token.type != KBUNDLE_VALUE_LIST && token.type != KBUNDLE_VALUE_MAP) {
        value->number = token.number;
    } else if (depth == MAX_DEPTH) {
        reader->fault = "it is nested too deep";
    } else {
        for (uint64_t i = 0; i < token.number && !reader->fault && !reader->arena->failure; i++) {
            const char *key = token.type == KBUNDLE_VALUE_MAP ? read_key(reader, depth) : NULL;
            if (token.type == KBUNDLE_VALUE_MAP && !key)
                skip_value(reader);
            else
                kb_attach(value, key, read_value(reader, depth + 1));
        }
    }
    return value;
}

kbundle_error *kb_msgpack_read(struct kb_range range, struct kb_msgpack_options options,
                               struct kb_arena *arena, kbundle_value **root)
{
    char *text;
    KB_TRY(kb_range_load(range, arena, &text));
    uint8_t *start = (uint8_t *)text;
    struct reader reader = {start, start + range.size, *start, arena, options, NULL};
    *root = read_value(&reader, 0);
    KB_TRY(kb_arena_check(arena));
    while (!reader.fault && reader.at < reader.end) {
        if (reader.next)
            reader.fault = "stray bytes follow it";
        else
            advance(&reader, 1);
    }
    if (reader.fault)
        return kb_damaged(range, (uint64_t)(reader.at - start), "bad %s: %s", options.what,
                          reader.fault);
    return NULL;
}
