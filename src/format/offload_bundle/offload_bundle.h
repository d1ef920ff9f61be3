/*
 * Clang's offload bundle holds the output of one compilation for several targets in one file, so
 * that build systems see a single object. HIP also uses it as its fat binary: the program hands the
 * bundle to the runtime, which picks an entry by its ID, such as
 * "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-". It has four forms:
 *
 *   binary      magic, u64 count, and for each entry u64 offset, size, ID length, and the ID
 *   text        each entry between two comment lines that hold its ID
 *   compressed  "CCOB", u16 version, u16 method, sizes, half an MD5, and a binary or text bundle
 *   sections    each entry in a section of the host's object, named magic + ID
 */
#ifndef KB_FORMAT_OFFLOAD_BUNDLE_OFFLOAD_BUNDLE_H
#define KB_FORMAT_OFFLOAD_BUNDLE_OFFLOAD_BUNDLE_H

#include "format/rewrite/rewrite.h"
#include "format/writer.h"

#define KB_BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define KB_TEXT_BUNDLE_START " " KB_BUNDLE_MAGIC "__START__ "
#define KB_TEXT_BUNDLE_END " " KB_BUNDLE_MAGIC "__END__ "
#define KB_COMPRESSED_BUNDLE_MAGIC "CCOB"

enum {
    KB_BUNDLE_ALIGNMENT = 4096,
    KB_CCOB_HASH_SIZE = 8,
};

/* The second is the form in sections. The images of both belong to the first. */
extern const struct kb_format kb_offload_bundle, kb_section_bundle;

kbundle_error *kb_describe_bundle_entry(const struct kb_entry *entry, struct kb_arena *arena,
                                        kbundle_image *image);

/* read.c */
kbundle_error *kb_parse_bundle(struct kb_parser *parser);
kbundle_error *kb_parse_section_bundle(struct kb_parser *parser);
/* The comment mark of a text bundle, or NULL. */
const char *kb_text_bundle_mark(const struct kb_head *head);

/* emit.c: these take entries as they are stored, where the host's is one like any other. */

/* Appends a binary bundle. Entries lie at multiples of `alignment` from its magic. */
void kb_emit_binary_bundle(const kb_entries *entries, uint64_t alignment, struct kb_plan *plan);
/* Appends a text bundle for a language whose comments start with `comment_mark`. */
void kb_emit_text_bundle(const kb_entries *entries, const char *comment_mark, struct kb_plan *plan);

struct kb_bundle_to_compress {
    struct kb_plan plan; /* It is replaced by that of the compressed form. */
    unsigned version;    /* 2 or 3; or 0, which becomes the lowest that can hold the sizes. */
};

/* With `is_alone`, the threads share the work on one bundle, which changes its compressed bytes.
 * Otherwise each thread takes whole bundles. */
KB_MUST_CHECK kbundle_error *kb_compress_bundles(struct kb_pool *pool, unsigned level,
                                                 bool is_alone,
                                                 struct kb_bundle_to_compress *bundles,
                                                 size_t count);

/* write.c */
/* Gives the ID that Clang would, and changes the image's kind if a bundle cannot hold that. */
const char *kb_bundle_entry_id(const struct kb_write *write, struct kb_input *input);
/* Gives a plan for each bundle of the write's inputs, compressed if the write asks for that. */
KB_MUST_CHECK kbundle_error *kb_plan_bundles(struct kb_write *write,
                                             struct kb_bundle_to_compress **planned);
kbundle_error *kb_write_bundle(struct kb_write *write, struct kb_plan *plan);

/* rewrite.c */
const struct kb_compressed_form *kb_bundle_form(const kbundle_image *image);
kbundle_error *kb_rewrite_bundle(struct kb_rewriter *rewriter, struct kb_rewrite *container);
kbundle_error *kb_finish_bundles(struct kb_rewriter *rewriter, struct kb_rewrite *containers,
                                 size_t count);
kbundle_error *kb_rewrite_section_bundle(struct kb_rewriter *rewriter,
                                         struct kb_rewrite *container);

/* lookup.c */
#define KB_BUNDLE_TABLE_LIMIT 4096 /* HIP's runtime reads no more of a plain bundle's table. */
/* Why HIP's runtime may not find the entry, or NULL. */
const char *kb_why_entry_is_missed(const kbundle_image *image);
void kb_limit_use_by_id(const kbundle_image *image, struct kb_use_limits *limits);

/* check.c: the entries of a bundle must differ in target, and those of one processor must all name
 * a feature or all leave it out. Readers disagree on which entry wins otherwise. */
void kb_check_bundle_targets(const kbundle_image *const *images, size_t count,
                             struct kb_findings *findings);

#endif
