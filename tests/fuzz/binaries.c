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
    succeeds(kbundle_image_inspect(image, KBUNDLE_INSPECT_ARGUMENTS | KBUNDLE_INSPECT_FINGERPRINTS,
                                   &payload));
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

/* A host of a format that is not read only earns a warning. */
static bool is_readable(const kbundle_file *file)
{
    for (size_t i = 0; i < kbundle_file_problem_count(file); i++) {
        if (kbundle_error_code(kbundle_file_problem(file, i)) != KBUNDLE_ERROR_FOREIGN)
            return false;
    }
    return true;
}

void verify_under(const kbundle_file *file, kbundle_policy *policy)
{
    struct kbundle_verify_options options = {sizeof options, .policy = policy};
    kbundle_report *report;
    if (succeeds(kbundle_verify(file, &options, &report)))
        require(!kbundle_report_passes(report) || is_readable(file),
                "what cannot be read does not verify", kbundle_file_name(file));
    kbundle_report_free(report);
}

/* So that the policy's rules see damaged files too. */
static kbundle_policy *demanding_policy(void)
{
    static const char *const settings[][2] = {
        {"supports", "gfx90a,sm_90,dg1,vulkan1.1"},
        {"cuda-driver", "12.2"},
        {"max-spirv-version", "1.3"},
        {"require", "gfx90a,sm_90,spir64"},
        {"require-any", "gfx1100"},
        {"forbid", "gfx8*"},
        {"same-kernels", NULL},
        {"no-debug-info", NULL},
        {"no-compile-warnings", NULL},
        {"max-code-object-version", "4"},
        {"max-ccob-version", "2"},
        {"max-vgprs", "8"},
        {"max-scratch-size", "0"},
        {"max-spills", "0"},
        {"min-optimization", "O2"},
        {"min-hit-rate", "0.5"},
    };
    kbundle_policy *policy;
    require(succeeds(kbundle_policy_new(&fuzz_options, &policy)), "a policy can be made", "");
    for (size_t i = 0; i < KB_COUNT(settings); i++)
        require(succeeds(kbundle_policy_set(policy, settings[i][0], settings[i][1])),
                "a policy has this option", settings[i][0]);
    return policy;
}

/* The input's size picks among the options, so that all its bytes stay the file's own. */
static kbundle_file *open_input(const uint8_t *data, size_t size)
{
    struct kbundle_open_options options = fuzz_options;
    options.flags |= size % 7 == 0 ? KBUNDLE_OPEN_SCAN : 0;
    kbundle_file *file;
    kbundle_error *error = kbundle_open_memory(data, size, "input", &options, &file);
    require(!error, "damage is a problem of the file", error ? kbundle_error_message(error) : "");
    return file;
}

void fuzz_binary(const uint8_t *data, size_t size)
{
    kbundle_file *file = open_input(data, size);
    kbundle_policy *policy = size % 5 < 2 ? demanding_policy() : NULL;
    verify_under(file, policy);
    kbundle_policy_free(policy);

    size_t count = kbundle_file_image_count(file);
    for (size_t i = 0; i < kb_min(count, MAX_INSPECTED); i++)
        look_into(file, kbundle_file_image(file, i));
    if (count)
        measure_and_compare(kbundle_file_image(file, 0), kbundle_file_image(file, count - 1),
                            size % 3 ? KBUNDLE_BY_CONTENT : KBUNDLE_BY_KERNEL);
    kbundle_close(file);
}

void fuzz_package(const uint8_t *data, size_t size)
{
    kbundle_file *file = open_input(data, size), *member = NULL;
    kbundle_package *package;
    if (succeeds(kbundle_package_open(file, &package))) {
        while (!succeeds(kbundle_package_next(package, &member)) || member) {
            if (member)
                verify_under(member, NULL);
            kbundle_close(member);
        }
    }
    kbundle_package_close(package);
    kbundle_close(file);
}

static void link_images(const kbundle_file *file, size_t seed)
{
    static const enum kbundle_container containers[] = {
        KBUNDLE_CONTAINER_KB, KBUNDLE_CONTAINER_HIP_OBJECT, KBUNDLE_CONTAINER_OPENMP_OBJECT};
    bool is_whole = seed % 8;
    struct kbundle_link_options link = {
        sizeof link, is_whole ? KBUNDLE_LINK_WHOLE_ARCHIVE | KBUNDLE_LINK_ALLOW_UNDEFINED : 0,
        .map = NULL};
    struct kbundle_write_options options = {sizeof options, KBUNDLE_WRITE_NO_COMPRESS,
                                            containers[seed % KB_COUNT(containers)], .link = &link};
    kbundle_builder *builder;
    require(succeeds(kbundle_builder_new(&fuzz_options, &builder)), "a builder can be made", "");
    for (size_t i = 0; i < kbundle_file_image_count(file); i++)
        succeeds(kbundle_builder_add_image(builder, kbundle_file_image(file, i), NULL));
    succeeds(kbundle_builder_write(builder, "/dev/null", &options));
    kbundle_builder_free(builder);
}

/* Pruning verifies its own output. Linking writes any container's images anew. */
void fuzz_prune(const uint8_t *data, size_t size)
{
    static const char *const devices[] = {"gfx906", "gfx803", "sm_80", "spir64"};
    static const uint64_t changes[] = {0, KBUNDLE_PRUNE_COMPRESS, KBUNDLE_PRUNE_DECOMPRESS};
    struct kbundle_prune_options options = {
        sizeof options,
        KBUNDLE_PRUNE_ALLOW_MISSING | changes[size % 3] |
            (size % 5 < 2 ? KBUNDLE_PRUNE_STRIP_DEBUG : 0),
        devices,
        KB_COUNT(devices),
        .compression_level = size % 3 == 1,
    };
    kbundle_file *file = open_input(data, size);
    succeeds(kbundle_prune(file, "/dev/null", &options, NULL));
    if (size % 4 == 0)
        link_images(file, size);
    kbundle_close(file);
}

/* An input is two files with a mark between them. The second is added to the first, and is tried
 * as the new code of its first images. Patching verifies its own output. */
void fuzz_patch(const uint8_t *data, size_t size)
{
    static const char mark[] = "<other>";
    const uint8_t *end = size ? memmem(data, size, mark, strlen(mark)) : NULL;
    if (!end)
        return;
    const uint8_t *rest = end + strlen(mark);
    struct kbundle_replacement code = {.data = rest, .data_size = (size_t)(data + size - rest)};
    kbundle_file *file = open_input(data, (size_t)(end - data));
    kbundle_file *other = open_input(rest, code.data_size);
    struct kbundle_patch_options replacing = {sizeof replacing, &code, .replace_count = 1};
    struct kbundle_patch_options adding = {sizeof adding, .add = &(const kbundle_file *){other},
                                           .add_count = 1};
    succeeds(kbundle_patch(file, "/dev/null", &adding, NULL));
    for (; code.index < MAX_INSPECTED; code.index++)
        succeeds(kbundle_patch(file, "/dev/null", &replacing, NULL));
    kbundle_close(other);
    kbundle_close(file);
}
