/* The search for embedded code, in a file of unknown type or in a host. */
#include "fuzz.h"

static kbundle_file *open_with(const uint8_t *data, size_t size, unsigned flags)
{
    struct kbundle_open_options options = fuzz_options;
    options.flags |= flags;
    kbundle_file *file = NULL;
    succeeds(kbundle_open_memory(data, size, "input", &options, &file));
    return file;
}

/* A bare payload is accepted because it is sound, so it must still be when it is read in full. */
static void check_finds(const kbundle_file *file)
{
    const kbundle_image *image;
    for (size_t i = 0; (image = kbundle_file_image(file, i)); i++) {
        require(kbundle_image_index(image) == i, "images are numbered in order", "");
        if (!kbundle_image_is_embedded(image) ||
            kbundle_image_container(image) != KBUNDLE_CONTAINER_BARE)
            continue;
        kbundle_payload *payload;
        kbundle_error *error = kbundle_image_inspect(image, 0, &payload);
        require(!error || kbundle_error_code(error) == KBUNDLE_ERROR_LIMIT,
                "an embedded payload is sound", error ? kbundle_error_message(error) : "");
        require(!payload || kbundle_payload_format(payload) == kbundle_image_format(image),
                "an embedded payload is of its format", "");
        kbundle_error_free(error);
        kbundle_payload_free(payload);
    }
}

static void check_numbers(const kbundle_file *searched, const kbundle_file *plain)
{
    if (kbundle_file_problem_count(searched))
        return;
    const kbundle_image *old;
    for (size_t i = 0; (old = kbundle_file_image(plain, i)); i++) {
        const kbundle_image *image = kbundle_file_image(searched, i);
        require(image && !kbundle_image_is_embedded(image) &&
                    kbundle_image_bundle(image) == kbundle_image_bundle(old) &&
                    kbundle_image_size(image) == kbundle_image_size(old),
                "the search changes no other image's numbers", kbundle_image_location(old));
    }
}

void fuzz_search(const uint8_t *data, size_t size)
{
    bool may_be_host = size && (data[0] == 0x7f || data[0] == '!');
    unsigned flags = may_be_host && size % 3 ? KBUNDLE_OPEN_EMBEDDED : KBUNDLE_OPEN_SCAN;
    kbundle_file *file = open_with(data, size, flags);
    kbundle_file *plain = flags == KBUNDLE_OPEN_EMBEDDED ? open_with(data, size, 0) : NULL;
    if (file) {
        check_finds(file);
        verify_under(file, NULL);
    }
    if (file && plain)
        check_numbers(file, plain);
    kbundle_close(plain);
    kbundle_close(file);
}
