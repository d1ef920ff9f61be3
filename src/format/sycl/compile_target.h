/*
 * A SYCL record names only its architecture, so any GPU of that vendor takes the image. The
 * property "compile_target" narrows that to the one GPU of that very name. It tells images for
 * several GPUs apart, but it also keeps PTX and cubins from the later GPUs that could run them.
 */
#ifndef KB_FORMAT_SYCL_COMPILE_TARGET_H
#define KB_FORMAT_SYCL_COMPILE_TARGET_H

#include "base/map.h"
#include "model/device.h"

/* The runtime's names for devices start with these. */
#define KB_SYCL_AMD "amd_gpu_"
#define KB_SYCL_NVIDIA "nvidia_gpu_"
#define KB_SYCL_INTEL KB_INTEL_PREFIX

/* The value of the property, or NULL. */
const char *kb_sycl_stated_target(const kbundle_image *image);
/* The runtime's name for the image's processor, or NULL. */
const char *kb_sycl_compile_target(struct kb_arena *arena, const kbundle_image *image);
void kb_limit_use_by_compile_target(const kbundle_image *image, struct kb_use_limits *limits);

/* Images are rivals if they offer the same entry for different processors of one vendor. */
struct kb_sycl_rivals {
    struct kb_map offered;   /* By vendor and entry: the first processor, as an index below. */
    struct kb_map contested; /* The same keys, if another processor came too. */
    kb_names processors;
};

/* Every image is noted before the first is asked about. */
void kb_sycl_note_rival(struct kb_arena *arena, struct kb_sycl_rivals *rivals,
                        const kbundle_image *image);
/* The value that a writer has to add to the image, or NULL. */
const char *kb_sycl_needed_target(struct kb_arena *arena, const struct kb_sycl_rivals *rivals,
                                  const kbundle_image *image);

#endif
