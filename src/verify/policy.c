/* A policy is set option by option, under the names of verify's long options. So the command line,
 * policy files and callers of the library share one table and the same errors. */
#include "verify/policy.h"

#include <fnmatch.h>

#include "base/number.h"
#include "base/text.h"
#include "text/json_reader.h"

struct setting;
typedef kbundle_error *setter(kbundle_policy *policy, const struct setting *setting, char *value);

struct setting {
    const char *name;
    enum kb_setting_type type;
    setter *set;
    unsigned slot; /* This tells `set` which demand or ceiling it is, for example. */
};

static kbundle_error *bad_value(const struct setting *setting, const char *expected,
                                const char *value)
{
    return kb_error(KBUNDLE_ERROR_INVALID, "--%s takes %s, not '%s'", setting->name, expected,
                    value);
}

static kbundle_error *set_demand(kbundle_policy *policy, const struct setting *setting, char *value)
{
    if (value && !kb_equal(value, "true") && !kb_equal(value, "false"))
        return bad_value(setting, "true or false", value);
    policy->demands[setting->slot] = !kb_equal(value, "false");
    return NULL;
}

static kbundle_error *set_ceiling(kbundle_policy *policy, const struct setting *setting,
                                  char *value)
{
    uint64_t number;
    KB_TRY(kb_parse_number(setting->name, value, 0, INT64_MAX, &number));
    policy->ceilings[setting->slot] = number;
    return NULL;
}

static kbundle_error *add_requirements(kbundle_policy *policy, const struct setting *setting,
                                       char *value)
{
    while (value) {
        struct kb_requirement requirement = {strsep(&value, ","),
                                             .is_for_every_bundle = setting->slot};
        KB_TRY(kb_device_parse(requirement.name, &requirement.device));
        KB_PUSH(&policy->pool.arena, &policy->requirements, requirement);
    }
    return NULL;
}

static kbundle_error *add_supported(kbundle_policy *policy, const struct setting *setting,
                                    char *value)
{
    (void)setting;
    while (value)
        KB_TRY(kb_coverage_add_device(&policy->coverage, strsep(&value, ",")));
    return NULL;
}

static kbundle_error *set_native(kbundle_policy *policy, const struct setting *setting, char *value)
{
    KB_TRY(set_demand(policy, setting, value));
    policy->coverage.limits.needs_machine_code = policy->demands[setting->slot];
    return NULL;
}

static kbundle_error *set_driver(kbundle_policy *policy, const struct setting *setting, char *value)
{
    (void)setting;
    return kb_parse_cuda_driver(value, &policy->coverage.limits.cuda_driver);
}

static kbundle_error *set_spirv(kbundle_policy *policy, const struct setting *setting, char *value)
{
    (void)setting;
    return kb_parse_spirv_version(value, &policy->latest_spirv);
}

/* A misspelt target is refused, since it would match nothing and so always pass. */
static kbundle_error *add_forbidden(kbundle_policy *policy, const struct setting *setting,
                                    char *value)
{
    while (value) {
        const char *pattern = strsep(&value, ",");
        KB_TRY(kb_check_target_pattern(setting->name, pattern));
        struct kb_target target = kb_label_parse(NULL, pattern);
        bool is_known = target.family == KB_FAMILY_AMDGPU && target.processor[0]
                            ? target.amd != NULL
                            : target.family != KB_FAMILY_OTHER;
        if (!is_known && !strpbrk(pattern, "*?[") && !kb_after(pattern, "compute_") &&
            !kb_after(pattern, "lto_"))
            return bad_value(setting, "known targets, and globs for any other", pattern);
        KB_PUSH(&policy->pool.arena, &policy->forbidden, pattern);
    }
    return NULL;
}

int kb_level_rank(const char *level)
{
    if (!level || level[0] != 'O' || !level[1] || level[2])
        return -1;
    return strchr("sz", level[1]) ? 2 : strchr("0123", level[1]) ? level[1] - '0' : -1;
}

static kbundle_error *set_level(kbundle_policy *policy, const struct setting *setting, char *value)
{
    const char *level = kb_is_digit(*value) ? kb_sprintf(&policy->pool.arena, "O%s", value) : value;
    if (level && kb_level_rank(level) < 0)
        return bad_value(setting, "O0, O1, O2, O3, Os or Oz", value);
    policy->least_level = level;
    return NULL;
}

static kbundle_error *set_hit_rate(kbundle_policy *policy, const struct setting *setting,
                                   char *value)
{
    /* JSON's numbers, unlike strtod's, are the same in every locale. */
    const kbundle_value *rate = NULL;
    bool is_bad = false;
    KB_TRY(kb_forgive_input(
        kb_json_parse(&(struct kb_text){.data = value}, &policy->pool.arena, &rate), &is_bad));
    if (is_bad || (rate->type != KBUNDLE_VALUE_UNSIGNED && rate->type != KBUNDLE_VALUE_REAL) ||
        kbundle_value_real(rate) < 0 || kbundle_value_real(rate) > 1)
        return bad_value(setting, "a number from 0 to 1", value);
    policy->least_hit_rate = kbundle_value_real(rate);
    return NULL;
}

static kbundle_error *check_rule_name(const char *name)
{
    KB_BUFFER(names);
    const struct kbundle_rule *rule;
    for (size_t i = 0; (rule = kbundle_rule(i)); i++) {
        if (kb_equal(rule->name, name))
            return NULL;
        kb_append_item(&names, rule->name);
    }
    return kb_error(KBUNDLE_ERROR_INVALID, "there is no rule '%s'; the rules are %s", name,
                    kb_buffer_text(&names));
}

/* The value has the form RULE[,RULE]...[:GLOB]. */
static kbundle_error *add_waivers(kbundle_policy *policy, const struct setting *setting,
                                  char *value)
{
    char *rules = strsep(&value, ":");
    if (value && !*value)
        return bad_value(setting, "a path after the colon", "");
    while (rules) {
        const char *rule = strsep(&rules, ",");
        KB_TRY(check_rule_name(rule));
        KB_PUSH(&policy->pool.arena, &policy->waivers, (struct kb_waiver){rule, value});
    }
    return NULL;
}

static kbundle_error *set_baseline(kbundle_policy *policy, const struct setting *setting,
                                   char *value)
{
    (void)setting;
    return kb_baseline_load(&policy->baseline, &policy->pool, value);
}

static const struct setting settings[] = {
    {"supports", KB_SETTING_LIST, add_supported, 0},
    {"require", KB_SETTING_LIST, add_requirements, true},
    {"require-any", KB_SETTING_LIST, add_requirements, false},
    {"require-native", KB_SETTING_FLAG, set_native, KB_REQUIRE_NATIVE},
    {"cuda-driver", KB_SETTING_SCALAR, set_driver, 0},
    {"forbid", KB_SETTING_LIST, add_forbidden, 0},
    {"same-kernels", KB_SETTING_FLAG, set_demand, KB_SAME_KERNELS},
    {"max-code-object-version", KB_SETTING_SCALAR, set_ceiling, KB_MAX_CODE_OBJECT_VERSION},
    {"max-ccob-version", KB_SETTING_SCALAR, set_ceiling, KB_MAX_CCOB_VERSION},
    {"max-spirv-version", KB_SETTING_SCALAR, set_spirv, 0},
    {"no-debug-info", KB_SETTING_FLAG, set_demand, KB_NO_DEBUG_INFO},
    {"max-file-size", KB_SETTING_SCALAR, set_ceiling, KB_MAX_FILE_SIZE},
    {"max-image-size", KB_SETTING_SCALAR, set_ceiling, KB_MAX_IMAGE_SIZE},
    {"max-vgprs", KB_SETTING_SCALAR, set_ceiling, KB_MAX_VGPRS},
    {"max-sgprs", KB_SETTING_SCALAR, set_ceiling, KB_MAX_SGPRS},
    {"max-scratch-size", KB_SETTING_SCALAR, set_ceiling, KB_MAX_SCRATCH_SIZE},
    {"max-spills", KB_SETTING_SCALAR, set_ceiling, KB_MAX_SPILLS},
    {"min-optimization", KB_SETTING_SCALAR, set_level, 0},
    {"no-compile-warnings", KB_SETTING_FLAG, set_demand, KB_NO_COMPILE_WARNINGS},
    {"min-hit-rate", KB_SETTING_SCALAR, set_hit_rate, 0},
    {"against", KB_SETTING_SCALAR, set_baseline, 0},
    {"waive", KB_SETTING_LIST, add_waivers, 0},
    {"strict", KB_SETTING_FLAG, set_demand, KB_STRICT},
    {"allow-empty", KB_SETTING_FLAG, set_demand, KB_ALLOW_EMPTY},
};

static const struct setting *find_setting(const char *name)
{
    for (size_t i = 0; i < KB_COUNT(settings); i++) {
        if (kb_equal(settings[i].name, name))
            return &settings[i];
    }
    return NULL;
}

enum kb_setting_type kb_policy_setting_type(const char *name)
{
    const struct setting *setting = find_setting(name);
    return setting ? setting->type : KB_SETTING_UNKNOWN;
}

void kb_policy_list_keys(struct kb_buffer *list)
{
    for (size_t i = 0; i < KB_COUNT(settings); i++)
        kb_append_item(list, settings[i].name);
    for (char *dash = list->data; dash && (dash = strchr(dash, '-'));)
        *dash = '_';
}

kbundle_error *kbundle_policy_set(kbundle_policy *policy, const char *name, const char *value)
{
    const struct setting *setting = find_setting(name);
    if (!setting)
        return kb_error(KBUNDLE_ERROR_INVALID, "a policy has no option '%s'", name);
    if (!value && setting->type != KB_SETTING_FLAG)
        return kb_error(KBUNDLE_ERROR_INVALID, "--%s needs a value", name);
    char *copy = kb_copy_string(&policy->pool.arena, value);
    KB_TRY(kb_arena_check(&policy->pool.arena));
    KB_TRY(setting->set(policy, setting, copy));
    bool is_bare = setting->type == KB_SETTING_FLAG;
    if (!is_bare || !kb_equal(value, "false"))
        KB_PUSH(&policy->pool.arena, &policy->settings,
                kb_sprintf(&policy->pool.arena, "--%s%s%s", name, is_bare ? "" : " ",
                           is_bare ? "" : value));
    return kb_arena_check(&policy->pool.arena);
}

const char *kbundle_policy_device(const kbundle_policy *policy, size_t index)
{
    if (index < policy->coverage.columns.count)
        return policy->coverage.columns.items[index].name;
    index -= policy->coverage.columns.count;
    return index < policy->requirements.count ? policy->requirements.items[index].name : NULL;
}

/* The glob may match the whole path, or what follows any slash or colon in it. One that has neither
 * of those is for the file's own name, and its stars stop at slashes. */
static bool path_matches(const char *glob, const char *path)
{
    int flags = strpbrk(glob, "/:") ? 0 : FNM_PATHNAME;
    while (path && fnmatch(glob, path, flags) != 0)
        path = kb_shorter_ending(path);
    return path != NULL;
}

bool kb_policy_waives(const kbundle_policy *policy, const char *rule, const char *file)
{
    for (size_t i = 0; i < policy->waivers.count; i++) {
        const struct kb_waiver *waiver = &policy->waivers.items[i];
        if (kb_equal(waiver->rule, rule) && (!waiver->glob || path_matches(waiver->glob, file)))
            return true;
    }
    return false;
}

kbundle_error *kbundle_policy_new(const struct kbundle_open_options *options,
                                  kbundle_policy **policy)
{
    *policy = calloc(1, sizeof **policy);
    if (!*policy)
        return kb_out_of_memory();
    for (size_t i = 0; i < KB_CEILING_COUNT; i++)
        (*policy)->ceilings[i] = KB_NO_CEILING;
    kbundle_error *error = kb_pool_init(&(*policy)->pool, options);
    if (error) {
        kbundle_policy_free(*policy);
        *policy = NULL;
    }
    return error;
}

void kbundle_policy_free(kbundle_policy *policy)
{
    if (!policy)
        return;
    kb_coverage_free(&policy->coverage);
    kb_pool_free(&policy->pool);
    free(policy);
}
