/* kbundle_loader.h: it is safe on any bytes, and agrees with the library on those that it opens. */
#include "fuzz.h"

/* The loader has no limit but the format's, so a large image is refused here. */
static void *small_malloc(size_t size)
{
    return size <= fuzz_options.max_decoded_size ? malloc(size) : NULL;
}

#define malloc small_malloc
#include "../programs/loader_agrees.h"

static void load(const uint8_t *data, size_t size, const char *name, const char *device)
{
    struct kbundle_loaded image;
    enum kbundle_load_status status = kbundle_load(data, size, name, device, &image);
    uintptr_t offset = (uintptr_t)image.data - (uintptr_t)data;
    if (status != KBUNDLE_LOAD_OK)
        require(!image.data && !image.size && !image.memory, "a failure leaves nothing", "");
    else if (!image.memory)
        require(kb_fits(offset, image.size, size) && offset % 256 == 0,
                "plain code is aligned within the file", "");
    kbundle_unload(&image);
}

void fuzz_loader(const uint8_t *data, size_t size)
{
    static const char *const devices[] = {"gfx90a:xnack+", "gfx906:sramecc-", "gfx1159",
                                          "sm_87",         "sm_101",          "sm_103",
                                          "spir64",        "spir64_gen"};
    const char *device = devices[size % KB_COUNT(devices)];
    load(data, size, NULL, device);
    load(data, size, "blur", NULL);

    kbundle_file *file;
    if (!succeeds(kbundle_open_memory(data, size, "input", &fuzz_options, &file)))
        return;
    const kbundle_image *first = kbundle_file_image(file, 0);
    bool is_sound_kb = first && kbundle_file_problem_count(file) == 0 && data[0] == 0x89 &&
                       kbundle_image_container(first) == KBUNDLE_CONTAINER_KB;
    const kbundle_image *last = kbundle_file_image(file, kbundle_file_image_count(file) - 1);
    for (size_t i = 0; is_sound_kb && i < KB_COUNT(devices); i++)
        require(loader_agrees(data, size, file, (size + i) % 2 ? kbundle_image_name(last) : NULL,
                              devices[i]),
                "the loader chooses as the library", devices[i]);
    kbundle_close(file);
}
