/* The C API of coverage: `coverage PATH` prints the release's cell for two devices. */
#include "check.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    bool is_known;
    OK(kbundle_device_check("8.6", &is_known));
    CHECK(is_known);
    OK(kbundle_device_check("gfx90", &is_known));
    CHECK(!is_known);
    FAILS(kbundle_device_check("a100", &is_known), KBUNDLE_ERROR_INVALID);

    const char *const paths[] = {argv[1]}, *const devices[] = {"gfx90a", "gfx1030"};
    kbundle_release *release;
    kbundle_result *result;
    OK(kbundle_release_open(paths, 1, NULL, &release));
    struct kbundle_coverage_options options = {sizeof options, devices, 2, "twelve"};
    FAILS(kbundle_coverage(release, &options, &result), KBUNDLE_ERROR_INVALID);
    options.cuda_driver = NULL;
    OK(kbundle_coverage(release, &options, &result));
    kbundle_release_close(release);

    const kbundle_value *cells = kbundle_value_get(kbundle_result_value(result), "release");
    for (size_t i = 0; i < 2; i++)
        printf("%s %s\n", devices[i], kbundle_value_string(kbundle_value_get(cells, devices[i])));
    kbundle_result_free(result);
    return 0;
}
