#include "portable/target.h"

static const struct kb_architecture {
    char name[14], triple[30];
    enum kb_family family;
} kb_architectures[] = {
    {"amdgcn", "amdgcn-amd-amdhsa", KB_FAMILY_AMDGPU},
    {"r600", "r600-unknown-unknown", KB_FAMILY_AMDGPU},
    {"nvptx64", "nvptx64-nvidia-cuda", KB_FAMILY_NVPTX},
    {"nvptx", "nvptx-nvidia-cuda", KB_FAMILY_NVPTX},
    {"spir64", "spir64-unknown-unknown", KB_FAMILY_SPIR64},
    {"spir64_x86_64", "spir64_x86_64-unknown-unknown", KB_FAMILY_SPIR64},
    {"spir64_gen", "spir64_gen-unknown-unknown", KB_FAMILY_SPIR64},
    {"spir64_fpga", "spir64_fpga-unknown-unknown", KB_FAMILY_SPIR64},
    {"spirv64", "spirv64-unknown-unknown", KB_FAMILY_SPIR64},
    {"spir", "spir-unknown-unknown", KB_FAMILY_SPIR32},
    {"spirv32", "spirv32-unknown-unknown", KB_FAMILY_SPIR32},
    {"spirv", "spirv-unknown-vulkan", KB_FAMILY_VULKAN},
    {"amdgcnspirv", "spirv64-amd-amdhsa", KB_FAMILY_AMDGCNSPIRV},
};

static const struct kb_architecture *kb_find_architecture(const char *name, size_t length)
{
    /* From LLVM 23 on, amdgcn is also spelled amdgpu, with or without a version. */
    const char *version = kb_after(name, "amdgpu");
    if (version && version + strspn(version, "0123456789abcdef.") == name + length)
        return &kb_architectures[0];
    for (size_t i = 0; i < KB_COUNT(kb_architectures); i++) {
        if (kb_after(name, kb_architectures[i].name) == name + length)
            return &kb_architectures[i];
    }
    return NULL;
}

static struct kb_target kb_architecture_target(const struct kb_architecture *architecture)
{
    struct kb_target target;
    memset(&target, 0, sizeof target);
    if (architecture) {
        target.family = architecture->family;
        target.ahead_of_time = kb_after(architecture->name, "spir64_") ? architecture->name : NULL;
    }
    return target;
}

static const char *kb_parse_features(const char *text, struct kb_target *target)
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

static const char *kb_parse_sm(const char *digits, struct kb_target *target)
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
    const struct kb_architecture *architecture = kb_find_architecture(text, strlen(text));
    *target = kb_architecture_target(architecture);
    size_t length = strcspn(text, ":");
    if (architecture || length >= sizeof target->processor)
        return NULL;
    memcpy(target->processor, text, length);
    target->amd = kb_after(text, "sm_") ? NULL : kb_amd_processor_named(target->processor);
    if (target->amd)
        memcpy(target->processor, target->amd->name, sizeof target->amd->name);
    if (kb_after(target->processor, "gfx")) {
        target->family = KB_FAMILY_AMDGPU;
        return kb_parse_features(text + length, target);
    }
    if (kb_after(text, "sm_")) {
        target->family = KB_FAMILY_NVPTX;
        return kb_parse_sm(text + strlen("sm_"), target);
    }
    *target = kb_architecture_target(NULL);
    return NULL;
}

size_t kb_architecture_length(const char *triple)
{
    const char *rest = kb_after(triple, "spirv");
    return rest ? (size_t)(rest - triple) + strcspn(rest, "v1-") : strcspn(triple, "-");
}

struct kb_target kb_triple_parse(const char *triple)
{
    if (kb_after(triple, "spirv64-amd-amdhsa"))
        triple = "amdgcnspirv";
    return kb_architecture_target(
        triple ? kb_find_architecture(triple, kb_architecture_length(triple)) : NULL);
}

bool kb_triple_is_for(const char *triple, const char *architecture)
{
    if (kb_equal(architecture, "amdgcn") || kb_equal(architecture, "amdgpu"))
        return kb_after(triple, "amdgcn") || kb_after(triple, "amdgpu");
    return kb_after(kb_after(triple, architecture), "-");
}

struct kb_target kb_label_parse(const char *triple, const char *target)
{
    struct kb_target parsed = kb_architecture_target(NULL);
    if (target)
        kb_target_parse(target, &parsed);
    return parsed.family == KB_FAMILY_OTHER ? kb_triple_parse(triple) : parsed;
}

const char *kb_triple_of_target(const char *target)
{
    const struct kb_architecture *architecture = kb_find_architecture(target, strlen(target));
    enum kb_family family = kb_label_parse(NULL, target).family;
    for (size_t i = 0; !architecture && i < KB_COUNT(kb_architectures); i++) {
        if (kb_architectures[i].family == family)
            architecture = &kb_architectures[i];
    }
    return architecture ? architecture->triple : NULL;
}
