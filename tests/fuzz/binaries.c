/* Containers and payloads: opened, verified and looked into, as the commands would. */
#include "fuzz.h"

enum {
    MAX_INSPECTED = 3, /* of a file's images; verify reads them all */
};

static void look_into(const kbundle_file *file, const kbundle_image *image)
{
    const kbundle_image *best;
    kbundle_payload *payload;
    succeeds(kbundle_best_image(file, kbundle_image_bundle(image), "gfx90a:xnack+", NULL, &best));
    succeeds(kbundle_image_inspect(image, KBUNDLE_INSPECT_ARGUMENTS, &payload));
    kbundle_payload_free(payload);
    (void)kbundle_image_optimization_level(image);
}

static void measure_and_compare(const kbundle_image *first, const kbundle_image *last,
                                uint64_t grouping)
{
    struct kbundle_size_options options = {sizeof options, .grouping = grouping};
    kbundle_result *result;
    succeeds(kbundle_size(&last, 1, &options, &result));
    kbundle_result_free(result);
    if (first == last)
        return;
    succeeds(kbundle_diff(&first, 1, &last, 1, NULL, &result));
    kbundle_result_free(result);
}

static bool has_error(const kbundle_report *report)
{
    for (size_t i = 0; i < kbundle_report_finding_count(report); i++) {
        if (kbundle_report_finding(report, i)->severity == KBUNDLE_SEVERITY_ERROR)
            return true;
    }
    return false;
}

/* The input's size picks among the options, so that all its bytes stay the file's own. */
void fuzz_binary(const uint8_t *data, size_t size)
{
    struct kbundle_open_options options = fuzz_options;
    options.flags |= size % 7 == 0 ? KBUNDLE_OPEN_SCAN : 0;
    kbundle_file *file;
    kbundle_report *report;
    require(succeeds(kbundle_open_memory(data, size, "input", &options, &file)),
            "damage is a problem of the file", "open failed");
    if (succeeds(kbundle_verify(file, NULL, &report)))
        require(has_error(report) || kbundle_file_problem_count(file) == 0,
                "what cannot be read does not verify", "a problem is no error");
    kbundle_report_free(report);

    size_t count = kbundle_file_image_count(file);
    for (size_t i = 0; i < kb_min(count, MAX_INSPECTED); i++)
        look_into(file, kbundle_file_image(file, i));
    if (count)
        measure_and_compare(kbundle_file_image(file, 0), kbundle_file_image(file, count - 1),
                            size % 3 ? KBUNDLE_BY_CONTENT : KBUNDLE_BY_KERNEL);
    kbundle_close(file);
}
