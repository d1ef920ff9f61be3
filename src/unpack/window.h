/*
 * A decoder keeps a window of its last output, of the size that the compressed stream asks for.
 * `zstd --long=31` asks for 2 GiB even if it packs a few bytes, and libarchive then refuses the
 * stream; liblzma allocates whatever xz asks. But no window need be larger than the content.
 * So the headers are changed on their way to the decoder, and ask for no more than a limit.
 */
#ifndef KB_UNPACK_WINDOW_H
#define KB_UNPACK_WINDOW_H

#include "bytes/cursor.h"
#include "unpack/packing.h"

struct kb_windows {
    enum kb_packing packing;
    struct kb_cursor cursor; /* It runs ahead of the decoder, from header to header. */
    unsigned xz_check_size;  /* Of the checksum that follows each block of this stream. */
    bool is_in_xz_stream;
    bool may_outgrow; /* A window was narrowed to KB_MAX_WINDOW, and the content may be larger. */
    /* These bytes stand in for the last header that was changed. */
    uint64_t patch_offset, patch_size;
    uint8_t patch[KB_MAX_PEEK];
};

/* The range's source must stay held. */
void kb_windows_init(struct kb_windows *windows, struct kb_range range, enum kb_packing packing);
/* Changes the headers in `data`, which was read at `offset`. The calls must go through the range
 * in order. Damage is left for the decoder to find. */
KB_MUST_CHECK kbundle_error *kb_narrow_windows(struct kb_windows *windows, uint64_t offset,
                                               char *data, size_t size);
/* Fails if a narrowed window may not have been enough to decode so many bytes. */
KB_MUST_CHECK kbundle_error *kb_check_windows(const struct kb_windows *windows, uint64_t decoded);

#endif
