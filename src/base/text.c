#include "base/text.h"

#include <fnmatch.h>

bool kb_equal_ignoring_case(const char *a, const char *b)
{
    while (*a && kb_to_lower(*a) == kb_to_lower(*b))
        a++, b++;
    return *a == *b;
}

bool kb_matches_any(const char *name, const char *const *globs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(globs[i], name, 0) == 0)
            return true;
    }
    return count == 0;
}

size_t kb_utf8_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

bool kb_is_control(uint32_t code_point)
{
    static const uint32_t ranges[][2] = {
        {0x00, 0x1f},     {0x7f, 0x9f},     {0x200b, 0x200f},
        {0x2028, 0x202e}, {0x2060, 0x2069}, {0xfeff, 0xfeff},
    };
    for (size_t i = 0; i < KB_COUNT(ranges) && code_point >= ranges[i][0]; i++) {
        if (code_point <= ranges[i][1])
            return true;
    }
    return false;
}

void kb_append_printable(struct kb_buffer *buffer, const char *text)
{
    const char *run = text;
    while (*text) {
        uint32_t code_point;
        size_t length = kb_utf8_decode(text, &code_point);
        if (length && !kb_is_control(code_point)) {
            text += length;
            continue;
        }
        kb_append(buffer, run, (size_t)(text - run));
        kb_append_text(buffer, "\\x");
        kb_append_hex(buffer, text, 1);
        run = ++text;
    }
    kb_append_text(buffer, run);
}

void kb_append_hex(struct kb_buffer *buffer, const void *data, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;
    char *out = kb_buffer_extend(buffer, 2 * size);
    for (size_t i = 0; out && i < size; i++) {
        *out++ = digits[bytes[i] >> 4];
        *out++ = digits[bytes[i] & 15];
    }
}

int kb_hex_digit(int c)
{
    c = kb_to_lower(c);
    if (kb_is_digit(c))
        return c - '0';
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

bool kb_parse_decimal(const char *text, uint64_t maximum, uint64_t *value)
{
    const char *end = kb_scan_decimal(text, value);
    return end && *end == '\0' && *value <= maximum;
}

const char *kb_path_within(const char *top, const char *name)
{
    const char *rest = kb_after(name, top);
    if (!rest || kb_ends_with(top, "/"))
        return rest;
    /* A slash follows a directory, and a colon a package. */
    return *rest == '/' || *rest == ':' ? rest + 1 : NULL;
}
