/* Devices, their vendors, and what may keep code from one that could run it. */
#ifndef KB_MODEL_DEVICE_H
#define KB_MODEL_DEVICE_H

#include "model/image.h"
#include "model/target.h"

KB_MUST_CHECK kbundle_error *kb_device_parse(const char *name, struct kb_target *device);

/* Each gives a KB_VERSION for the value of the option of that name. */
KB_MUST_CHECK kbundle_error *kb_parse_cuda_driver(const char *text, unsigned *version);
KB_MUST_CHECK kbundle_error *kb_parse_spirv_version(const char *text, unsigned *version);

/* What a user says of all devices, beyond their names. */
struct kb_device_limits {
    bool needs_machine_code;
    unsigned cuda_driver; /* This is 0 if any will do. */
};

void kb_limit_device(struct kb_target *device, struct kb_device_limits limits);
/* Gives the name with the limits, for a message. */
const char *kb_describe_device(struct kb_arena *arena, const char *name,
                               const struct kb_target *device);

static inline bool kb_leaves_sramecc_open(const struct kb_target *device)
{
    return device->family == KB_FAMILY_AMDGPU && device->sramecc == KB_ANY;
}

/* A device never runs the code of another vendor, and a release need not have any for it. */
enum kb_vendor {
    KB_VENDOR_NONE, /* The code is for a host, or for a target that is not known. */
    KB_VENDOR_NVIDIA,
    KB_VENDOR_AMD,
    KB_VENDOR_INTEL,
    KB_VENDOR_VULKAN,
    KB_VENDOR_COUNT,
};

enum kb_vendor kb_vendor_of(const struct kb_target *device_or_label);
enum kb_vendor kb_image_vendor(const kbundle_image *image);
const char *kb_vendor_name(enum kb_vendor vendor);
/* Whether the image is for any device of that device's vendor. */
bool kb_is_of_vendor(const struct kb_target *device, const kbundle_image *image);

/* The ways in which the runtime of a container may keep an image from a device. */
struct kb_use_limits {
    bool is_hidden;       /* No device gets it. */
    const char *sole_gpu; /* Of the devices that name a processor, only this one gets it. */
    unsigned cuda_driver; /* No earlier driver decodes it. */
    const char *doubt;    /* Any device may miss it, for this reason. */
    /* The runtime settles on the closest of these variants of the processor, whether or not it then
     * finds code. Each is a kb_features_bit(). */
    unsigned listed_features;
};

#define KB_CLOSER_TARGET "the archive has a closer target, and the runtime tries no other"

static inline unsigned kb_features_bit(enum kb_setting sramecc, enum kb_setting xnack)
{
    return 1U << (3 * sramecc + xnack);
}

#endif
