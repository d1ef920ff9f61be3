/*
 * Pruning rewrites a file from the inside out, and copies whatever it has no reason to change.
 *
 * What stays is decided first, on the file's images. Then each level of the file is visited in
 * the walker's order, so the images that lie in a part are always the next ones in the list.
 * Everything returns a plan; nothing here touches the output.
 */
#ifndef KB_PRUNE_PRUNER_H
#define KB_PRUNE_PRUNER_H

#include "format/stored.h"

struct kb_pruner {
    const kbundle_file *file;
    struct kbundle_prune_options options;
    struct kb_pool pool;
    struct kb_arena *arena;  /* the pool's */
    struct kb_source *spool; /* bytes that have been made, until they are written */
    bool *is_kept;           /* by the image's index */
    size_t stripped_count;
    bool has_unstripped_bitcode;
    /* What a runtime must be able to read: */
    bool has_ccob[4]; /* by version */
    bool has_zstd_fatbin;
};

/* Neighbours among the file's images. */
struct kb_images {
    const kbundle_image *const *items;
    size_t count;
};

enum kb_fate {
    KB_UNCHANGED,
    KB_CHANGED,
    KB_GONE,
};

/* A part of the file as it is to be. The plan is complete whatever the fate. */
struct kb_pruned {
    enum kb_fate fate;
    struct kb_plan plan;
};

/* pruner.c ----------------------------------------------------------------------------------- */

KB_MUST_CHECK kbundle_error *kb_pruner_init(struct kb_pruner *pruner, const kbundle_file *file,
                                            const struct kbundle_prune_options *options);
void kb_pruner_free(struct kb_pruner *pruner);

static inline bool kb_is_asked(const struct kb_pruner *pruner, enum kbundle_prune_flag flag)
{
    return pruner->options.flags & flag;
}

/* The level for whatever is compressed. */
unsigned kb_prune_level(const struct kb_pruner *pruner);
KB_PRINTF(2, 3) void kb_prune_warn(const struct kb_pruner *pruner, const char *format, ...);

struct kb_pruned kb_unchanged(const struct kb_pruner *pruner, struct kb_range bytes);
/* With an empty plan. */
struct kb_pruned kb_fated(const struct kb_pruner *pruner, enum kb_fate fate);
/* Runs a plan, and keeps its bytes for as long as the pruner lives. */
KB_MUST_CHECK kbundle_error *kb_spool(struct kb_pruner *pruner, const struct kb_plan *plan,
                                      struct kb_range *bytes);

/* These split off the first images. */
struct kb_images kb_take(struct kb_images *images, size_t count);
/* Those that are stored in `bytes`, compressed or not. */
struct kb_images kb_take_stored_in(struct kb_images *images, struct kb_range bytes);
/* The same for one entry of a container, which an empty one may follow at the same offset. */
struct kb_images kb_take_entry(struct kb_images *images, struct kb_range content);

/* Prunes an entry: a payload, containers of its own, or something without images. */
KB_MUST_CHECK kbundle_error *kb_prune_entry(struct kb_pruner *pruner, struct kb_images images,
                                            struct kb_range *content, enum kb_fate *fate);
/* Leaves images as they are, and fails with `reason` if that is not what was asked for. */
KB_MUST_CHECK kbundle_error *kb_leave_images(struct kb_pruner *pruner, struct kb_images images,
                                             const char *reason);
/* For images that are left over when the entries of their container have been visited. */
KB_MUST_CHECK kbundle_error *kb_leave_rest(struct kb_pruner *pruner, struct kb_images images);

/* choice.c ----------------------------------------------------------------------------------- */

/* Fills in `is_kept`, and checks that each bundle keeps something. */
KB_MUST_CHECK kbundle_error *kb_choose_images(struct kb_pruner *pruner);
/* Whether the image is to be compressed and is not, or the reverse. */
bool kb_needs_recoding(const struct kb_pruner *pruner, const kbundle_image *image);

/* lost_kernels.c ----------------------------------------------------------------------------- */

/* Names the entries and kernels that only dropped images of a bundle have. */
KB_MUST_CHECK kbundle_error *kb_warn_of_lost_kernels(const struct kb_pruner *pruner);

/* strip_debug.c ------------------------------------------------------------------------------ */

bool kb_is_debug_section(const struct kb_section *section);
/* Replaces `*payload` by the image's without debug sections, if that is asked for and it has any.
 */
KB_MUST_CHECK kbundle_error *kb_strip_debug(struct kb_pruner *pruner, const kbundle_image *image,
                                            struct kb_range *payload, enum kb_fate *fate);

/* Files -------------------------------------------------------------------------------------- */

/* Refuses a linked file in which nothing could be moved, whatever the options. */
KB_MUST_CHECK kbundle_error *kb_check_not_fixed(const kbundle_file *file);
/* A file or an archive member of any type. */
KB_MUST_CHECK kbundle_error *kb_prune_file(struct kb_pruner *pruner, struct kb_range bytes,
                                           struct kb_images images, struct kb_pruned *pruned);

#endif
