/*
 * Strict JSON input, on top of cJSON.
 *
 * cJSON alone cuts strings at \u0000, takes duplicate keys and malformed numbers, rounds large
 * integers and does not know where a value stood. This front mends all that.
 */
#ifndef KB_TEXT_JSON_READER_H
#define KB_TEXT_JSON_READER_H

#include "base/value.h"
#include "text/text_file.h"

/* The tree lives in `arena`. */
KB_MUST_CHECK kbundle_error *kb_json_parse(const struct kb_text *text, struct kb_arena *arena,
                                           const kbundle_value **root);

/* Gives the first byte after a value in the text that it came from. */
const char *kb_json_end(const struct kb_text *text, const kbundle_value *value);

#define kb_bad_value(text, value, ...) kb_bad_text(text, (value)->position, __VA_ARGS__)

KB_MUST_CHECK kbundle_error *kb_json_expect(const struct kb_text *text, const kbundle_value *value,
                                            enum kbundle_value_type type);
KB_MUST_CHECK kbundle_error *kb_json_expect_number(const struct kb_text *text,
                                                   const kbundle_value *value, uint64_t minimum,
                                                   uint64_t maximum);

/* Fails unless `map` is an object whose keys are all known, as `is_same` compares them. `members`
 * is NULL, or an array of null pointers in which `members[i]` gets the member called `known[i]`. */
KB_MUST_CHECK kbundle_error *kb_json_find_members(const struct kb_text *text,
                                                  const kbundle_value *map,
                                                  const char *const *known, size_t count,
                                                  bool (*is_same)(const char *, const char *),
                                                  const kbundle_value **members);
#define kb_json_expect_keys(text, map, known, count) \
    kb_json_find_members(text, map, known, count, kb_equal, NULL)

#endif
