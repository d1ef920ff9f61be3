/* Static archives: GNU, BSD and thin. libelf reads only the first, and misses truncation. */
#ifndef KB_OBJECT_ARCHIVE_H
#define KB_OBJECT_ARCHIVE_H

#include "bytes/source.h"

#define KB_ARCHIVE_MAGIC "!<arch>\n"
#define KB_THIN_ARCHIVE_MAGIC "!<thin>\n"

struct kb_member {
    const char *name;       /* NULL after the last member; in a thin archive, a path */
    struct kb_range bytes;  /* none in a thin archive */
    uint64_t header_offset; /* by which the symbol index knows it */
};

struct kb_archive {
    struct kb_range range;
    struct kb_arena arena; /* for names */
    bool is_thin;
    uint64_t position;
    struct kb_range index; /* these three are known once the first member has been read */
    size_t index_width;    /* of its numbers; 0 if there is no index */
    bool has_bsd_index;
    uint64_t last_indexed; /* the furthest member that the symbol index points to */
    char *long_names;
    uint64_t long_names_size;
};

/* Declares an archive that is closed when its scope ends. */
#define KB_ARCHIVE(name) KB_CLEANUP(kb_archive_close) struct kb_archive name = {0}

static inline bool kb_starts_archive(const struct kb_head *head)
{
    return KB_HEAD_IS(head, KB_ARCHIVE_MAGIC) || KB_HEAD_IS(head, KB_THIN_ARCHIVE_MAGIC);
}

/* The range must start with one of the magics, and its source must be held. */
KB_MUST_CHECK kbundle_error *kb_archive_open(struct kb_archive *archive, struct kb_range range);
KB_MUST_CHECK kbundle_error *kb_archive_next(struct kb_archive *archive, struct kb_member *member);
/* Gives a member of a thin archive the bytes of the file that it names, as a source of `pool`. */
KB_MUST_CHECK kbundle_error *kb_archive_fetch(struct kb_archive *archive, struct kb_pool *pool,
                                              struct kb_member *member);
void kb_archive_close(struct kb_archive *archive);

struct kb_archive_symbol {
    uint64_t header_offset; /* of the member that defines it */
    const char *name;
};

/* Loads the symbol index, in its own order, into the archive's arena. */
KB_MUST_CHECK kbundle_error *kb_archive_symbols(struct kb_archive *archive,
                                                struct kb_archive_symbol **symbols, size_t *count);

#endif
