#include "model/target.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/text.h"

static const struct architecture {
    const char *name;
    enum kb_family family;
    const char *triple;
} architectures[] = {
    {"amdgcn", KB_FAMILY_AMDGPU, "amdgcn-amd-amdhsa"},
    {"r600", KB_FAMILY_AMDGPU, "r600-unknown-unknown"},
    {"nvptx64", KB_FAMILY_NVPTX, "nvptx64-nvidia-cuda"},
    {"nvptx", KB_FAMILY_NVPTX, "nvptx-nvidia-cuda"},
    {"spir64", KB_FAMILY_SPIR64, "spir64-unknown-unknown"},
    {"spir64_x86_64", KB_FAMILY_SPIR64, "spir64_x86_64-unknown-unknown"},
    {"spir64_gen", KB_FAMILY_SPIR64, "spir64_gen-unknown-unknown"},
    {"spir64_fpga", KB_FAMILY_SPIR64, "spir64_fpga-unknown-unknown"},
    {"spirv64", KB_FAMILY_SPIR64, "spirv64-unknown-unknown"},
    {"spir", KB_FAMILY_SPIR32, "spir-unknown-unknown"},
    {"spirv32", KB_FAMILY_SPIR32, "spirv32-unknown-unknown"},
    {"spirv", KB_FAMILY_VULKAN, "spirv-unknown-vulkan"},
    {"amdgcnspirv", KB_FAMILY_AMDGCNSPIRV, "spirv64-amd-amdhsa"},
};

static const struct architecture *find_architecture(const char *name, size_t length)
{
    /* From LLVM 23 on, amdgcn is also spelled amdgpu, with or without a version. */
    const char *version = kb_after(name, "amdgpu");
    if (version && version + strspn(version, "0123456789abcdef.") == name + length)
        return &architectures[0];
    for (size_t i = 0; i < KB_COUNT(architectures); i++) {
        if (kb_after(name, architectures[i].name) == name + length)
            return &architectures[i];
    }
    return NULL;
}

static struct kb_target architecture_target(const struct architecture *architecture)
{
    struct kb_target target = {0};
    if (architecture) {
        target.family = architecture->family;
        target.ahead_of_time = kb_after(architecture->name, "spir64_") ? architecture->name : NULL;
    }
    return target;
}

static const char *parse_features(const char *text, struct kb_target *target)
{
    const struct kb_amd_processor *amd = target->amd;
    while (*text == ':' && text[1]) {
        const char *xnack = kb_after(text, ":xnack"), *sramecc = kb_after(text, ":sramecc");
        const char *sign = xnack ? xnack : sramecc;
        if (!sign || (*sign != '+' && *sign != '-') || (sign[1] && sign[1] != ':'))
            return "a feature is one of sramecc+, sramecc-, xnack+ and xnack-";
        enum kb_setting *setting = xnack ? &target->xnack : &target->sramecc;
        if (*setting != KB_ANY)
            return "a feature is given twice";
        if (amd && !(xnack ? amd->has_xnack : amd->has_sramecc))
            return "this processor does not have that feature";
        *setting = *sign == '+' ? KB_ON : KB_OFF;
        text = sign + 1;
    }
    return NULL;
}

static const char *parse_sm(const char *digits, struct kb_target *target)
{
    uint64_t number;
    const char *suffix = kb_scan_decimal(digits, &number);
    if (!suffix || number > 9999 || (*suffix && !kb_equal(suffix, "a") && !kb_equal(suffix, "f")))
        return "an NVIDIA target looks like sm_80, sm_90a or sm_100f";
    target->sm = (unsigned)number;
    target->sm_suffix = *suffix;
    return NULL;
}

const char *kb_target_parse(const char *text, struct kb_target *target)
{
    const struct architecture *architecture = find_architecture(text, strlen(text));
    *target = architecture_target(architecture);
    size_t length = strcspn(text, ":");
    if (architecture || length >= sizeof target->processor)
        return NULL;
    memcpy(target->processor, text, length);
    target->amd = kb_after(text, "sm_") ? NULL : kb_amd_processor_named(target->processor);
    if (target->amd)
        snprintf(target->processor, sizeof target->processor, "%s", target->amd->name);
    if (kb_after(target->processor, "gfx")) {
        target->family = KB_FAMILY_AMDGPU;
        return parse_features(text + length, target);
    }
    if (kb_after(text, "sm_")) {
        target->family = KB_FAMILY_NVPTX;
        return parse_sm(text + strlen("sm_"), target);
    }
    *target = (struct kb_target){0};
    return NULL;
}

/* A version may follow the architecture, as in spirv1.6 and spirv64v1.2. */
static size_t architecture_length(const char *triple)
{
    const char *rest = kb_after(triple, "spirv");
    return rest ? (size_t)(rest - triple) + strcspn(rest, "v1-") : strcspn(triple, "-");
}

struct kb_target kb_triple_parse(const char *triple)
{
    if (kb_after(triple, "spirv64-amd-amdhsa"))
        return (struct kb_target){.family = KB_FAMILY_AMDGCNSPIRV};
    return architecture_target(triple ? find_architecture(triple, architecture_length(triple))
                                      : NULL);
}

bool kb_triple_is_for(const char *triple, const char *architecture)
{
    if (kb_equal(architecture, "amdgcn") || kb_equal(architecture, "amdgpu"))
        return kb_after(triple, "amdgcn") || kb_after(triple, "amdgpu");
    return kb_after(kb_after(triple, architecture), "-");
}

struct kb_target kb_label_parse(const char *triple, const char *target)
{
    struct kb_target parsed = {0};
    if (target)
        kb_target_parse(target, &parsed);
    return parsed.family == KB_FAMILY_OTHER ? kb_triple_parse(triple) : parsed;
}

bool kb_target_narrow(struct kb_target *label, const struct kb_target *code)
{
    if (label->family != code->family || !code->processor[0])
        return false;
    if (!label->processor[0]) {
        *label = *code;
        return true;
    }
    bool takes_xnack = label->xnack == KB_ANY && code->xnack != KB_ANY;
    bool takes_sramecc = label->sramecc == KB_ANY && code->sramecc != KB_ANY;
    if (takes_xnack)
        label->xnack = code->xnack;
    if (takes_sramecc)
        label->sramecc = code->sramecc;
    return takes_xnack || takes_sramecc;
}

static bool setting_matches(enum kb_setting wanted, enum kb_setting found)
{
    return wanted == KB_ANY || wanted == found;
}

bool kb_target_matches(const char *pattern, const char *target)
{
    struct kb_target wanted, found;
    kb_target_parse(target, &found);
    if (fnmatch(pattern, target, 0) == 0 ||
        (found.processor[0] && fnmatch(pattern, found.processor, 0) == 0))
        return true;
    return !kb_target_parse(pattern, &wanted) && wanted.processor[0] &&
           kb_equal(wanted.processor, found.processor) &&
           setting_matches(wanted.xnack, found.xnack) &&
           setting_matches(wanted.sramecc, found.sramecc);
}

const char *kb_target_text(struct kb_arena *arena, const struct kb_target *target)
{
    static const char *const sramecc[] = {"", ":sramecc-", ":sramecc+"};
    static const char *const xnack[] = {"", ":xnack-", ":xnack+"};
    return kb_sprintf(arena, "%s%s%s", target->processor, sramecc[target->sramecc],
                      xnack[target->xnack]);
}

const char *kb_target_canonical(struct kb_arena *arena, const char *text)
{
    struct kb_target target;
    if (!text || kb_target_parse(text, &target) || target.family != KB_FAMILY_AMDGPU ||
        !target.processor[0])
        return text;
    return kb_target_text(arena, &target);
}

/* The version in amdgpu9.0a is that of gfx90a. One with fewer than two digits after the dot is that
 * of a generic target: amdgpu11 is gfx11-generic, and amdgpu9.4 is gfx9-4-generic. */
static const char *processor_of_version(struct kb_arena *arena, const char *version)
{
    uint64_t major;
    const char *rest = version ? kb_scan_decimal(version, &major) : NULL;
    if (!rest)
        return NULL;
    const char *minor = rest + (*rest == '.');
    size_t digits = strcspn(minor, "-");
    if (digits == 2)
        return kb_sprintf(arena, "gfx%" PRIu64 "%.2s", major, minor);
    if (digits == 1)
        return kb_sprintf(arena, "gfx%" PRIu64 "-%c-generic", major, *minor);
    return digits == 0 && major >= 9 ? kb_sprintf(arena, "gfx%" PRIu64 "-generic", major) : NULL;
}

const char *kb_target_of_triple(struct kb_arena *arena, const char *triple)
{
    const char *processor = processor_of_version(arena, kb_after(triple, "amdgpu"));
    if (processor)
        return processor;
    if (kb_triple_parse(triple).family == KB_FAMILY_AMDGCNSPIRV)
        return "amdgcnspirv";
    return triple && *triple ? kb_copy(arena, triple, architecture_length(triple)) : NULL;
}

const char *kb_triple_of_target(const char *target)
{
    const struct architecture *architecture = find_architecture(target, strlen(target));
    enum kb_family family = kb_label_parse(NULL, target).family;
    for (size_t i = 0; !architecture && i < KB_COUNT(architectures); i++) {
        if (architectures[i].family == family)
            architecture = &architectures[i];
    }
    return architecture ? architecture->triple : NULL;
}

/* Copies the text without its trailing dashes. Gives `fallback` if nothing is left. */
static const char *copy_field(struct kb_arena *arena, const char *start, const char *end,
                              const char *fallback)
{
    while (end > start && end[-1] == '-')
        end--;
    const char *copy = end > start ? kb_copy(arena, start, (size_t)(end - start)) : NULL;
    return copy ? copy : fallback;
}

static const char *take_field(struct kb_arena *arena, const char **rest)
{
    const char *start = *rest, *end = start + strcspn(start, "-");
    *rest = *end ? end + 1 : end;
    return copy_field(arena, start, end, "unknown");
}

struct kb_label_fields kb_split_label(struct kb_arena *arena, const char *text, bool bare_processor)
{
    struct kb_label_fields fields = {.environment = "unknown"};
    const char *rest = text;
    fields.architecture = take_field(arena, &rest);
    /* GNU's triples, such as x86_64-linux-gnu, have no vendor. */
    bool has_vendor = !kb_after(rest, "linux");
    fields.vendor = has_vendor ? take_field(arena, &rest) : "unknown";
    bool ends_with_system = !strchr(rest, '-');
    fields.system = take_field(arena, &rest);
    fields.lacks_environment = ends_with_system ||
                               (bare_processor && has_vendor && !strchr(rest, '-')) ||
                               kb_label_parse(NULL, rest).family != KB_FAMILY_OTHER;
    const char *after_system = rest;
    if (!fields.lacks_environment)
        fields.environment = take_field(arena, &rest);
    fields.triple =
        copy_field(arena, text, kb_after(fields.environment, "unknown") ? after_system : rest, "");

    /* LLVM 19 appends a dash to a processor that it does not know, and 22 to one that it takes
     * for the environment. Old releases of DPC++ had "sycldevice" for an environment. */
    fields.features = rest + strcspn(rest, ":");
    fields.processor = copy_field(arena, rest, fields.features, "");
    if (kb_equal(fields.processor, "unknown") || kb_equal(fields.processor, "sycldevice"))
        fields.processor = "";
    return fields;
}

const char *kb_target_of_fields(struct kb_arena *arena, const struct kb_label_fields *fields)
{
    /* HIP's driver ends the ID of SPIR-V in an AMD processor, although the code is for any. */
    if (kb_after(fields->architecture, "spirv") && kb_after(fields->processor, "gfx"))
        return NULL;
    const char *target = kb_sprintf(arena, "%s%s", fields->processor, fields->features);
    return target && *target && !kb_equal(target, "generic") ? kb_target_canonical(arena, target)
                                                             : NULL;
}

void kb_split_triple(struct kb_arena *arena, const char *text, bool bare_processor,
                     const char **triple, const char **target)
{
    KB_ARENA(scratch);
    struct kb_label_fields fields = kb_split_label(&scratch, text, bare_processor);
    *triple = kb_copy_string(arena, fields.triple);
    *target = kb_copy_string(arena, kb_target_of_fields(&scratch, &fields));
    kb_arena_inherit_failure(arena, &scratch);
}
