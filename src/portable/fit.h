/*
 * Which images a device can run, and which of them it should.
 *
 * Both wrong answers cost: `prune` deletes what a GPU needs, or `verify` passes a release that does
 * not start. So there is a third, for where the vendors' tools disagree or a name is new. Doubtful
 * code is kept, but is chosen last, and `verify` warns if nothing else serves.
 */
#ifndef KB_PORTABLE_FIT_H
#define KB_PORTABLE_FIT_H

#include "kbundle.h"
#include "portable/target.h"

/* How far code has come on its way to a GPU. */
enum kb_stage {
    KB_STAGE_OF_FORMAT, /* The image's format tells. */
    KB_STAGE_MACHINE,
    KB_STAGE_PORTABLE,   /* The driver compiles it as it loads it. */
    KB_STAGE_LINK_INPUT, /* Only a linker compiles it. */
    KB_STAGE_UNKNOWN,    /* Not even its target is sure to mean what it does for other code. */
};

/* This is all that the rules ask about an image. */
struct kb_code {
    const char *triple, *target; /* Either may be NULL. */
    enum kbundle_format format;
    enum kb_stage stage;
    /* The label does not tell these, and each is 0 if it is not known. */
    unsigned version;    /* That of Vulkan's SPIR-V, or of the first CUDA driver that reads it. */
    uint32_t intel_gpus; /* The set that Intel's machine code is for. */
};

struct kb_fit {
    unsigned rank;     /* 0 if the device cannot run the code; otherwise, higher is better. */
    const char *doubt; /* Why it may not run after all, or NULL. Such code ranks below all other. */
    bool is_portable;  /* The driver has to compile it. Only the library sets this. */
};

static inline struct kb_fit kb_fit_of(unsigned rank, const char *doubt)
{
    struct kb_fit fit = {rank, doubt, false};
    return fit;
}

#define KB_NO_FIT kb_fit_of(0, NULL)

/* Parses the name of a device. Gives NULL, or why it is none. */
const char *kb_device_of_name(const char *name, struct kb_target *device);
/* Tells a GPU that exists from one that only has a name of the right shape. */
bool kb_is_known_device(const struct kb_target *device);
/* Gives the version in the header of a module, or 0 if the bytes are not SPIR-V. */
unsigned kb_spirv_version(const void *bytes, size_t size);

/* `label` is that of the code, parsed. Where the device does not state xnack, that is off, as on
 * the devices themselves. */
struct kb_fit kb_label_fit(const struct kb_target *device, const struct kb_target *label,
                           const struct kb_code *code);
/* Gives the rank by which images are compared, once nothing more can cast doubt on the fit. */
unsigned kb_final_rank(struct kb_fit fit, enum kbundle_format format);

#endif
