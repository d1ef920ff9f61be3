/* What the parts of clang-offload-bundler share. */
#ifndef KB_COMPAT_BUNDLER_H
#define KB_COMPAT_BUNDLER_H

#include "compat/tool.h"
#include "format/offload_bundle/entry_id.h"
#include "format/offload_bundle/offload_bundle.h"

/* What -type stands for. */
enum bundler_layout {
    LAYOUT_TEXT,
    LAYOUT_BINARY,
    LAYOUT_OBJECT,  /* sections of the host's object; binary if there is none */
    LAYOUT_ARCHIVE, /* this and the rest read archives, and give: an archive for each target */
    LAYOUT_MEMBER,  /* the one entry for each target */
    LAYOUT_LIST,    /* a file for each entry, and a list of those for each target */
};

struct bundler {
    struct tool_call *call;
    enum bundler_layout layout;
    const char *comment_mark; /* of a text type */
    kb_names inputs, outputs;
    KB_VECTOR(struct kb_entry_id) targets, excluded;
    bool is_verbose, compresses;
    unsigned level, ccob_version; /* the version is 0 unless the environment sets it */
};

struct bundler_entry {
    struct kb_entry_id id;
    struct kb_range content;
    bool is_the_object; /* the content is the whole object, with its bundle sections */
};

/* A bundle; or any other file, which has no entries. */
struct bundler_file {
    const char *member; /* its name, if it is in an archive */
    struct kb_range bytes;
    KB_VECTOR(struct bundler_entry) entries;
};

typedef KB_VECTOR(struct bundler_file) bundler_files;

/* bundler_write.c */
KB_MUST_CHECK kbundle_error *bundler_bundle(const struct bundler *bundler);

/* bundler_read.c */
/* The input itself, or its members if the type is an archive's. */
KB_MUST_CHECK kbundle_error *bundler_read(const struct bundler *bundler, bundler_files *files);
/* Fails for the objects of other systems, which would otherwise pass for files without a bundle. */
KB_MUST_CHECK kbundle_error *bundler_is_object(struct kb_range bytes, bool *is_object);
KB_MUST_CHECK kbundle_error *bundler_plan_entry(const struct bundler *bundler,
                                                const struct bundler_entry *entry,
                                                struct kb_plan *plan);

/* bundler_unbundle.c */
KB_MUST_CHECK kbundle_error *bundler_unbundle(const struct bundler *bundler);
KB_MUST_CHECK kbundle_error *bundler_list(const struct bundler *bundler);
KB_MUST_CHECK kbundle_error *bundler_check_section(const struct bundler *bundler);

#endif
