/*
 * A zip is its members, each a header and its data, then an index with a row for each, and then an
 * end record that says where the index is. Wheels and .conda packages are zips.
 */
#ifndef KB_UNPACK_ZIP_H
#define KB_UNPACK_ZIP_H

#include "bytes/source.h"

#define KB_ZIP_MEMBER_MAGIC "PK\3\4"
#define KB_ZIP_END_MAGIC "PK\5\6"
#define KB_ZIP64_END_MAGIC "PK\6\6"

enum {
    /* A header and a row have the same run of fields, at these offsets. After their fixed parts
     * come the name, the extra fields and, in a row, a comment. */
    KB_ZIP_FIELDS_IN_HEADER = 4,
    KB_ZIP_FIELDS_IN_ROW = 6,
    KB_ZIP_HEADER_SIZE = 30,
    KB_ZIP_ROW_SIZE = 46,
    KB_ZIP_ROW_COMMENT_SIZE_AT = 32,
    KB_ZIP_ROW_OFFSET_AT = 42,

    /* These offsets are within that run. */
    KB_ZIP_VERSION_AT = 0,
    KB_ZIP_FLAGS_AT = 2,
    KB_ZIP_METHOD_AT = 4,
    KB_ZIP_CRC_AT = 10,
    KB_ZIP_STORED_SIZE_AT = 14,
    KB_ZIP_SIZE_AT = 18,
    KB_ZIP_NAME_SIZE_AT = 22,
    KB_ZIP_EXTRA_SIZE_AT = 24,

    KB_ZIP_NAME_IS_UTF8 = 0x800, /* a flag */

    /* An extra field starts with its tag and its size. zip64's has the numbers beyond 32 bits. */
    KB_ZIP_FIELD_HEADER_SIZE = 4,
    KB_ZIP64_TAG = 1,

    KB_ZIP_END_SIZE = 22,
    KB_ZIP64_LOCATOR_SIZE = 20,
    KB_ZIP64_END_SIZE = 56,
};

/* What the end record says of the index. */
struct kb_zip_end {
    uint64_t offset; /* of the record itself, or KBUNDLE_NO_OFFSET if there is none */
    uint64_t count, max_count;
    uint64_t index_offset, index_size;
    uint64_t prefix_size; /* by how much the index lies later than the record says */
};

KB_MUST_CHECK kbundle_error *kb_read_zip_end(struct kb_range zip, struct kb_zip_end *end);
/* Fails unless the end record counts `entries`. libarchive silently skips an entry whose row in the
 * index is damaged. */
KB_MUST_CHECK kbundle_error *kb_check_zip_count(struct kb_range zip, uint64_t entries);

struct kb_zip_member {
    const char *name;
    struct kb_range record, row; /* its header with its data, and its row in the index */
    uint64_t offset, stored_size, size;
    uint16_t flags;
    bool is_plain; /* It is not compressed. */
};

struct kb_zip {
    struct kb_range range;
    struct kb_range preamble; /* what stands before the first member, such as a program */
    struct kb_zip_end end;
    KB_VECTOR(struct kb_zip_member) members; /* by offset, as an unpacker gives them */
};

/* `range` is as kb_find_package_contents() gives it, and its source must be held. */
KB_MUST_CHECK kbundle_error *kb_zip_read(struct kb_zip *zip, struct kb_range range,
                                         struct kb_arena *arena);

#endif
