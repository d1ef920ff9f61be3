#include "portable/fit.h"

/* Tiers of targets, each with room for finer ranks. */
enum {
    KB_LAST_RESORT = 1,
    KB_PORTABLE = 1 << 16,
    KB_COMPATIBLE = 2 << 16,
    KB_EXACT = 3 << 16,
    KB_BEYOND_DOUBT = 8 << 16,
};

#define KB_UNKNOWN_GPU "kbundle does not know both GPUs"

/* Gives the latest SPIR-V that Vulkan 1.`minor` takes, or 0 if that is not known. */
static unsigned kb_spirv_of_vulkan(unsigned minor)
{
    static const uint8_t spirv_minors[] = {0, 3, 5, 6, 6};
    return minor < KB_COUNT(spirv_minors) ? KB_VERSION(1, spirv_minors[minor]) : 0;
}

/* Respells compute_80 and 8.6 as sm_80 and sm_86. Any other name comes back as it is. */
static const char *kb_nvidia_name(const char *name, char spelled[16])
{
    const char *digits = kb_after(name, "compute_");
    size_t major = strspn(name, "0123456789"), length = strlen(name);
    bool is_capability = major && name[major] == '.' && strspn(name + major, ".0123456789") == 2;
    if ((!digits && !is_capability) || length > 12)
        return name;
    char *end = (char *)memcpy(spelled, "sm_", 4) + 3;
    for (name = digits ? digits : name; *name; name++) {
        if (*name != '.' || digits)
            *end++ = *name;
    }
    *end = 0;
    return spelled;
}

const char *kb_device_of_name(const char *name, struct kb_target *device)
{
    char spelled[16];
    const struct kb_intel_gpu *intel = kb_intel_gpu_named(name);
    const char *intel_name = intel ? intel->name : kb_after(name, KB_INTEL_PREFIX);
    const char *vulkan = kb_after(name, "vulkan1.");
    if (vulkan && kb_is_digit(*vulkan) && !vulkan[1]) {
        *device = kb_triple_parse("spirv");
        device->latest_version = kb_spirv_of_vulkan((unsigned)(*vulkan - '0'));
        return NULL;
    }
    const char *problem =
        kb_target_parse(intel_name ? "spir64_gen" : kb_nvidia_name(name, spelled), device);
    device->needs_ptx = kb_after(name, "compute_") != NULL;
    device->intel = intel;
    if (intel_name && strlen(intel_name) < sizeof device->processor)
        memcpy(device->processor, intel_name, strlen(intel_name) + 1);
    if (!problem && !device->processor[0] && (intel_name || device->family != KB_FAMILY_SPIR64))
        problem = "devices are like gfx90a, sm_86, 8.6, compute_80, pvc, vulkan1.3 and spir64";
    /* Processors later than this release are welcome, but not "gfx90A" or "gfx90a ". */
    if (!problem && name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.:+-")])
        problem = "names are in lower case, without spaces";
    return problem;
}

unsigned kb_spirv_version(const void *bytes, size_t size)
{
    const uint8_t *head = (const uint8_t *)bytes;
    uint64_t magic = size >= 8 ? kb_load_le(head, 4) : 0;
    if (magic == 0x07230203)
        return KB_VERSION(head[6], head[5]);
    return magic == 0x03022307 ? KB_VERSION(head[5], head[6]) : 0;
}

static bool kb_is_generic(const struct kb_target *target)
{
    return kb_ends_with(target->processor, "-generic");
}

/* Measures the "gfx11" of gfx1100 or gfx11-7-generic. A processor has two more digits. */
static size_t kb_major_length(const struct kb_target *target)
{
    size_t length = strcspn(target->processor, "-");
    return kb_is_generic(target) ? length : length - 2;
}

static bool kb_have_same_major(const struct kb_target *a, const struct kb_target *b)
{
    return kb_major_length(a) == kb_major_length(b) &&
           strncmp(a->processor, b->processor, kb_major_length(a)) == 0;
}

/* Only bitcode can do without a processor. Machine code names none if it is for R600, or for a GPU
 * that is later than our table and has no metadata to tell which. */
static struct kb_fit kb_amd_fit_without_processor(const struct kb_target *device,
                                                  const struct kb_code *code)
{
    if (kb_triple_is_for(code->triple, "r600"))
        return KB_NO_FIT;
    if (code->format == KBUNDLE_FORMAT_BITCODE)
        return kb_fit_of(KB_PORTABLE, NULL);
    if (code->format == KBUNDLE_FORMAT_AMDGPU && device->amd)
        return KB_NO_FIT;
    return kb_fit_of(KB_LAST_RESORT, "the code does not name its processor");
}

static struct kb_fit kb_amd_fit(const struct kb_target *device, const struct kb_target *label,
                                const struct kb_code *code)
{
    if (label->family == KB_FAMILY_AMDGCNSPIRV)
        return kb_fit_of(KB_PORTABLE + 1, NULL);
    enum kb_setting xnack = device->xnack == KB_ANY ? KB_OFF : device->xnack;
    if (label->family != KB_FAMILY_AMDGPU || (label->xnack != KB_ANY && label->xnack != xnack) ||
        (label->sramecc != KB_ANY && label->sramecc != device->sramecc))
        return KB_NO_FIT;
    if (!label->processor[0])
        return kb_amd_fit_without_processor(device, code);
    unsigned features = (label->xnack != KB_ANY ? 1U : 0) + (label->sramecc != KB_ANY ? 1U : 0);
    if (kb_equal(label->processor, device->processor))
        return kb_fit_of(KB_EXACT + features, NULL);
    if (device->amd && label->amd && label->amd->number == device->amd->generic)
        return kb_fit_of(KB_COMPATIBLE + features, NULL);
    if ((!device->amd || !label->amd) && kb_is_generic(label) && kb_have_same_major(device, label))
        return kb_fit_of(KB_COMPATIBLE + features, KB_UNKNOWN_GPU);
    return KB_NO_FIT;
}

enum kb_nvidia_line {
    KB_UNLISTED,
    KB_DESKTOP,
    KB_TEGRA, /* The GPUs of Jetson and Drive. */
};

static enum kb_nvidia_line kb_line_of(unsigned sm)
{
    static const uint8_t tegra[] = {32, 53, 62, 72, 87, 88, 101, 110};
    static const uint8_t desktop[] = {20, 21, 30, 35, 37, 50,  52,  60,  61, 70,
                                      75, 80, 86, 89, 90, 100, 103, 120, 121};
    if (sm > UINT8_MAX)
        return KB_UNLISTED;
    if (memchr(tegra, (int)sm, sizeof tegra))
        return KB_TEGRA;
    return memchr(desktop, (int)sm, sizeof desktop) ? KB_DESKTOP : KB_UNLISTED;
}

bool kb_is_known_device(const struct kb_target *device)
{
    if (device->family == KB_FAMILY_NVPTX)
        return kb_line_of(device->sm) != KB_UNLISTED;
    if (device->family == KB_FAMILY_VULKAN)
        return device->latest_version != 0;
    return device->amd || device->intel || !device->processor[0];
}

/* A cubin, and PTX with the suffix f, run on the later desktop GPUs of their major version. Plain
 * PTX compiles for any later GPU. The suffix a ties either to one GPU. */
static bool kb_nvidia_runs(unsigned sm, const struct kb_target *label, bool is_machine_code,
                           const char **doubt)
{
    /* CUDA 13 renamed sm_101 to sm_110. */
    if (label->sm == sm || (label->sm == 101 && sm == 110))
        return true;
    if (sm == 101 && label->sm > sm && kb_nvidia_runs(110, label, is_machine_code, doubt)) {
        *doubt = "only the drivers of CUDA 13 and later know sm_101 as sm_110";
        return true;
    }
    if (label->sm > sm || label->sm_suffix == 'a')
        return false;
    if (!is_machine_code && !label->sm_suffix)
        return true;
    if (label->sm / 10 != sm / 10)
        return false;
    if (kb_line_of(label->sm) == KB_DESKTOP && kb_line_of(sm) == KB_DESKTOP)
        return true;
    if (kb_line_of(label->sm) == KB_UNLISTED || kb_line_of(sm) == KB_UNLISTED)
        *doubt = KB_UNKNOWN_GPU;
    else if (sm / 10 == 8)
        *doubt = "CUDA before 13.2 shares no cubin between sm_87 or sm_88 and another GPU";
    return *doubt != NULL;
}

static enum kb_stage kb_nvidia_stage(const struct kb_code *code)
{
    if (code->stage != KB_STAGE_OF_FORMAT)
        return code->stage;
    if (code->format == KBUNDLE_FORMAT_CUBIN)
        return KB_STAGE_MACHINE;
    return code->format == KBUNDLE_FORMAT_UNKNOWN ? KB_STAGE_LINK_INPUT : KB_STAGE_PORTABLE;
}

static struct kb_fit kb_nvidia_fit(const struct kb_target *device, const struct kb_target *label,
                                   const struct kb_code *code)
{
    if (label->family != KB_FAMILY_NVPTX)
        return KB_NO_FIT;
    enum kb_stage stage = kb_nvidia_stage(code);
    if (device->needs_ptx && (stage != KB_STAGE_PORTABLE || code->format == KBUNDLE_FORMAT_BITCODE))
        return KB_NO_FIT;
    if (stage == KB_STAGE_UNKNOWN)
        return kb_fit_of(KB_LAST_RESORT, "the entry is of a kind that kbundle does not know");
    struct kb_fit fit = KB_NO_FIT;
    if (!kb_nvidia_runs(device->sm, label, stage == KB_STAGE_MACHINE, &fit.doubt))
        return KB_NO_FIT;
    unsigned tier = stage == KB_STAGE_MACHINE    ? KB_COMPATIBLE
                    : stage == KB_STAGE_PORTABLE ? KB_PORTABLE
                                                 : KB_LAST_RESORT;
    fit.rank = tier + 4 * label->sm + (label->sm_suffix == 'a' ? 2 : label->sm_suffix ? 1 : 0);
    return fit;
}

static struct kb_fit kb_intel_gpu_fit(const struct kb_target *device, const struct kb_code *code)
{
    const struct kb_intel_gpu *gpu = code->target ? kb_intel_gpu_named(code->target) : NULL;
    uint32_t gpus = gpu ? kb_intel_gpu_bit(gpu) : code->intel_gpus;
    if (kb_equal(code->target, device->processor))
        return kb_fit_of(KB_EXACT, NULL);
    if (!gpus)
        return kb_fit_of(KB_LAST_RESORT, "the code does not name its GPU");
    if (gpus & kb_intel_gpu_bit(device->intel))
        return kb_fit_of(KB_EXACT, device->intel ? NULL : KB_UNKNOWN_GPU);
    for (size_t i = 0; device->intel && (gpu = kb_intel_gpu_at(i)) != NULL; i++) {
        if ((gpus & kb_intel_gpu_bit(gpu)) && gpu->product == device->intel->product)
            return kb_fit_of(KB_COMPATIBLE, "the code is for another GPU of the same product");
    }
    return KB_NO_FIT;
}

static struct kb_fit kb_spir_fit(const struct kb_target *device, const struct kb_target *label,
                                 const struct kb_code *code)
{
    if (label->family != KB_FAMILY_SPIR64)
        return KB_NO_FIT;
    if (label->ahead_of_time == device->ahead_of_time)
        return device->processor[0] ? kb_intel_gpu_fit(device, code) : kb_fit_of(KB_EXACT, NULL);
    return label->ahead_of_time ? KB_NO_FIT : kb_fit_of(KB_PORTABLE, NULL);
}

struct kb_fit kb_label_fit(const struct kb_target *device, const struct kb_target *label,
                           const struct kb_code *code)
{
    if (device->latest_version && code->version > device->latest_version)
        return KB_NO_FIT;
    if (device->family == KB_FAMILY_AMDGPU)
        return kb_amd_fit(device, label, code);
    if (device->family == KB_FAMILY_NVPTX)
        return kb_nvidia_fit(device, label, code);
    if (device->family == KB_FAMILY_SPIR64)
        return kb_spir_fit(device, label, code);
    if (label->family != KB_FAMILY_VULKAN)
        return KB_NO_FIT;
    return kb_fit_of(KB_PORTABLE + code->version, code->version ? NULL : "the code is not SPIR-V");
}

unsigned kb_final_rank(struct kb_fit fit, enum kbundle_format format)
{
    if (fit.rank == 0)
        return 0;
    /* For one target, bitcode is the form that the fewest runtimes take. */
    unsigned rank = 2 * fit.rank + (format != KBUNDLE_FORMAT_BITCODE);
    return fit.doubt ? rank : rank + KB_BEYOND_DOUBT;
}
