/*
 * An image's label says where its code runs. It has a triple, such as amdgcn-amd-amdhsa, and a
 * target, such as gfx90a:xnack-. Compilers spell both in many ways, so they are parsed before they
 * are compared.
 */
#ifndef KB_PORTABLE_TARGET_H
#define KB_PORTABLE_TARGET_H

#include "portable/amd_processors.h"
#include "portable/intel_gpus.h"

#define KB_VERSION(major, minor) ((unsigned)(major) << 8 | (unsigned)(minor))

enum kb_family {
    KB_FAMILY_OTHER, /* This is a CPU, or a name that is not known. */
    KB_FAMILY_AMDGPU,
    KB_FAMILY_NVPTX,
    KB_FAMILY_SPIR64,
    KB_FAMILY_SPIR32,
    KB_FAMILY_VULKAN,
    KB_FAMILY_AMDGCNSPIRV,
};

/* AMDGPU code needs a feature such as xnack to be on or off, or runs either way. */
enum kb_setting {
    KB_ANY,
    KB_OFF,
    KB_ON,
};

struct kb_target {
    enum kb_family family;
    char processor[32];        /* An alias is resolved. It is empty if none is named. */
    const char *ahead_of_time; /* This is spir64_x86_64, spir64_gen, spir64_fpga or NULL. */
    const struct kb_amd_processor *amd;
    enum kb_setting sramecc, xnack;
    unsigned sm;
    char sm_suffix; /* This is 'a' as in sm_90a, 'f' as in sm_100f, or 0. */

    /* Only a device has these. */
    bool needs_ptx, needs_machine_code;
    unsigned latest_version; /* If not 0, it takes no code whose `version` is later. */
    const struct kb_intel_gpu *intel;
};

/* Gives NULL, or what is wrong with the text. A name of no known family is not wrong. */
const char *kb_target_parse(const char *text, struct kb_target *target);
struct kb_target kb_triple_parse(const char *triple);
/* Tells whether the triple, which may be NULL, has that architecture in any of its spellings. */
bool kb_triple_is_for(const char *triple, const char *architecture);
/* Parses the target, or the triple if the target is of no known family. Either may be NULL. */
struct kb_target kb_label_parse(const char *triple, const char *target);

/* Measures a triple's architecture, less a version such as that of spirv1.6 or spirv64v1.2. */
size_t kb_architecture_length(const char *triple);
/* Gives the usual triple for a target, or NULL. */
const char *kb_triple_of_target(const char *target);

#endif
