/*
 * Parsing one container: from its bytes to its entries, as they are stored.
 *
 * A format has one parser, which does not know who is asking. The walker makes an image of each
 * entry as it comes. The rewriter and the drop-in tools collect the entries themselves.
 */
#ifndef KB_FORMAT_PARSER_H
#define KB_FORMAT_PARSER_H

#include "bytes/cursor.h"
#include "model/place.h"

struct kb_entry {
    const char *id;          /* The label as it is stored, or NULL. */
    struct kb_range content; /* A payload, or further containers. It is decoded when it is held. */
    const void *details;     /* Whatever else the format stores of it. */
    /* A format that stores whole records gives the image, and needs no `describe`. */
    const kbundle_image *image;
    const struct kb_host_section *section; /* Where it lies, if the container is in a host. */
    size_t bundle;                         /* Among those of its container. */
    bool has_no_code;                      /* It makes no image. */
    bool may_be_anything;                  /* It need not be device code. */
    bool is_worth_decoding; /* Opening may look into the content although that is compressed. */
};

typedef KB_VECTOR(struct kb_entry) kb_entries;

/* The payloads that the tables of a host file lead to. No other reader takes these again. */
struct kb_claims {
    kb_addresses offsets; /* In the source, and in order. */
    bool is_complete;     /* No table was damaged. */
};

bool kb_claims_part_of(const struct kb_claims *claims, struct kb_range range);

struct kb_parser {
    struct kb_range bytes;  /* From the container's start to the end of what it is in; held. */
    struct kb_pool *pool;   /* For decoded sources, and for the limits. */
    struct kb_arena *arena; /* For what an image may keep, such as strings. */
    struct kb_host *host;   /* These two are for a format that is spread over a host file. */
    struct kb_claims *claims;
    const struct kb_cursor *nearby; /* One that has just read the start of the bytes, or NULL. */
    struct kb_arena *scratch;       /* For the details of entries. It has no limit of its own. */

    /* Takes the next entry. Those that were taken before an error stay. */
    kbundle_error *(*take)(struct kb_parser *parser, const struct kb_entry *entry);
    /* Takes damage that parsing can go on after, and gives NULL if it is to go on. It passes NULL
     * through. `section` is where the damage lies, or NULL. */
    kbundle_error *(*report)(struct kb_parser *parser, const struct kb_host_section *section,
                             kbundle_error *error);
    struct kb_container_facts facts; /* The parser fills these in as it learns them. */
};

void kb_note_spare(struct kb_parser *parser, struct kb_content spare);

/* Adds all entries of a container to `entries`, in the parser's arena. Any damage is an error. Of
 * the parser, only what comes before `scratch` is needed, and it receives the facts. */
KB_MUST_CHECK kbundle_error *kb_parse_entries(const struct kb_format *format,
                                              struct kb_parser *parser, kb_entries *entries);

#endif
