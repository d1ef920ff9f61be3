/*
 * What a program does at run time: open a container, choose the image for its device, and get
 * the bytes to hand to the driver.
 *
 *     cc pick_image.c -lkbundle -o pick_image
 *     ./pick_image saxpy.kb gfx90a
 */
#include <stdio.h>

#include <kbundle.h>

static kbundle_error *load_for_device(const kbundle_file *file, const char *device)
{
    const kbundle_image *image;
    kbundle_error *error = kbundle_best_image(file, 0, device, NULL, &image);
    if (error)
        return error;

    const void *code;
    size_t size;
    error = kbundle_image_data(image, &code, &size);
    if (error)
        return error;

    /* Here `code` would go to hipModuleLoadData() or clCreateProgramWithIL(). */
    printf("%s runs image %zu: %zu bytes of %s for %s\n", device, kbundle_image_index(image), size,
           kbundle_format_name(kbundle_image_format(image)), kbundle_image_target(image));
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: pick_image FILE DEVICE\n");
        return 2;
    }
    kbundle_file *file;
    kbundle_error *error = kbundle_open(argv[1], NULL, &file);
    if (!error)
        error = load_for_device(file, argv[2]);
    kbundle_close(file);
    if (!error)
        return 0;
    fprintf(stderr, "%s\n", kbundle_error_message(error));
    kbundle_error_free(error);
    return 1;
}
