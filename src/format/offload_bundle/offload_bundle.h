/*
 * Clang offload bundles, which HIP uses as its fat binaries. Each entry has an ID such as
 * "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-": a kind, a triple and perhaps a target.
 *
 *   binary      magic, u64 count, and for each entry u64 offset, size, ID length, and the ID
 *   text        each entry between two comment lines that hold its ID
 *   sections    each entry in an ELF section named magic + ID
 *   compressed  "CCOB", u16 version, u16 method, sizes, half an MD5, and a binary or text bundle
 */
#ifndef KB_FORMAT_OFFLOAD_BUNDLE_OFFLOAD_BUNDLE_H
#define KB_FORMAT_OFFLOAD_BUNDLE_OFFLOAD_BUNDLE_H

#include "bytes/decode.h"
#include "bytes/plan.h"
#include "format/walk.h"

#define KB_BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define KB_TEXT_BUNDLE_START " " KB_BUNDLE_MAGIC "__START__ "
#define KB_TEXT_BUNDLE_END " " KB_BUNDLE_MAGIC "__END__ "
#define KB_COMPRESSED_BUNDLE_MAGIC "CCOB"
#define KB_HIP_SECTION ".hip_fatbin"
#define KB_HIP_RECORDS_SECTION ".hipFatBinSegment"

enum {
    KB_BUNDLE_ALIGNMENT = 4096,
    KB_CCOB_HASH_SIZE = 8,
};

bool kb_is_text_bundle(const struct kb_head *head);
/* The comment mark of a text bundle, or NULL. */
const char *kb_text_bundle_mark(const struct kb_head *head);
/* Also sets `node->ccob_version`. */
KB_MUST_CHECK kbundle_error *kb_read_compressed_header(struct kb_node *node, struct kb_unit *unit,
                                                       uint64_t *length);
KB_MUST_CHECK kbundle_error *kb_read_section_bundle(const struct kb_node *node,
                                                    const struct kb_elf *elf);
/* Adds an entry as an image, unless it is the host's and empty. `id` is not copied. */
KB_MUST_CHECK kbundle_error *kb_add_bundle_entry(const struct kb_node *node, size_t bundle,
                                                 const char *id, struct kb_range payload,
                                                 bool may_be_anything);

/* The entries of a bundle must differ in target, and those of one processor must all name a
 * feature or all leave it out. Readers disagree on which entry wins otherwise. */
void kb_check_bundle_targets(const kbundle_image *const *images, size_t count,
                             struct kb_findings *findings);
kb_check kb_check_hip_registration;

/* An entry as it is stored. The host's is one like any other. */
struct kb_bundle_entry {
    const char *id;
    struct kb_range content;
};

/* Appends a binary bundle. Entries lie at multiples of `alignment` from its magic. */
void kb_plan_binary_bundle(const struct kb_bundle_entry *entries, size_t count, uint64_t alignment,
                           struct kb_plan *plan);
/* Appends a text bundle for a language whose comments start with `comment_mark`. */
void kb_plan_text_bundle(const struct kb_bundle_entry *entries, size_t count,
                         const char *comment_mark, struct kb_plan *plan);
/* Replaces the plan of a bundle by that of its compressed form. `*version` is 2 or 3; or 0, which
 * becomes the lowest that can hold the sizes. A bundle that is alone may use several threads. */
KB_MUST_CHECK kbundle_error *kb_compress_bundle(struct kb_pool *pool, unsigned level, bool is_alone,
                                                unsigned *version, struct kb_plan *plan);

#endif
