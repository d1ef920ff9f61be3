/*
 * All that diff compares of two releases, without their payloads. The members of a package come
 * once and in any order, so neither file of a pair can be kept waiting for the other. Each payload
 * is decoded once, and leaves behind its digest and the facts and digests of its kernels.
 *
 * Every string, packed value and payload here is kept once for both releases. So equal ones have
 * equal addresses, and what has not changed takes no more memory and is not parsed again.
 */
#ifndef KB_REPORT_DIFF_SNAPSHOT_H
#define KB_REPORT_DIFF_SNAPSHOT_H

#include "model/image.h"
#include "report/diff/pairing.h"

struct kb_kept_kernel {
    const char *name, *stable_name;
    const char *fields, *arguments; /* These are packed without the name. The second may be NULL. */
    uint64_t code_size;
    bool has_code; /* The format tells which bytes are the kernel's. */
    struct kb_digest code;
};

struct kb_kept_payload {
    struct kb_digest digest; /* This comes first, so that the payload is its own key. */
    uint64_t size;
    enum kbundle_format format;
    const char *details; /* packed */
    struct kb_kept_kernel *kernels;
    size_t kernel_count;
    /* Why it could not be parsed. That matters only if the other release lacks the same bytes. */
    kbundle_error *damage;
};

/* Code is compared only with code of its own variety: a cubin for sm_80 not with PTX for sm_80. */
struct kb_variety {
    const char *target;
    size_t format; /* enum kbundle_format, in a type that leaves no padding */
};

/* This is the part of a record that many images have in common. It has no padding either. */
struct kb_kept_heading {
    const char *name, *stored_name, *triple, *member; /* Each may be NULL. */
    uint32_t version;
    uint8_t kind;                                       /* enum kbundle_kind */
    bool can_have_name, can_have_kind, has_entry_table; /* Not every container has these. */
};

struct kb_kept_image {
    const struct kb_kept_payload *payload;
    const struct kb_variety *variety;
    const struct kb_kept_heading *heading;
    const char *record; /* the rest, packed by record.h */
    uint64_t stored_size;
    size_t index, bundle_number; /* in its file, as `list` shows them */
    size_t bundle;               /* in its release */
};

/* A bundle or a file is a run of the release's images. */
struct kb_kept_bundle {
    size_t first, end, file;
};

struct kb_kept_file {
    size_t first, end, bundle_count;
    const char *name; /* as messages give it */
    const char *path; /* inside its directory or package */
    bool was_found;
};

struct kb_kept_release {
    KB_VECTOR(struct kb_kept_file) files; /* only those with images */
    KB_VECTOR(struct kb_kept_bundle) bundles;
    KB_VECTOR(struct kb_kept_image *) images;
};

struct kb_snapshot {
    struct kb_kept_release sides[2];
    unsigned inspect_flags;
    struct kb_arena *result; /* It has the names of the files, which every change repeats. */
    pthread_mutex_t lock;    /* guards what follows while payloads are read */
    struct kb_arena arena;
    struct kb_map by_bytes, by_digest; /* Their keys are the kept copies. */
    KB_VECTOR(kbundle_error *) damages;
};

void kb_snapshot_free(struct kb_snapshot *snapshot);

/* Adds images of one file, which counts as named by the user. */
KB_MUST_CHECK kbundle_error *kb_snapshot_images(struct kb_snapshot *snapshot, enum kb_side side,
                                                struct kb_images images);
/* Fails if any part cannot be read, since that would look as if it had been removed. A release
 * without images gives KBUNDLE_ERROR_NO_MATCH. */
KB_MUST_CHECK kbundle_error *kb_snapshot_release(struct kb_snapshot *snapshot, enum kb_side side,
                                                 kbundle_release *release);

/* These give the one copy of some bytes or of a string, or NULL if the arena fails. NULL passes
 * through. */
const void *kb_keep_buffer(struct kb_snapshot *snapshot, const struct kb_buffer *bytes);
const char *kb_keep_string(struct kb_snapshot *snapshot, const char *text);

static inline bool kb_same_payload(const struct kb_kept_image *a, const struct kb_kept_image *b)
{
    return memcmp(&a->payload->digest, &b->payload->digest, sizeof a->payload->digest) == 0;
}

#endif
