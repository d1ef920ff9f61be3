/* A policy file is a JSON object of verify's long options, with underscores for their dashes. */
#include "base/json_writer.h"
#include "text/json_reader.h"
#include "verify/policy.h"

struct reader {
    kbundle_policy *policy;
    bool (*other)(void *context, const char *name, const char *value);
    void *context;
    struct kb_arena *arena;
    struct kb_text text;
    int directory_length; /* How much of the file's name goes before a relative path. */
};

/* A waiver may be {"rule": ..., "path": ..., "reason": ...}. The reason is only for people. */
static kbundle_error *waiver_text(const struct reader *reader, const kbundle_value *waiver,
                                  struct kb_buffer *text)
{
    static const char *const keys[] = {"rule", "path", "reason"};
    KB_TRY(kb_json_expect_keys(&reader->text, waiver, keys, KB_COUNT(keys)));
    KB_EACH_CHILD (member, waiver)
        KB_TRY(kb_json_expect(&reader->text, member, KBUNDLE_VALUE_STRING));
    const char *rule = kb_get_string(waiver, "rule"), *path = kb_get_string(waiver, "path");
    if (!rule)
        return kb_bad_value(&reader->text, waiver, "a waiver needs a \"rule\"");
    kb_append_format(text, "%s%s%s", rule, path ? ":" : "", path ? path : "");
    return NULL;
}

/* Spells the value as it would stand on the command line. */
static kbundle_error *value_text(const struct reader *reader, const char *name,
                                 const kbundle_value *value, struct kb_buffer *text)
{
    enum kb_setting_type type = kb_policy_setting_type(name);
    bool is_path = kb_equal(name, "against");
    if (kb_equal(name, "waive") && value->type == KBUNDLE_VALUE_MAP)
        return waiver_text(reader, value, text);
    if (type == KB_SETTING_FLAG)
        KB_TRY(kb_json_expect(&reader->text, value, KBUNDLE_VALUE_BOOLEAN));
    else if (type == KB_SETTING_LIST || is_path)
        KB_TRY(kb_json_expect(&reader->text, value, KBUNDLE_VALUE_STRING));
    if (is_path && *value->string != '/')
        kb_append_format(text, "%.*s", reader->directory_length, reader->text.name);
    if (value->type == KBUNDLE_VALUE_STRING) {
        kb_append_text(text, value->string);
        return NULL;
    }
    struct kb_json json = {.depth = 1, .flat_depth = 1};
    kb_json_value(&json, NULL, value);
    *text = json.text;
    return NULL;
}

static kbundle_error *unknown_key(const struct reader *reader, const kbundle_value *member)
{
    KB_BUFFER(keys);
    kb_policy_list_keys(&keys);
    return kb_bad_value(&reader->text, member, "\"%s\" is no key of a policy%s; the keys are %s",
                        member->key, reader->other ? ", or has the wrong type of value" : "",
                        kb_buffer_text(&keys));
}

static kbundle_error *take_value(const struct reader *reader, const kbundle_value *member,
                                 const char *name, const kbundle_value *value)
{
    KB_BUFFER(buffer);
    KB_TRY(value_text(reader, name, value, &buffer));
    if (buffer.failed)
        return kb_out_of_memory();
    const char *text = kb_buffer_text(&buffer);
    if (kb_policy_setting_type(name) != KB_SETTING_UNKNOWN)
        return kb_error_in_text(kbundle_policy_set(reader->policy, name, text), &reader->text,
                                value->position);
    return reader->other && reader->other(reader->context, name, text)
               ? NULL
               : unknown_key(reader, member);
}

static kbundle_error *take_member(const struct reader *reader, const kbundle_value *member)
{
    char *name = kb_copy_string(reader->arena, member->key);
    if (!name)
        return kb_arena_error(reader->arena);
    for (char *underscore = name; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    enum kb_setting_type type = kb_policy_setting_type(name);
    bool is_list = member->type == KBUNDLE_VALUE_LIST;
    bool is_blank = member->type == KBUNDLE_VALUE_NULL || (is_list && member->count == 0);
    if (strchr(member->key, '-') || (is_blank && type == KB_SETTING_UNKNOWN))
        return unknown_key(reader, member);
    if (!is_list || type == KB_SETTING_FLAG || type == KB_SETTING_SCALAR)
        return member->type == KBUNDLE_VALUE_NULL ? NULL : take_value(reader, member, name, member);
    KB_EACH_CHILD (element, member)
        KB_TRY(take_value(reader, member, name, element));
    return NULL;
}

kbundle_error *kbundle_policy_load(kbundle_policy *policy, const char *path,
                                   bool (*other)(void *context, const char *name,
                                                 const char *value),
                                   void *context)
{
    KB_ARENA(arena);
    struct reader reader = {policy, other, context, .arena = &arena};
    struct kb_range range;
    const kbundle_value *root;
    KB_TRY(kb_source_named(&policy->pool, path, KB_NAMED_AS_TEXT, &range));
    reader.directory_length = kb_directory_length(range);
    KB_TRY(kb_text_load(&reader.text, range, &arena));
    KB_TRY(kb_json_parse(&reader.text, &arena, &root));
    KB_TRY(kb_json_expect(&reader.text, root, KBUNDLE_VALUE_MAP));
    KB_EACH_CHILD (member, root) {
        if (kb_equal(member->key, "schema"))
            KB_TRY(kb_json_expect_number(&reader.text, member, 1, 1));
        else if (!kb_equal(member->key, "$schema"))
            KB_TRY(take_member(&reader, member));
    }
    return NULL;
}
