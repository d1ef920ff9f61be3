/* What the library's own jobs may know of a release, beyond kbundle.h. */
#ifndef KB_OPEN_RELEASE_H
#define KB_OPEN_RELEASE_H

#include "open/file_choice.h"
#include "open/tree.h"

struct kbundle_release {
    /* The open options and the selector of `options` are never NULL: they are the copies here. */
    struct kbundle_release_options options;
    struct kbundle_open_options open;
    struct kbundle_selector selector;
    const char *const *operands;
    size_t operand_count;
    struct kbundle_release_totals totals;

    /* The walk is at an operand, perhaps at a file of that directory, and perhaps inside it. */
    size_t next_operand, next_in_tree;
    struct kb_tree tree;
    struct kb_file_choice choice;
    bool has_chosen_file;
    kbundle_file *package_file;
    kbundle_package *package;
    bool package_is_named, package_is_empty, package_has_failed;

    /* `member` shows these. */
    struct kbundle_member member;
    kbundle_file *file;
    kbundle_error *failure;
    const kbundle_image **images;

    /* The first sign that nothing matches. It counts only if that is still so at the end. */
    kbundle_error *no_match;
    /* The files that were found to have device code, but none that matches, and their targets. */
    struct {
        size_t count;
        struct kb_arena arena;
        struct kb_map seen;
        kb_names targets;
    } unmatched;
    /* The caller has been told why there may be no images. */
    bool is_explained;
};

/* A job starts with this, since its answer for the rest of a release would pass for the whole. */
KB_MUST_CHECK kbundle_error *kb_check_unread(const kbundle_release *release);

/* Gives the next member with nothing selected, for a job that judges its problems itself. */
KB_MUST_CHECK kbundle_error *kb_release_next_file(kbundle_release *release,
                                                  const struct kbundle_member **member);

/* Takes over an error that a job can go on after, such as a damaged payload, and gives it to the
 * caller's `problem`. If there is no such function it comes back. NULL passes through. */
KB_MUST_CHECK kbundle_error *kb_release_report(kbundle_release *release, kbundle_error *error);

/* The error for a place in which nothing was found. `path` may be NULL. */
KB_NEW_ERROR kbundle_error *kb_release_no_code(const kbundle_release *release, const char *path);

#endif
