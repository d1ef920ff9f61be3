/*
 * Rewriting a file with an edit for each of its images.
 *
 * The rewriter descends the file's tree and builds the new file from the inside out. It copies
 * whatever it has no reason to change. Each format rewrites its own containers, and an edit in a
 * place that cannot be rewritten is refused. The result is a plan; nothing here touches an output.
 */
#ifndef KB_FORMAT_REWRITE_REWRITE_H
#define KB_FORMAT_REWRITE_REWRITE_H

#include "format/parser.h"
#include "format/writer.h"
#include "model/file.h"
#include "object/parts.h"

/* An entry that a container gains from another file. */
struct kb_addition {
    const struct kb_place *container;
    struct kb_input input;   /* Its payload is all of the entry's content. */
    struct kb_images images; /* Of the other file: one, unless the entry holds containers. */
    /* If it comes from a container of the same format, these tell how it is stored there. */
    const struct kb_place *origin;
    size_t entry_number;
    const char *id;
};

struct kb_edit {
    enum {
        KB_EDIT_KEEP,
        KB_EDIT_DROP,
        KB_EDIT_REPLACE,
    } action;
    struct kb_range payload; /* The replacement. */
    /* The image with its replacement, if that is other code and not just less of the same. */
    const struct kb_input *input;
    /* These follow the image, which is the last of its bundle in their container. */
    KB_VECTOR(struct kb_addition) added;
    const char *verb; /* What the edit does, for a refusal: "stripped", say. */
};

/* What to do about compression. Without any of this, each container keeps its form. */
struct kb_recoding {
    bool compresses, decompresses;
    unsigned level, ccob_version; /* Each is 0 if it was not asked for. */
};

struct kb_rewriter {
    const kbundle_file *file;
    struct kb_pool pool;
    struct kb_arena *arena; /* The pool's. */
    struct kb_edit *edits;  /* By the image's index. */
    struct kb_recoding recoding;
    /* The result is checked to serve these devices as well as the file does. */
    const char *const *served_devices;
    size_t served_count;
    bool is_patching; /* Its edits bring in new code, and drop none. */
    bool is_forced;   /* The output may be in a form that its runtime cannot use. */
    void (*warn)(void *context, const char *message);
    void *warn_context;
    size_t frozen_count; /* Of the images that were left so, and that the user is yet to hear of. */
    kb_compressed_forms forms; /* Those that the result uses. */
};

/* A place as it is to be. The plan is complete whatever the fate. */
struct kb_rewrite {
    const struct kb_place *place;
    enum kb_fate fate;
    struct kb_plan plan;
    struct kb_host_edit *host_edit; /* A container that is spread over a host may add to this. */
    bool is_unfinished;             /* The format's `finish_rewrites` has work left on it. */
};

/* All edits start as "keep". The rewriter must be freed even after an error. */
KB_MUST_CHECK kbundle_error *kb_rewriter_init(struct kb_rewriter *rewriter,
                                              const kbundle_file *file);
void kb_rewriter_free(struct kb_rewriter *rewriter);
KB_PRINTF(2, 3) void kb_rewriter_warn(const struct kb_rewriter *rewriter, const char *format, ...);

/* The file must have no problems, since what could not be read could not be moved. */
KB_MUST_CHECK kbundle_error *kb_rewrite_file(struct kb_rewriter *rewriter,
                                             const struct kb_place *file,
                                             struct kb_rewrite *result);
/* Refuses a linked file in which nothing could be rewritten, whatever the edits. */
KB_MUST_CHECK kbundle_error *kb_refuse_fixed_file(const kbundle_file *file);
bool kb_can_be_compressed(const kbundle_image *image);

static inline bool kb_is_kept(const struct kb_rewriter *rewriter, const kbundle_image *image)
{
    return rewriter->edits[image->index].action != KB_EDIT_DROP;
}

/* The command that the user ran, for advice. */
static inline const char *kb_rewriter_job(const struct kb_rewriter *rewriter)
{
    return rewriter->is_patching ? "patch" : "prune";
}

/* For formats ---------------------------------------------------------------------------------- */

/* An entry of a container, with the edits of its images carried out. */
struct kb_edited_entry {
    struct kb_entry stored;
    enum kb_fate fate;
    struct kb_range content;
    struct kb_images images; /* These are the file's images in it, so a new entry has none. */
    bool holds_containers;
    const struct kb_input *input; /* If the entry has new code, this describes it. */
    /* It is NULL unless the entry is new. Then `stored` is how another file has it, and is empty if
     * that has it in another format. */
    const struct kb_addition *addition;
};

struct kb_edited_entries {
    struct kb_arena arena; /* For the entries and their details. */
    KB_VECTOR(struct kb_edited_entry) list;
    bool has_changed;
};

/* Declares edited entries that are freed when their scope ends. */
#define KB_EDITED_ENTRIES(name) \
    KB_CLEANUP(kb_edited_entries_free) struct kb_edited_entries name = {0}
void kb_edited_entries_free(struct kb_edited_entries *entries);

/* Parses the container, and gives all its entries, those that are gone included. New ones come
 * last. */
KB_MUST_CHECK kbundle_error *kb_edit_entries(struct kb_rewriter *rewriter,
                                             const struct kb_rewrite *container,
                                             struct kb_edited_entries *entries);
/* For a container that holds nothing but its images' records: has its format write it anew from
 * the images that stay or are added. `options` gives the host and the anchor of an object, and the
 * container if it is not that of the place. */
KB_MUST_CHECK kbundle_error *kb_rebuild(struct kb_rewriter *rewriter, struct kb_rewrite *container,
                                        struct kbundle_write_options options);
/* Leaves images as they are, and fails with `reason` if any of them was to change. */
KB_MUST_CHECK kbundle_error *kb_refuse_edits(const struct kb_rewriter *rewriter,
                                             struct kb_images images, const char *reason);
/* For images in a frozen part of a linked file: patching refuses their edits, and pruning takes
 * them back and counts them for a warning. */
KB_MUST_CHECK kbundle_error *kb_leave_frozen(struct kb_rewriter *rewriter, struct kb_images images);

/* What a format's writer needs to make the entry of new code. It has no inputs. */
struct kb_write kb_rewriter_write(struct kb_rewriter *rewriter);
struct kb_rewrite kb_unchanged(const struct kb_rewriter *rewriter, const struct kb_place *place);
/* Gives the place a new fate, and an empty plan to fill. */
struct kb_plan *kb_start_anew(struct kb_rewrite *rewrite, enum kb_fate fate);
/* Whether the image is to be compressed and is not, or the reverse. */
bool kb_needs_recoding(const struct kb_rewriter *rewriter, const kbundle_image *image);
/* The level for whatever is compressed. */
unsigned kb_rewrite_level(const struct kb_rewriter *rewriter);
void kb_note_form(struct kb_rewriter *rewriter, struct kb_compressed_form form);

/* For the rewriter's own files ----------------------------------------------------------------- */

#define KB_IS_FROZEN "the program may find it in a way that cannot be followed; change the objects"
#define KB_IN_NO_KNOWN_PLACE "it lies in no place that is meant for device code"
/* The most alignment that containers keep where no section states one. */
#define KB_PAGE_ALIGNMENT 4096

/* Carries out the edit of an image whose payload is all of `*content`. */
enum kb_fate kb_edit_payload(const struct kb_rewriter *rewriter, const kbundle_image *image,
                             struct kb_range *content);

/* Adds a part for each container. They keep the alignment that they all have, up to `alignment`. */
void kb_list_containers(const struct kb_place *sequence, uint64_t alignment, struct kb_arena *arena,
                        kb_moved_parts *parts);
/* Gives those parts their fate and content. */
KB_MUST_CHECK kbundle_error *kb_rewrite_containers(struct kb_rewriter *rewriter,
                                                   const struct kb_place *sequence,
                                                   kb_moved_parts *parts);
/* In these two, `result` starts as unchanged. The first does both steps above, and packs the parts.
 */
KB_MUST_CHECK kbundle_error *kb_rewrite_sequence(struct kb_rewriter *rewriter, uint64_t alignment,
                                                 struct kb_rewrite *result, kb_moved_parts *parts);
KB_MUST_CHECK kbundle_error *kb_rewrite_host(struct kb_rewriter *rewriter,
                                             struct kb_rewrite *result);

/* Gives the outermost entry in `container` that holds the image's own container, or NULL if there
 * is none. A NULL container stands for the whole file. */
const struct kb_place *kb_outermost_entry(const kbundle_image *image,
                                          const struct kb_place *container);

#endif
