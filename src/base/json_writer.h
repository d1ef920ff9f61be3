/* A streaming JSON writer. Its output is valid UTF-8 and its integers are exact. */
#ifndef KB_BASE_JSON_WRITER_H
#define KB_BASE_JSON_WRITER_H

#include "base/buffer.h"

struct kb_json {
    struct kb_buffer text; /* the owner may drain this between calls */
    unsigned depth;
    unsigned flat_depth; /* if not 0, levels from this one on stay on one line */
    bool needs_comma;
    /* Bytes that are not UTF-8 become the escapes \udc80 to \udcff, which the spec reader turns
     * back into bytes. Otherwise they become U+FFFD, which every consumer takes. */
    bool lossless;
};

/* Every `key` is NULL inside an array and at the top. `bracket` is one of {[ or }]. */
void kb_json_open(struct kb_json *json, const char *key, char bracket);
void kb_json_open_flat(struct kb_json *json, const char *key, char bracket);
void kb_json_close(struct kb_json *json, char bracket);

/* A NULL string or value is written as null. */
void kb_json_string(struct kb_json *json, const char *key, const char *text);
void kb_json_unsigned(struct kb_json *json, const char *key, uint64_t value);
void kb_json_boolean(struct kb_json *json, const char *key, bool value);
void kb_json_hex(struct kb_json *json, const char *key, const void *data, size_t size);
void kb_json_value(struct kb_json *json, const char *key, const kbundle_value *value);
/* Adds an array element that is JSON already. NULL adds nothing. */
void kb_json_verbatim(struct kb_json *json, const char *element);
/* Writes a property as a member, in the form that specs use. */
void kb_json_property(struct kb_json *json, const struct kbundle_property *property);

/* Whether a byte array is best shown as text. */
bool kb_property_is_text(const struct kbundle_property *property);

#endif
