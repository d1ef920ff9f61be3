#include "base/json_writer.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "base/value.h"

static void append_escape(struct kb_json *json, uint32_t code_point, bool is_stray_byte)
{
    if (is_stray_byte)
        code_point = json->lossless ? 0xdc00 + code_point : 0xfffd;
    if (code_point == '"' || code_point == '\\')
        kb_append_format(&json->text, "\\%c", (int)code_point);
    else if (code_point == '\n')
        kb_append_text(&json->text, "\\n");
    else
        kb_append_format(&json->text, "\\u%04" PRIx32, code_point);
}

/* Whether eight bytes are all printable ASCII that needs no escape. Each term tests all eight at
 * once, and leaves its answer in their top bits: below 128, at least a space, not DEL, not a quote,
 * and not a backslash. */
static bool are_plain(uint64_t bytes)
{
    const uint64_t ones = UINT64_MAX / 255, tops = ones << 7, low = bytes & ~tops;
    uint64_t is_plain = ~bytes & (low + ones * (128 - ' ')) & ~(low + ones) &
                        ((low ^ ones * '"') + ones * 127) & ((low ^ ones * '\\') + ones * 127);
    return (is_plain & tops) == tops;
}

static void append_quoted(struct kb_json *json, const char *text)
{
    kb_append_text(&json->text, "\"");
    const char *run = text, *end = text + strlen(text);
    while (text < end) {
        if (end - text >= 8 && are_plain(kb_load_le(text, 8))) {
            text += 8;
            continue;
        }
        if (*text >= ' ' && *text < 0x7f && *text != '"' && *text != '\\') {
            text++;
            continue;
        }
        uint32_t code_point;
        size_t length = kb_utf8_decode(text, &code_point);
        if (length > 1 && !kb_is_control(code_point)) {
            text += length;
            continue;
        }
        kb_append(&json->text, run, (size_t)(text - run));
        append_escape(json, code_point, length == 0);
        run = text += kb_max(length, 1);
    }
    kb_append(&json->text, run, (size_t)(text - run));
    kb_append_text(&json->text, "\"");
}

static void new_line(struct kb_json *json)
{
    kb_append_text(&json->text, "\n");
    kb_append_repeated(&json->text, ' ', 2 * (size_t)json->depth);
}

static void begin_member(struct kb_json *json, const char *key)
{
    if (json->needs_comma)
        kb_append_text(&json->text, json->flat_depth ? ", " : ",");
    if (json->depth && !json->flat_depth)
        new_line(json);
    if (key) {
        append_quoted(json, key);
        kb_append_text(&json->text, ": ");
    }
    json->needs_comma = true;
}

void kb_json_open(struct kb_json *json, const char *key, char bracket)
{
    begin_member(json, key);
    kb_append(&json->text, &bracket, 1);
    json->depth++;
    json->needs_comma = false;
}

void kb_json_open_flat(struct kb_json *json, const char *key, char bracket)
{
    kb_json_open(json, key, bracket);
    if (!json->flat_depth)
        json->flat_depth = json->depth;
}

void kb_json_close(struct kb_json *json, char bracket)
{
    json->depth--;
    if (json->needs_comma && !json->flat_depth)
        new_line(json);
    if (json->depth < json->flat_depth)
        json->flat_depth = 0;
    kb_append(&json->text, &bracket, 1);
    json->needs_comma = true;
}

void kb_json_string(struct kb_json *json, const char *key, const char *text)
{
    begin_member(json, key);
    if (text)
        append_quoted(json, text);
    else
        kb_append_text(&json->text, "null");
}

void kb_json_unsigned(struct kb_json *json, const char *key, uint64_t value)
{
    char digits[KB_MAX_DIGITS];
    size_t start = kb_write_decimal(digits, value);
    begin_member(json, key);
    kb_append(&json->text, digits + start, sizeof digits - start);
}

void kb_json_boolean(struct kb_json *json, const char *key, bool value)
{
    begin_member(json, key);
    kb_append_text(&json->text, value ? "true" : "false");
}

void kb_json_verbatim(struct kb_json *json, const char *element)
{
    if (element) {
        begin_member(json, NULL);
        kb_append_text(&json->text, element);
    }
}

void kb_json_hex(struct kb_json *json, const char *key, const void *data, size_t size)
{
    begin_member(json, key);
    kb_append_text(&json->text, "\"");
    kb_append_hex(&json->text, data, size);
    kb_append_text(&json->text, "\"");
}

/* Writes the fewest digits that read back as the same number. */
static void append_real(struct kb_buffer *buffer, double value)
{
    char text[40];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    /* The caller's locale may have another decimal point. */
    size_t whole = strspn(text, "+-0123456789einfa");
    kb_append(buffer, text, whole);
    if (text[whole])
        kb_append_format(buffer, ".%s", text + whole + strcspn(text + whole, "0123456789"));
}

static void write_children(struct kb_json *json, const char *key, const kbundle_value *parent)
{
    bool is_map = parent->type == KBUNDLE_VALUE_MAP;
    /* Short rows of scalars read best on one line. */
    bool flat = is_map ? !key : parent->count <= 4;
    KB_EACH_CHILD (child, parent)
        flat = flat && kbundle_value_count(child) == 0;
    (flat ? kb_json_open_flat : kb_json_open)(json, key, is_map ? '{' : '[');
    KB_EACH_CHILD (child, parent)
        kb_json_value(json, is_map ? child->key : NULL, child);
    kb_json_close(json, is_map ? '}' : ']');
}

void kb_json_value(struct kb_json *json, const char *key, const kbundle_value *value)
{
    switch (kbundle_value_type(value)) {
    case KBUNDLE_VALUE_NULL:
    case KBUNDLE_VALUE_STRING:
        kb_json_string(json, key, kbundle_value_string(value));
        break;
    case KBUNDLE_VALUE_BOOLEAN:
        kb_json_boolean(json, key, value->number);
        break;
    case KBUNDLE_VALUE_UNSIGNED:
        kb_json_unsigned(json, key, value->number);
        break;
    case KBUNDLE_VALUE_NEGATIVE:
        begin_member(json, key);
        kb_append_format(&json->text, "%" PRId64, value->negative);
        break;
    case KBUNDLE_VALUE_REAL:
        begin_member(json, key);
        if (isfinite(value->real))
            append_real(&json->text, value->real);
        else
            kb_append_text(&json->text, "null");
        break;
    case KBUNDLE_VALUE_LIST:
    case KBUNDLE_VALUE_MAP:
        write_children(json, key, value);
        break;
    }
}

bool kb_property_is_text(const struct kbundle_property *property)
{
    for (size_t i = 0; i < property->size; i++) {
        if (property->data[i] < ' ' || property->data[i] > '~')
            return false;
    }
    return property->size > 1 && property->bits % 8 == 0;
}

void kb_json_property(struct kb_json *json, const struct kbundle_property *property)
{
    if (property->type == KBUNDLE_PROPERTY_UINT32) {
        kb_json_unsigned(json, property->name, property->number);
    } else if (property->type == KBUNDLE_PROPERTY_STRING) {
        kb_json_string(json, property->name, property->data);
    } else {
        kb_json_open_flat(json, property->name, '{');
        if (kb_property_is_text(property))
            kb_json_string(json, "text", property->data);
        else
            kb_json_hex(json, "hex", property->data, property->size);
        if (property->bits % 8)
            kb_json_unsigned(json, "bits", property->bits);
        kb_json_close(json, '}');
    }
}
