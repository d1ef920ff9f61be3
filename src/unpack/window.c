#include "unpack/window.h"

#include <zlib.h>
#include <zstd.h>

#include "bytes/decode.h"

enum {
    XZ_CODE_OF_MAX_WINDOW = 2 * (KB_MAX_WINDOW_LOG - 12), /* xz calls the window a dictionary. */
    XZ_LAST_DICTIONARY_CODE = 40,
    XZ_FILTER_LZMA2 = 0x21,
    XZ_FOOTER_SIZE = 12,
    CRC_SIZE = 4,
    ZSTD_RLE_BLOCK = 1,
};

/* Ends the walk, since no more headers follow, or none can be found. */
static kbundle_error *skip_rest(struct kb_windows *windows)
{
    kb_skip(&windows->cursor, kb_left(&windows->cursor));
    return NULL;
}

static kbundle_error *too_wide(const struct kb_windows *windows)
{
    return kb_fail(KBUNDLE_ERROR_LIMIT, windows->cursor.range, KBUNDLE_NO_OFFSET,
                   "both its contents and the window of its compression are over the limit of "
                   "%" PRIu64 " MiB; decompress it first",
                   KB_MAX_WINDOW / KB_MIB);
}

/* Moves past the blocks of a frame, and gives the most that they can decode to. */
static uint64_t skip_zstd_blocks(struct kb_cursor *cursor)
{
    uint64_t most = 0;
    for (bool is_last = false; !is_last && kb_left(cursor); most += ZSTD_BLOCKSIZE_MAX) {
        uint64_t header = kb_le(cursor, 3);
        is_last = header & 1;
        kb_skip(cursor, (header >> 1 & 3) == ZSTD_RLE_BLOCK ? 1 : header >> 3);
    }
    return most;
}

static kbundle_error *pass_zstd_frame(struct kb_windows *windows)
{
    static const uint8_t id_sizes[] = {0, 1, 2, 4}, content_size_sizes[] = {0, 2, 4, 8};
    struct kb_cursor *cursor = &windows->cursor;
    uint64_t start = cursor->position;
    uint32_t magic = kb_u32(cursor);
    if ((magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
        kb_skip(cursor, kb_u32(cursor));
        return NULL;
    }
    if (magic != ZSTD_MAGICNUMBER)
        return skip_rest(windows);
    /* A frame of a single segment states no window, since that is its whole content. */
    unsigned flags = kb_u8(cursor);
    bool is_single_segment = flags & KB_ZSTD_SINGLE_SEGMENT, has_checksum = flags & 4;
    windows->patch[0] = is_single_segment ? 0 : kb_u8(cursor);
    kb_skip(cursor, id_sizes[flags & 3]);
    uint64_t declared = kb_le(cursor, kb_max(content_size_sizes[flags >> 6], is_single_segment));
    uint64_t most = skip_zstd_blocks(cursor);
    kb_skip(cursor, has_checksum ? CRC_SIZE : 0);
    bool is_narrowed = kb_narrow_zstd_window(&windows->patch[0]);
    if ((is_narrowed || is_single_segment) && declared > KB_MAX_WINDOW)
        return too_wide(windows);
    windows->patch_offset = start + KB_ZSTD_WINDOW_OFFSET;
    windows->patch_size = is_narrowed;
    windows->may_outgrow |= is_narrowed && !declared && most > KB_MAX_WINDOW;
    return NULL;
}

static uint64_t read_xz_number(struct kb_cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0, byte = 0x80; (byte & 0x80) && shift < 63; shift += 7) {
        byte = kb_u8(cursor);
        number |= (uint64_t)(byte & 0x7f) << shift;
    }
    return number;
}

/* Moves past the padding to a multiple of 4 bytes, and `size` bytes after it. */
static void skip_xz_ending(struct kb_cursor *cursor, uint64_t size)
{
    kb_skip(cursor, -cursor->position % 4 + size);
}

/* Moves past the LZMA2 chunks of a block, and gives what they decode to. */
static uint64_t skip_xz_chunks(struct kb_cursor *cursor)
{
    uint64_t total = 0;
    for (uint64_t control; (control = kb_u8(cursor)) != 0;) {
        bool is_compressed = control >= 0x80, has_settings = control >= 0xc0;
        uint64_t size = (is_compressed ? (control & 0x1f) << 16 : 0) + kb_be(cursor, 2) + 1;
        kb_skip(cursor, is_compressed ? kb_be(cursor, 2) + 1 + has_settings : size);
        total += size;
    }
    return total;
}

/* A block's header has flags, the sizes that they announce, and filters. The last filter is LZMA2,
 * whose one byte of settings is the size of the dictionary. Gives that byte's position, or 0. */
static uint64_t find_xz_dictionary(struct kb_cursor *cursor)
{
    unsigned flags = kb_u8(cursor);
    for (unsigned bit = 0x40; bit <= 0x80; bit *= 2) {
        if (flags & bit)
            read_xz_number(cursor);
    }
    uint64_t filter = 0, size = 0;
    for (unsigned i = 0; i <= (flags & 3); i++) {
        filter = read_xz_number(cursor);
        size = read_xz_number(cursor);
        kb_skip(cursor, size);
    }
    return filter == XZ_FILTER_LZMA2 && size == 1 && !cursor->failed ? cursor->position - 1 : 0;
}

/* The cursor is after the first byte of the header, which gave its size. */
static kbundle_error *pass_xz_block(struct kb_windows *windows, unsigned header_size)
{
    struct kb_cursor *cursor = &windows->cursor;
    uint64_t start = cursor->position - 1, dictionary = find_xz_dictionary(cursor);
    uint8_t *header = windows->patch;
    unsigned checked_size = header_size - CRC_SIZE;
    kb_seek(cursor, start);
    kb_read(cursor, header, header_size);
    if (dictionary - start >= checked_size ||
        crc32(0, header, checked_size) != kb_load_le(header + checked_size, CRC_SIZE))
        return skip_rest(windows);
    uint64_t content_size = skip_xz_chunks(cursor);
    skip_xz_ending(cursor, windows->xz_check_size);
    uint8_t *code = &header[dictionary - start];
    /* liblzma takes any dictionary, so a block that can fill a larger one keeps it. */
    if (*code <= XZ_CODE_OF_MAX_WINDOW || *code > XZ_LAST_DICTIONARY_CODE ||
        content_size > KB_MAX_WINDOW)
        return NULL;
    *code = XZ_CODE_OF_MAX_WINDOW;
    kb_store_le(header + checked_size, CRC_SIZE, crc32(0, header, checked_size));
    windows->patch_offset = start;
    windows->patch_size = header_size;
    return NULL;
}

/* An xz file is streams with zeros between them: a header, blocks, an index and a footer. */
static kbundle_error *pass_xz_part(struct kb_windows *windows)
{
    struct kb_cursor *cursor = &windows->cursor;
    if (!windows->is_in_xz_stream) {
        char magic[sizeof KB_XZ_MAGIC - 1];
        kb_skip_zeros(cursor);
        kb_read(cursor, magic, sizeof magic);
        unsigned check = kb_be(cursor, 2) & 15;
        kb_skip(cursor, CRC_SIZE);
        windows->xz_check_size = check ? 4U << (check - 1) / 3 : 0;
        windows->is_in_xz_stream = true;
        return memcmp(magic, KB_XZ_MAGIC, sizeof magic) == 0 ? NULL : skip_rest(windows);
    }
    unsigned first = kb_u8(cursor);
    if (first)
        return pass_xz_block(windows, 4 * (first + 1));
    for (uint64_t numbers = 2 * read_xz_number(cursor); numbers && kb_left(cursor); numbers--)
        read_xz_number(cursor);
    skip_xz_ending(cursor, CRC_SIZE + XZ_FOOTER_SIZE);
    windows->is_in_xz_stream = false;
    return NULL;
}

/* LZMA has one header: a byte of settings, the size of the dictionary, and that of the content if
 * it is known. libarchive knows the format only if the dictionary is a modest power of two. */
static kbundle_error *pass_lzma_file(struct kb_windows *windows)
{
    struct kb_cursor *cursor = &windows->cursor;
    kb_skip(cursor, 1);
    uint64_t asked = kb_u32(cursor), declared = kb_u64(cursor), given = 4 * KB_KIB;
    while (given < asked && given < KB_MAX_WINDOW)
        given *= 2;
    windows->may_outgrow = given < asked;
    if (windows->may_outgrow && declared > KB_MAX_WINDOW && declared != UINT64_MAX)
        return too_wide(windows);
    windows->patch_offset = 1;
    windows->patch_size = 4;
    kb_store_le(windows->patch, 4, given);
    return skip_rest(windows);
}

void kb_windows_init(struct kb_windows *windows, struct kb_range range, enum kb_packing packing)
{
    *windows = (struct kb_windows){.packing = packing};
    kb_cursor_init(&windows->cursor, range);
}

kbundle_error *kb_narrow_windows(struct kb_windows *windows, uint64_t offset, char *data,
                                 size_t size)
{
    for (;;) {
        uint64_t start = kb_max(windows->patch_offset, offset),
                 end = kb_min(windows->patch_offset + windows->patch_size, offset + size);
        if (start < end)
            memcpy(data + (start - offset), windows->patch + (start - windows->patch_offset),
                   end - start);
        if (!kb_left(&windows->cursor) || windows->cursor.position >= offset + size)
            return NULL;
        windows->patch_size = 0;
        KB_TRY(windows->packing == KB_PACKING_ZSTD   ? pass_zstd_frame(windows)
               : windows->packing == KB_PACKING_XZ   ? pass_xz_part(windows)
               : windows->packing == KB_PACKING_LZMA ? pass_lzma_file(windows)
                                                     : skip_rest(windows));
    }
}

kbundle_error *kb_check_windows(const struct kb_windows *windows, uint64_t decoded)
{
    return windows->may_outgrow && decoded > KB_MAX_WINDOW ? too_wide(windows) : NULL;
}
