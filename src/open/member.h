/* Opens the members of a package, within the limits. Nothing is unpacked under its own name: a
 * member lives in memory or in a nameless file while it is open. */
#ifndef KB_OPEN_MEMBER_H
#define KB_OPEN_MEMBER_H

#include "model/file.h"
#include "unpack/unpack.h"

/* The limits apply to a package together with all those that are nested in it. */
struct kb_unpacking {
    const kbundle_file *package; /* the outermost */
    struct kb_source *held;
    struct kb_libarchive library;
    struct kbundle_open_options options; /* for the members */
    uint64_t members, unpacked;          /* so far, on all levels */
    uint64_t decoded_size;               /* that the members so far declare */
    struct kb_store spare;               /* the temporary file of a member that has been closed */
    char chunk[KB_CHUNK];
};

/* `unpacking` starts zeroed, and must be ended even after an error. */
KB_MUST_CHECK kbundle_error *kb_unpacking_begin(struct kb_unpacking *unpacking,
                                                const kbundle_file *package);
void kb_unpacking_end(struct kb_unpacking *unpacking);

/* Fails if no package may be entered below `depth` others. */
KB_MUST_CHECK kbundle_error *kb_check_nesting(const struct kb_unpacking *unpacking, size_t depth);
/* Counts a member that is kept track of without being unpacked. */
KB_MUST_CHECK kbundle_error *kb_count_member(struct kb_unpacking *unpacking);

struct kb_wanted {
    const char *name, *path; /* for people, and as the package has it */
    uint64_t size;           /* as it is declared */
    bool is_needed_whole;    /* Otherwise a file that cannot have device code is cut short. */
};

/* Reads the member that the unpacker has come to. */
KB_MUST_CHECK kbundle_error *kb_unpack_member(struct kb_unpacking *unpacking,
                                              struct kb_unpacker *unpacker, struct kb_wanted member,
                                              kbundle_file **file);

/* Appends "PACKAGE:PATH". A compressed file's one member is called like the file, less its last
 * ending. */
void kb_name_member(const char *package, const char *path, struct kb_buffer *name);
/* A conda package is a zip of two tar archives, which are left out of the names of its members. */
bool kb_is_part_of_conda(const char *path);

#endif
