/* Holds kbundle_loader.h against the library, for a test and for the fuzzer. */
#ifndef TESTS_LOADER_AGREES_H
#define TESTS_LOADER_AGREES_H

#include <string.h>

#include <kbundle.h>
#define KBUNDLE_LOADER_ZSTD
#include <kbundle_loader.h>

static inline enum kbundle_load_status status_for(kbundle_error *error)
{
    if (!error)
        return KBUNDLE_LOAD_OK;
    enum kbundle_load_status status = kbundle_error_code(error) == KBUNDLE_ERROR_NO_MATCH
                                          ? KBUNDLE_LOAD_NONE_FOR_DEVICE
                                          : KBUNDLE_LOAD_BAD_DEVICE;
    kbundle_error_free(error);
    return status;
}

/* `file` is the library's view of the same bytes, and has the name unless that is NULL. An image
 * that fails its hash proves nothing. */
static inline bool loader_agrees(const void *bytes, size_t size, const kbundle_file *file,
                                 const char *name, const char *device)
{
    const kbundle_image *best;
    enum kbundle_load_status expected = status_for(kbundle_find_image(file, name, device, &best));
    const void *data = NULL;
    size_t data_size = 0;
    if (best && status_for(kbundle_image_data(best, &data, &data_size)) != KBUNDLE_LOAD_OK)
        return true;
    struct kbundle_loaded image;
    bool agrees =
        kbundle_load(bytes, size, name, device, &image) == expected && image.size == data_size;
    if (best) {
        bool is_plain = kbundle_image_compression(best) == KBUNDLE_COMPRESSION_NONE;
        agrees = agrees && (int)image.format == (int)kbundle_image_format(best) &&
                 (!data_size || (is_plain ? image.data == data && !image.memory
                                          : memcmp(image.data, data, data_size) == 0));
        kbundle_image_release(best);
    }
    kbundle_unload(&image);
    return agrees;
}

#endif
