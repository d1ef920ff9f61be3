/*
 * A descriptor holds all that code outside a container format's directory knows of that format, so
 * that adding one changes little else. Each is defined under src/format, and listed in
 * format/table.c. The type is here because images point to their container's descriptor. A format
 * leaves out the members that it has no use for.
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
struct kb_use_limits;
struct kb_write;

enum kb_format_trait {
    /* How it is stored: */
    KB_FILLS_FILE = 1 << 0,      /* As a file of its own, nothing may follow it, not even zeros. */
    KB_IS_PACKED = 1 << 1,       /* Its vendor's tools allow no padding between two containers. */
    KB_IS_OBJECT = 1 << 2,       /* It is written as a host object, so it is never embedded. */
    KB_SHARES_PAYLOADS = 1 << 3, /* Equal payloads share bytes, so its parser sets stored_size. */
    KB_CAN_COMPRESS = 1 << 4,
    KB_RECORDS_LEVEL = 1 << 5, /* It stores its compression level, and so does its spec. */
    /* What its labels, the triple and target that it states for an image, mean: */
    KB_STATES_TARGET = 1 << 6,   /* A label is complete without a look at the payload. */
    KB_ID_NAMES_TARGET = 1 << 7, /* Users may select images by ID, such as compute_80. */
    KB_FEEDS_COMPILER = 1 << 8,  /* A label may name the target of a later compilation. */
    /* What its bundles are: */
    KB_HOLDS_BUNDLES = 1 << 9,    /* One container keeps several bundles apart. */
    KB_SPANS_OBJECT = 1 << 10,    /* All such containers in one object make up one bundle. */
    KB_SPANS_SOURCES = 1 << 11,   /* The images of a bundle need not have the same kernels. */
    KB_REPEATS_TARGETS = 1 << 12, /* Bundles in it may have several images for one target. */
    /* What its runtime does: */
    KB_NEEDS_ENTRIES = 1 << 13,       /* It finds only kernels that an image's entries name. */
    KB_NEEDS_LINKED_CODE = 1 << 14,   /* It loads no relocatable code object. */
    KB_TAKES_UNLINKED_CODE = 1 << 15, /* It compiles or links code as the program runs. */
    KB_KEEPS_LINK_INPUTS = 1 << 16,   /* The inputs of a device link stay beside its result. */
    KB_IGNORES_BLANKS = 1 << 17, /* It never misses the code of a bundle that defines nothing. */
    /* Which of the options for writing it accepts: */
    KB_TAKES_CCOB_VERSION = 1 << 18,
    KB_TAKES_LLVM_VERSION = 1 << 19,
    KB_TAKES_SYCL_RECORD = 1 << 20,
    /* It is an object that supplies what host objects lack, and goes by its images' symbols. */
    KB_COMPLETES_HOST = 1 << 21,
    /* A release has a file for each family of GPUs. Images with one ID are alternatives in all. */
    KB_SPANS_FILES = 1 << 22,
};

/* These are the parts of an image's record that only some formats can store. */
enum kb_field {
    KB_FIELD_VERSION = 1 << 0,
    KB_FIELD_COMPILE_OPTIONS = 1 << 1,
    KB_FIELD_LINK_OPTIONS = 1 << 2,
    KB_FIELD_MANIFEST = 1 << 3,
    KB_FIELD_ENTRIES = 1 << 4,
    KB_FIELD_PROPERTIES = 1 << 5,
    KB_FIELD_STRINGS = 1 << 6, /* This is the property set KB_STRINGS_SET. */
    KB_FIELD_COMPILATION = 1 << 7,
    KB_FIELD_COHERENCE = 1 << 8,
    KB_FIELD_FORMAT = 1 << 9, /* This is the format "unknown", which no payload shows. */
    KB_FIELD_NAME = 1 << 10,
    KB_ALL_FIELDS = (1 << 11) - 1,
};

/* Names a section of host files in which a format keeps something, and says what. */
struct kb_section_use {
    const char *name;
    enum {
        KB_SECTION_OF_CONTAINERS, /* It holds containers back to back. */
        KB_SECTION_OF_REGISTERED, /* It holds containers that only slots point to. */
        KB_SECTION_OF_UNLINKED,   /* It holds containers that await a device link. */
        KB_SECTION_OF_ENTRY,      /* It is one entry, whose ID follows `name`. */
        KB_SECTION_OF_POINTERS,   /* It lists payloads that lie elsewhere. */
        KB_SECTION_OF_SYMBOLS,    /* Its symbols tell of code that awaits a device link. */
    } kind;
    uint32_t elf_type; /* A section of this type counts whatever its name. */
};

/* A form of compression that not every runtime reads. */
struct kb_compressed_form {
    const char *name, *runtimes;
    /* The runtime's library, without "lib" or an ending, and the first major versions of it that
     * may and that do read it. */
    const char *library;
    unsigned possible_from, certain_from;
};

typedef KB_VECTOR(struct kb_compressed_form) kb_compressed_forms;

struct kb_format {
    enum kbundle_container id;
    const char *name, *ending; /* An output with that ending gets this format. It may be NULL. */
    unsigned traits;           /* These are bits of enum kb_format_trait. */

    /* Finding it. A container starts with one of the `magics`, or is a whole file that `is_file`
     * recognizes, or is spread over a host file, or is a payload that `wraps` recognizes. */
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
    enum kbundle_kind kind; /* Its images get this kind by default. */
    unsigned fields;        /* It can store these bits of enum kb_field. */
    uint32_t alignment;     /* An embedded container starts at a multiple of this. */

    /* Rewriting it. `finish_rewrites` then gets all the containers that lie back to back, so that
     * it can compress them in parallel. `must_stay_plain` forbids compressing an image. */
    kbundle_error *(*rewrite)(struct kb_rewriter *rewriter, struct kb_rewrite *container);
    kbundle_error *(*finish_rewrites)(struct kb_rewriter *rewriter, struct kb_rewrite *containers,
                                      size_t count);
    bool (*must_stay_plain)(const kbundle_image *image);

    /* Notes why the runtime would not hand the image to every device that could run it. */
    void (*limit_use)(const kbundle_image *image, struct kb_use_limits *limits);

    /* Slots are the pointers through which a host program hands its containers to `runtime`. They
     * lie in `slot_section`, and must follow when a container moves. */
    const char *runtime, *slot_section;
    uint32_t slot_magic;
    uint32_t link_slot_version; /* A slot of this version leads to the result of a device link. */
    /* Sets `*reason`, in the host's arena, if the slots show that the containers were taken out,
     * and `*name` if an archive has them under that. */
    kbundle_error *(*why_absent)(struct kb_host *host, struct kb_range slots, const char **reason,
                                 const char **name);
    /* Gives NULL if every version of the runtime reads the image as it is stored. */
    const struct kb_compressed_form *(*compressed_form)(const kbundle_image *image);

    /* Verifying. `check_bundle` gets the bundles of this format. The others get the images of any
     * format, since what a runtime reads may travel in another container. */
    void (*check_bundle)(const kbundle_image *const *images, size_t count,
                         struct kb_findings *findings);
    /* If this is true, `check_image` gets the payload, read with its kernels' arguments. */
    bool (*checks_image)(const kbundle_image *image);
    void (*check_image)(const kbundle_image *image, const kbundle_payload *payload,
                        struct kb_findings *findings);
    void (*check_file)(const kbundle_file *file, const kbundle_image *const *images,
                       const struct kb_summary *summaries, size_t count,
                       struct kb_findings *findings);

    /* Gives the text of a property that `write` adds by itself to an image that lacks it, or NULL.
     * diff does not count such a property as a change. */
    const char *(*implied_property)(struct kb_arena *arena, const kbundle_image *image,
                                    const char *set, const char *name);
};

#endif
