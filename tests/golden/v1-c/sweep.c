/*
 * Damages a file in every way of one sort, and reads each copy with all that the library has.
 *
 *   sweep every-change FILE   each bit flip, truncation and added byte must fail verify
 *   sweep every-cut FILE      each truncation must fail verify
 *   sweep some-cuts FILE      the same for seeded truncations, and for those near the end
 *   sweep survive FILE        seeded changes, which need not be noticed, must do no harm
 */
#include "check.h"

static void use_everything(const kbundle_file *file)
{
    struct kbundle_size_options by_kernel = {sizeof by_kernel, .grouping = KBUNDLE_BY_KERNEL};
    for (size_t i = 0; i < kbundle_file_image_count(file); i++) {
        const kbundle_image *image = kbundle_file_image(file, i);
        kbundle_payload *payload;
        kbundle_result *result;
        kbundle_error_free(kbundle_image_inspect(image, KBUNDLE_INSPECT_ARGUMENTS, &payload));
        kbundle_payload_free(payload);
        kbundle_error_free(kbundle_size(&image, 1, &by_kernel, &result));
        kbundle_result_free(result);
        const kbundle_image *first = kbundle_file_image(file, 0);
        kbundle_error_free(kbundle_diff(&first, 1, &image, 1, NULL, &result));
        kbundle_result_free(result);
    }
}

static bool verifies(const unsigned char *data, size_t size, bool is_thorough)
{
    unsigned char *copy = malloc(size + !size);
    if (!copy)
        abort();
    memcpy(copy, data, size);
    struct kbundle_open_options options = {sizeof options, KBUNDLE_OPEN_KEEP_GOING, .threads = 1};
    kbundle_file *file;
    kbundle_report *report;
    OK(kbundle_open_memory(copy, size, "copy", &options, &file));
    OK(kbundle_verify(file, NULL, &report));
    bool is_sound = true;
    for (size_t i = 0; i < kbundle_report_finding_count(report); i++)
        is_sound &= kbundle_report_finding(report, i)->severity != KBUNDLE_SEVERITY_ERROR;
    if (is_thorough)
        use_everything(file);
    kbundle_report_free(report);
    kbundle_close(file);
    free(copy);
    return is_sound;
}

static void must_fail(const unsigned char *data, size_t size, const char *change, size_t place)
{
    if (verifies(data, size, false)) {
        fprintf(stderr, "verify accepts %s %zu\n", change, place);
        exit(1);
    }
}

static long rounds(void)
{
    const char *text = getenv("SWEEP_ROUNDS");
    return text ? strtol(text, NULL, 10) : 600;
}

static void some_cuts(const unsigned char *data, size_t size)
{
    uint64_t random = size;
    for (long round = 0; round < rounds() / 4; round++) {
        size_t cut = size - 1 - (round < 16 ? (size_t)round : next_random(&random)) % size;
        must_fail(data, cut, "a cut at", cut);
    }
}

static void every_cut(const unsigned char *data, size_t size)
{
    for (size_t cut = 0; cut < size; cut++)
        must_fail(data, cut, "a cut at", cut);
}

static void every_change(unsigned char *data, size_t size)
{
    every_cut(data, size);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        data[bit / 8] ^= (unsigned char)(1U << bit % 8);
        must_fail(data, size, "a flip of bit", bit);
        data[bit / 8] ^= (unsigned char)(1U << bit % 8);
    }
    unsigned char *longer = calloc(size + 1, 1);
    CHECK(longer != NULL);
    memcpy(longer, data, size);
    must_fail(longer, size + 1, "a zero at", size);
    free(longer);
}

static void survive(unsigned char *data, size_t size)
{
    static const unsigned char extremes[] = {0x00, 0x01, 0x7f, 0x80, 0xff};
    uint64_t random = size;
    for (long round = rounds(); round > 0; round--) {
        size_t at = next_random(&random) % size;
        unsigned char original = data[at];
        if (round % 2)
            data[at] ^= (unsigned char)(1U << next_random(&random) % 8);
        else
            data[at] = extremes[next_random(&random) % sizeof extremes];
        verifies(data, round % 16 ? size : at, true);
        data[at] = original;
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    size_t size;
    unsigned char *data = read_file(argv[2], &size);
    CHECK(verifies(data, size, true));
    if (equal(argv[1], "survive"))
        survive(data, size);
    else if (equal(argv[1], "some-cuts"))
        some_cuts(data, size);
    else if (equal(argv[1], "every-cut"))
        every_cut(data, size);
    else if (equal(argv[1], "every-change"))
        every_change(data, size);
    else
        CHECK(!"a known sweep");
    free(data);
    return 0;
}
