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

enum {
    KB_FATBIN_HEADER_SIZE = 16,
    KB_FATBIN_ENTRY_SIZE = 64, /* The fixed part of an entry's header. */
};

/* The numbers in an entry's header: the offset of each, and then its size. */
#define KB_FATBIN_KIND 0, 2
#define KB_FATBIN_ENTRY_HEADER_SIZE 4, 4
#define KB_FATBIN_STORED_SIZE 8, 8
#define KB_FATBIN_COMPRESSED_SIZE 16, 4
#define KB_FATBIN_OPTIONS 20, 4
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
    KB_FATBIN_OLD_COMPRESSION = 0x1000,
    KB_FATBIN_LZ4 = 0x2000,
    KB_FATBIN_ZSTD = 0x8000,
    KB_FATBIN_OPAQUE = 0x10000,
    KB_FATBIN_SUFFIX_A = 0x100000,
    KB_FATBIN_SUFFIX_F = 0x200000,
};

/* The details of an entry. */
struct kb_fatbin_entry {
    uint8_t fixed[KB_FATBIN_ENTRY_SIZE];
    struct kb_range header, stored;
    const char *name, *options; /* Either may be NULL. */
    bool is_opaque;
};

static inline uint64_t kb_fatbin_get(const struct kb_fatbin_entry *entry, size_t offset,
                                     size_t size)
{
    return kb_load_le(entry->fixed + offset, size);
}

static inline void kb_fatbin_set(struct kb_fatbin_entry *entry, size_t offset, size_t size,
                                 uint64_t value)
{
    kb_store_le(entry->fixed + offset, size, value);
}

const struct kb_compressed_form *kb_fatbin_form(const kbundle_image *image);
kbundle_error *kb_rewrite_fatbin(struct kb_rewriter *rewriter, struct kb_rewrite *container);

#endif
