/* The C API of diff: diff OLD NEW lists one change, and prints how many there are in all. */
#include "check.h"

static kbundle_error *compare(const char *const *paths, uint64_t flags, kbundle_result **result)
{
    kbundle_release *old, *new;
    OK(kbundle_release_open(paths, 1, NULL, &old));
    OK(kbundle_release_open(paths + 1, 1, NULL, &new));
    struct kbundle_diff_options options = {sizeof options, .flags = flags, .max_changes = 1};
    kbundle_error *error = kbundle_diff_releases(old, new, &options, result);
    kbundle_release_close(old);
    kbundle_release_close(new);
    return error;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    const char *paths[] = {argv[1], argv[2]};
    kbundle_result *result;
    FAILS(compare(paths, UINT64_C(1) << 40, &result), KBUNDLE_ERROR_UNSUPPORTED);
    CHECK(!result);
    OK(compare(paths, KBUNDLE_DIFF_DEMANGLE, &result));

    /* The result outlives the releases. */
    const kbundle_value *root = kbundle_result_value(result);
    const kbundle_value *changes = kbundle_value_get(root, "changes");
    CHECK(kbundle_value_count(changes) == 1);
    const kbundle_value *change = kbundle_value_first(changes);
    const kbundle_value *kernel = kbundle_value_first(kbundle_value_get(change, "kernels"));
    uint64_t count =
        kbundle_value_unsigned(kbundle_value_get(kbundle_value_get(root, "summary"), "changes"));
    printf("%s: %s, of %llu\n", kbundle_value_string(kbundle_value_get(change, "file")),
           kbundle_value_string(kbundle_value_get(kernel, "demangled")), (unsigned long long)count);
    kbundle_result_free(result);
    return 0;
}
