/*
 * Patches through the C API, with code from memory, and writes the result to standard output.
 *
 *   patch FILE NEW_FIRST_PAYLOAD OTHER_BUILD
 */
#include <unistd.h>

#include "check.h"

static size_t count_of(const kbundle_result *result, const char *key)
{
    return kbundle_value_count(kbundle_value_get(kbundle_result_value(result), key));
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    kbundle_file *file, *other;
    kbundle_result *result;
    OK(kbundle_open(argv[1], NULL, &file));
    OK(kbundle_open(argv[3], NULL, &other));
    struct kbundle_replacement code = {.path = argv[3]};
    struct kbundle_patch_options options = {sizeof options, &code, .replace_count = 1};
    FAILS(kbundle_patch(file, NULL, &options, &result), KBUNDLE_ERROR_MISMATCH);
    CHECK(!result);
    FAILS(kbundle_patch(file, NULL, NULL, NULL), KBUNDLE_ERROR_INVALID);
    FAILS(kbundle_patch_fd(file, -1, &options, NULL), KBUNDLE_ERROR_IO);
    code.path = NULL;
    FAILS(kbundle_patch(file, NULL, &options, NULL), KBUNDLE_ERROR_INVALID);

    unsigned char *data = read_file(argv[2], &code.data_size);
    code.data = data;
    options.add = &(const kbundle_file *){other};
    options.add_count = 1;
    OK(kbundle_patch_fd(file, STDOUT_FILENO, &options, &result));
    free(data);
    kbundle_close(other);
    kbundle_close(file);
    CHECK(count_of(result, "replaced") == 1 && count_of(result, "added") == 1);
    kbundle_result_free(result);
    return 0;
}
