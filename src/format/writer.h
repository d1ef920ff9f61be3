/* What the writers of containers take. Each returns a plan; none touches the output. */
#ifndef KB_FORMAT_WRITER_H
#define KB_FORMAT_WRITER_H

#include "bytes/plan.h"
#include "model/findings.h"
#include "payload/payload.h"

/* The parts of a record that not every container has a place for. */
enum kb_field {
    KB_FIELD_VERSION = 1 << 0,
    KB_FIELD_COMPILE_OPTIONS = 1 << 1,
    KB_FIELD_LINK_OPTIONS = 1 << 2,
    KB_FIELD_MANIFEST = 1 << 3,
    KB_FIELD_ENTRIES = 1 << 4,
    KB_FIELD_PROPERTIES = 1 << 5,
    KB_FIELD_STRINGS = 1 << 6, /* the further keys of an offload binary */
    KB_FIELD_COMPILATION = 1 << 7,
    KB_FIELD_COHERENCE = 1 << 8,
    KB_FIELD_FORMAT = 1 << 9, /* where the payload does not show it */
    KB_ALL_FIELDS = (1 << 10) - 1,
};

/* An image whose record is complete and has been checked against its payload. */
struct kb_input {
    kbundle_image image;
    struct kb_summary summary;
    struct kb_digest payload_digest, manifest_digest; /* after kb_hash_inputs() */
};

struct kb_write {
    struct kb_pool *pool;
    struct kb_arena *arena;
    struct kbundle_write_options options; /* with the defaults filled in */
    unsigned level;                       /* of compression; 0 for none */
    struct kb_input *inputs;              /* bundle by bundle, numbered from 0 */
    size_t count;
};

struct kb_writer {
    enum kbundle_container container;
    const char *extension;
    enum kbundle_kind kind; /* its own, if it has one */
    unsigned fields;        /* that it holds */
    bool keeps_bundles_apart, can_compress;
    /* Where the container goes in a host object; no section if it is one already. */
    const char *section;
    uint32_t section_type, alignment;
    kbundle_error *(*plan)(struct kb_write *write, struct kb_plan *plan);
};

kbundle_error *kb_plan_kb(struct kb_write *write, struct kb_plan *plan);
kbundle_error *kb_plan_sycl_object(struct kb_write *write, struct kb_plan *plan);
kbundle_error *kb_plan_offload_bundle(struct kb_write *write, struct kb_plan *plan);
kbundle_error *kb_plan_offload_binary(struct kb_write *write, struct kb_plan *plan);

/* Goes by the options, else by the output's name, which may be NULL. */
KB_MUST_CHECK kbundle_error *kb_find_writer(const struct kbundle_write_options *options,
                                            const char *path, const struct kb_writer **writer);
/* Replaces the plan of a container by that of a host object which holds it. */
KB_MUST_CHECK kbundle_error *kb_embed(const struct kb_write *write, const struct kb_writer *writer,
                                      struct kb_plan *plan);

KB_MUST_CHECK kbundle_error *kb_hash_inputs(struct kb_write *write);

/* `image` may be NULL. */
KB_PRINTF(3, 4)
void kb_warn(const struct kb_write *write, const kbundle_image *image, const char *format, ...);
/* Fails on the first error among the findings, unless the write is forced; warns of the rest. */
KB_MUST_CHECK kbundle_error *kb_raise_objections(const struct kb_write *write,
                                                 const struct kb_findings *findings);

/* The target, or "" if that only repeats the architecture of the triple. */
const char *kb_processor_in_label(const kbundle_image *image);

/* The name of the file that an input came from. */
static inline const char *kb_input_name(const kbundle_image *image)
{
    return image->payload.bytes.source->name;
}

#endif
