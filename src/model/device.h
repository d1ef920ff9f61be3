/* How well the images of a file suit a device. The rules themselves are in portable/fit.c. */
#ifndef KB_MODEL_DEVICE_H
#define KB_MODEL_DEVICE_H

#include "model/image.h"
#include "model/target.h"

KB_MUST_CHECK kbundle_error *kb_device_parse(const char *name, struct kb_target *device);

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

/* As kb_code_fit(), less what the image's containers would keep from the device. */
struct kb_fit kb_device_fit(const struct kb_target *device, const kbundle_image *image);
/* Whether it may run the image under some setting of the features that it leaves unstated. */
bool kb_device_may_run(const struct kb_target *device, const kbundle_image *image);
/* Whether the device takes the image along with its best one. SYCL spreads its kernels over several
 * images for one target. */
bool kb_is_chosen_with(const struct kb_target *device, const kbundle_image *best,
                       const kbundle_image *image);
/* The fit of the best image: if the device does not state sramecc, under the worse setting. */
struct kb_fit kb_device_best_fit(const struct kb_target *device, struct kb_images images);

static inline struct kb_fit kb_better_fit(struct kb_fit a, struct kb_fit b)
{
    return a.rank >= b.rank ? a : b;
}

static inline struct kb_fit kb_worse_fit(struct kb_fit a, struct kb_fit b)
{
    return a.rank <= b.rank ? a : b;
}

#endif
