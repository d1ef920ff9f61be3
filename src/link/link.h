/*
 * `kbundle link` does for device code what a linker does for objects: it takes the archive members
 * that are needed, checks that every import is defined once, and drops what is repeated.
 *
 * It is a stage between resolving and writing, which turns the images that were given into the
 * images to be written. It has these steps:
 *
 *   items.c          tells which file each image came from
 *   symbols.c        takes archive members as they are needed, and binds each import
 *   bundles.c        decides which images share a bundle, and which are repeats
 *   models.c         warns of code that goes into an object for another runtime
 *   sycl_imports.c   tells the SYCL runtime which images it must link as it loads them
 *   combine.c        under --combine, has a real linker make one image for each target
 *   linkers.c        finds that linker, and gives it its arguments
 *   merge_records.c  gives such an image its entries and properties
 *   map.c            tells the user what was done
 */
#ifndef KB_LINK_LINK_H
#define KB_LINK_LINK_H

#include "bytes/process.h"
#include "format/writer.h"

#define KB_COMBINING_FLAGS (KBUNDLE_LINK_COMBINE | KBUNDLE_LINK_DEVICE_LINK)

/* Only functions state their GPU, so this is the target of bitcode that has just variables, or
 * nothing. A device link takes such bitcode for every GPU. */
#define KB_ANY_AMDGPU "amdgcn"

/* What the link knows of one image. */
struct kb_link_item {
    struct kb_input *input;
    const char *name; /* Messages and the map call it so. */
    /* These number the file or archive member that it came from, and the bundle that it was in.
     * Both count up from item to item, through all files. */
    size_t file, given_bundle;
    bool is_in_archive; /* If so, it is only taken if something needs it. */
    bool is_taken;
    const struct kb_link_item *needed_by; /* An archive member was taken because this item */
    const char *needed_for;               /* imports this symbol. */
    size_t bundle;                        /* This is its bundle in the output. */
    struct kb_link_item *twin;            /* An equal, earlier item is written instead of it. */
};

typedef KB_VECTOR(struct kb_link_item *) kb_link_items;

/* The images of one format and target. An import is looked up among those of its own scope. */
struct kb_scope {
    enum kbundle_format format;
    const char *target;
    kb_link_items members;     /* These are the items that were taken. */
    struct kb_map definitions; /* This leads from a symbol to the index of the defining item. */
    struct kb_map offers;      /* This does the same for items in archives, taken or not. */
    /* Under --combine, code for gfx90a goes into the image for gfx90a:xnack+, if there is one.
     * This counts the scopes that took this one's code in that way. */
    size_t absorbers;
    bool may_clash; /* If not, no two members define the same symbol. */
};

/* An import, and the item that defines it. `exporter` is NULL if none does. */
struct kb_binding {
    const char *name, *target;
    struct kb_link_item *importer, *exporter;
    bool is_optional; /* A driver may supply it instead. */
    bool is_compiled; /* The compiler may drop the code that needs it, so it is checked later. */
};

struct kb_link {
    struct kb_write *write;
    struct kb_arena *arena;   /* This is the write's. */
    struct kb_arena *scratch; /* This is for the items, which no output refers to. */
    struct kbundle_link_options options;
    bool merges; /* See kb_link_merges(). */

    struct kb_link_item *items; /* There is one for each input of the write. */
    size_t count;
    KB_VECTOR(struct kb_scope) scopes;
    struct kb_map scopes_by_label;
    KB_VECTOR(struct kb_binding) bindings;
    KB_VECTOR(struct kb_input) outputs;
};

/* Gives the item that a map has for `key`, after storing `item` there if the key is new. */
static inline struct kb_link_item *kb_first_item(const struct kb_link *link, struct kb_arena *arena,
                                                 struct kb_map *map, const char *key,
                                                 const struct kb_link_item *item)
{
    return &link->items[kb_map_add(arena, map, key, (size_t)(item - link->items))];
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
    return link->options.flags & KB_COMBINING_FLAGS;
}

/* Nothing will ever bind the symbols of a code object that is linked already. */
static inline bool kb_is_sealed(const struct kb_link_item *item)
{
    const struct kb_summary *summary = &item->input->summary;
    return summary->format == KBUNDLE_FORMAT_AMDGPU && !summary->is_unlinked;
}

/* Whether the item is written as it is, while others are combined. A HIP program may have source
 * files with and without -fgpu-rdc, and the latter keep bundles of their own. */
static inline bool kb_link_passes_by(const struct kb_link *link, const struct kb_link_item *item)
{
    return kb_link_combines(link) && (link->write->format->traits & KB_COMPLETES_HOST) &&
           kb_is_sealed(item);
}

/* Whether there is anything to merge, or the link only converts one file. Merging finds repeats by
 * their digests, so the caller must have those filled in. */
bool kb_link_merges(const struct kb_write *write, const struct kbundle_link_options *options);
/* Replaces the inputs of the write, which must have their symbols, with the images to be written.
 * `map` gets the text of the map if the options ask for one. */
KB_MUST_CHECK kbundle_error *
kb_link(struct kb_write *write, const struct kbundle_link_options *options, struct kb_buffer *map);

/* The steps ------------------------------------------------------------------------------------ */

KB_MUST_CHECK kbundle_error *kb_link_make_items(struct kb_link *link);
KB_MUST_CHECK kbundle_error *kb_link_resolve(struct kb_link *link);
/* Fails if an import has no definition. */
KB_MUST_CHECK kbundle_error *kb_link_check_bindings(const struct kb_link *link,
                                                    bool of_compiled_code);
KB_MUST_CHECK kbundle_error *kb_link_check_definitions(struct kb_link *link);
KB_MUST_CHECK kbundle_error *kb_link_assign_bundles(struct kb_link *link);
void kb_link_warn_of_other_models(const struct kb_link *link);
KB_MUST_CHECK kbundle_error *kb_link_bind_sycl(const struct kb_link *link);
/* Whether the scope's bitcode is to become machine code. */
bool kb_link_compiles(const struct kb_link *link, const struct kb_scope *scope);
/* Fills in the child's program and arguments. */
KB_MUST_CHECK kbundle_error *kb_link_choose_linker(const struct kb_link *link,
                                                   const struct kb_scope *scope,
                                                   struct kb_process *child);
/* Fills in `outputs`. */
KB_MUST_CHECK kbundle_error *kb_link_combine(struct kb_link *link);
/* Turns `merged`, a copy of the first member's record, into one that is true of all members. */
KB_MUST_CHECK kbundle_error *kb_link_merge_records(const struct kb_link *link,
                                                   const struct kb_scope *scope,
                                                   kbundle_image *merged);
void kb_link_write_map(const struct kb_link *link, struct kb_buffer *map);

#endif
