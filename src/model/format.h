/*
 * The descriptor of a container format: everything that code outside the format's own directory
 * knows of it. Each is defined under src/format, and listed in format/table.c. The type stands
 * here because images point to theirs. A format leaves out whatever it has no use for.
 */
#ifndef KB_MODEL_FORMAT_H
#define KB_MODEL_FORMAT_H

#include "object/host.h"

struct kb_entry;
struct kb_findings;
struct kb_parser;
struct kb_rewrite;
struct kb_rewriter;
struct kb_summary;
struct kb_write;

enum kb_format_trait {
    /* How it is stored: */
    KB_FILLS_FILE = 1 << 0,      /* In a file of its own, not even zeros may follow it. */
    KB_IS_PACKED = 1 << 1,       /* Its readers take no padding between two containers. */
    KB_IS_OBJECT = 1 << 2,       /* It is written as a host object, so it is never embedded. */
    KB_SHARES_PAYLOADS = 1 << 3, /* Equal payloads are stored once, and it says who pays. */
    KB_CAN_COMPRESS = 1 << 4,
    KB_RECORDS_LEVEL = 1 << 5, /* It keeps its level of compression, and so does its spec. */
    /* What its labels mean: */
    KB_STATES_TARGET = 1 << 6,   /* The label is complete, so the payload is never asked. */
    KB_ID_NAMES_TARGET = 1 << 7, /* Users may select images by ID, such as compute_80. */
    KB_FEEDS_COMPILER = 1 << 8,  /* A label may name what the code is still to be compiled for. */
    /* What its bundles are: */
    KB_HOLDS_BUNDLES = 1 << 9,    /* One container keeps several bundles apart. */
    KB_SPANS_OBJECT = 1 << 10,    /* All such containers in one object make up one bundle. */
    KB_SPANS_SOURCES = 1 << 11,   /* The images of a bundle need not have the same kernels. */
    KB_REPEATS_TARGETS = 1 << 12, /* A bundle has many images for one target, even in containers. */
    /* What its runtime does: */
    KB_NEEDS_ENTRIES = 1 << 13,       /* It finds kernels only through the entries. */
    KB_NEEDS_LINKED_CODE = 1 << 14,   /* It loads no relocatable code object. */
    KB_TAKES_UNLINKED_CODE = 1 << 15, /* It compiles or links code as the program runs. */
    KB_KEEPS_LINK_INPUTS = 1 << 16,   /* The inputs of a device link stay beside its result. */
    /* The options of writing that only some formats take: */
    KB_TAKES_CCOB_VERSION = 1 << 17,
    KB_TAKES_LLVM_VERSION = 1 << 18,
};

/* The parts of an image's record that not every container has a place for. */
enum kb_field {
    KB_FIELD_VERSION = 1 << 0,
    KB_FIELD_COMPILE_OPTIONS = 1 << 1,
    KB_FIELD_LINK_OPTIONS = 1 << 2,
    KB_FIELD_MANIFEST = 1 << 3,
    KB_FIELD_ENTRIES = 1 << 4,
    KB_FIELD_PROPERTIES = 1 << 5,
    KB_FIELD_STRINGS = 1 << 6, /* The set KB_STRINGS_SET. */
    KB_FIELD_COMPILATION = 1 << 7,
    KB_FIELD_COHERENCE = 1 << 8,
    KB_FIELD_FORMAT = 1 << 9, /* Where the payload does not show it. */
    KB_ALL_FIELDS = (1 << 10) - 1,
};

/* A section of host files that belongs to a format. */
struct kb_section_use {
    const char *name;
    enum {
        KB_SECTION_OF_CONTAINERS, /* It holds containers back to back. */
        KB_SECTION_OF_REGISTERED, /* The same, and only the format's slots lead to them. */
        KB_SECTION_OF_UNLINKED,   /* The same, with the inputs of a device link. */
        KB_SECTION_OF_ENTRY,      /* It is one entry, whose ID follows `name`. */
        KB_SECTION_OF_POINTERS,   /* It lists payloads that lie elsewhere. */
        KB_SECTION_OF_SYMBOLS,    /* It tells of code that a device link puts into this format. */
    } kind;
    uint32_t elf_type; /* A section of this type counts whatever its name. */
};

struct kb_format {
    enum kbundle_container id;
    const char *name, *ending;
    unsigned traits; /* enum kb_format_trait */

    /* Finding it. A container starts with a magic, or is a whole file that `is_file` knows, or
     * is spread over a host file, or is the payload of an image that `wraps` knows. */
    const char *magics[2];
    bool (*is_file)(const struct kb_head *head);
    bool is_in_hosts;
    bool (*wraps)(const kbundle_image *image, const struct kb_head *payload);
    struct kb_section_use sections[2]; /* --embed uses the first. */

    /* Reading it. `parse` hands over each entry as it is stored, and `describe` fills in the rest
     * of an image that has the entry's ID and content. */
    kbundle_error *(*parse)(struct kb_parser *parser);
    kbundle_error *(*describe)(const struct kb_entry *entry, struct kb_arena *arena,
                               kbundle_image *image);

    /* Writing it from images. */
    kbundle_error *(*write)(struct kb_write *write, struct kb_plan *plan);
    enum kbundle_kind kind; /* The default for its images, if it has one. */
    unsigned fields;        /* enum kb_field: those that it holds. */
    uint32_t alignment;     /* When it is embedded. */

    /* Rewriting it. `finish_rewrites` gets all containers of a sequence, for work in parallel. */
    kbundle_error *(*rewrite)(struct kb_rewriter *rewriter, struct kb_rewrite *container);
    kbundle_error *(*finish_rewrites)(struct kb_rewriter *rewriter, struct kb_rewrite *containers,
                                      size_t count);
    bool (*must_stay_plain)(const kbundle_image *image);
    const char *why_fixed; /* Why it cannot be rewritten in a linked file. */

    /* The pointers through which a host hands containers to the runtime. */
    const char *runtime, *slot_section;
    kbundle_error *(*read_slots)(struct kb_host *host, const struct kb_host_section *section,
                                 kb_slots *slots);
    /* Gives the reason if the slots show that the containers were taken out of the file. */
    const char *(*why_absent)(const struct kb_head *slots);

    /* Verifying. `check_bundle` gets the bundles of this format. The others get the images of any
     * format, since what a runtime reads may travel in another container. */
    void (*check_bundle)(const kbundle_image *const *images, size_t count,
                         struct kb_findings *findings);
    /* Whether `check_image` applies. It then gets the payload with its kernels' arguments. */
    bool (*checks_image)(const kbundle_image *image);
    void (*check_image)(const kbundle_image *image, const kbundle_payload *payload,
                        struct kb_findings *findings);
    void (*check_file)(const kbundle_file *file, const kbundle_image *const *images,
                       const struct kb_summary *summaries, size_t count,
                       struct kb_findings *findings);

    /* The text that `write` gives that property by itself where the image lacks it, or NULL. */
    const char *(*implied_property)(struct kb_arena *arena, const kbundle_image *image,
                                    const char *set, const char *name);
};

#endif
