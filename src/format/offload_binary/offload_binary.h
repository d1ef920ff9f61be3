/*
 * LLVM's offload binary labels one payload with a few strings, such as its triple and processor.
 * Clang's new driver keeps these in each object until the link, which gathers them by target.
 * Version 2 can hold several payloads.
 *
 *   header  magic, u32 version, u64 size, u64 offset of the entries, u64 their size (version 1,
 *           which has one) or their number (version 2)
 *   entry   u16 image kind, u16 offload kind, u32 flags, u64 offset and number of strings,
 *           u64 offset and size of the payload
 *   string  u64 offsets of a key and a value; in version 2 also the size of the value
 */
#ifndef KB_FORMAT_OFFLOAD_BINARY_OFFLOAD_BINARY_H
#define KB_FORMAT_OFFLOAD_BINARY_OFFLOAD_BINARY_H

#include "bytes/plan.h"
#include "format/rewrite/rewrite.h"
#include "format/writer.h"

#define KB_OFFLOAD_BINARY_MAGIC "\x10\xff\x10\xad"

enum {
    KB_OFFLOAD_HEADER_SIZE = 32,
    KB_OFFLOAD_ENTRY_SIZE = 40,
};

#define KB_OFFLOAD_STRING_SIZE(version) ((version) == 1 ? 16U : 24U)

enum kb_offload_image_kind {
    KB_IMAGE_OTHER = 0,
    KB_IMAGE_OBJECT = 1,
    KB_IMAGE_BITCODE = 2,
    KB_IMAGE_CUBIN = 3,
    KB_IMAGE_FATBIN = 4,
    KB_IMAGE_ASSEMBLY = 5,
    KB_IMAGE_SYCLBIN = 6, /* in DPC++; LLVM after 22 gives the number to SPIR-V */
};

/* LLVM 21 renumbered these and left the version as it was. */
enum kb_offload_kind {
    KB_OFFLOAD_OPENMP = 1,
    KB_OFFLOAD_CUDA = 2,
    KB_OFFLOAD_OLD_HIP = 3,
    KB_OFFLOAD_HIP = 4,
    KB_OFFLOAD_SYCL = 8,
};

struct kb_offload_string {
    const char *key, *value;
    size_t size; /* Of a value that may hold NULs, as in version 2; else 0. */
};

/* The details of an entry. */
struct kb_offload_entry {
    unsigned image_kind, offload_kind, flags;
    KB_VECTOR(struct kb_offload_string) strings;
    struct kb_range content;
    /* The code of a SYCLBIN has a prefix before its content, and shares its module's properties. */
    struct kb_range prefix, module_metadata;
    unsigned version; /* Of the binary that it was read from. */
};

extern const struct kb_format kb_offload_binary;

/* The value of the first string with that key, or "". */
const char *kb_offload_string(const struct kb_offload_entry *entry, const char *key);

/* Appends a whole binary to a plan whose size is a multiple of 8. Version 1 takes one entry. */
void kb_emit_offload_binary(unsigned version, const struct kb_offload_entry *entries, size_t count,
                            struct kb_plan *plan);

struct kb_offload_entry kb_offload_entry_of(const struct kb_write *write,
                                            const kbundle_image *image);
/* Appends a binary for one image. The payload comes last, and is padded to a multiple of 8. */
void kb_plan_offload_binary(const struct kb_write *write, const kbundle_image *image,
                            struct kb_plan *plan);
kbundle_error *kb_write_offload_binaries(struct kb_write *write, struct kb_plan *plan);
kbundle_error *kb_rewrite_offload_binary(struct kb_rewriter *rewriter,
                                         struct kb_rewrite *container);
kbundle_error *kb_rewrite_openmp_object(struct kb_rewriter *rewriter, struct kb_rewrite *object);

#endif
