/*
 * NVIDIA's fatbin: magic, u16 version, u16 header size, u64 size of the entries that follow.
 * Each entry is a header of at least 64 bytes and a payload that is padded to 8. NVIDIA does not
 * publish the layout; it is as CUDA 13's tools and libraries have it.
 */
#ifndef KB_FORMAT_FATBIN_FATBIN_H
#define KB_FORMAT_FATBIN_FATBIN_H

#include "bytes/cursor.h"
#include "format/walk.h"

#define KB_FATBIN_MAGIC "\x50\xed\x55\xba"

enum {
    KB_FATBIN_HEADER_SIZE = 16,
    KB_FATBIN_ENTRY_SIZE = 64, /* the fixed part of an entry's header */
};

enum kb_fatbin_kind {
    KB_FATBIN_PTX = 1,
    KB_FATBIN_CUBIN = 2,
    KB_FATBIN_NVVM = 8,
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

struct kb_fatbin_entry {
    uint64_t start, header_size, stored_size, decoded_size, flags, key;
    uint32_t kind, compressed_size, options, architecture, name, name_size;
};

/* Reads the header at the cursor, and checks that the entry ends before the cursor's limit. */
KB_MUST_CHECK kbundle_error *kb_read_fatbin_entry(struct kb_cursor *cursor,
                                                  struct kb_fatbin_entry *entry);

#endif
