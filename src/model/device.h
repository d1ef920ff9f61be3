/*
 * Which images a device can run, and which of them it should.
 *
 * Both wrong answers cost: `prune` deletes what a GPU needs, or `verify` passes a release that does
 * not start. So there is a third, for where the vendors' tools disagree or a name is new. Doubtful
 * code is kept, but is chosen last, and `verify` warns if nothing else serves.
 */
#ifndef KB_MODEL_DEVICE_H
#define KB_MODEL_DEVICE_H

#include "model/image.h"
#include "model/target.h"

KB_MUST_CHECK kbundle_error *kb_device_parse(const char *name, struct kb_target *device);

struct kb_fit {
    unsigned rank;     /* 0 if the device cannot run the code; otherwise, higher is better. */
    const char *doubt; /* Why it may not run after all, or NULL. Such code ranks below all other. */
};

/* Where the device does not state xnack, that is off, as on the devices themselves. */
struct kb_fit kb_device_fit(const struct kb_target *device, const kbundle_image *image);
/* Whether it may run the image under some setting of the features that it leaves unstated. */
bool kb_device_may_run(const struct kb_target *device, const kbundle_image *image);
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
