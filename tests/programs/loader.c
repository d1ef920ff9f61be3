/* loader DEVICES FILE... checks that the loader chooses as the library does, for each line of the
 * file DEVICES. It prints the number of comparisons. */
#include "check.h"
#include "loader_agrees.h"

static size_t compare(const char *path, FILE *devices)
{
    size_t size, count = 0;
    unsigned char *bytes = read_file(path, &size);
    kbundle_file *file;
    OK(kbundle_open_memory(bytes, size, path, NULL, &file));
    CHECK(fseek(devices, 0, SEEK_SET) == 0);
    for (char device[64]; fscanf(devices, "%63s", device) == 1; count++) {
        if (!loader_agrees(bytes, size, file, device)) {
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
