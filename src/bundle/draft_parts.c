/* A draft's entries, properties and records can be given as files of their own, or as JSON inside
 * a spec. This reads both. */
#include "base/text.h"
#include "bundle/builder.h"
#include "model/property_text.h"

static kbundle_error *take_entries(kbundle_draft *draft, const struct kb_text *text,
                                   const kbundle_value *list)
{
    KB_TRY(kb_json_expect(text, list, KBUNDLE_VALUE_LIST));
    KB_ARENA(scratch);
    kb_names names = {0};
    KB_EACH_CHILD (name, list) {
        KB_TRY(kb_json_expect(text, name, KBUNDLE_VALUE_STRING));
        KB_PUSH(&scratch, &names, name->string);
    }
    KB_TRY(kb_arena_check(&scratch));
    return kbundle_draft_set_entries(draft, names.items, names.count);
}

static kbundle_error *decode_hex(const struct kb_text *text, const kbundle_value *hex,
                                 struct kb_buffer *bytes)
{
    for (const char *at = hex->string; *at; at += 2) {
        if (kb_hex_digit(at[0]) < 0 || kb_hex_digit(at[1]) < 0)
            return kb_bad_value(text, hex, "\"hex\" must be pairs of hexadecimal digits");
        kb_append_le(bytes, 1, (uint64_t)kb_hex_digit(at[0]) << 4 | (uint64_t)kb_hex_digit(at[1]));
    }
    return NULL;
}

static kbundle_error *take_byte_array(kbundle_draft *draft, const struct kb_text *text,
                                      const char *set, const kbundle_value *value)
{
    static const char *const keys[] = {"hex", "text", "bits"};
    KB_TRY(kb_json_expect_keys(text, value, keys, KB_COUNT(keys)));
    const kbundle_value *hex = kbundle_value_get(value, "hex"),
                        *words = kbundle_value_get(value, "text");
    const kbundle_value *bits = kbundle_value_get(value, "bits");
    if (!hex == !words)
        return kb_bad_value(text, value, "\"%s\" needs either \"hex\" or \"text\"", value->key);
    KB_TRY(kb_json_expect(text, hex ? hex : words, KBUNDLE_VALUE_STRING));
    KB_BUFFER(bytes);
    if (hex)
        KB_TRY(decode_hex(text, hex, &bytes));
    else
        kb_append_text(&bytes, words->string);
    if (bytes.failed)
        return kb_out_of_memory();
    uint64_t all_bits = 8 * (uint64_t)bytes.size;
    if (bits)
        KB_TRY(kb_json_expect_number(text, bits, all_bits - kb_min(all_bits, 7), all_bits));
    return kbundle_draft_add_bytes(draft, set, value->key, bytes.data,
                                   bits ? bits->number : all_bits);
}

static kbundle_error *take_property(kbundle_draft *draft, const struct kb_text *text,
                                    const char *set, const kbundle_value *value)
{
    if (value->type == KBUNDLE_VALUE_STRING)
        return kbundle_draft_add_string(draft, set, value->key, value->string);
    if (value->type == KBUNDLE_VALUE_MAP)
        return take_byte_array(draft, text, set, value);
    if (value->type != KBUNDLE_VALUE_UNSIGNED || value->number > UINT32_MAX)
        return kb_bad_value(text, value,
                            "\"%s\" must be a whole number from 0 to 4294967295, a "
                            "string, {\"hex\": ...} or {\"text\": ...}",
                            value->key);
    return kbundle_draft_add_uint32(draft, set, value->key, (uint32_t)value->number);
}

static kbundle_error *take_properties(kbundle_draft *draft, const struct kb_text *text,
                                      const kbundle_value *sets)
{
    KB_TRY(kb_json_expect(text, sets, KBUNDLE_VALUE_MAP));
    KB_EACH_CHILD (set, sets) {
        KB_TRY(kb_json_expect(text, set, KBUNDLE_VALUE_MAP));
        KB_TRY(kbundle_draft_add_set(draft, set->key));
        KB_EACH_CHILD (value, set)
            KB_TRY(take_property(draft, text, set->key, value));
    }
    return NULL;
}

kbundle_error *kb_draft_take_json(kbundle_draft *draft, enum kb_draft_part part,
                                  const struct kb_text *text, const kbundle_value *json)
{
    if (part == KB_DRAFT_ENTRIES)
        return take_entries(draft, text, json);
    if (part == KB_DRAFT_PROPERTIES)
        return take_properties(draft, text, json);
    bool is_compilation = part == KB_DRAFT_COMPILATION;
    kbundle_value *record;
    KB_TRY((is_compilation ? kb_compilation_parse
                           : kb_coherence_parse)(text, json, &draft->builder->pool.arena, &record));
    KB_TRY(kb_draft_edit(draft));
    *(is_compilation ? &draft->record->compilation : &draft->record->coherence) = record;
    return NULL;
}

static kbundle_error *take_symbol_lines(kbundle_draft *draft, struct kb_text *text,
                                        struct kb_arena *scratch)
{
    kb_names names = {0};
    for (const char *line; (line = kb_next_line(text));)
        KB_PUSH(scratch, &names, line);
    KB_TRY(kb_arena_check(scratch));
    return kbundle_draft_set_entries(draft, names.items, names.count);
}

static kbundle_error *take_property_lines(kbundle_draft *draft, struct kb_text *text,
                                          struct kb_arena *scratch)
{
    struct kb_properties parsed = {0};
    KB_TRY(kb_properties_parse(text, scratch, &parsed));
    for (size_t i = 0; i < parsed.sets.count; i++) {
        const struct kb_property_set *set = &parsed.sets.items[i];
        KB_TRY(kbundle_draft_add_set(draft, set->name));
        for (size_t j = 0; j < set->properties.count; j++)
            KB_TRY(kb_draft_add_property(draft, set->name, set->properties.items[j]));
    }
    return NULL;
}

static kbundle_error *take_log(kbundle_draft *draft, struct kb_text *text, struct kb_arena *scratch)
{
    struct kb_arena *arena = &draft->builder->pool.arena;
    kb_names warnings = {0};
    kb_warnings_from_log(text, scratch, &warnings);
    if (!draft->warnings)
        draft->warnings = KB_NEW(arena, kb_names, 1);
    if (!draft->warnings)
        return kb_arena_error(arena);
    for (size_t i = 0; i < warnings.count; i++)
        KB_PUSH(arena, draft->warnings, kb_copy_string(arena, warnings.items[i]));
    KB_TRY(kb_arena_check(scratch));
    return kb_arena_check(arena);
}

static kbundle_error *take_text(kbundle_draft *draft, enum kb_draft_part part,
                                struct kb_range range)
{
    KB_ARENA(scratch);
    struct kb_text text;
    KB_TRY(kb_text_load(&text, range, &scratch));
    if (part == KB_DRAFT_WARNINGS)
        return take_log(draft, &text, &scratch);
    if (part == KB_DRAFT_ENTRIES && kb_text_first(&text) != '[' && kb_text_first(&text) != '{')
        return take_symbol_lines(draft, &text, &scratch);
    if (part == KB_DRAFT_PROPERTIES && kb_text_first(&text) != '{')
        return take_property_lines(draft, &text, &scratch);
    const kbundle_value *json;
    KB_TRY(kb_json_parse(&text, &scratch, &json));
    return kb_draft_take_json(draft, part, &text, json);
}

kbundle_error *kb_draft_load(kbundle_draft *draft, enum kb_draft_part part, const char *path,
                             enum kb_named_by named_by)
{
    struct kb_range range;
    if (named_by == KB_NAMED_BY_USER && part != KB_DRAFT_MANIFEST)
        named_by = KB_NAMED_AS_TEXT;
    KB_TRY(kb_builder_open(draft->builder, path, named_by, &range));
    if (part != KB_DRAFT_MANIFEST)
        return take_text(draft, part, range);
    KB_TRY(kb_draft_edit(draft));
    draft->record->manifest.bytes = range;
    return NULL;
}

static kbundle_error *set_record(kbundle_draft *draft, enum kb_draft_part part, const char *json)
{
    struct kb_range range;
    KB_TRY(kb_source_memory(&draft->builder->pool, "the record", json, strlen(json), &range));
    return take_text(draft, part, range);
}

kbundle_error *kbundle_draft_set_compilation(kbundle_draft *draft, const char *json)
{
    return set_record(draft, KB_DRAFT_COMPILATION, json);
}

kbundle_error *kbundle_draft_set_coherence(kbundle_draft *draft, const char *json)
{
    return set_record(draft, KB_DRAFT_COHERENCE, json);
}

kbundle_error *kbundle_draft_load_manifest(kbundle_draft *draft, const char *path)
{
    return kb_draft_load(draft, KB_DRAFT_MANIFEST, path, KB_NAMED_BY_USER);
}

kbundle_error *kbundle_draft_load_entries(kbundle_draft *draft, const char *path)
{
    return kb_draft_load(draft, KB_DRAFT_ENTRIES, path, KB_NAMED_BY_USER);
}

kbundle_error *kbundle_draft_load_properties(kbundle_draft *draft, const char *path)
{
    return kb_draft_load(draft, KB_DRAFT_PROPERTIES, path, KB_NAMED_BY_USER);
}

kbundle_error *kbundle_draft_load_compilation(kbundle_draft *draft, const char *path)
{
    return kb_draft_load(draft, KB_DRAFT_COMPILATION, path, KB_NAMED_BY_USER);
}

kbundle_error *kbundle_draft_load_coherence(kbundle_draft *draft, const char *path)
{
    return kb_draft_load(draft, KB_DRAFT_COHERENCE, path, KB_NAMED_BY_USER);
}

kbundle_error *kbundle_draft_load_warnings(kbundle_draft *draft, const char *path)
{
    return kb_draft_load(draft, KB_DRAFT_WARNINGS, path, KB_NAMED_BY_USER);
}
