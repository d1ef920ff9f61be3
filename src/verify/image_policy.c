/* What a policy asks of each image. Where the image does not record the answer, there is a warning,
 * so that nothing passes unchecked in silence. */
#include "verify/checks.h"

static void check_ceiling(struct kb_findings *findings, enum kb_rule rule,
                          const kbundle_image *image, const char *what, uint64_t found,
                          uint64_t ceiling)
{
    if (found > ceiling)
        kb_add_finding(findings, rule, KBUNDLE_SEVERITY_ERROR, image,
                       "%s is %" PRIu64 ", over the limit of %" PRIu64, what, found, ceiling);
}

static const struct {
    enum kb_ceiling ceiling;
    enum kb_rule rule;
    const char *what, *key, *second_key;
} budgets[] = {
    {KB_MAX_VGPRS, KB_RULE_REGISTER_BUDGET, "vector registers", "vgpr_count", NULL},
    {KB_MAX_SGPRS, KB_RULE_REGISTER_BUDGET, "scalar registers", "sgpr_count", NULL},
    {KB_MAX_SCRATCH_SIZE, KB_RULE_SCRATCH_BUDGET, "bytes of scratch", "private_segment_fixed_size",
     NULL},
    {KB_MAX_SPILLS, KB_RULE_SPILL_BUDGET, "spilled registers", "vgpr_spill_count",
     "sgpr_spill_count"},
};

static void check_kernel(const uint64_t *ceilings, const kbundle_image *image,
                         const kbundle_value *kernel, struct kb_findings *findings)
{
    for (size_t i = 0; i < KB_COUNT(budgets); i++) {
        uint64_t ceiling = ceilings[budgets[i].ceiling];
        if (ceiling == KB_NO_CEILING)
            continue;
        uint64_t used = kb_min(kb_get_unsigned(kernel, budgets[i].key), INT64_MAX);
        if (budgets[i].second_key)
            used += kb_min(kb_get_unsigned(kernel, budgets[i].second_key), INT64_MAX);
        if (used > ceiling)
            kb_add_finding(findings, budgets[i].rule, KBUNDLE_SEVERITY_ERROR, image,
                           "kernel '%s' has %" PRIu64 " %s, over the limit of %" PRIu64,
                           kb_get_string(kernel, "name"), used, budgets[i].what, ceiling);
    }
    if (ceilings[KB_MAX_SCRATCH_SIZE] != KB_NO_CEILING &&
        kb_get_unsigned(kernel, "dynamic_call_stack"))
        kb_add_finding(findings, KB_RULE_SCRATCH_BUDGET, KBUNDLE_SEVERITY_WARNING, image,
                       "kernel '%s' has a dynamic stack, whose size is not known",
                       kb_get_string(kernel, "name"));
}

/* Code that is not yet machine code has no counts, and only AMD's GPUs have scalar registers. */
static void check_counts_are_known(const uint64_t *ceilings, const kbundle_image *image,
                                   const kbundle_payload *payload, struct kb_findings *findings)
{
    bool is_amd = payload->format == KBUNDLE_FORMAT_AMDGPU;
    if (!is_amd && payload->format != KBUNDLE_FORMAT_CUBIN &&
        payload->format != KBUNDLE_FORMAT_NATIVE)
        return;
    for (size_t i = 0; i < KB_COUNT(budgets); i++) {
        if (ceilings[budgets[i].ceiling] == KB_NO_CEILING ||
            (!is_amd && budgets[i].ceiling == KB_MAX_SGPRS))
            continue;
        bool is_known = true;
        KB_EACH_CHILD (kernel, payload->kernels)
            is_known &= kbundle_value_get(kernel, budgets[i].key) != NULL;
        if (!is_known)
            kb_add_finding(findings, budgets[i].rule, KBUNDLE_SEVERITY_WARNING, image,
                           "the payload does not record its kernels' %s", budgets[i].what);
    }
}

static void check_level(const char *least, const kbundle_image *image,
                        const kbundle_payload *payload, struct kb_findings *findings)
{
    const char *level = kbundle_image_optimization_level(image);
    if (!level && payload)
        level = kb_get_string(payload->details, "optimization_level");
    if (kb_level_rank(level) < 0)
        kb_add_finding(findings, KB_RULE_OPTIMIZATION_LEVEL, KBUNDLE_SEVERITY_WARNING, image,
                       "the optimization level is not recorded");
    else if (kb_level_rank(level) < kb_level_rank(least))
        kb_add_finding(findings, KB_RULE_OPTIMIZATION_LEVEL, KBUNDLE_SEVERITY_ERROR, image,
                       "compiled at %s, below %s", level, least);
}

static void check_warnings(const kbundle_image *image, struct kb_findings *findings)
{
    const kbundle_value *warnings = kbundle_value_get(image->compilation, "warnings");
    size_t count = kbundle_value_count(warnings);
    if (!image->compilation)
        kb_add_finding(findings, KB_RULE_COMPILE_WARNINGS, KBUNDLE_SEVERITY_WARNING, image,
                       "there is no compilation record to tell of warnings");
    else if (count)
        kb_add_finding(findings, KB_RULE_COMPILE_WARNINGS, KBUNDLE_SEVERITY_ERROR, image,
                       "compiled with %zu warning%s, the first being: %s", count, kb_plural(count),
                       kbundle_value_string(kbundle_value_first(warnings)));
}

static void check_hit_rate(double least, const kbundle_image *image, struct kb_findings *findings)
{
    uint64_t hits = kb_get_unsigned(image->coherence, "coherence_hits");
    uint64_t misses = kb_get_unsigned(image->coherence, "coherence_misses");
    double rate = kbundle_value_real(kbundle_value_get(image->coherence, "coherence_hit_rate"));
    if (!hits && !misses)
        kb_add_finding(findings, KB_RULE_HIT_RATE, KBUNDLE_SEVERITY_WARNING, image,
                       "no coherence hits or misses are recorded");
    else if (rate < least)
        kb_add_finding(findings, KB_RULE_HIT_RATE, KBUNDLE_SEVERITY_ERROR, image,
                       "%" PRIu64 " hits and %" PRIu64
                       " misses are a rate of %u%%, which is too low",
                       hits, misses, (unsigned)(rate * 100));
}

static void check_forbidden(const kb_names *patterns, const kbundle_image *image,
                            struct kb_findings *findings)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (kb_image_matches(image, patterns->items[i]) ||
            kb_triple_is_for(image->triple, patterns->items[i])) {
            kb_add_finding(findings, KB_RULE_FORBIDDEN_TARGET, KBUNDLE_SEVERITY_ERROR, image,
                           "the target %s is forbidden", image->target);
            return;
        }
    }
}

static void check_spirv_version(unsigned latest, const kbundle_image *image,
                                const kbundle_payload *payload, struct kb_findings *findings)
{
    unsigned version = payload->spirv_version;
    if (latest && version > latest)
        kb_add_finding(findings, KB_RULE_SPIRV_VERSION, KBUNDLE_SEVERITY_ERROR, image,
                       "the version of SPIR-V is 1.%u, over the limit of 1.%u", version & 0xff,
                       latest & 0xff);
}

void kb_apply_image_policy(const kbundle_policy *policy, const kbundle_image *image,
                           const kbundle_payload *payload, struct kb_findings *findings)
{
    const uint64_t *ceilings = policy->ceilings;
    check_forbidden(&policy->forbidden, image, findings);
    check_ceiling(findings, KB_RULE_SIZE_BUDGET, image, "the payload's size",
                  image->payload.bytes.size, ceilings[KB_MAX_IMAGE_SIZE]);
    if (policy->least_level)
        check_level(policy->least_level, image, payload, findings);
    if (policy->demands[KB_NO_COMPILE_WARNINGS])
        check_warnings(image, findings);
    if (policy->least_hit_rate > 0)
        check_hit_rate(policy->least_hit_rate, image, findings);
    if (!payload)
        return;
    check_ceiling(findings, KB_RULE_CODE_OBJECT_VERSION, image, "the code object's version",
                  payload->code_object_version, ceilings[KB_MAX_CODE_OBJECT_VERSION]);
    check_spirv_version(policy->latest_spirv, image, payload, findings);
    if (policy->demands[KB_NO_DEBUG_INFO] && kb_get_unsigned(payload->details, "debug_info"))
        kb_add_finding(findings, KB_RULE_DEBUG_INFO, KBUNDLE_SEVERITY_ERROR, image,
                       "the payload has debug information");
    check_counts_are_known(ceilings, image, payload, findings);
    KB_EACH_CHILD (kernel, payload->kernels)
        check_kernel(ceilings, image, kernel, findings);
}
