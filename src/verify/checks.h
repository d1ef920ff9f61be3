/* The checks of one file: each image by itself, and then the images together. */
#ifndef KB_VERIFY_CHECKS_H
#define KB_VERIFY_CHECKS_H

#include "model/file.h"
#include "payload/payload.h"
#include "verify/policy.h"

/* What is kept of an image once its payload has been freed. */
struct kb_checked {
    struct kb_findings findings;
    struct kb_summary summary;
    const kb_names *kernels;        /* only if the policy compares them, and they are known */
    const struct kb_digest *digest; /* only if the policy has a baseline */
};

struct kb_verification {
    const kbundle_file *file;
    kbundle_policy *policy;
    struct kb_arena arena;
    const kbundle_image **images; /* those selected */
    struct kb_checked *checked;   /* for each of them */
    size_t count;
    bool is_linked; /* a program or shared library */
};

/* image_checks.c: fills in `checked`. */
KB_MUST_CHECK kbundle_error *kb_check_images(struct kb_verification *job);

/* sycl_checks.c */
bool kb_has_sycl_properties(const kbundle_image *image);
/* The payload must have been read with its kernels' arguments. */
void kb_check_sycl_properties(const kbundle_image *image, const kbundle_payload *payload,
                              struct kb_findings *findings);
void kb_check_sycl_images(const struct kb_verification *job, struct kb_findings *findings);

/* device_link.c: also sets `is_linked`. */
KB_MUST_CHECK kbundle_error *kb_check_device_link(struct kb_verification *job,
                                                  struct kb_findings *findings);
/* Whether the image is unlinked code in a file that will not be linked again. */
bool kb_is_stranded(const struct kb_verification *job, size_t index);

/* image_policy.c: `payload` is NULL if it could not be read. */
void kb_apply_image_policy(const kbundle_policy *policy, const kbundle_image *image,
                           const kbundle_payload *payload, struct kb_findings *findings);

/* file_policy.c */
void kb_apply_file_policy(struct kb_verification *job, struct kb_findings *findings);

#endif
