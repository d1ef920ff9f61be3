/* What the writers of containers take. Each returns a plan; none touches the output. */
#ifndef KB_FORMAT_WRITER_H
#define KB_FORMAT_WRITER_H

#include "bytes/plan.h"
#include "model/findings.h"
#include "payload/payload.h"

/* Marks a symbol as a kernel. It shares a field with the public enum kbundle_symbol_flag. */
#define KB_SYMBOL_KERNEL (1U << 31)

/* What an image defines and needs, with its kernels. */
struct kb_symbols {
    KB_VECTOR(struct kbundle_symbol) list;
    bool has_spec_ids;
    unsigned
        llvm_version; /* This is the major version of its compiler, or 0 if it does not tell. */
};

/* Gives what an image defines and needs, by its code and by its SYCL properties. The names are
 * copied, so that the payload can be freed. */
struct kb_symbols kb_keep_symbols(struct kb_arena *arena, const kbundle_image *image,
                                  const kbundle_payload *payload);

bool kb_has_kernels(const struct kb_symbols *symbols);

/* An image whose record is complete and has been checked against its payload. */
struct kb_input {
    kbundle_image image;
    struct kb_summary summary;
    /* kb_hash_inputs() fills these in. The second stays NULL unless there is a manifest. */
    struct kb_digest payload_digest, *manifest_digest;
    const kbundle_draft *draft;  /* NULL in a rewrite. */
    const kbundle_image *origin; /* The image of an open file that it came from, or NULL. */
    const struct kbundle_finding *objections; /* What is wrong with it. */
    unsigned objection_count;
    unsigned given_fields; /* enum kb_field: what it was given that its payload does not tell. */
    struct kb_symbols symbols; /* These are kept for a link, and for KB_COMPLETES_HOST. */
};

struct kb_write {
    struct kb_pool *pool;
    struct kb_arena *arena;
    struct kbundle_write_options options; /* with the defaults filled in */
    unsigned level;                       /* of compression; 0 for none */
    struct kb_input *inputs;              /* bundle by bundle, numbered from 0 */
    size_t count;
    const struct kb_format *format;
    unsigned given_fields; /* Of all inputs that were admitted. */
    bool gains_images;     /* It is a rewrite that adds some. */
};

/* Replaces the plan of a container by that of a host object which holds it. */
KB_MUST_CHECK kbundle_error *kb_embed(const struct kb_write *write, struct kb_plan *plan);

/* Refuses a level or a version of compressed bundles that cannot be written. Either may be 0. */
KB_MUST_CHECK kbundle_error *kb_check_compression(unsigned level, unsigned ccob_version);
KB_MUST_CHECK kbundle_error *kb_hash_inputs(struct kb_write *write);
/* Keeps the order within each bundle, and numbers the bundles anew from 0. The old numbers must fit
 * in 32 bits. */
KB_MUST_CHECK kbundle_error *kb_sort_by_bundle(struct kb_input *inputs, size_t count);

/* `image` may be NULL. */
KB_PRINTF(3, 4)
void kb_warn(const struct kb_write *write, const kbundle_image *image, const char *format, ...);
/* Fails on the first error among the findings, unless the write is forced; warns of the rest. */
KB_MUST_CHECK kbundle_error *kb_raise_objections(const struct kb_write *write,
                                                 const struct kb_findings *findings);

/* Raises the input's own objections likewise. Call it once the input is certain to be written. */
KB_MUST_CHECK kbundle_error *kb_admit_input(struct kb_write *write, const struct kb_input *input);

/* The target, or "" if that only repeats the architecture of the triple. */
const char *kb_processor_in_label(const kbundle_image *image);

/* The name of the file that an input came from. */
static inline const char *kb_input_name(const kbundle_image *image)
{
    return image->payload.bytes.source->name;
}

#endif
