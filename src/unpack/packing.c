#include "unpack/packing.h"

#include <endian.h>
#include <zstd.h>

#include "object/archive.h"
#include "unpack/zip.h"

#define MAGIC(offset, text) offset, sizeof(text) - 1, text

enum {
    TAR_HEADER_SIZE = 512,
    TAR_CHECKSUM_AT = 148,
    TAR_CHECKSUM_SIZE = 8,
    TAR_RECORD_SIZE = 20 * TAR_HEADER_SIZE,
};

/* A tar archive from before POSIX has no magic, but the checksum of its first header tells it. */
static bool is_old_tar(const char header[TAR_HEADER_SIZE])
{
    char digits[TAR_CHECKSUM_SIZE + 1] = {0};
    memcpy(digits, header + TAR_CHECKSUM_AT, TAR_CHECKSUM_SIZE);
    unsigned long stated = strtoul(digits, NULL, 8), sum = 0;
    for (size_t i = 0; stated && i < TAR_HEADER_SIZE; i++)
        sum += i - TAR_CHECKSUM_AT < TAR_CHECKSUM_SIZE ? ' ' : (unsigned char)header[i];
    return stated && sum == stated;
}

/* An archive without members is two blocks of zeros, which most writers fill up to a record. */
static bool is_empty_tar(const char header[TAR_HEADER_SIZE], struct kb_range range)
{
    static const char zeros[TAR_HEADER_SIZE];
    return kb_ends_with(range.source->name, ".tar") && memcmp(header, zeros, sizeof zeros) == 0 &&
           (range.size == 2 * sizeof zeros || range.size == TAR_RECORD_SIZE);
}

/* LZMA has no magic either, only its usual settings, and mostly the mark for an unknown size. */
static bool is_lzma(const char *start, const char *name)
{
    return memcmp(start, "\x5d\0\0", 3) == 0 && start[13] == 0 &&
           (kb_load_le(start + 5, 8) == UINT64_MAX || kb_ends_with(name, ".lzma") ||
            kb_ends_with(name, ".tlz"));
}

kbundle_error *kb_packing_of(struct kb_range range, enum kb_packing *packing)
{
    static const struct {
        size_t offset, size;
        const char *magic;
        enum kb_packing packing;
    } magics[] = {
        {MAGIC(0, KB_ZIP_MEMBER_MAGIC), KB_PACKING_ZIP},
        {MAGIC(0, KB_ZIP_END_MAGIC), KB_PACKING_ZIP},
        {MAGIC(0, KB_ARCHIVE_MAGIC "debian-binary"), KB_PACKING_DEB},
        {MAGIC(0, "\xed\xab\xee\xdb"), KB_PACKING_RPM},
        {MAGIC(0, "\x1f\x8b\x08"), KB_PACKING_GZIP},
        {MAGIC(4, "1AY&SY"), KB_PACKING_BZIP2},
        {MAGIC(0, KB_XZ_MAGIC), KB_PACKING_XZ},
        {MAGIC(0, "\x28\xb5\x2f\xfd"), KB_PACKING_ZSTD},
        {MAGIC(0, "\x50\x2a\x4d\x18"), KB_PACKING_ZSTD}, /* as pzstd starts */
        {MAGIC(0, "\x04\x22\x4d\x18"), KB_PACKING_LZ4},
        {MAGIC(0, "LZIP\1"), KB_PACKING_LZIP},
        {MAGIC(0, "\x1f\x9d\x90"), KB_PACKING_COMPRESS},
        {MAGIC(257, "ustar\00000"), KB_PACKING_TAR}, /* a NUL, then the version 00 */
        {MAGIC(257, "ustar  \0"), KB_PACKING_TAR},
    };
    char start[TAR_HEADER_SIZE] = {0};
    size_t size = kb_min(range.size, sizeof start);
    *packing = KB_NOT_PACKED;
    KB_TRY(kb_range_read(range, 0, start, size));
    for (size_t i = 0; i < KB_COUNT(magics) && !*packing; i++) {
        if (kb_fits(magics[i].offset, magics[i].size, size) &&
            memcmp(start + magics[i].offset, magics[i].magic, magics[i].size) == 0)
            *packing = magics[i].packing;
    }
    if (*packing || size == 0)
        return NULL;
    const char *name = range.source->name;
    if (is_old_tar(start) || is_empty_tar(start, range)) {
        *packing = KB_PACKING_TAR;
    } else if (is_lzma(start, name)) {
        *packing = KB_PACKING_LZMA;
    } else if (kb_ends_with(name, ".zip") || kb_ends_with(name, ".whl")) {
        /* A zip is read from its end, so a script or a program may stand before it. */
        struct kb_zip_end end;
        KB_TRY(kb_read_zip_end(range, &end));
        *packing = end.offset == KBUNDLE_NO_OFFSET ? KB_NOT_PACKED : KB_PACKING_ZIP;
    }
    return NULL;
}

bool kb_name_promises_package(const char *name)
{
    static const char *const endings[] = {
        ".whl",     ".zip",    ".deb",      ".rpm",    ".conda",  ".tar",     ".tgz",
        ".txz",     ".tbz2",   ".tzst",     ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst",
        ".tar.lz4", ".tar.lz", ".tar.lzma", ".tar.Z",  ".tlz",
    };
    for (size_t i = 0; i < KB_COUNT(endings); i++) {
        if (kb_ends_with(name, endings[i]))
            return true;
    }
    return false;
}

/* A deb is an ar archive of debian-binary, control.tar.* and data.tar.*. */
static kbundle_error *find_deb_data(struct kb_range *range)
{
    KB_ARCHIVE(archive);
    KB_TRY(kb_archive_open(&archive, *range));
    struct kb_member member;
    do {
        KB_TRY(kb_archive_next(&archive, &member));
    } while (member.name && !kb_after(member.name, "data.tar"));
    if (!member.name)
        return kb_damaged(*range, range->size, "truncated or damaged: the deb has no data.tar");
    *range = member.bytes;
    return NULL;
}

/* An rpm is a lead of 96 bytes, a signature padded to 8 bytes, a header, and a cpio archive. Both
 * tables are 8 bytes of magic, then the big-endian counts of 16-byte entries and of data bytes. */
static kbundle_error *find_rpm_payload(struct kb_range *range)
{
    uint64_t position = 96;
    for (int table = 0; table < 2; table++) {
        uint32_t words[4];
        position = kb_align(position, 8);
        KB_TRY(kb_range_read(*range, position, words, sizeof words));
        if (memcmp(words, "\x8e\xad\xe8", 3) != 0)
            return kb_damaged(*range, position, "a table of the rpm should start here");
        position += sizeof words + 16 * (uint64_t)be32toh(words[2]) + be32toh(words[3]);
    }
    if (position >= range->size)
        return kb_damaged(*range, range->size, "truncated or damaged: the rpm has no payload");
    *range = kb_rest(*range, position);
    return NULL;
}

/* A prefix that was simply joined to a zip is not counted in the zip's offsets. */
static kbundle_error *skip_zip_prefix(struct kb_range *range)
{
    struct kb_zip_end end;
    struct kb_head first, later;
    KB_TRY(kb_read_zip_end(*range, &end));
    KB_TRY(kb_range_head(*range, &first));
    KB_TRY(kb_range_head(kb_rest(*range, end.prefix_size), &later));
    if (!end.prefix_size || !KB_HEAD_IS(&later, KB_ZIP_MEMBER_MAGIC))
        return NULL;
    if (KB_HEAD_IS(&first, KB_ZIP_MEMBER_MAGIC))
        return kb_damaged(*range, end.prefix_size,
                          "a second zip follows the first, and hides its members");
    *range = kb_rest(*range, end.prefix_size);
    return NULL;
}

kbundle_error *kb_find_package_contents(struct kb_range *range, enum kb_packing *packing)
{
    if (*packing == KB_PACKING_ZIP)
        return skip_zip_prefix(range);
    if (*packing != KB_PACKING_DEB && *packing != KB_PACKING_RPM)
        return NULL;
    KB_TRY(*packing == KB_PACKING_DEB ? find_deb_data(range) : find_rpm_payload(range));
    KB_TRY(kb_packing_of(*range, packing));
    if (!kb_is_compressed(*packing))
        *packing = KB_PACKING_TAR;
    return NULL;
}

kbundle_error *kb_declared_size(struct kb_range range, enum kb_packing packing, uint64_t *size)
{
    enum {
        LZ4_HAS_SIZE = 8
    };
    struct kb_head head;
    KB_TRY(kb_range_head(range, &head));
    *size = 0;
    if (packing == KB_PACKING_ZSTD)
        *size = ZSTD_getFrameContentSize(head.bytes, head.size);
    else if (packing == KB_PACKING_LZ4 && (head.bytes[4] & LZ4_HAS_SIZE))
        *size = kb_load_le(head.bytes + 6, 8);
    else if (packing == KB_PACKING_LZMA)
        *size = kb_load_le(head.bytes + 5, 8);
    /* The two largest numbers stand for an unknown size and for a bad header. */
    if (*size >= ZSTD_CONTENTSIZE_ERROR)
        *size = 0;
    return NULL;
}
