/*
 * load_image FILE NAME DEVICE writes the image that the loader finds, or exits with its status.
 * "-" stands for no name or no device. Like the loader, this is C99 and C++ on libc alone.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <kbundle_loader.h>

static const char *optional(const char *word)
{
    return strcmp(word, "-") == 0 ? NULL : word;
}

int main(int argc, char **argv)
{
    /* The file gets an odd address. */
    static uint64_t room[1 << 17];
    char *bytes = (char *)room + 1;
    FILE *stream = argc == 4 ? fopen(argv[1], "rb") : NULL;
    if (!stream)
        return 100;
    size_t size = fread(bytes, 1, sizeof room - 1, stream);
    fclose(stream);

    struct kbundle_loaded image;
    enum kbundle_load_status status =
        kbundle_load(bytes, size, optional(argv[2]), optional(argv[3]), &image);
    if (status == KBUNDLE_LOAD_OK)
        fwrite(image.data, 1, image.size, stdout);
    else
        fprintf(stderr, "%s\n", kbundle_load_message(status));
    kbundle_unload(&image);
    return (int)status;
}
