/*
 * A SYCL program hands all its device code to DPC++'s runtime as it starts, by passing a descriptor
 * to __sycl_register_lib(). The runtime looks each kernel up in the entries of the descriptor's
 * records, and builds the payload for the device at hand. A SYCL object is a host object that holds
 * nothing but descriptors and the calls that register them.
 *
 * None of the structures has a magic number. Ranges are pairs of pointers, both null if absent.
 *
 *   descriptor    sycl_device_binaries_struct: u16 version = 1, u16 count, ptr records, two nulls
 *   record        sycl_device_binary_struct: u16 version, u8 kind, u8 format, ptr target,
 *                 ptr compile options, ptr link options,
 *                 ranges: manifest (not in layout 3), payload, entries, property sets
 *   entry         ptr null, ptr name, 16 zero bytes
 *   property set  ptr name, range of properties
 *   property      ptr name, ptr value, u32 type, u64 size of the value (or, for type 1, the value)
 *
 * The code calls a record a binary, since an image's record is something else.
 */
#ifndef KB_FORMAT_SYCL_SYCL_H
#define KB_FORMAT_SYCL_SYCL_H

#include "format/rewrite/rewrite.h"
#include "format/sycl/compile_target.h"
#include "format/writer.h"

/* This section has a pointer and a size for each payload. The runtime does not use it. */
#define KB_SYCL_IMAGE_TABLE ".tgtimg"

#define KB_SYCL_REQUIREMENTS "SYCL/device requirements"
/* What a record has no place for: version, kind, format, triple and target. */
#define KB_SYCL_RECORD_SET KB_RESERVED_SETS "image"
#define KB_SYCL_DIGEST_SET KB_RESERVED_SETS "sha256"

enum {
    KB_SYCL_DESCRIPTOR_SIZE = 32,
    KB_SYCL_COUNT_OFFSET = 2, /* These three are of a descriptor. */
    KB_SYCL_RECORDS_OFFSET = 8,
    KB_SYCL_MAX_RECORDS = UINT16_MAX,
    KB_SYCL_ENTRY_SIZE = 32,
    KB_SYCL_SET_SIZE = 24,
    KB_SYCL_PROPERTY_SIZE = 32,
    KB_SYCL_PAYLOAD_ALIGNMENT = 16,
    KB_SYCL_KIND = 4,
    KB_SYCL_FORMAT_ZSTD = 4,
};

/* Each runtime reads records in one layout, whatever version they state. A layout is numbered by
 * the version that brought it. */
enum kb_sycl_layout {
    KB_SYCL_OLDEST = 1, /* It has neither link options nor property sets, and is only read. */
    KB_SYCL_WITH_MANIFEST = 2,
    KB_SYCL_WITHOUT_MANIFEST = 3,
};

static inline size_t kb_sycl_binary_size(enum kb_sycl_layout layout)
{
    return layout == KB_SYCL_OLDEST ? 72 : layout == KB_SYCL_WITH_MANIFEST ? 96 : 80;
}

extern const struct kb_format kb_sycl_object, kb_intel_image_table;
extern const struct kb_compressed_form kb_sycl_zstd;

/* Takes the records of all descriptors as one bundle, and claims their payloads. */
kbundle_error *kb_parse_sycl_descriptors(struct kb_parser *parser);
kbundle_error *kb_write_sycl_object(struct kb_write *write, struct kb_plan *plan);
kbundle_error *kb_rewrite_sycl_object(struct kb_rewriter *rewriter, struct kb_rewrite *container);
kbundle_error *kb_rewrite_linked_sycl(struct kb_rewriter *rewriter, struct kb_rewrite *container);
/* `entries` has only the old ones. */
KB_MUST_CHECK kbundle_error *kb_add_linked_sycl(struct kb_rewriter *rewriter,
                                                const struct kb_rewrite *container,
                                                const struct kb_edited_entries *entries);
/* Gives a hashed input's own sets, and those that say what its record cannot. Unless `rivals` is
 * NULL, the image is narrowed to its GPU where the runtime could not tell it from them. */
struct kb_properties kb_sycl_stored_properties(struct kb_arena *arena,
                                               const struct kb_sycl_rivals *rivals,
                                               const struct kb_input *input);

bool kb_has_sycl_properties(const kbundle_image *image);
void kb_check_sycl_properties(const kbundle_image *image, const kbundle_payload *payload,
                              struct kb_findings *findings);
void kb_check_sycl_images(const kbundle_file *file, const kbundle_image *const *images,
                          const struct kb_summary *summaries, size_t count,
                          struct kb_findings *findings);

/* The strings that have been read. Records share them, so each is copied once. */
struct kb_sycl_strings {
    struct kb_arena *arena; /* for the strings, and for all else that a record needs */
    struct kb_map by_address;
    kb_names texts;
};

/* Where a record and its parts are in the program's memory. These are the details of its entry. */
struct kb_sycl_site {
    uint64_t descriptor, record;
    enum kb_sycl_layout layout;
    /* Reading the record fills in the rest. */
    unsigned format;
    bool can_compress;
    uint64_t payload_slots; /* The pointers to the payload's start and end are here. */
    uint64_t digest;        /* It is 0 unless kbundle has stored the payload's SHA-256. */
};

static inline const struct kb_sycl_site *kb_site_of(const struct kb_edited_entry *entry)
{
    return entry->stored.details;
}

/* Gives the number of the first entry after `first` that another descriptor has, or the count. */
static inline size_t kb_end_of_descriptor(const struct kb_edited_entries *entries, size_t first)
{
    const struct kb_edited_entry *list = entries->list.items;
    size_t end = first;
    while (end < entries->list.count &&
           kb_site_of(&list[end])->descriptor == kb_site_of(&list[first])->descriptor)
        end++;
    return end;
}

bool kb_is_sycl_binary(uint64_t first_word);
/* Reads all of the record but its label. */
KB_MUST_CHECK kbundle_error *kb_read_sycl_binary(struct kb_host *host, struct kb_sycl_site *site,
                                                 struct kb_sycl_strings *strings,
                                                 kbundle_image *image);

/* The record's target string, which names only the architecture. */
const char *kb_sycl_target_string(const kbundle_image *image);
/* Sets triple, target and the rest from `image->id` and the property sets. */
void kb_sycl_read_label(struct kb_arena *arena, kbundle_image *image);

/*
 * The runtime takes SPIR-V and bitcode under one target for equals, and picks either. On bitcode
 * it ignores specialization constants without a word.
 */
struct kb_sycl_hazards {
    struct kb_arena *arena;
    struct kb_map spirv_entries;
};

/* Every image is noted before the first is asked about. */
void kb_sycl_note_image(struct kb_sycl_hazards *hazards, const kbundle_image *image,
                        const struct kb_summary *summary);
bool kb_sycl_is_in_spirv_too(struct kb_sycl_hazards *hazards, const kbundle_image *image,
                             const char *entry);
void kb_sycl_check_hazards(struct kb_sycl_hazards *hazards, const kbundle_image *image,
                           const struct kb_summary *summary, struct kb_findings *findings);

#endif
