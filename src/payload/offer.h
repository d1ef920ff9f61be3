/*
 * How well an image suits a device. The rules themselves are in portable/fit.c.
 *
 * An offer is all that they ask about an image: its label, what its containers forbid, and the few
 * facts that only the payload has. It is the same for every device and has no tie to its file, so
 * it can be judged after the file has been closed.
 */
#ifndef KB_PAYLOAD_OFFER_H
#define KB_PAYLOAD_OFFER_H

#include "model/device.h"

struct kb_offer {
    struct kb_code code;
    struct kb_target label;
    struct kb_use_limits limits;
    bool cannot_run, is_link_input;
};

/* These are alternatives, like the images of a bundle. */
struct kb_offers {
    const struct kb_offer *const *items;
    size_t count;
};

/* Reads no payload. The strings are the image's. */
struct kb_offer kb_offer_of(const kbundle_image *image);
/* Adds what the device asks of the payload: the version of SPIR-V or PTX, or which of Intel's GPUs
 * it is for. Most devices ask nothing. A damaged payload leaves the offer doubtful. */
KB_MUST_CHECK kbundle_error *kb_complete_offer(struct kb_offer *offer, const kbundle_image *image,
                                               const struct kb_target *device);

/* Gives an offer that has its own strings, which are NULL if the arena fails. */
struct kb_offer kb_copy_offer(struct kb_arena *arena, const struct kb_offer *offer);
/* Appends bytes that are the same for two offers only if those are. */
void kb_append_offer_key(struct kb_buffer *key, const struct kb_offer *offer);
/* Names what it is for, in a message. */
const char *kb_describe_offer(struct kb_arena *arena, const struct kb_offer *offer);

struct kb_fit kb_offer_fit(const struct kb_target *device, const struct kb_offer *offer);
/* The fit of the best offer: if the device does not state sramecc, under the worse setting. */
struct kb_fit kb_best_offer_fit(const struct kb_target *device, struct kb_offers offers);

/* The fit of an image's complete offer. */
struct kb_fit kb_device_fit(const struct kb_target *device, const kbundle_image *image);
/* Whether it may run the image under some setting of the features that it leaves unstated. */
bool kb_device_may_run(const struct kb_target *device, const kbundle_image *image);
/* Whether the device takes the image along with its best one. SYCL spreads its kernels over several
 * images for one target. */
bool kb_is_chosen_with(const struct kb_target *device, const kbundle_image *best,
                       const kbundle_image *image);

static inline struct kb_fit kb_better_fit(struct kb_fit a, struct kb_fit b)
{
    return a.rank >= b.rank ? a : b;
}

static inline struct kb_fit kb_worse_fit(struct kb_fit a, struct kb_fit b)
{
    return a.rank <= b.rank ? a : b;
}

#endif
