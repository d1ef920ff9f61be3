/*
 * The .kb file is kbundle's own container, for programs that load device code themselves. Unlike
 * the vendors' formats, it holds every field of an image and any number of bundles.
 * docs/kb-format.md specifies it.
 *
 *     header | index | blob | zeros | blob ...
 *
 * The header's digest covers the header and the index; the index has a digest for each blob; what
 * lies between blobs is zero. So no byte can change unnoticed.
 */
#ifndef KB_FORMAT_KB_KB_H
#define KB_FORMAT_KB_KB_H

#include "format/parser.h"
#include "format/writer.h"

#define KB_FILE_MAGIC "\x89KBF\r\n\x1a\n"

enum {
    KB_FILE_MAJOR = 1,
    KB_FILE_MINOR = 0,
    KB_FILE_DIGEST_OFFSET = 48,
    KB_FILE_HEADER_SIZE = 80,
    KB_FILE_ALIGNMENT = 256,
    KB_FILE_LARGE_ALIGNMENT = 4096,
    /* A reader's memory follows from the size of the index, and so from that of the file. */
    KB_FILE_MAX_INDEX_RATIO = 64,
    KB_FILE_MAX_PREFIX_CHAIN = 2,
};

enum kb_file_encoding {
    KB_FILE_PLAIN = 0,
    KB_FILE_ZSTD = 1,
};

enum kb_file_tag {
    /* In the index: */
    KB_TAG_BLOB = 1,
    KB_TAG_NAMES = 2,
    KB_TAG_IMAGE = 3,
    KB_TAG_COMPRESSION_LEVEL = 4,
    /* In an image: */
    KB_TAG_TARGET = 16,
    KB_TAG_TRIPLE = 17,
    KB_TAG_COMPILE_OPTIONS = 18,
    KB_TAG_LINK_OPTIONS = 19,
    KB_TAG_PROPERTY_SET = 21,
    KB_TAG_PROPERTY = 22,
};

/* A reader skips a record that it does not know, unless its tag has this bit. */
#define KB_TAG_REQUIRED UINT32_C(0x80000000)

extern const struct kb_format kb_kb_file;

kbundle_error *kb_parse_kb(struct kb_parser *parser);
kbundle_error *kb_write_kb(struct kb_write *write, struct kb_plan *plan);

#endif
