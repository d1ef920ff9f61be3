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
KB_MUST_CHECK kbundle_error *kb_verify_release(kbundle_release *release, kbundle_policy *policy,
                                               kbundle_report_taker *take, void *context,
                                               const struct kb_payload_watcher *watcher);

#endif
