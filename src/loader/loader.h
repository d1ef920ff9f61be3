/*
 * kbundle_loader.h finds device code in a .kb file that is in memory. It is C99 and C++, needs only
 * libc, and has nothing to link. Include it in any number of files, and call it from any thread.
 *
 *     struct kbundle_loaded image;
 *     enum kbundle_load_status status = kbundle_load(file, size, "blur", "gfx1100", &image);
 *     if (status == KBUNDLE_LOAD_OK)
 *         hipModuleLoadData(&module, image.data);
 *     else
 *         fprintf(stderr, "blur: %s\n", kbundle_load_message(status));
 *     kbundle_unload(&image);
 *
 * To read compressed files, define KBUNDLE_LOADER_ZSTD before including this, and link with libzstd
 * 1.4 or later. Memory is allocated only to decode.
 *
 * Every bound is checked, so any bytes are safe to pass. The hashes are not: `kbundle verify` does
 * that. Later releases may add enumerators and trailing struct members, and change nothing else.
 */
#ifndef KBUNDLE_LOADER_H
#define KBUNDLE_LOADER_H

#include <stddef.h>

enum kbundle_load_status {
    KBUNDLE_LOAD_OK = 0,
    KBUNDLE_LOAD_NO_SUCH_NAME = 1,
    KBUNDLE_LOAD_NONE_FOR_DEVICE = 2, /* The name is there, but the device runs none of its code. */
    KBUNDLE_LOAD_BAD_DEVICE = 3,
    KBUNDLE_LOAD_DAMAGED = 4, /* The bytes are cut short, or are no .kb file. */
    KBUNDLE_LOAD_TOO_NEW = 5,
    KBUNDLE_LOAD_NEEDS_ZSTD = 6,
    KBUNDLE_LOAD_NO_MEMORY = 7,
};

/* These are the numbers that the file has, and that kbundle.h has. */
enum kbundle_loaded_format {
    KBUNDLE_LOADED_UNKNOWN = 1,
    KBUNDLE_LOADED_SPIRV = 2,
    KBUNDLE_LOADED_BITCODE = 3,
    KBUNDLE_LOADED_AMDGPU = 4,
    KBUNDLE_LOADED_CUBIN = 5,
    KBUNDLE_LOADED_PTX = 6,
    KBUNDLE_LOADED_NATIVE = 7,
};

struct kbundle_loaded {
    /* Decoded code is aligned as by malloc(). Any other is not copied, and lies a multiple of 256
     * bytes from the start of the file. No NUL is added to text. */
    const void *data;
    size_t size;
    enum kbundle_loaded_format format;
    void *memory; /* This is for kbundle_unload(). */
};

/* Finds the best image of a name for a device, such as "gfx90a:xnack+", "sm_90" or "spir64".
 * Without a name (NULL) it looks at the file's first bundle, and without a device it takes the
 * first image, which suits Vulkan. On failure, `image` is left empty. */
enum kbundle_load_status kbundle_load(const void *file, size_t size, const char *name,
                                      const char *device, struct kbundle_loaded *image);

/* Frees what was decoded, if anything was, and leaves `image` empty. */
void kbundle_unload(struct kbundle_loaded *image);

/* Says what a status means, in a few words. */
const char *kbundle_load_message(enum kbundle_load_status status);

#endif
