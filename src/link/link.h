/*
 * Linking is a stage between resolving and writing: it turns the images that were given into the
 * images to be written. It has these steps:
 *
 *   items.c     tells which input each image came from, and what it defines and needs
 *   symbols.c   takes archive members as they are needed, and binds each import
 *   bundles.c   decides which images share a bundle, and drops repeats
 *   combine.c   if asked to, has a linker make one image of each target
 *   map.c       tells what was done
 */
#ifndef KB_LINK_LINK_H
#define KB_LINK_LINK_H

#include "format/writer.h"

/* What the link knows of the write's input of the same index. */
struct kb_link_item {
    const char *name; /* For messages and the map. */
    /* These number its file or archive member, and the bundle that it had there. Both count up from
     * item to item, over all inputs. */
    size_t input, given_bundle;
    bool is_in_archive; /* It is then only taken if it is needed. */
    struct kb_symbols symbols;

    bool is_taken;
    size_t needed_by;          /* For an archive member: the item that needs it, */
    const char *needed_for;    /* and the symbol. */
    size_t bundle;             /* In the output. */
    struct kb_link_item *twin; /* An equal, earlier item, which is written in its stead. */
};

/* The images of one format and target, among which symbols are looked up. */
struct kb_scope {
    enum kbundle_format format;
    const char *target;
    KB_VECTOR(size_t) members;
    struct kb_map definitions; /* From each name to the member that defines it. */
    struct kb_map offers;      /* The same for the archive members that have this label. */
    /* How many stricter scopes link this one's code as well. gfx90a:xnack+ does so with gfx90a's.
     */
    size_t absorbers;
};

struct kb_binding {
    size_t scope, importer, exporter; /* the exporter may be KB_MISSING */
    const char *name;
};

struct kb_link {
    struct kb_write *write;
    struct kb_arena *arena; /* the write's */
    struct kbundle_link_options options;

    bool merges;
    struct kb_link_item *items;
    size_t count;
    KB_VECTOR(struct kb_scope) scopes;
    struct kb_map scopes_by_label;
    KB_VECTOR(struct kb_binding) bindings;
    KB_VECTOR(struct kb_input) outputs;
    struct kb_buffer *map;
};

static inline kbundle_image *kb_item_image(const struct kb_link *link, size_t item)
{
    return &link->write->inputs[item].image;
}

static inline const struct kb_digest *kb_item_digest(const struct kb_link *link,
                                                     const struct kb_link_item *item)
{
    return &link->write->inputs[item - link->items].payload_digest;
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

/* False if the link only converts one input. Otherwise it needs the digests of the payloads. */
bool kb_link_merges(const struct kb_write *write, const struct kbundle_link_options *options);
/* Copies the names of the payload and of SYCL's symbol sets, which outlive the payload. */
struct kb_symbols kb_keep_symbols(struct kb_arena *arena, const kbundle_image *image,
                                  const kbundle_payload *payload);
/* Replaces the inputs of the write, which must have their symbols, and admits those that it takes.
 * `map` gets the text of the map if the options ask for one. */
KB_MUST_CHECK kbundle_error *
kb_link(struct kb_write *write, const struct kbundle_link_options *options, struct kb_buffer *map);

/* The steps ------------------------------------------------------------------------------------ */

KB_MUST_CHECK kbundle_error *kb_link_make_items(struct kb_link *link);
KB_MUST_CHECK kbundle_error *kb_link_resolve(struct kb_link *link);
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
