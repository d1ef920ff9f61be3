/*
 * Linking turns the images that were given into the images to be written, in these steps:
 *
 *   symbols.c   takes archive members as they are needed, and binds each import
 *   bundles.c   decides which images share a bundle, and drops repeats
 *   combine.c   if asked to, has a linker make one image of each target
 *   map.c       tells what was done
 */
#ifndef KB_LINK_LINK_H
#define KB_LINK_LINK_H

#include "format/writer.h"

/* Beside enum kbundle_symbol_flag. */
#define KB_SYMBOL_KERNEL (1U << 31)

/* What the link knows of the input of the same index in the write. */
struct kb_link_item {
    const char *name;    /* for people */
    size_t input;        /* its file or archive member; these two count up from item to item */
    size_t given_bundle; /* over all inputs */
    bool is_in_archive;  /* and so taken only if needed */
    KB_VECTOR(struct kbundle_symbol) symbols; /* with the kernels */
    struct kb_digest digest;                  /* only if the link merges */

    bool has_spec_ids;

    bool is_taken;
    size_t needed_by;          /* for a member: an item, */
    const char *needed_for;    /* and a symbol */
    size_t bundle;             /* of the output */
    struct kb_link_item *twin; /* the earlier item that stands in its place */
};

/* The images of one format and target, among which symbols are looked up. */
struct kb_scope {
    enum kbundle_format format;
    const char *target;
    KB_VECTOR(size_t) members;
    struct kb_map definitions; /* of the members, by name */
    struct kb_map offers;      /* of the archive members that have this label */
    size_t absorbers; /* the scopes that take its code, and settle a feature that it leaves open */
};

struct kb_binding {
    size_t scope, importer, exporter; /* the exporter may be KB_MISSING */
    const char *name;
};

struct kb_link {
    struct kb_write *write;
    struct kb_arena *arena; /* the write's */
    struct kbundle_link_options options;
    unsigned fields; /* that the container holds */
    struct kb_link_item *items;
    size_t count;
    KB_VECTOR(struct kb_scope) scopes;
    struct kb_map scopes_by_label;
    KB_VECTOR(struct kb_binding) bindings;
    KB_VECTOR(struct kb_input) outputs;
    struct kb_buffer map;
};

static inline kbundle_image *kb_item_image(const struct kb_link *link, size_t item)
{
    return &link->write->inputs[item].image;
}

static inline const char *kb_scope_label(struct kb_arena *arena, enum kbundle_format format,
                                         const char *target)
{
    return kb_sprintf(arena, "%d %s", (int)format, target ? target : "");
}

static inline bool kb_same_options(const kbundle_image *a, const kbundle_image *b)
{
    return kb_equal(kbundle_image_compile_options(a), kbundle_image_compile_options(b)) &&
           kb_equal(kbundle_image_link_options(a), kbundle_image_link_options(b));
}

static inline bool kb_link_combines(const struct kb_link *link)
{
    return link->options.flags & KBUNDLE_LINK_COMBINE;
}

/* A conversion of one input has nothing to merge. */
static inline bool kb_link_merges(const struct kb_link *link)
{
    return link->items[link->count - 1].input != 0 || kb_link_combines(link);
}

/* Copies the names of the payload and of SYCL's symbol sets into the item. */
void kb_link_note_symbols(struct kb_link *link, size_t index, const kbundle_payload *payload);
/* The first step, once every item has its symbols. */
KB_MUST_CHECK kbundle_error *kb_link_resolve(struct kb_link *link);
/* All the others, which end in new inputs for the write. */
KB_MUST_CHECK kbundle_error *kb_link_finish(struct kb_link *link);

KB_MUST_CHECK kbundle_error *kb_link_check_definitions(struct kb_link *link);
void kb_link_assign_bundles(struct kb_link *link);
/* Fills in `outputs`. */
KB_MUST_CHECK kbundle_error *kb_link_combine(struct kb_link *link);
/* Gives one record for the images of a scope, or says why there can be none. */
KB_MUST_CHECK kbundle_error *kb_link_merge_records(const struct kb_link *link,
                                                   const struct kb_scope *scope,
                                                   kbundle_image *merged);
void kb_link_write_map(struct kb_link *link);

#endif
