/* The numbers of the .kb format, which docs/kb-format.md specifies. */
#ifndef KB_PORTABLE_KB_LAYOUT_H
#define KB_PORTABLE_KB_LAYOUT_H

#include "portable/basics.h"

#define KB_FILE_MAGIC "\x89KBF\r\n\x1a\n"

enum {
    KB_FILE_MAJOR = 1,
    KB_FILE_MINOR = 0,
    KB_FILE_ALIGNMENT = 256,
    KB_FILE_LARGE_ALIGNMENT = 4096,
    /* A reader's memory follows from the size of the index, and so from that of the file. */
    KB_FILE_MAX_INDEX_RATIO = 64,
    KB_FILE_MAX_PREFIX_CHAIN = 2,
};

/* These are the offsets of the header's fields. */
enum {
    KB_FILE_MAJOR_OFFSET = 8,
    KB_FILE_MINOR_OFFSET = 10,
    KB_FILE_ENCODING_OFFSET = 12,
    KB_FILE_SIZE_OFFSET = 16,
    KB_FILE_DATA_START_OFFSET = 24,
    KB_FILE_STORED_INDEX_SIZE_OFFSET = 32,
    KB_FILE_INDEX_SIZE_OFFSET = 40,
    KB_FILE_DIGEST_OFFSET = 48,
    KB_FILE_HEADER_SIZE = 80,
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

/* This is the last of the types of a property. */
#define KB_FILE_STRING_TYPE 3

/* An image's name is stored as a property, which readers that know no names keep like any other. */
#define KB_NAME_SET "kbundle/name"
#define KB_NAME_PROPERTY "name"

#endif
