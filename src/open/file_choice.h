/*
 * Which files of a release the globs of kbundle_release_options.files choose. People know
 * libfoo.so.1.2 as libfoo.so, so a file is also chosen for the names of its links, and for those of
 * the packages around it.
 */
#ifndef KB_OPEN_FILE_CHOICE_H
#define KB_OPEN_FILE_CHOICE_H

#include "base/map.h"
#include "model/file.h"

struct kb_file_choice {
    const char *const *globs; /* Without any, all files are chosen. */
    size_t glob_count;
    const char *operand; /* that the walk is at */
    struct kb_map linked_on_disk;

    /* A link may be stored after its target. So if a package turns out to have a chosen link to
     * a member that was passed over, it is read a second time for such members alone. */
    struct kb_package_choice {
        struct kb_arena arena;
        struct kb_map given, missed; /* names */
        bool is_all_chosen, is_second_reading;
    } package;
};

/* Gives what follows the operand in a name, or the base name of the operand itself. */
const char *kb_path_in_operand(const char *operand, const char *name);

/* The link's target must last as long as the choice and the arena. */
void kb_choose_by_link(struct kb_file_choice *choice, struct kb_arena *arena,
                       struct kbundle_file_link link);
bool kb_chooses_on_disk(const struct kb_file_choice *choice, const char *name);

/* Starts the first reading of a package, which was opened from `file`. */
void kb_choice_enter_package(struct kb_file_choice *choice, const kbundle_file *file,
                             bool was_found, kbundle_package *package);
/* Is asked once about each member, while that is the package's latest. */
bool kb_chooses_member(struct kb_file_choice *choice, const kbundle_package *package,
                       const char *name);
void kb_choice_leave_package(struct kb_file_choice *choice);

#endif
