/* loader DEVICES FILE... checks that the loader chooses as the library does, for each line of the
 * file DEVICES. It prints how many pairs of a file and a device it tried. */
#include "check.h"
#include "loader_agrees.h"

/* Only its name reaches a bundle after the first. */
static bool agrees_on_bundles(const void *bytes, size_t size, const kbundle_file *file,
                              const char *device)
{
    const kbundle_image *image, *best, *found;
    for (size_t i = 0; (image = kbundle_file_image(file, i)); i++) {
        const char *name = kbundle_image_name(image);
        if (i && !name)
            continue;
        kbundle_error_free(
            kbundle_best_image(file, kbundle_image_bundle(image), device, NULL, &best));
        kbundle_error_free(kbundle_find_image(file, name, device, &found));
        if (best != found || !loader_agrees(bytes, size, file, name, device))
            return false;
    }
    return true;
}

static size_t compare(const char *path, FILE *devices)
{
    size_t size, count = 0;
    unsigned char *bytes = read_file(path, &size);
    kbundle_file *file;
    OK(kbundle_open_memory(bytes, size, path, NULL, &file));
    CHECK(loader_agrees(bytes, size, file, NULL, NULL));
    CHECK(fseek(devices, 0, SEEK_SET) == 0);
    for (char device[64]; fscanf(devices, "%63s", device) == 1; count++) {
        if (!agrees_on_bundles(bytes, size, file, device)) {
            fprintf(stderr, "%s: the loader differs for %s\n", path, device);
            exit(1);
        }
    }
    kbundle_close(file);
    free(bytes);
    return count;
}

int main(int argc, char **argv)
{
    FILE *devices = argc > 2 ? fopen(argv[1], "r") : NULL;
    CHECK(devices);
    size_t count = 0;
    for (int i = 2; i < argc; i++)
        count += compare(argv[i], devices);
    fclose(devices);
    printf("%zu\n", count);
    return 0;
}
