/* The checks of one file: each image by itself, and then the images together. */
#ifndef KB_VERIFY_CHECKS_H
#define KB_VERIFY_CHECKS_H

#include "model/file.h"
#include "payload/payload.h"
#include "verify/policy.h"

/* What is kept of an image once its payload has been freed. */
struct kb_checked {
    struct kb_findings findings;
    const kb_names *kernels;        /* This is NULL unless the policy compares them. */
    const struct kb_digest *digest; /* This is NULL unless the policy has a baseline. */
};

struct kb_verification {
    const kbundle_file *file;
    kbundle_policy *policy;
    struct kb_arena arena;
    const kbundle_image **images; /* These are the selected images. */
    struct kb_checked *checked;   /* This and the next have an element for each. */
    struct kb_summary *summaries;
    size_t count;
    struct kb_host host; /* The file itself, if it is a host file. */
};

/* image_checks.c: fills in `checked` and `summaries`. */
KB_MUST_CHECK kbundle_error *kb_check_images(struct kb_verification *job);

/* tree_checks.c: the file's problems, and what opening it has left unchecked. */
KB_MUST_CHECK kbundle_error *kb_check_tree(struct kb_verification *job, bool allows_empty,
                                           struct kb_findings *findings);

/* device_link.c */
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
