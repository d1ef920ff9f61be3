#include "text/json_reader.h"

#include <cJSON.h>
#include <errno.h>
#include <math.h>

#include "base/map.h"
#include "base/text.h"

#define DIGITS "0123456789"

enum {
    MAX_DEPTH = 64
};

struct parser {
    const struct kb_text *text;
    struct kb_arena *arena;
    /* cJSON keeps no positions, so the text is scanned again in step with its tree. */
    size_t position;
};

/* Gives the code unit of a \uXXXX escape, or -1 if there is none at `at`. */
static int escaped_unit(const char *at)
{
    int unit = kb_after(at, "\\u") ? 0 : -1;
    for (int i = 2; unit >= 0 && i < 6; i++)
        unit = kb_hex_digit(at[i]) < 0 ? -1 : unit * 16 + kb_hex_digit(at[i]);
    return unit;
}

/* Checks the string at `*position`, and steps over it. The escapes \udc80 to \udcff stand for bytes
 * that are not UTF-8, unless they end a surrogate pair, and are turned into those bytes. The string
 * is then shorter, so spaces after it keep all later positions as they were. */
static kbundle_error *prepare_string(const struct kb_text *text, char *copy, size_t *position)
{
    size_t from = *position + 1, to = from;
    while (copy[from] != '"') {
        int unit = escaped_unit(copy + from);
        if ((uint8_t)copy[from] < ' ')
            return kb_bad_text(text, from, "a string is not closed, or holds a control character");
        if (unit == 0)
            return kb_bad_text(text, from, "a string cannot hold \\u0000");
        if (unit < 0 && copy[from] == '\\' &&
            (!copy[from + 1] || !strchr("\"\\/bfnrt", copy[from + 1])))
            return kb_bad_text(text, from, "a bad escape; a backslash is written as \\\\");
        if (unit >= 0xdc80 && unit <= 0xdcff) {
            copy[to++] = (char)(unit & 0xff);
            from += 6;
            continue;
        }
        bool is_pair = unit >= 0xd800 && unit < 0xdc00 && escaped_unit(copy + from + 6) >= 0;
        for (size_t size = is_pair ? 12 : copy[from] == '\\' ? 2 : 1; size; size--)
            copy[to++] = copy[from++];
    }
    copy[to] = '"';
    memset(copy + to + 1, ' ', from - to);
    *position = from + 1;
    return NULL;
}

static size_t token_size(const char *at)
{
    if (*at != '"')
        return strcspn(at, " \t\r\n,:[]{}\"");
    size_t size = 1;
    while (at[size] != '"')
        size += at[size] == '\\' ? 2 : 1;
    return size + 1;
}

static const char *after_digits(const char *at)
{
    return at && kb_is_digit(*at) ? at + strspn(at, DIGITS) : NULL;
}

static bool is_literal(const char *at, const char *end)
{
    if (kb_after(at, "true") == end || kb_after(at, "false") == end || kb_after(at, "null") == end)
        return true;
    at += *at == '-';
    at = *at == '0' ? at + 1 : after_digits(at);
    if (at && *at == '.')
        at = after_digits(at + 1);
    if (at && kb_to_lower(*at) == 'e')
        at = after_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at == end;
}

/* A no-break space or a BOM in a token would not show in a message that only quoted it. */
static kbundle_error *bad_token(const struct kb_text *text, size_t start, size_t size)
{
    for (size_t at = start; at < start + size; at++) {
        uint32_t code_point;
        if (kb_utf8_decode(text->data + at, &code_point) > 1)
            return kb_bad_text(text, at, "JSON allows U+%04" PRIX32 " only inside a string",
                               code_point);
    }
    return kb_bad_text(text, start, "'%.*s' is not JSON", (int)kb_min(size, 40),
                       text->data + start);
}

/* Checks each token, which leaves only the grammar to cJSON. */
static kbundle_error *prepare(const struct kb_text *text, char *copy)
{
    unsigned depth = 0;
    uint64_t values = 0;
    for (size_t at = 0; copy[at];) {
        size_t size = copy[at] == '"' ? 0 : token_size(copy + at);
        if (copy[at] == '"') {
            KB_TRY(prepare_string(text, copy, &at));
        } else if (size) {
            if (!is_literal(copy + at, copy + at + size))
                return bad_token(text, at, size);
            at += size;
        } else {
            if (strchr("[{,", copy[at]))
                KB_TRY(kb_text_check_count(text, ++values, "JSON values", at));
            if (strchr("[{", copy[at]) && ++depth > MAX_DEPTH)
                return kb_bad_text(text, at, "nested more than %d deep", MAX_DEPTH);
            if (strchr("]}", copy[at]) && depth)
                depth--;
            if (copy[at] == ',' && strspn(copy + at + 1 + strspn(copy + at + 1, " \t\r\n"), "]}"))
                return kb_bad_text(text, at, "JSON allows no comma before a closing bracket");
            at++;
        }
    }
    return NULL;
}

/* Steps over the next key, scalar or opening bracket, and gives its position. */
static size_t next_token(struct parser *parser)
{
    const char *data = parser->text->data;
    size_t start = parser->position + strspn(data + parser->position, " \t\r\n,:]}");
    parser->position = start + kb_max(token_size(data + start), 1);
    return start;
}

static void convert_number(kbundle_value *value, const char *token, double approximation)
{
    bool negative = *token == '-';
    uint64_t magnitude;
    const char *end = kb_scan_decimal(token + negative, &magnitude);
    /* Many programs write 12 as 12.0. */
    if (kb_after(end, "."))
        end += 1 + strspn(end + 1, "0");
    bool is_integer = end == token + token_size(token);
    if (is_integer && (!negative || magnitude == 0)) {
        value->type = KBUNDLE_VALUE_UNSIGNED;
        value->number = magnitude;
    } else if (is_integer && magnitude - 1 <= INT64_MAX) {
        value->type = KBUNDLE_VALUE_NEGATIVE;
        value->negative = -(int64_t)(magnitude - 1) - 1;
    } else {
        value->type = KBUNDLE_VALUE_REAL;
        value->real = approximation;
    }
}

/* Empties `node` as it goes, so that the two trees do not take memory at once. */
static kbundle_error *convert(struct parser *parser, cJSON *node, kbundle_value **out)
{
    kbundle_value *value = *out = kb_value_new(parser->arena, KBUNDLE_VALUE_NULL);
    if (!value)
        return kb_arena_error(parser->arena);
    value->position = (uint32_t)next_token(parser);
    if (cJSON_IsBool(node)) {
        value->type = KBUNDLE_VALUE_BOOLEAN;
        value->number = cJSON_IsTrue(node) != 0;
    } else if (cJSON_IsNumber(node)) {
        if (!isfinite(node->valuedouble))
            return kb_bad_value(parser->text, value, "the number is too large");
        convert_number(value, parser->text->data + value->position, node->valuedouble);
    } else if (cJSON_IsString(node)) {
        value->type = KBUNDLE_VALUE_STRING;
        value->string = kb_copy_string(parser->arena, node->valuestring);
    } else if (!cJSON_IsNull(node)) {
        value->type = cJSON_IsObject(node) ? KBUNDLE_VALUE_MAP : KBUNDLE_VALUE_LIST;
    }
    KB_ARENA(scratch);
    struct kb_map keys = {0};
    for (; node->child; cJSON_DeleteItemFromArray(node, 0)) {
        const char *key = kb_copy_string(parser->arena, node->child->string);
        size_t key_position = key ? next_token(parser) : 0;
        if (key && !kb_set_add(&scratch, &keys, key))
            return kb_bad_text(parser->text, key_position, "the key \"%s\" is given twice", key);
        kbundle_value *child;
        KB_TRY(convert(parser, node->child, &child));
        kb_attach(value, key, child);
    }
    return kb_arena_check(&scratch);
}

kbundle_error *kb_json_parse(const struct kb_text *text, struct kb_arena *arena,
                             const kbundle_value **root)
{
    /* cJSON records its last error in a global. */
    static pthread_mutex_t cjson_lock = PTHREAD_MUTEX_INITIALIZER;
    KB_ARENA(scratch);
    *root = NULL;
    char *copy = kb_copy_string(&scratch, text->data);
    if (!copy)
        return kb_out_of_memory();
    KB_TRY(prepare(text, copy));

    const char *end = copy;
    pthread_mutex_lock(&cjson_lock);
    errno = 0;
    cJSON *tree = cJSON_ParseWithOpts(copy, &end, true);
    bool out_of_memory = errno == ENOMEM;
    pthread_mutex_unlock(&cjson_lock);
    if (!tree && out_of_memory)
        return kb_out_of_memory();
    if (!tree)
        return kb_bad_text(text, (size_t)(end - copy), "%s",
                           *end ? "not valid JSON" : "the JSON text ends too early");

    kbundle_value *value;
    kbundle_error *error = convert(&(struct parser){text, arena, 0}, tree, &value);
    cJSON_Delete(tree);
    KB_TRY(error);
    *root = value;
    return kb_arena_check(arena);
}

const char *kb_json_end(const struct kb_text *text, const kbundle_value *value)
{
    const char *start = text->data + value->position;
    if (value->type != KBUNDLE_VALUE_LIST && value->type != KBUNDLE_VALUE_MAP)
        return start + token_size(start);
    const char *end = value->last ? kb_json_end(text, value->last) : start + 1;
    return end + strspn(end, " \t\r\n") + 1;
}

static kbundle_error *unexpected(const struct kb_text *text, const kbundle_value *value,
                                 const char *expected)
{
    if (value->key)
        return kb_bad_value(text, value, "\"%s\" must be %s", value->key, expected);
    return kb_bad_value(text, value, "expected %s", expected);
}

kbundle_error *kb_json_expect(const struct kb_text *text, const kbundle_value *value,
                              enum kbundle_value_type type)
{
    static const char *const names[] = {
        "null",     "true or false", "a whole number", "a negative number",
        "a number", "a string",      "an array",       "an object",
    };
    return value->type == type ? NULL : unexpected(text, value, names[type]);
}

kbundle_error *kb_json_expect_number(const struct kb_text *text, const kbundle_value *value,
                                     uint64_t minimum, uint64_t maximum)
{
    if (value->type == KBUNDLE_VALUE_UNSIGNED && value->number >= minimum &&
        value->number <= maximum)
        return NULL;
    KB_BUFFER(expected);
    kb_append_format(&expected, "a whole number from %" PRIu64 " to %" PRIu64, minimum, maximum);
    return unexpected(text, value, kb_buffer_text(&expected));
}

kbundle_error *kb_json_find_members(const struct kb_text *text, const kbundle_value *map,
                                    const char *const *known, size_t count,
                                    bool (*is_same)(const char *, const char *),
                                    const kbundle_value **members)
{
    KB_TRY(kb_json_expect(text, map, KBUNDLE_VALUE_MAP));
    KB_EACH_CHILD (member, map) {
        size_t i = 0;
        while (i < count && !is_same(known[i], member->key))
            i++;
        if (i == count) {
            KB_BUFFER(list);
            for (size_t j = 0; j < count; j++)
                kb_append_item(&list, known[j]);
            return kb_bad_value(text, member, "unknown key \"%s\"; the keys are %s", member->key,
                                kb_buffer_text(&list));
        }
        if (members && members[i])
            return kb_bad_value(text, member, "\"%s\" and \"%s\" are the same key", members[i]->key,
                                member->key);
        if (members)
            members[i] = member;
    }
    return NULL;
}
