/* Which images a device can run, and which of them it should. */
#ifndef KB_MODEL_DEVICE_H
#define KB_MODEL_DEVICE_H

#include "model/image.h"
#include "model/target.h"

KB_MUST_CHECK kbundle_error *kb_device_parse(const char *name, struct kb_target *device);

/* 0 if the device cannot run the image; otherwise, higher is better. Where the device does not
 * state xnack, that is off, as on the devices themselves. */
unsigned kb_device_rank(const struct kb_target *device, const kbundle_image *image);
/* Whether it runs the image under some setting of the features that it leaves unstated. */
bool kb_device_may_run(const struct kb_target *device, const kbundle_image *image);
/* Whether it runs one of the images: if it does not state sramecc, with that on and with it off. */
bool kb_device_is_covered(const struct kb_target *device, const kbundle_image *const *images,
                          size_t count);

#endif
