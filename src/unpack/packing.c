#include "unpack/packing.h"

#include <endian.h>

#include "object/archive.h"

#define MAGIC(offset, text) offset, sizeof(text) - 1, text

kbundle_error *kb_packing_of(struct kb_range range, enum kb_packing *packing)
{
    static const struct {
        size_t offset, size;
        const char *magic;
        enum kb_packing packing;
    } magics[] = {
        {MAGIC(0, "PK\3\4"), KB_PACKING_ZIP},
        {MAGIC(0, "PK\5\6"), KB_PACKING_ZIP},
        {MAGIC(0, KB_ARCHIVE_MAGIC "debian-binary"), KB_PACKING_DEB},
        {MAGIC(0, "\xed\xab\xee\xdb"), KB_PACKING_RPM},
        {MAGIC(0, "\x1f\x8b\x08"), KB_PACKING_GZIP},
        {MAGIC(4, "1AY&SY"), KB_PACKING_BZIP2},
        {MAGIC(0, "\3757zXZ\0"), KB_PACKING_XZ},
        {MAGIC(0, "\x28\xb5\x2f\xfd"), KB_PACKING_ZSTD},
        {MAGIC(0, "\x50\x2a\x4d\x18"), KB_PACKING_ZSTD}, /* as pzstd starts */
        {MAGIC(0, "\x04\x22\x4d\x18"), KB_PACKING_LZ4},
        {MAGIC(0, "LZIP\1"), KB_PACKING_LZIP},
        {MAGIC(257, "ustar\00000"), KB_PACKING_TAR}, /* a NUL, then the version 00 */
        {MAGIC(257, "ustar  \0"), KB_PACKING_TAR},
    };
    char start[272];
    size_t size = kb_min(range.size, sizeof start);
    *packing = KB_NOT_PACKED;
    KB_TRY(kb_range_read(range, 0, start, size));
    for (size_t i = 0; i < KB_COUNT(magics) && !*packing; i++) {
        if (kb_fits(magics[i].offset, magics[i].size, size) &&
            memcmp(start + magics[i].offset, magics[i].magic, magics[i].size) == 0)
            *packing = magics[i].packing;
    }
    return NULL;
}

bool kb_name_promises_package(const char *name)
{
    static const char *const endings[] = {
        ".whl",     ".zip",     ".deb",     ".rpm",    ".conda",    ".tar",
        ".tgz",     ".txz",     ".tbz2",    ".tzst",   ".tar.gz",   ".tar.xz",
        ".tar.bz2", ".tar.zst", ".tar.lz4", ".tar.lz", ".tar.lzma", ".tar.Z",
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

kbundle_error *kb_find_package_contents(struct kb_range *range, enum kb_packing *packing)
{
    if (*packing != KB_PACKING_DEB && *packing != KB_PACKING_RPM)
        return NULL;
    KB_TRY(*packing == KB_PACKING_DEB ? find_deb_data(range) : find_rpm_payload(range));
    KB_TRY(kb_packing_of(*range, packing));
    if (!kb_is_compressed(*packing))
        *packing = KB_PACKING_TAR;
    return NULL;
}

/* The end record is 22 bytes and a comment. Its count has 16 bits; a larger one is in the zip64
 * record, to which the 20 bytes before it lead. */
kbundle_error *kb_check_zip_count(struct kb_range zip, uint64_t entries)
{
    KB_ARENA(scratch);
    struct kb_range tail = kb_rest(zip, zip.size - kb_min(zip.size, 20 + 22 + UINT16_MAX));
    char *bytes;
    KB_TRY(kb_range_load(tail, &scratch, &bytes));
    size_t end = tail.size;
    while (end >= 22 && memcmp(bytes + end - 22, "PK\5\6", 4) != 0)
        end--;
    if (end < 22)
        return kb_damaged(zip, zip.size, "truncated or damaged: the zip has no end record");
    const char *record = bytes + end - 22;
    uint64_t count = kb_load_le(record + 10, 2), found = entries & UINT16_MAX;
    if (end >= 42 && memcmp(record - 20, "PK\6\7", 4) == 0) {
        uint8_t field[8];
        KB_TRY(kb_range_read(zip, kb_load_le(record - 12, 8) + 32, field, sizeof field));
        count = kb_load_le(field, sizeof field);
        found = entries;
    }
    if (found == count)
        return NULL;
    return kb_damaged(tail, end - 22,
                      "the zip should have %" PRIu64 " entries, but its index leads to %" PRIu64,
                      count, entries);
}
