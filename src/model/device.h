/* Which images a device can run, and which of them it should. */
#ifndef KB_MODEL_DEVICE_H
#define KB_MODEL_DEVICE_H

#include "model/image.h"
#include "model/target.h"

/* Where the name does not state xnack, it is off, as on the devices themselves. */
KB_MUST_CHECK kbundle_error *kb_device_parse(const char *name, struct kb_target *device);

/* 0 if the device cannot run the image; otherwise, higher is better. */
unsigned kb_device_rank(const struct kb_target *device, const kbundle_image *image);

#endif
