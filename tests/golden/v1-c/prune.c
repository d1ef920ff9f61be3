/*
 * Prunes seeded, damaged copies of a file through the C API. Each must be refused or give a file
 * that opens, has the size that was reported, and is not changed by pruning it again.
 *
 *   prune FILE DEVICE
 */
#include <unistd.h>

#include "check.h"

static const struct kbundle_open_options open_options = {sizeof open_options,
                                                         KBUNDLE_OPEN_KEEP_GOING, .threads = 1};

static uint64_t number(const kbundle_result *result, const char *key)
{
    return kbundle_value_unsigned(kbundle_value_get(kbundle_result_value(result), key));
}

static void check_output(int fd, uint64_t size, const struct kbundle_prune_options *options)
{
    kbundle_file *file;
    kbundle_result *result;
    CHECK(lseek(fd, 0, SEEK_SET) == 0);
    OK(kbundle_open_fd(fd, "pruned", &open_options, &file));
    CHECK(kbundle_file_size(file) == size && kbundle_file_problem_count(file) == 0);
    /* Decompressing can bring damage to light, for which the file is now refused. */
    kbundle_error *error = kbundle_prune(file, NULL, options, &result);
    CHECK(error || !number(result, "changed"));
    kbundle_error_free(error);
    kbundle_result_free(result);
    kbundle_close(file);
}

static bool prunes(const unsigned char *data, size_t size, const char *device, uint64_t flags)
{
    struct kbundle_prune_options options = {sizeof options, flags, &device, .keep_count = 1};
    kbundle_file *file;
    kbundle_result *result;
    FILE *output = tmpfile();
    CHECK(output != NULL);
    OK(kbundle_open_memory(data, size, "copy", &open_options, &file));
    kbundle_error *error = kbundle_prune_fd(file, fileno(output), &options, &result);
    kbundle_close(file);
    bool has_pruned = !error;
    if (has_pruned)
        check_output(fileno(output), number(result, "new_size"), &options);
    else
        CHECK(!result && lseek(fileno(output), 0, SEEK_END) == 0);
    kbundle_error_free(error);
    kbundle_result_free(result);
    fclose(output);
    return has_pruned;
}

static void check_bad_calls(const char *path)
{
    kbundle_file *file;
    struct kbundle_prune_options options = {sizeof options, .flags = KBUNDLE_PRUNE_COMPRESS};
    OK(kbundle_open(path, NULL, &file));
    OK(kbundle_prune(file, NULL, &options, NULL));
    FAILS(kbundle_prune(file, NULL, NULL, NULL), KBUNDLE_ERROR_INVALID);
    FAILS(kbundle_prune_fd(file, -1, &options, NULL), KBUNDLE_ERROR_IO);
    options.compression_level = 23;
    FAILS(kbundle_prune(file, NULL, &options, NULL), KBUNDLE_ERROR_INVALID);
    kbundle_close(file);
}

int main(int argc, char **argv)
{
    static const uint64_t flags[] = {0, KBUNDLE_PRUNE_COMPRESS | KBUNDLE_PRUNE_STRIP_DEBUG,
                                     KBUNDLE_PRUNE_DECOMPRESS};
    static const unsigned char extremes[] = {0x00, 0x01, 0x08, 0x7f, 0x80, 0xff};
    CHECK(argc == 3);
    check_bad_calls(argv[1]);
    size_t size;
    unsigned char *data = read_file(argv[1], &size);
    for (size_t i = 0; i < 3; i++)
        CHECK(prunes(data, size, argv[2], flags[i]));
    const char *rounds = getenv("SWEEP_ROUNDS");
    uint64_t random = size;
    for (long round = rounds ? strtol(rounds, NULL, 10) : 300; round > 0; round--) {
        /* Tables lie at both ends of a file. */
        size_t near = next_random(&random) % (round % 4 && size > 2500 ? 2500 : size);
        size_t at = next_random(&random) % 2 ? near : size - 1 - near;
        unsigned char original = data[at];
        if (next_random(&random) % 2)
            data[at] = extremes[next_random(&random) % sizeof extremes];
        else
            data[at] ^= (unsigned char)(1U << round % 8);
        prunes(data, size, argv[2], flags[round % 3]);
        data[at] = original;
    }
    free(data);
    return 0;
}
