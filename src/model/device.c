#include "model/device.h"

/* Tiers of targets, each with room for finer ranks. */
enum {
    PORTABLE = 1 << 16,
    COMPATIBLE = 2 << 16,
    EXACT = 3 << 16,
};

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

static unsigned amd_rank(const struct kb_target *device, const struct kb_target *code)
{
    if (code->family == KB_FAMILY_AMDGCNSPIRV)
        return PORTABLE + 1;
    enum kb_setting xnack = device->xnack == KB_ANY ? KB_OFF : device->xnack;
    if (code->family != KB_FAMILY_AMDGPU || (code->xnack != KB_ANY && code->xnack != xnack) ||
        (code->sramecc != KB_ANY && code->sramecc != device->sramecc))
        return 0;
    if (!code->processor[0])
        return PORTABLE;
    unsigned features = (code->xnack != KB_ANY ? 1U : 0) + (code->sramecc != KB_ANY ? 1U : 0);
    if (kb_equal(code->processor, device->processor))
        return EXACT + features;
    return device->amd && kb_equal(code->processor, device->amd->generic) ? COMPATIBLE + features
                                                                          : 0;
}

/* A cubin runs within its major version, and PTX on anything later. The suffix a ties either to
 * one number, and f to one major version. */
static unsigned nvidia_rank(const struct kb_target *device, const struct kb_target *code,
                            enum kbundle_format format)
{
    bool is_machine_code = format == KBUNDLE_FORMAT_CUBIN;
    if (code->family != KB_FAMILY_NVPTX || code->sm > device->sm ||
        (code->sm_suffix == 'a' && code->sm != device->sm) ||
        ((is_machine_code || code->sm_suffix) && code->sm / 10 != device->sm / 10))
        return 0;
    unsigned tier = is_machine_code ? COMPATIBLE : format == KBUNDLE_FORMAT_UNKNOWN ? 1 : PORTABLE;
    return tier + 4 * code->sm + (code->sm_suffix == 'a' ? 2 : code->sm_suffix ? 1 : 0);
}

static unsigned spir_rank(const struct kb_target *device, const struct kb_target *code)
{
    if (code->family != KB_FAMILY_SPIR64)
        return 0;
    return code->ahead_of_time == device->ahead_of_time ? EXACT
           : code->ahead_of_time                        ? 0
                                                        : PORTABLE;
}

unsigned kb_device_rank(const struct kb_target *device, const kbundle_image *image)
{
    struct kb_target code = kb_label_parse(image->triple, image->target);
    unsigned rank = device->family == KB_FAMILY_AMDGPU  ? amd_rank(device, &code)
                    : device->family == KB_FAMILY_NVPTX ? nvidia_rank(device, &code, image->format)
                                                        : spir_rank(device, &code);
    if (rank == 0 || image->cannot_run)
        return 0;
    /* For one target, bitcode is the form that the fewest runtimes take. */
    return 2 * rank + (image->format != KBUNDLE_FORMAT_BITCODE);
}

bool kb_device_may_run(const struct kb_target *device, const kbundle_image *image)
{
    struct kb_target code = kb_label_parse(image->triple, image->target), settled = *device;
    if (settled.xnack == KB_ANY)
        settled.xnack = code.xnack;
    if (settled.sramecc == KB_ANY)
        settled.sramecc = code.sramecc;
    return kb_device_rank(&settled, image) != 0;
}

static bool runs_one(const struct kb_target *device, const kbundle_image *const *images,
                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (kb_device_rank(device, images[i]))
            return true;
    }
    return false;
}

bool kb_device_is_covered(const struct kb_target *device, const kbundle_image *const *images,
                          size_t count)
{
    if (device->sramecc != KB_ANY)
        return runs_one(device, images, count);
    struct kb_target off = *device, on = *device;
    off.sramecc = KB_OFF;
    on.sramecc = KB_ON;
    return runs_one(&off, images, count) && runs_one(&on, images, count);
}
