#include "model/device.h"

#include "base/text.h"
#include "model/place.h"

/* Tiers of targets, each with room for finer ranks. */
enum {
    LAST_RESORT = 1,
    PORTABLE = 1 << 16,
    COMPATIBLE = 2 << 16,
    EXACT = 3 << 16,
    BEYOND_DOUBT = 8 << 16,
};

#define NO_FIT ((struct kb_fit){0})
#define UNKNOWN_GPU "kbundle does not know both GPUs"

kbundle_error *kb_device_parse(const char *name, struct kb_target *device)
{
    const char *problem = kb_target_parse(name, device);
    if (!problem && !device->processor[0] && device->family != KB_FAMILY_SPIR64)
        problem = "devices are gfx..., sm_..., spir64, spir64_x86_64 and spir64_gen";
    /* Processors later than this release are welcome, but not "gfx90A" or "gfx90a ". */
    if (!problem && name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_:+-")])
        problem = "names are in lower case, without spaces";
    if (problem)
        return kb_error(KBUNDLE_ERROR_INVALID, "'%s' is no device: %s", name, problem);
    return NULL;
}

static bool is_generic(const struct kb_target *target)
{
    return kb_ends_with(target->processor, "-generic");
}

/* Measures the "gfx11" of gfx1100 or gfx11-7-generic. A processor has two more digits. */
static size_t major_length(const struct kb_target *target)
{
    size_t length = strcspn(target->processor, "-");
    return is_generic(target) ? length : length - 2;
}

static bool have_same_major(const struct kb_target *a, const struct kb_target *b)
{
    return major_length(a) == major_length(b) &&
           strncmp(a->processor, b->processor, major_length(a)) == 0;
}

/* Only bitcode can do without a processor. Machine code names none if it is for R600, or for a GPU
 * that is later than our table and has no metadata to tell which. */
static struct kb_fit amd_fit_without_processor(const struct kb_target *device,
                                               const kbundle_image *image)
{
    if (kb_triple_is_for(image->triple, "r600"))
        return NO_FIT;
    if (image->format == KBUNDLE_FORMAT_BITCODE)
        return (struct kb_fit){PORTABLE, NULL};
    if (image->format == KBUNDLE_FORMAT_AMDGPU && device->amd)
        return NO_FIT;
    return (struct kb_fit){LAST_RESORT, "the code does not name its processor"};
}

static struct kb_fit amd_fit(const struct kb_target *device, const struct kb_target *code,
                             const kbundle_image *image)
{
    if (code->family == KB_FAMILY_AMDGCNSPIRV)
        return (struct kb_fit){PORTABLE + 1, NULL};
    enum kb_setting xnack = device->xnack == KB_ANY ? KB_OFF : device->xnack;
    if (code->family != KB_FAMILY_AMDGPU || (code->xnack != KB_ANY && code->xnack != xnack) ||
        (code->sramecc != KB_ANY && code->sramecc != device->sramecc))
        return NO_FIT;
    if (!code->processor[0])
        return amd_fit_without_processor(device, image);
    unsigned features = (code->xnack != KB_ANY ? 1U : 0) + (code->sramecc != KB_ANY ? 1U : 0);
    if (kb_equal(code->processor, device->processor))
        return (struct kb_fit){EXACT + features, NULL};
    if (device->amd && kb_equal(code->processor, device->amd->generic))
        return (struct kb_fit){COMPATIBLE + features, NULL};
    if ((!device->amd || !code->amd) && is_generic(code) && have_same_major(device, code))
        return (struct kb_fit){COMPATIBLE + features, UNKNOWN_GPU};
    return NO_FIT;
}

enum nvidia_line {
    UNLISTED,
    DESKTOP,
    TEGRA, /* The GPUs of Jetson and Drive. */
};

static enum nvidia_line line_of(unsigned sm)
{
    static const uint8_t lines[] = {
        [20] = DESKTOP,  [21] = DESKTOP,  [30] = DESKTOP, [32] = TEGRA,    [35] = DESKTOP,
        [37] = DESKTOP,  [50] = DESKTOP,  [52] = DESKTOP, [53] = TEGRA,    [60] = DESKTOP,
        [61] = DESKTOP,  [62] = TEGRA,    [70] = DESKTOP, [72] = TEGRA,    [75] = DESKTOP,
        [80] = DESKTOP,  [86] = DESKTOP,  [87] = TEGRA,   [88] = TEGRA,    [89] = DESKTOP,
        [90] = DESKTOP,  [100] = DESKTOP, [101] = TEGRA,  [103] = DESKTOP, [110] = TEGRA,
        [120] = DESKTOP, [121] = DESKTOP,
    };
    return sm < KB_COUNT(lines) ? lines[sm] : UNLISTED;
}

/* A cubin, and PTX with the suffix f, run on the later desktop GPUs of their major version. Plain
 * PTX compiles for any later GPU. The suffix a ties either to one GPU. */
static bool nvidia_runs(unsigned sm, const struct kb_target *code, bool is_machine_code,
                        const char **doubt)
{
    /* CUDA 13 renamed sm_101 to sm_110. */
    if (code->sm == sm || (code->sm == 101 && sm == 110))
        return true;
    if (sm == 101 && code->sm > sm && nvidia_runs(110, code, is_machine_code, doubt)) {
        *doubt = "only the drivers of CUDA 13 and later know sm_101 as sm_110";
        return true;
    }
    if (code->sm > sm || code->sm_suffix == 'a')
        return false;
    if (!is_machine_code && !code->sm_suffix)
        return true;
    if (code->sm / 10 != sm / 10)
        return false;
    if (line_of(code->sm) == DESKTOP && line_of(sm) == DESKTOP)
        return true;
    if (line_of(code->sm) == UNLISTED || line_of(sm) == UNLISTED)
        *doubt = UNKNOWN_GPU;
    else if (sm / 10 == 8)
        *doubt = "CUDA before 13.2 shares no cubin between sm_87 or sm_88 and another GPU";
    return *doubt != NULL;
}

static enum kb_stage nvidia_stage(const kbundle_image *image)
{
    if (image->stage != KB_STAGE_OF_FORMAT)
        return image->stage;
    if (image->format == KBUNDLE_FORMAT_CUBIN)
        return KB_STAGE_MACHINE;
    return image->format == KBUNDLE_FORMAT_UNKNOWN ? KB_STAGE_LINK_INPUT : KB_STAGE_PORTABLE;
}

static struct kb_fit nvidia_fit(const struct kb_target *device, const struct kb_target *code,
                                const kbundle_image *image)
{
    if (code->family != KB_FAMILY_NVPTX)
        return NO_FIT;
    enum kb_stage stage = nvidia_stage(image);
    if (stage == KB_STAGE_UNKNOWN)
        return (struct kb_fit){LAST_RESORT, "the entry is of a kind that kbundle does not know"};
    struct kb_fit fit = {0};
    if (!nvidia_runs(device->sm, code, stage == KB_STAGE_MACHINE, &fit.doubt))
        return NO_FIT;
    unsigned tier = stage == KB_STAGE_MACHINE    ? COMPATIBLE
                    : stage == KB_STAGE_PORTABLE ? PORTABLE
                                                 : LAST_RESORT;
    fit.rank = tier + 4 * code->sm + (code->sm_suffix == 'a' ? 2 : code->sm_suffix ? 1 : 0);
    return fit;
}

static struct kb_fit spir_fit(const struct kb_target *device, const struct kb_target *code)
{
    if (code->family != KB_FAMILY_SPIR64)
        return NO_FIT;
    if (code->ahead_of_time == device->ahead_of_time)
        return (struct kb_fit){EXACT, NULL};
    return code->ahead_of_time ? NO_FIT : (struct kb_fit){PORTABLE, NULL};
}

struct kb_fit kb_device_fit(const struct kb_target *device, const kbundle_image *image)
{
    struct kb_target code = kb_label_parse(image->triple, image->target);
    struct kb_fit fit = device->family == KB_FAMILY_AMDGPU  ? amd_fit(device, &code, image)
                        : device->family == KB_FAMILY_NVPTX ? nvidia_fit(device, &code, image)
                                                            : spir_fit(device, &code);
    for (const struct kb_place *place = image->place; fit.rank && place; place = place->parent) {
        if (place->format && place->format->limit_fit)
            place->format->limit_fit(image, device, &fit);
    }
    if (fit.rank == 0 || image->cannot_run)
        return NO_FIT;
    /* For one target, bitcode is the form that the fewest runtimes take. */
    fit.rank = 2 * fit.rank + (image->format != KBUNDLE_FORMAT_BITCODE);
    fit.rank += fit.doubt ? 0 : BEYOND_DOUBT;
    return fit;
}

bool kb_device_may_run(const struct kb_target *device, const kbundle_image *image)
{
    struct kb_target code = kb_label_parse(image->triple, image->target), settled = *device;
    if (settled.xnack == KB_ANY)
        settled.xnack = code.xnack;
    if (settled.sramecc == KB_ANY)
        settled.sramecc = code.sramecc;
    return kb_device_fit(&settled, image).rank != 0;
}

static struct kb_fit best_fit(const struct kb_target *device, struct kb_images images)
{
    struct kb_fit best = NO_FIT;
    for (size_t i = 0; i < images.count; i++)
        best = kb_better_fit(best, kb_device_fit(device, images.items[i]));
    return best;
}

struct kb_fit kb_device_best_fit(const struct kb_target *device, struct kb_images images)
{
    if (device->sramecc != KB_ANY)
        return best_fit(device, images);
    struct kb_target off = *device, on = *device;
    off.sramecc = KB_OFF;
    on.sramecc = KB_ON;
    return kb_worse_fit(best_fit(&off, images), best_fit(&on, images));
}
