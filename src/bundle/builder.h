/*
 * A builder collects images, and writes them into a container. Each image starts as a draft, which
 * holds only what the user gave. Writing has these stages:
 *
 *   resolve.c   completes each draft from its payload, and checks that the two agree
 *   link/       for `kbundle link`, chooses and groups the images
 *   names.c     gives each name a bundle of its own
 *   write.c     has the format make a plan of the file, and runs it
 */
#ifndef KB_BUNDLE_BUILDER_H
#define KB_BUNDLE_BUILDER_H

#include "format/writer.h"
#include "model/annotations.h"

struct kbundle_draft {
    kbundle_builder *builder;
    /* What was not given is zero. A draft of an `origin` has none until it is changed. */
    kbundle_image *record;
    const kbundle_image *origin; /* The image of an open file that it stands for, or NULL. */
    size_t bundle;
    enum kbundle_format origin_format; /* The payload tells this where the label does not. */
    bool has_kind;
    kb_names *warnings; /* These come from compilers' logs. It is NULL if it was given none. */
};

struct kbundle_builder {
    struct kb_pool pool;
    KB_VECTOR(kbundle_draft *) drafts;
    /* Each file is opened once, since a pipe can be read only once. */
    KB_VECTOR(struct kb_source *) files;
    struct kb_map files_by_path;
    kb_names dependencies;
    unsigned recorded_level; /* The level of compression that a spec records. */
};

/* Opens an input, and notes it for the depfile. */
KB_MUST_CHECK kbundle_error *kb_builder_open(kbundle_builder *builder, const char *path,
                                             enum kb_named_by named_by, struct kb_range *range);
/* Moves the name of a file that cannot be opened into the cause, so that the error can be given
 * the line of the spec or table that names the file. Other errors pass through. */
KB_MUST_CHECK kbundle_error *kb_error_of_named_file(kbundle_error *error);
/* `origin` and `draft` may be NULL. */
KB_MUST_CHECK kbundle_error *kb_builder_add(kbundle_builder *builder, struct kb_range payload,
                                            const kbundle_image *origin, kbundle_draft **draft);

/* Gives the image as it was given. Its tables may be in `arena` or the draft's, so they must be
 * copied before they are changed. */
kbundle_image kb_draft_image(struct kb_arena *arena, const kbundle_draft *draft);
/* Makes sure that the draft has a `record`, so that it can be changed. */
KB_MUST_CHECK kbundle_error *kb_draft_edit(kbundle_draft *draft);

/* Copies the property. */
KB_MUST_CHECK kbundle_error *kb_draft_add_property(kbundle_draft *draft, const char *set,
                                                   struct kbundle_property property);

/* Reserved sets are written from an image's records, so they are never taken from the user. */
static inline bool kb_is_user_set(const char *name)
{
    return !kb_after(name, KB_RESERVED_SETS);
}

/* Measures the name of a file without its last ending. A leading dot starts no ending. */
static inline size_t kb_stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? (size_t)(dot - name) : strlen(name);
}

/* The parts of a draft that come from files. */
enum kb_draft_part {
    KB_DRAFT_MANIFEST,
    KB_DRAFT_ENTRIES,
    KB_DRAFT_PROPERTIES,
    KB_DRAFT_COMPILATION,
    KB_DRAFT_COHERENCE,
    KB_DRAFT_WARNINGS,
};

KB_MUST_CHECK kbundle_error *kb_draft_load(kbundle_draft *draft, enum kb_draft_part part,
                                           const char *path, enum kb_named_by named_by);
/* Takes the part from a JSON value of `text`. The manifest and the warnings have no such form. */
KB_MUST_CHECK kbundle_error *kb_draft_take_json(kbundle_draft *draft, enum kb_draft_part part,
                                                const struct kb_text *text,
                                                const kbundle_value *json);

/* Fills in `write->inputs` with the drafts as they were given, bundle by bundle. */
KB_MUST_CHECK kbundle_error *kb_take_drafts(const kbundle_builder *builder, struct kb_write *write);

/* What a later stage needs of the payloads, which are only read once. */
enum kb_payload_need {
    KB_NEED_SYMBOLS = 1 << 0,
    KB_NEED_DIGESTS = 1 << 1,
};

/* Completes each input from its payload, and notes the objections to it. */
KB_MUST_CHECK kbundle_error *kb_resolve_inputs(struct kb_write *write, unsigned needs);

/* Splits the bundles by name, and puts the names where the writers find them. */
KB_MUST_CHECK kbundle_error *kb_apply_names(struct kb_write *write);

/* Gives the fields (enum kb_field) that the draft was given and that its payload does not tell.
 * `image` is from kb_draft_image(). */
unsigned kb_given_fields(const kbundle_draft *draft, const kbundle_image *image,
                         const kbundle_payload *payload);
void kb_warn_of_lost_fields(const struct kb_write *write);

KB_MUST_CHECK kbundle_error *kb_format_depfile(const char *target, const kb_names *dependencies,
                                               bool with_phony_rules, struct kb_buffer *text);

#endif
