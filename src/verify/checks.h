/* The checks of one file: each image by itself, and then the images together. */
#ifndef KB_VERIFY_CHECKS_H
#define KB_VERIFY_CHECKS_H

#include "payload/payload.h"
#include "verify/policy.h"
#include "verify/release.h"

/* What is kept of an image once its payload has been freed. */
struct kb_checked {
    struct kb_findings findings;
    const kb_names *kernels;        /* This is NULL unless the policy compares or names them. */
    const struct kb_digest *digest; /* This is NULL unless the policy has a baseline. */
};

struct kb_verification {
    const kbundle_file *file;
    kbundle_policy *policy;
    const struct kb_payload_watcher *watcher; /* or NULL */
    struct kb_arena arena;
    const kbundle_image **images; /* These are the selected images. */
    struct kb_checked *checked;   /* This and the next two have an element for each. */
    struct kb_summary *summaries;
    struct kb_target *loaded_targets;
    size_t count;
    struct kb_host host; /* The file itself, once its device link is checked. */

    struct kb_arena names_arena; /* It has a limit, since the input decides what goes in. */
    KB_VECTOR(struct kb_named_kernels *) named; /* For each host that names kernels. */
    struct kb_named_kernels **named_by_image;   /* NULL, or its host's by the image's index. */

    bool registers_openmp;
    kb_places links; /* The containers that device links have made. */
};

/* image_checks.c: fills in `checked`, `summaries` and `loaded_targets`. */
KB_MUST_CHECK kbundle_error *kb_check_images(struct kb_verification *job);

/* tree_checks.c: the file's problems, and what opening it has left unchecked. */
KB_MUST_CHECK kbundle_error *kb_check_tree(struct kb_verification *job, bool allows_empty,
                                           struct kb_findings *findings);

/* registration.c: clears `*has_all_code` if a slot leads to no container of the file. */
KB_MUST_CHECK kbundle_error *kb_check_slots(const struct kb_format *format,
                                            const struct kb_place *place, struct kb_host *host,
                                            bool *has_all_code, struct kb_findings *findings);

/* missing_kernels.c: the first notes which kernels a host names. The second ticks off those of an
 * image, on any thread; `*last` starts as NULL for each payload. The third reports the rest. */
KB_MUST_CHECK kbundle_error *kb_expect_kernels(struct kb_verification *job,
                                               const struct kb_place *place, struct kb_host *host);
void kb_tick_off_kernels(const struct kb_verification *job, const kbundle_image *image,
                         const kbundle_payload *payload, const struct kb_named_kernels **last);
void kb_report_missing_kernels(const struct kb_verification *job, struct kb_findings *findings);

/* runtime.c: whether the libraries that a linked file needs can read these images, or forms. */
KB_MUST_CHECK kbundle_error *kb_check_runtime(struct kb_host *host, struct kb_images images,
                                              struct kb_findings *findings);
KB_MUST_CHECK kbundle_error *kb_check_forms(struct kb_host *host, const kb_compressed_forms *forms,
                                            struct kb_findings *findings);

/* device_link.c */
KB_MUST_CHECK kbundle_error *kb_check_device_link(struct kb_verification *job,
                                                  struct kb_findings *findings);
/* Whether the image is unlinked code in a file that will not be linked again. */
bool kb_is_stranded(const struct kb_verification *job, size_t index);

/* requirements.c: all that the policy asks about devices. */
KB_MUST_CHECK kbundle_error *kb_check_devices(const struct kb_verification *job, bool allows_empty,
                                              struct kb_findings *findings);

/* support.c: the first adds a file to the policy's coverage, and the second follows the last. */
KB_MUST_CHECK kbundle_error *kb_check_support(const struct kb_verification *job,
                                              struct kb_survey *survey,
                                              struct kb_findings *findings);
void kb_conclude_support(const kbundle_policy *policy, struct kb_findings *findings);

/* image_policy.c: `payload` is NULL if it could not be read. */
void kb_apply_image_policy(const kbundle_policy *policy, const kbundle_image *image,
                           const kbundle_payload *payload, struct kb_findings *findings);

/* file_policy.c */
void kb_apply_file_policy(struct kb_verification *job, struct kb_findings *findings);

#endif
