#include "model/device.h"

kbundle_error *kb_device_parse(const char *name, struct kb_target *device)
{
    const char *problem = kb_device_of_name(name, device);
    if (problem)
        return kb_error(KBUNDLE_ERROR_INVALID, "'%s' is no device: %s", name, problem);
    return NULL;
}

kbundle_error *kbundle_device_check(const char *name, bool *is_known)
{
    struct kb_target device;
    *is_known = false;
    KB_TRY(kb_device_parse(name, &device));
    *is_known = kb_is_known_device(&device);
    return NULL;
}

static bool parse_version(const char *text, uint64_t least, uint64_t most, unsigned *version)
{
    uint64_t major, minor = 0;
    const char *rest = kb_scan_decimal(text, &major);
    if (rest && *rest == '.')
        rest = kb_scan_decimal(rest + 1, &minor);
    *version = KB_VERSION(major & 0xff, minor & 0xff);
    return rest && !*rest && major >= least && major <= most && minor <= 0xff;
}

kbundle_error *kb_parse_cuda_driver(const char *text, unsigned *version)
{
    if (parse_version(text, 8, 99, version))
        return NULL;
    return kb_error(KBUNDLE_ERROR_INVALID,
                    "--cuda-driver takes the CUDA version that nvidia-smi shows, such as 12.4, "
                    "not '%s'",
                    text);
}

kbundle_error *kb_parse_spirv_version(const char *text, unsigned *version)
{
    if (parse_version(text, 1, 1, version))
        return NULL;
    return kb_error(KBUNDLE_ERROR_INVALID,
                    "--max-spirv-version takes a version such as 1.3, not '%s'", text);
}

void kb_limit_device(struct kb_target *device, struct kb_device_limits limits)
{
    device->needs_machine_code = limits.needs_machine_code;
    if (device->family == KB_FAMILY_NVPTX)
        device->latest_version = limits.cuda_driver;
}

const char *kb_describe_device(struct kb_arena *arena, const char *name,
                               const struct kb_target *device)
{
    const char *text = name;
    unsigned driver = device->family == KB_FAMILY_NVPTX ? device->latest_version : 0;
    if (driver)
        text =
            kb_sprintf(arena, "%s with the driver of CUDA %u.%u", name, driver >> 8, driver & 0xff);
    if (text && device->needs_machine_code)
        text = kb_sprintf(arena, "%s (with --require-native)", text);
    return text ? text : name;
}

enum kb_vendor kb_vendor_of(const struct kb_target *device_or_label)
{
    switch (device_or_label->family) {
    case KB_FAMILY_NVPTX:
        return KB_VENDOR_NVIDIA;
    case KB_FAMILY_AMDGPU:
    case KB_FAMILY_AMDGCNSPIRV:
        return KB_VENDOR_AMD;
    case KB_FAMILY_SPIR64:
        return KB_VENDOR_INTEL;
    case KB_FAMILY_VULKAN:
        return KB_VENDOR_VULKAN;
    default:
        return KB_VENDOR_NONE;
    }
}

enum kb_vendor kb_image_vendor(const kbundle_image *image)
{
    struct kb_target label = kb_label_parse(image->triple, image->target);
    return kb_vendor_of(&label);
}

const char *kb_vendor_name(enum kb_vendor vendor)
{
    static const char *const names[KB_VENDOR_COUNT] = {"no vendor", "NVIDIA", "AMD", "Intel",
                                                       "Vulkan"};
    return names[vendor];
}

bool kb_is_of_vendor(const struct kb_target *device, const kbundle_image *image)
{
    return kb_image_vendor(image) == kb_vendor_of(device);
}
