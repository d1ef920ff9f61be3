/*
 * NVIDIA's fatbin holds the code of one CUDA source file for several GPUs, as cubins and PTX. The
 * program hands it to the driver, which picks an entry.
 *
 *   header  magic, u16 version, u16 header size, u64 size of the entries that follow
 *   entry   a header of at least 64 bytes, and a payload that is padded to 8
 *
 * NVIDIA does not publish the layout; it is as CUDA 13's tools and libraries have it.
 */
#ifndef KB_FORMAT_FATBIN_FATBIN_H
#define KB_FORMAT_FATBIN_FATBIN_H

#include "format/rewrite/rewrite.h"
#include "format/writer.h"

#define KB_FATBIN_MAGIC "\x50\xed\x55\xba"

/* This property of an image is the name of its source file, which a debugger looks for. */
#define KB_FATBIN_SET "CUDA/fatbin"
#define KB_FATBIN_IDENTIFIER "identifier"

enum {
    KB_FATBIN_VERSION = 1,
    KB_FATBIN_ALIGNMENT = 8,
    KB_FATBIN_HEADER_SIZE = 16,
    KB_FATBIN_ENTRY_SIZE = 64, /* The fixed part of an entry's header. */
};

/* The numbers in an entry's header: the offset of each, and then its size. */
#define KB_FATBIN_KIND 0, 2
#define KB_FATBIN_ENTRY_VERSION 2, 2
#define KB_FATBIN_ENTRY_HEADER_SIZE 4, 4
#define KB_FATBIN_STORED_SIZE 8, 8
#define KB_FATBIN_COMPRESSED_SIZE 16, 4
#define KB_FATBIN_OPTIONS 20, 4
#define KB_FATBIN_CODE_MINOR 24, 2
#define KB_FATBIN_CODE_MAJOR 26, 2
#define KB_FATBIN_ARCHITECTURE 28, 4
#define KB_FATBIN_NAME 32, 4
#define KB_FATBIN_NAME_SIZE 36, 4
#define KB_FATBIN_FLAGS 40, 8
#define KB_FATBIN_KEY 48, 8
#define KB_FATBIN_DECODED_SIZE 56, 8

enum kb_fatbin_kind {
    KB_FATBIN_PTX = 1,
    KB_FATBIN_CUBIN = 2,
    KB_FATBIN_NVVM = 8,
    KB_FATBIN_TILE_IR = 128,
};

enum kb_fatbin_flag {
    KB_FATBIN_64_BIT = 0x1,
    KB_FATBIN_DEBUG = 0x2,
    KB_FATBIN_LINUX = 0x10,
    KB_FATBIN_WINDOWS = 0x40,
    KB_FATBIN_OLD_COMPRESSION = 0x1000,
    KB_FATBIN_LZ4 = 0x2000,
    KB_FATBIN_ZSTD = 0x8000,
    KB_FATBIN_OPAQUE = 0x10000,
    KB_FATBIN_SUFFIX_A = 0x100000,
    KB_FATBIN_SUFFIX_F = 0x200000,
    KB_FATBIN_HAS_ATTRIBUTES = 0x1000000,
};

/* The details of an entry. */
struct kb_fatbin_entry {
    uint8_t fixed[KB_FATBIN_ENTRY_SIZE];
    struct kb_range header, stored;
    const char *name, *options; /* Either may be NULL. */
};

static inline uint64_t kb_fatbin_get(const uint8_t *fixed, size_t offset, size_t size)
{
    return kb_load_le(fixed + offset, size);
}

static inline void kb_fatbin_set(uint8_t *fixed, size_t offset, size_t size, uint64_t value)
{
    kb_store_le(fixed + offset, size, value);
}

/* Only NVIDIA's tools can decode such a payload. */
static inline bool kb_fatbin_is_opaque(const uint8_t *fixed)
{
    uint64_t flags = kb_fatbin_get(fixed, KB_FATBIN_FLAGS);
    return (flags & (KB_FATBIN_OPAQUE | KB_FATBIN_OLD_COMPRESSION)) ||
           kb_fatbin_get(fixed, KB_FATBIN_KEY);
}

/* What nvcc's -code option calls the entry: sm_90a, compute_80 or lto_80. */
const char *kb_fatbin_id(struct kb_arena *arena, const uint8_t *fixed);

/* An entry that is to be written. */
struct kb_fatbin_output {
    uint8_t fixed[KB_FATBIN_ENTRY_SIZE];
    struct kb_plan strings;      /* This is the rest of the header. */
    struct kb_plan code, stored; /* The payload, as it is loaded and as the fatbin has it. */
    bool tries_compression;
    bool is_recoded; /* It is no longer stored as it was. */
};

typedef KB_VECTOR(struct kb_fatbin_output) kb_fatbin_outputs;

/* Gives a cubin or PTX the header that NVIDIA's fatbinary would. `system` is the flag of the host's
 * operating system. The entry is yet to be stored. */
KB_MUST_CHECK kbundle_error *kb_make_fatbin_entry(struct kb_arena *arena,
                                                  const struct kb_input *input, uint64_t system,
                                                  struct kb_fatbin_output *entry);
/* The copy is stored like the entry, whatever `code` is, until one of the next two changes it. */
struct kb_fatbin_output kb_fatbin_copy(struct kb_arena *arena, const struct kb_fatbin_entry *entry,
                                       struct kb_range code);
void kb_fatbin_store_plain(struct kb_fatbin_output *entry);
/* Compresses the entries that try it, where that takes less room than they take now. */
KB_MUST_CHECK kbundle_error *kb_compress_fatbin(struct kb_pool *pool, kb_fatbin_outputs *entries,
                                                unsigned level);
/* Appends the entries to `body`. Their arena may be freed afterwards. */
void kb_emit_fatbin_entries(const kb_fatbin_outputs *entries, struct kb_plan *body);
void kb_emit_fatbin(const struct kb_plan *body, struct kb_plan *plan);

extern const struct kb_format kb_fatbin;

const struct kb_compressed_form *kb_fatbin_form(const kbundle_image *image);
kbundle_error *kb_write_fatbin(struct kb_write *write, struct kb_plan *plan);
kbundle_error *kb_rewrite_fatbin(struct kb_rewriter *rewriter, struct kb_rewrite *container);

#endif
