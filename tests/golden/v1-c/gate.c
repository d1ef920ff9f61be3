/* The C API of packages and policies: gate PACKAGE POLICY prints a line for each finding. */
#include "check.h"

static bool take_note(void *context, const char *name, const char *value)
{
    (void)context;
    return equal(name, "my-note") && printf("note %s\n", value) > 0;
}

/* Takes over the report. */
static bool print_report(kbundle_report *report)
{
    const struct kbundle_finding *finding;
    for (size_t i = 0; (finding = kbundle_report_finding(report, i)); i++) {
        CHECK(strstr(finding->message, finding->fault) && *finding->advice);
        printf("%s %s\n", finding->rule, finding->file ? finding->file : "-");
    }
    bool passes = kbundle_report_passes(report);
    kbundle_report_free(report);
    return passes;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    kbundle_policy *policy;
    OK(kbundle_policy_new(NULL, &policy));
    FAILS(kbundle_policy_set(policy, "same_kernels", NULL), KBUNDLE_ERROR_INVALID);
    FAILS(kbundle_policy_set(policy, "require", NULL), KBUNDLE_ERROR_INVALID);
    FAILS(kbundle_policy_load(policy, argv[2], NULL, NULL), KBUNDLE_ERROR_INVALID);
    OK(kbundle_policy_load(policy, argv[2], take_note, NULL));

    kbundle_file *file;
    kbundle_package *package;
    FAILS(kbundle_open(argv[1], NULL, &file), KBUNDLE_ERROR_UNSUPPORTED);
    struct kbundle_open_options open = {sizeof open, .flags = KBUNDLE_OPEN_KEEP_GOING};
    OK(kbundle_open(argv[1], &open, &file));
    CHECK(kbundle_file_is_package(file));
    OK(kbundle_package_open(file, &package));

    struct kbundle_verify_options options = {sizeof options, KBUNDLE_VERIFY_ALLOW_EMPTY, NULL,
                                             policy};
    kbundle_report *report;
    bool passes = true;
    kbundle_file *member;
    for (kbundle_error *failure; (failure = kbundle_package_next(package, &member)) || member;) {
        OK(member ? kbundle_verify(member, &options, &report)
                  : kbundle_verify_failure(failure, policy, &report));
        passes &= print_report(report);
        kbundle_error_free(failure);
        kbundle_close(member);
    }
    OK(kbundle_verify_end(policy, &report));
    passes &= print_report(report);
    kbundle_package_close(package);
    kbundle_close(file);
    kbundle_policy_free(policy);
    return !passes;
}
