/* embedded FILE: the object must have one SPIR-V module as data, under the symbol "shader". */
#include "check.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    kbundle_file *file;
    OK(kbundle_open(argv[1], NULL, &file));
    CHECK(kbundle_file_image_count(file) == 0);
    kbundle_close(file);

    struct kbundle_open_options options = {sizeof options, .flags = KBUNDLE_OPEN_EMBEDDED};
    OK(kbundle_open(argv[1], &options, &file));
    CHECK(kbundle_file_image_count(file) == 1);
    const kbundle_image *image = kbundle_file_image(file, 0);
    CHECK(kbundle_image_is_embedded(image));
    CHECK(strcmp(kbundle_image_name(image), "shader") == 0);
    kbundle_close(file);
    return 0;
}
