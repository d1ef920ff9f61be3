#include "portable/intel_gpus.h"

/* A set of GPUs has room for 31. One more needs a wider type. */
static const struct kb_intel_gpu kb_intel_gpus[31] = {
    {"bdw", 8, 0, 16, 11},           {"skl", 9, 0, 18, 12},
    {"kbl", 9, 1, 19, 12},           {"cfl", 9, 2, 20, 12},
    {"apl", 9, 3, 22, 12},           {"glk", 9, 4, 23, 12},
    {"whl", 9, 5, 20, 12},           {"aml", 9, 6, 19, 12},
    {"cml", 9, 7, 20, 12},           {"icllp", 11, 0, 26, 15},
    {"ehl", 11, 2, 28, 15},          {"tgllp", 12, 0, 29, 18},
    {"rkl", 12, 1, 30, 18},          {"adl_s", 12, 2, 31, 18},
    {"adl_p", 12, 3, 32, 18},        {"adl_n", 12, 4, 33, 18},
    {"dg1", 12, 10, 1210, 18},       {"acm_g10", 12, 55, 1270, 3079},
    {"acm_g11", 12, 56, 1270, 3079}, {"acm_g12", 12, 57, 1270, 3079},
    {"pvc", 12, 60, 1271, 3080},     {"pvc_vg", 12, 61, 1271, 3080},
    {"mtl_u", 12, 70, 1272, 3079},   {"mtl_h", 12, 71, 1272, 3079},
    {"arl_h", 12, 74, 1273, 3079},   {"bmg_g21", 20, 1, 1274, 0},
    {"bmg_g31", 20, 2, 1274, 0},     {"lnl_m", 20, 4, 1275, 0},
    {"ptl_h", 30, 0, 1300, 0},       {"ptl_u", 30, 1, 1300, 0},
    {"wcl", 30, 3, 1300, 0},
};

static const char kb_intel_aliases[][2][8] = {
    {"bxt", "apl"},     {"icl", "icllp"},       {"jsl", "ehl"},         {"tgl", "tgllp"},
    {"rpl_s", "adl_s"}, {"dg2_g10", "acm_g10"}, {"dg2_g11", "acm_g11"}, {"dg2_g12", "acm_g12"},
    {"mtl_s", "mtl_u"}, {"arl_u", "mtl_u"},     {"arl_s", "mtl_u"},
};

const struct kb_intel_gpu *kb_intel_gpu_at(size_t index)
{
    return index < KB_COUNT(kb_intel_gpus) ? &kb_intel_gpus[index] : NULL;
}

const struct kb_intel_gpu *kb_intel_gpu_named(const char *name)
{
    uint64_t major = 0, minor = 0;
    name = kb_after(name, KB_INTEL_PREFIX) ? name + strlen(KB_INTEL_PREFIX) : name;
    const char *rest = kb_scan_decimal(name, &major);
    rest = rest && *rest ? kb_scan_decimal(rest + 1, &minor) : NULL;
    for (size_t i = 0; i < KB_COUNT(kb_intel_aliases); i++) {
        if (kb_equal(name, kb_intel_aliases[i][0]))
            name = kb_intel_aliases[i][1];
    }
    const struct kb_intel_gpu *gpu;
    for (size_t i = 0; (gpu = kb_intel_gpu_at(i)) != NULL; i++) {
        if (rest && *rest ? gpu->major == major && gpu->minor == minor : kb_equal(name, gpu->name))
            break;
    }
    return gpu;
}

uint32_t kb_intel_gpu_bit(const struct kb_intel_gpu *gpu)
{
    return gpu ? (uint32_t)1 << (gpu - kb_intel_gpus) : KB_OTHER_INTEL_GPU;
}
