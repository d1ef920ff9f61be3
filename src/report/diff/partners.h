/* Which file, bundle, image and kernel of the new release stands for which of the old one. */
#ifndef KB_REPORT_DIFF_PARTNERS_H
#define KB_REPORT_DIFF_PARTNERS_H

#include "report/diff/snapshot.h"

/* A kernel of an image whose payload is new, gone or changed. */
struct kb_kernel_copy {
    const struct kb_kept_image *image;
    const struct kb_kept_kernel *kernel;
    bool is_chosen, has_changed; /* These are for the comparison to set. */
};

/* The pairings number files, bundles and images as the snapshot does, and kernels as `copies`. */
struct kb_partners {
    struct kb_snapshot *snapshot;
    struct kb_pairing files, bundles, images, kernels;
    KB_VECTOR(struct kb_kernel_copy) copies[2]; /* in the order of their images */
};

/* The tables go into the snapshot's arena. This fails for a damaged payload that has changed. */
KB_MUST_CHECK kbundle_error *kb_find_partners(struct kb_snapshot *snapshot,
                                              struct kb_partners *partners);

/* Whether the two files of a pair have names that differ in more than a version. Their directories
 * do not count, since each sort of package has its own. */
bool kb_is_renamed(const struct kb_partners *partners, size_t old_file);

#endif
