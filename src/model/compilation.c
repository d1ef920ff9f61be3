/* The compilation record: when and how an image was compiled, and what the compiler said. */
#include "base/text.h"
#include "model/annotations.h"
#include "text/utc.h"

static const char *const levels[] = {"O0", "O1", "O2", "O3", "Os", "Oz"};

static const char *level_named(const char *name)
{
    static const char *const dotnet[][2] = {
        {"None", "O0"}, {"Default", "O2"}, {"Aggressive", "O3"}, {"Size", "Os"}};
    for (size_t i = 0; i < KB_COUNT(levels); i++) {
        if (kb_equal_ignoring_case(name, levels[i]))
            return levels[i];
    }
    for (size_t i = 0; i < KB_COUNT(dotnet); i++) {
        if (kb_equal_ignoring_case(name, dotnet[i][0]))
            return dotnet[i][1];
    }
    return NULL;
}

/* A null time is kept, since it asks that no time be filled in later. */
static kbundle_error *put_time(const struct kb_text *text, const kbundle_value *time,
                               kbundle_value *compilation)
{
    if (time->type == KBUNDLE_VALUE_NULL) {
        kb_put(compilation, "time", KBUNDLE_VALUE_NULL);
        return NULL;
    }
    const char *utc = kb_utc_from_iso(compilation->arena, kbundle_value_string(time));
    kb_put_string(compilation, "time", utc);
    if (utc || compilation->arena->failure)
        return NULL;
    return kb_bad_value(text, time,
                        "\"%s\" must be an ISO 8601 time with its offset, such as "
                        "2025-01-31T14:05:00Z or 2025-01-31T15:05:00+01:00",
                        time->key);
}

kbundle_error *kb_compilation_parse(const struct kb_text *text, const kbundle_value *json,
                                    struct kb_arena *arena, kbundle_value **compilation)
{
    enum {
        TIME,
        LEVEL,
        OPTIONS,
        WARNINGS,
        DOTNET_TIME,
        COUNT
    };
    static const char *const names[COUNT] = {"time", "optimization_level", "options", "warnings",
                                             "CompilationTime"};
    const kbundle_value *members[COUNT] = {0};
    KB_TRY(kb_json_find_members(text, json, names, COUNT, kb_is_same_annotation_key, members));
    *compilation = kb_value_new(arena, KBUNDLE_VALUE_MAP);
    if (!*compilation)
        return kb_arena_error(arena);
    if (members[TIME] && members[DOTNET_TIME])
        return kb_bad_value(text, members[DOTNET_TIME], "the time is given twice");
    if (members[TIME] || members[DOTNET_TIME])
        KB_TRY(put_time(text, members[members[TIME] ? TIME : DOTNET_TIME], *compilation));
    if (kbundle_value_type(members[LEVEL]) != KBUNDLE_VALUE_NULL) {
        const char *name = kbundle_value_string(members[LEVEL]);
        if (!name || !level_named(name))
            return kb_bad_value(text, members[LEVEL],
                                "\"%s\" must be one of the names O0, O1, O2, O3, "
                                "Os, Oz, None, Default, Aggressive and Size",
                                members[LEVEL]->key);
        kb_put_string(*compilation, names[LEVEL], level_named(name));
    }
    if (kbundle_value_type(members[OPTIONS]) != KBUNDLE_VALUE_NULL) {
        KB_TRY(kb_json_expect(text, members[OPTIONS], KBUNDLE_VALUE_MAP));
        kb_put_copy(*compilation, names[OPTIONS], members[OPTIONS]);
    }
    if (kbundle_value_type(members[WARNINGS]) != KBUNDLE_VALUE_NULL) {
        KB_TRY(kb_json_expect(text, members[WARNINGS], KBUNDLE_VALUE_LIST));
        KB_EACH_CHILD (warning, members[WARNINGS])
            KB_TRY(kb_json_expect(text, warning, KBUNDLE_VALUE_STRING));
        kb_put_copy(*compilation, names[WARNINGS], members[WARNINGS]);
    }
    return kb_arena_check(arena);
}

const kbundle_value *kb_compilation_complete(struct kb_arena *arena,
                                             const kbundle_value *compilation,
                                             const kb_names *warnings, const char *time)
{
    if (!compilation && !warnings)
        return NULL;
    kbundle_value *complete = kb_value_new(arena, KBUNDLE_VALUE_MAP);
    if (!kbundle_value_get(compilation, "time"))
        kb_put_string(complete, "time", time);
    KB_EACH_CHILD (member, compilation) {
        if (member->type != KBUNDLE_VALUE_NULL)
            kb_put_copy(complete, member->key, member);
    }
    kbundle_value *list = warnings ? kb_put_once(complete, "warnings", KBUNDLE_VALUE_LIST) : NULL;
    for (size_t i = 0; list && i < warnings->count; i++)
        kb_put_string(list, NULL, warnings->items[i]);
    return complete;
}

static void remove_colors(char *line)
{
    char *out = line;
    for (const char *in = line; *in;) {
        if (!kb_after(in, "\x1b[")) {
            *out++ = *in++;
            continue;
        }
        in += 2 + strspn(in + 2, "0123456789;");
        in += *in != '\0';
    }
    *out = '\0';
}

/* Accepts "a.cl:3:5: warning: ...", "a.cu(3): warning #177-D: ..." and "ptxas warning : ...", but
 * neither "2 warnings generated." nor a quoted line of source. */
static bool is_warning(const char *line)
{
    if (line[strspn(line, "0123456789 ")] == '|')
        return false;
    for (const char *at = line; (at = strcasestr(at, "warning")); at++) {
        const char *after = at + strlen("warning");
        if (at != line && !strchr(" :[", at[-1]))
            continue;
        if (*after == ' ')
            after += strspn(after, " #-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        if (*after == ':')
            return true;
    }
    return false;
}

void kb_warnings_from_log(struct kb_text *log, struct kb_arena *arena, kb_names *warnings)
{
    for (char *line; (line = kb_next_line(log));) {
        remove_colors(line);
        if (is_warning(line))
            KB_PUSH(arena, warnings, kb_trim(line));
    }
}

/* The last option that sets a level wins. */
static const char *level_in_options(const char *options)
{
    const char *level = NULL;
    for (const char *at = options; *(at += strspn(at, " \t")); at += strcspn(at, " \t")) {
        const char *end = at + strcspn(at, " \t");
        for (size_t i = 0; i < KB_COUNT(levels); i++) {
            if (kb_after(kb_after(at, "-"), levels[i]) == end)
                level = levels[i];
        }
        if (kb_after(at, "-cl-opt-disable") == end || kb_after(at, "-ze-opt-disable") == end)
            level = levels[0];
    }
    return level;
}

const char *kbundle_image_optimization_level(const kbundle_image *image)
{
    const char *level = kb_get_string(image->compilation, "optimization_level");
    if (!level)
        level = level_in_options(kbundle_image_compile_options(image));
    const struct kbundle_property *number =
        kb_properties_find(&image->properties, "SYCL/misc properties", "optLevel");
    if (!level && number && number->type == KBUNDLE_PROPERTY_UINT32 && number->number <= 3)
        level = levels[number->number];
    return level;
}
