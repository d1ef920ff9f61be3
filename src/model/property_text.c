/*
 * The text has a line for each set, and then a line NAME=TYPE|VALUE for each of its properties:
 *
 *     [SYCL/misc properties]
 *     optLevel=1|2
 *     [SYCL/kernel param opt]
 *     saxpy=2|CAAAAAAAAAgA
 *
 * Type 1 is a decimal number. Type 2 is a 64-bit count of bits and then the bytes, in a base64
 * that takes the lowest bits first and has no padding, so no library decodes it.
 */
#include "model/property_text.h"

#include "base/text.h"

static kbundle_error *parse_bytes(const struct kb_text *text, struct kb_arena *arena,
                                  const char *name, const char *value,
                                  struct kbundle_property *property)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *bytes = kb_alloc(arena, strlen(value) + 1, 1);
    if (!bytes)
        return kb_arena_error(arena);
    size_t size = 0;
    for (unsigned pending = 0, pending_bits = 0; *value; value++) {
        const char *digit = strchr(alphabet, *value);
        if (!digit)
            return kb_bad_line(text, "'%s' has '%c' in its value, which is not DPC++'s base64",
                               name, *value);
        pending |= (unsigned)(digit - alphabet) << pending_bits;
        pending_bits += 6;
        if (pending_bits >= 8) {
            bytes[size++] = (char)(pending & 0xff);
            pending >>= 8;
            pending_bits -= 8;
        }
    }
    if (size < 8 || kb_bytes_for_bits(kb_load_le(bytes, 8)) > size - 8)
        return kb_bad_line(text, "the value of '%s' is shorter than its bit count says", name);
    *property = kb_bytes_property(name, bytes + 8, kb_load_le(bytes, 8));
    bytes[8 + property->size] = '\0';
    return NULL;
}

static kbundle_error *parse_property(const struct kb_text *text, struct kb_arena *arena, char *line,
                                     struct kbundle_property *property)
{
    char *equals = strchr(line, '='), *bar = equals ? strchr(equals, '|') : NULL;
    if (!bar || equals == line)
        return kb_bad_line(text, "expected [SET] or KEY=TYPE|VALUE, not '%.60s'", line);
    *equals = *bar = '\0';
    const char *name = kb_trim(line), *type = kb_trim(equals + 1), *value = kb_trim(bar + 1);
    if (kb_equal(type, "2"))
        return parse_bytes(text, arena, name, value, property);
    if (!kb_equal(type, "1"))
        return kb_bad_line(text, "'%s' has type '%s'; the types are 1 (number) and 2 (bytes)", name,
                           type);
    uint64_t number;
    if (!kb_parse_decimal(value, UINT32_MAX, &number))
        return kb_bad_line(text, "'%s' must be a decimal number from 0 to 4294967295, not '%s'",
                           name, value);
    *property = kb_uint32_property(name, (uint32_t)number);
    return NULL;
}

kbundle_error *kb_properties_parse(struct kb_text *text, struct kb_arena *arena,
                                   struct kb_properties *properties)
{
    struct kb_property_set *set = NULL;
    for (char *line; !arena->failure && (line = kb_next_line(text));) {
        if (line[0] == '[' && kb_ends_with(line, "]")) {
            line[strlen(line) - 1] = '\0';
            set = kb_properties_open(arena, properties, kb_trim(line + 1));
            continue;
        }
        struct kbundle_property property = {0};
        KB_TRY(parse_property(text, arena, line, &property));
        if (!set)
            return kb_bad_line(text, "the property '%s' comes before any [SET] line",
                               property.name);
        kb_property_put(arena, set, property);
    }
    return kb_arena_check(arena);
}
