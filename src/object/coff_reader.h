/*
 * COFF, the object format of Windows, and PE, the programs and DLLs that are linked from it. This
 * reads their tables. Microsoft calls a linked file an image, a word that kbundle keeps for device
 * code.
 *
 *   object   file header, section table, each section's bytes and relocations, symbols, strings
 *   bigobj   the same, with a longer header and 32 bits for the number of a section
 *   PE       a DOS program, "PE\0\0", file header, optional header, section table, sections
 *   stub     a member of an import library, which names one export of a DLL and has no sections
 */
#ifndef KB_OBJECT_COFF_READER_H
#define KB_OBJECT_COFF_READER_H

#include "bytes/source.h"

#define KB_BIGOBJ_START "\0\0\xff\xff\2\0"
#define KB_BIGOBJ_CLASS "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8"
/* A section's name may be "//" and six of these digits, which give its place among the strings. */
#define KB_COFF_BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

enum {
    KB_COFF_HEADER_SIZE = 20,
    KB_BIGOBJ_HEADER_SIZE = 56,
    KB_COFF_SECTION_SIZE = 40,
    KB_COFF_RELOCATION_SIZE = 10,
    KB_COFF_SYMBOL_SIZE = 18,
    KB_BIGOBJ_SYMBOL_SIZE = 20,
    KB_COFF_NAME_SIZE = 8,        /* A longer name is among the strings. */
    KB_COFF_MAX_SECTIONS = 65279, /* More need a bigobj. */

    KB_COFF_X86_64 = 0x8664,
    KB_COFF_ARM64 = 0xaa64,
};

/* IMAGE_SCN_*, the flags of a section. */
enum {
    KB_COFF_CODE = 0x20,
    KB_COFF_DATA = 0x40,
    KB_COFF_REMOVE = 0x800,  /* The linker leaves it out. */
    KB_COFF_COMDAT = 0x1000, /* The linker keeps one of the sections that have its symbol. */
    KB_COFF_ALIGN_1 = 0x100000,
    KB_COFF_MANY_RELOCATIONS = 0x1000000,
    KB_COFF_DISCARDABLE = 0x2000000,
    KB_COFF_EXECUTE = 0x20000000,
    KB_COFF_READ = 0x40000000,
};
#define KB_COFF_WRITE 0x80000000U

/* IMAGE_REL_AMD64_* and IMAGE_REL_ARM64_*, the types of relocations. */
enum {
    KB_COFF_X86_64_ADDR64 = 1,
    KB_COFF_X86_64_REL32 = 4,
    KB_COFF_ARM64_BRANCH26 = 3,
    KB_COFF_ARM64_PAGEBASE_REL21 = 4,
    KB_COFF_ARM64_PAGEOFFSET_12A = 6,
    KB_COFF_ARM64_ADDR64 = 14,
};

static inline uint16_t kb_coff_pointer_type(uint16_t machine)
{
    return machine == KB_COFF_X86_64 ? KB_COFF_X86_64_ADDR64 : KB_COFF_ARM64_ADDR64;
}

/* IMAGE_SYM_CLASS_*, the storage classes of symbols. */
enum {
    KB_COFF_EXTERNAL = 2,
    KB_COFF_STATIC = 3,
    KB_COFF_FILE = 103,
    KB_COFF_WEAK = 105,
};

enum kb_pe_directory {
    KB_PE_EXPORTS = 0,
    KB_PE_IMPORTS = 1,
    KB_PE_SIGNATURE = 4, /* This one has an offset in the file in place of an address. */
    KB_PE_RELOCATIONS = 5,
    KB_PE_TLS = 9,
    KB_PE_DELAYED_IMPORTS = 13,
    KB_PE_DIRECTORY_COUNT = 16,
};

struct kb_coff_section {
    const char *name;
    uint32_t name_offset; /* Among the strings; 0 if the name is in the header. */
    uint32_t address;     /* It counts from the base of a linked file. */
    uint32_t size;        /* In memory, where zeros follow the bytes. */
    uint32_t flags;
    uint64_t header_offset;
    struct kb_range bytes; /* In a linked file they are without their padding. */
    /* If there are too many for the header, the first holds their count and does nothing else. */
    struct kb_range relocations;
};

/* One for each record of the table. An auxiliary record, which belongs to the symbol before it,
 * has no name. */
struct kb_coff_symbol {
    const char *name;
    uint32_t name_offset; /* Among the strings; 0 if the name is in the record. */
    uint32_t value;
    int32_t section; /* It counts from 1. It is 0 if undefined, and negative if absolute. */
    uint8_t storage, auxiliary_count;
    uint32_t fallback; /* The index of the symbol that stands in for a weak one. */
};

struct kb_coff {
    struct kb_range range;
    struct kb_arena arena; /* For the tables. */
    enum {
        KB_NOT_COFF,
        KB_COFF_OBJECT,
        KB_COFF_BIGOBJ,
        KB_COFF_PE,
        KB_COFF_STUB,
        KB_COFF_INTERMEDIATE, /* It is the compiler's own form of the code, from cl /GL. */
    } kind;
    uint64_t header_offset;
    uint16_t machine, flags;
    uint32_t time;
    struct kb_coff_section *sections;
    size_t section_count;
    struct kb_range headers; /* From the start to the end of the section table. */
    struct kb_range symbol_table, strings, signature;
    KB_VECTOR(struct kb_coff_symbol) symbols; /* After kb_coff_read_symbols(). */

    /* The optional header, which only a linked file has. Addresses count from the base. */
    struct {
        uint64_t base;
        uint32_t size, entry_point, alignment;
        uint16_t subsystem;
        bool is_64_bit;
        struct {
            uint32_t address, size;
        } directories[KB_PE_DIRECTORY_COUNT];
    } pe;
};

static inline size_t kb_coff_symbol_size(const struct kb_coff *coff)
{
    return coff->kind == KB_COFF_BIGOBJ ? KB_BIGOBJ_SYMBOL_SIZE : KB_COFF_SYMBOL_SIZE;
}

bool kb_starts_like_coff(const struct kb_head *head);
/* Sets `kind` and `header_offset` of a file that has only its range so far. */
KB_MUST_CHECK kbundle_error *kb_coff_identify(struct kb_coff *coff, const struct kb_head *head);
/* Reads the headers, and checks that all that they lead to lies inside the range. */
KB_MUST_CHECK kbundle_error *kb_coff_open(struct kb_coff *coff, struct kb_range range);
KB_MUST_CHECK kbundle_error *kb_coff_read_symbols(struct kb_coff *coff);

#endif
