/* Verifying, for a job that also wants to see the payloads and would not decode them twice. */
#ifndef KB_VERIFY_RELEASE_H
#define KB_VERIFY_RELEASE_H

#include "base/error.h"

struct kb_payload_watcher {
    /* This is called once for each selected image, on any thread. `payload` is NULL if it could not
     * be read. `is_repeat` says that an earlier image has the very same stored bytes. */
    kbundle_error *(*see)(void *context, const kbundle_image *image, const kbundle_payload *payload,
                          bool is_repeat);
    void *context;
};

/* These are the public functions of like names. `watcher` may be NULL. */
KB_MUST_CHECK kbundle_error *kb_verify(const kbundle_file *file,
                                       const struct kbundle_verify_options *options,
                                       const struct kb_payload_watcher *watcher,
                                       kbundle_report **report);
/* Its options must come from kb_copy_verify_options(). */
KB_MUST_CHECK kbundle_error *kb_verify_release(kbundle_release *release,
                                               const struct kbundle_verify_release_options *options,
                                               const struct kb_payload_watcher *watcher);

/* If the caller's options have no policy, the copy gets an empty one, which is left in
 * `*default_policy` to be freed. */
KB_MUST_CHECK kbundle_error *
kb_copy_verify_options(struct kbundle_verify_release_options *own,
                       const struct kbundle_verify_release_options *given,
                       kbundle_policy **default_policy);

#endif
