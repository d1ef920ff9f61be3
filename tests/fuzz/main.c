/* One program holds all targets, and FUZZ_TARGET names the one to run. */
#include <stdio.h>

#include "fuzz.h"

/* Any other target is a format that kbundle_open() tells by its bytes, and so needs only seeds. */
static const struct {
    const char *name;
    fuzz_target *run;
} special_targets[] = {
    {"json", fuzz_json},         {"lines", fuzz_lines},     {"compat", fuzz_compat},
    {"policy", fuzz_policy},     {"package", fuzz_package}, {"prune", fuzz_prune},
    {"loader", fuzz_loader},     {"search", fuzz_search},   {"repack", fuzz_repack},
    {"manifest", fuzz_manifest}, {"name", fuzz_name},       {"disassembly", fuzz_disassembly},
    {"patch", fuzz_patch},       {"linked", fuzz_prune},
};

static fuzz_target *target = fuzz_binary;

const struct kbundle_open_options fuzz_options = {
    sizeof fuzz_options,
    KBUNDLE_OPEN_KEEP_GOING,
    .threads = 1,
    .max_decoded_size = 4 * KB_MIB,
    .max_total_decoded_size = 64 * KB_MIB,
    .max_table_size = 4 * KB_MIB,
};

void require(bool holds, const char *promise, const char *detail)
{
    if (!holds) {
        fprintf(stderr, "broken promise: %s: %s\n", promise, detail);
        abort();
    }
}

__attribute__((no_sanitize("coverage"))) bool succeeds(kbundle_error *error)
{
    if (!error)
        return true;
    const char *message = kbundle_error_message(error);
    require(kbundle_error_code(error) != KBUNDLE_ERROR_MEMORY, "small input needs little memory",
            message);
    for (const char *at = message; *at; at++)
        require((unsigned char)*at >= ' ' && *at != '\x7f', "a message is safe to print", message);
    kbundle_error_free(error);
    return false;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    for (size_t i = 0; i < KB_COUNT(special_targets); i++) {
        if (kb_equal(getenv("FUZZ_TARGET"), special_targets[i].name))
            target = special_targets[i].run;
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target(data, size);
    return 0;
}
