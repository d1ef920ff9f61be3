/* Clang's driver runs clang-offload-bundler to pack the host's and the devices' files of one build
 * step into a single file, and to take that apart again. This is what the tool's parts share. */
#ifndef KB_COMPAT_BUNDLER_H
#define KB_COMPAT_BUNDLER_H

#include "compat/tool.h"
#include "format/offload_bundle/entry_id.h"
#include "format/offload_bundle/offload_bundle.h"

/* What -type stands for. */
enum bundler_layout {
    LAYOUT_TEXT,
    LAYOUT_BINARY,
    LAYOUT_OBJECT, /* Entries are sections of the host's object. Without one, it is binary. */
    /* The rest read archives. For each target, they write: */
    LAYOUT_ARCHIVE, /* an archive of its entries, */
    LAYOUT_MEMBER,  /* its only entry, */
    LAYOUT_LIST,    /* or a file for each entry, and a list of those. */
};

struct bundler_entry {
    struct kb_entry_id id;
    struct kb_range content;
    bool is_the_object; /* The content is the whole object, still with its bundle sections. */
};

/* An input or one of its members. It has no entries unless it is a bundle. */
struct bundler_file {
    const char *member; /* This is its name if it is in an archive, and else NULL. */
    struct kb_range bytes;
    KB_VECTOR(struct bundler_entry) entries;
};

struct bundler {
    struct tool_call *call;
    enum bundler_layout layout;
    const char *comment_mark; /* Only text types have one. */
    kb_names inputs, outputs;
    KB_VECTOR(struct kb_entry_id) targets, excluded;
    bool is_verbose, compresses;
    unsigned level, ccob_version; /* The version is 0 unless the environment sets it. */

    KB_VECTOR(struct bundler_file) files; /* bundler_read() fills these in. */
    kb_names listed; /* -type=aoo has written these files. They are removed if the run fails. */
};

/* bundler_write.c */
/* Gives an ID as a bundle would store it, for a message. */
const char *bundler_spell(struct kb_arena *arena, const struct kb_entry_id *id);
KB_MUST_CHECK kbundle_error *bundler_bundle(const struct bundler *bundler);

/* bundler_read.c */
/* Reads the input itself, or its members if the type is an archive's. */
KB_MUST_CHECK kbundle_error *bundler_read(struct bundler *bundler);
/* Fails for the objects of other systems, which would otherwise pass for files without a bundle. */
KB_MUST_CHECK kbundle_error *bundler_is_object(struct kb_range bytes, bool *is_object);
KB_MUST_CHECK kbundle_error *bundler_plan_entry(const struct bundler *bundler,
                                                const struct bundler_entry *entry,
                                                struct kb_plan *plan);

/* bundler_unbundle.c */
KB_MUST_CHECK kbundle_error *bundler_unbundle(struct bundler *bundler);
KB_MUST_CHECK kbundle_error *bundler_list(struct bundler *bundler);
KB_MUST_CHECK kbundle_error *bundler_check_section(struct bundler *bundler);

#endif
