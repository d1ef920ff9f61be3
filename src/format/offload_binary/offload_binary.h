/*
 * LLVM's offload binaries.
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
#include "format/walk.h"

#define KB_OFFLOAD_BINARY_MAGIC "\x10\xff\x10\xad"
#define KB_OFFLOAD_BINARY_SECTION ".llvm.offloading"
#define KB_OFFLOAD_BINARY_SECTION_TYPE 0x6fff4c0bU
/* The property set that holds the strings for which the record has no field. */
#define KB_OFFLOAD_STRINGS_SET "LLVM/offload binary"

#define KB_SYCLBIN_MAGIC "IBYS"

enum {
    KB_OFFLOAD_HEADER_SIZE = 32,
    KB_OFFLOAD_ENTRY_SIZE = 40,
};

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
};

/* An entry as it is stored. */
struct kb_offload_entry {
    unsigned image_kind, offload_kind, flags;
    KB_VECTOR(struct kb_offload_string) strings;
    struct kb_range content;
};

/* Appends a whole binary of version 1 to a plan whose size is a multiple of 8. */
void kb_plan_offload_entry(const struct kb_offload_entry *entry, struct kb_plan *plan);

/* Adds the sets of a SYCLBIN's property text to the image, and makes its kernels the entries. */
KB_MUST_CHECK kbundle_error *kb_syclbin_read_metadata(const struct kb_node *node,
                                                      struct kb_range text, kbundle_image *image);

#endif
