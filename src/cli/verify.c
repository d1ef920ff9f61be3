/*
 * `kbundle verify` makes a policy from options and policy files, has the library check each file
 * against it, and hands the findings to one of the reports in verify_report.h.
 */
#include "cli/verify_report.h"

/* The first options are the command's own. The rest go to kbundle_policy_set(), by name. */
enum {
    OWN_OPTIONS = 3
};

const struct option verify_options[] = {
    {"policy", "FILE", .help = "take options from a JSON object, with _ for - in their names",
     .path = TO_FILE},
    {"sarif", .help = "print a SARIF 2.1.0 log"},
    {"all", .help = "a line for each finding, repeats included", .letter = 'a'},
    {"supports", "D,...", .help = "the release runs on each device, as 'coverage' tells it"},
    {"require", "D,...", .help = "every bundle has an image that each device can run"},
    {"require-any", "D,...", .help = "in each file, some bundle has an image for each device"},
    {"require-native", .help = "PTX, SPIR-V and bitcode do not count as support"},
    {"cuda-driver", "VERSION",
     .help = "code that the driver of that CUDA cannot read does not count"},
    {"forbid", "T,...", .help = "no image has such a target; globs work"},
    {"same-kernels", .help = "all targets of a bundle have the same kernels"},
    {"max-code-object-version", "N", .help = "no AMDGPU code object has a later version"},
    {"max-ccob-version", "N",
     .help = "no compressed offload bundle has a later version; 0 allows none"},
    {"max-spirv-version", "VERSION", .help = "no SPIR-V module has a later version"},
    {"no-debug-info", .help = "no payload has debug information"},
    {"max-file-size", "SIZE", .help = "no file with device code is larger"},
    {"max-image-size", "SIZE", .help = "no payload is larger, once decoded"},
    {"max-vgprs", "N", .help = "no kernel has more vector registers; for NVIDIA, registers"},
    {"max-sgprs", "N", .help = "no kernel has more scalar registers"},
    {"max-scratch-size", "SIZE", .help = "no kernel has more scratch memory for each work-item"},
    {"max-spills", "N", .help = "no kernel spills more registers"},
    {"min-optimization", "LEVEL", .help = "all code is optimized at least so far: O0, O1, O2 or O3",
     .choices = "O0 O1 O2 O3"},
    {"no-compile-warnings", .help = "no compilation record has warnings"},
    {"min-hit-rate", "RATE", .help = "no coherence profile has a lower hit rate, from 0 to 1"},
    {"against", "FILE", .help = "the images equal a saved 'list --json --digests'",
     .path = TO_FILE},
    {"waive", "RULE[:GLOB]", .help = "leave out a rule's findings, in the files that match"},
    {"strict", .help = "fail on warnings too"},
    {"allow-empty", .help = "do not fail where there is no device code"},
    {0},
};

struct verification {
    struct cli *cli;
    kbundle_policy *policy;
    const struct report_form *form; /* or NULL */
    struct tally tally;
};

static void verification_free(struct verification *job)
{
    kbundle_policy_free(job->policy);
}

/* A policy file may also set options that the library's policy does not know, such as "jobs". This
 * adds such a key to the arguments, and gives false if the key is not one. */
static bool take_as_argument(void *context, const char *name, const char *value)
{
    struct cli *cli = context;
    const char *attached, *word = kb_sprintf(&cli->arena, "--%s", name);
    if (!word)
        return true; /* the arena's failure is reported later */
    const struct option *option = find_option(&verify_command, word, &attached);
    if (!option || attached || kb_equal(name, "policy") || kb_equal(name, "help") ||
        !option->value != (kb_equal(value, "true") || kb_equal(value, "false")))
        return false;
    if (!kb_equal(value, "false"))
        KB_PUSH(&cli->arena, &cli->arguments,
                (struct argument){option, kb_copy_string(&cli->arena, value)});
    return true;
}

/* The command line comes last, so that its numbers replace those of the files. */
static kbundle_error *read_policy(struct cli *cli, kbundle_policy **policy)
{
    KB_TRY(kbundle_policy_new(&cli->open, policy));
    const char *first_file = NULL;
    const struct argument *given = cli->arguments.items;
    size_t count = cli->arguments.count;
    memset(&cli->arguments, 0, sizeof cli->arguments);
    for (const struct argument *argument = given; argument < given + count; argument++) {
        if (!kb_equal(argument->option->name, "policy"))
            continue;
        first_file = first_file ? first_file : argument->value;
        KB_TRY(kbundle_policy_load(*policy, argument->value, take_as_argument, cli));
    }
    for (const struct argument *argument = given; argument < given + count; argument++) {
        KB_PUSH(&cli->arena, &cli->arguments, *argument);
        for (const struct option *option = verify_options + OWN_OPTIONS; option->name; option++) {
            if (argument->option == option)
                KB_TRY(kbundle_policy_set(*policy, option->name,
                                          option->value ? argument->value : NULL));
        }
    }
    const char *device;
    for (size_t i = 0; (device = kbundle_policy_device(*policy, i)); i++)
        warn_if_unknown(cli, device);
    if (!kbundle_policy_device(*policy, 0) &&
        (option_value(cli, "require-native") || option_value(cli, "cuda-driver")))
        print_warning(NULL, "--require-native and --cuda-driver check nothing without devices; "
                            "name them with --supports");
    KB_TRY(kb_arena_check(&cli->arena));
    return kb_error_in(read_settings(cli), first_file, NULL);
}

static kbundle_error *take_report(void *context, const struct kbundle_member *member,
                                  const kbundle_report *result)
{
    struct verification *job = context;
    const struct kbundle_finding *finding;
    for (size_t i = 0; (finding = kbundle_report_finding(result, i)); i++)
        ++*(finding->severity == KBUNDLE_SEVERITY_ERROR ? &job->tally.errors
                                                        : &job->tally.warnings);
    job->tally.files += member && (kbundle_report_image_count(result) ||
                                   kbundle_report_finding_count(result) || !member->was_found);
    job->tally.images += kbundle_report_image_count(result);
    job->tally.waived += kbundle_report_waived_count(result);
    if (!kbundle_report_passes(result))
        raise_status(job->cli, STATUS_NO);
    if (job->form)
        job->form->add(job->cli, &job->tally, result,
                       member ? member->origin : job->cli->operands.items[0]);
    return NULL;
}

static kbundle_error *verify_operands(struct verification *job, release_verifier *verify)
{
    struct cli *cli = job->cli;
    struct kbundle_release_options walk = release_options(cli);
    KB_CLEANUP(release_release) kbundle_release *release = NULL;
    KB_TRY(kbundle_release_open(cli->operands.items, cli->operands.count, &walk, &release));
    struct kbundle_verify_release_options options = {sizeof options, job->policy, take_report, job};
    return verify(cli, release, &options);
}

kbundle_error *run_verification(struct cli *cli, release_verifier *verify, bool is_quiet)
{
    KB_CLEANUP(verification_free) struct verification job = {.cli = cli};
    KB_TRY(read_policy(cli, &job.policy));
    if (cli->wants_json && option_value(cli, "sarif"))
        return kb_error(KBUNDLE_ERROR_INVALID, "--json and --sarif exclude each other");
    if (is_quiet && (cli->wants_json || option_value(cli, "sarif")))
        return kb_error(KBUNDLE_ERROR_INVALID, "--%s and -o - both need standard output",
                        cli->wants_json ? "json" : "sarif");
    job.form = is_quiet                     ? NULL
               : cli->wants_json            ? &json_report
               : option_value(cli, "sarif") ? &sarif_report
                                            : &text_report;
    if (job.form && job.form->begin)
        job.form->begin(cli);
    report(cli, verify_operands(&job, verify));
    if (cli->arena.failure)
        report(cli, kb_out_of_memory());
    if (job.form)
        job.form->end(cli, &job.tally);
    return NULL;
}

static kbundle_error *only_verify(struct cli *cli, kbundle_release *release,
                                  const struct kbundle_verify_release_options *verify)
{
    (void)cli;
    return kbundle_verify_release(release, verify, NULL);
}

static kbundle_error *run(struct cli *cli)
{
    return run_verification(cli, only_verify, false);
}

const struct command verify_command = {
    .name = "verify",
    .operands = "PATH...",
    .summary = "check that files are whole, truly labelled and fit to release",
    .description =
        "Checks files, directories and packages (wheel, zip, tar, deb, rpm, conda): structure,\n"
        "hashes, payloads, labels and kernels, and then whatever the options demand. Exits with 1\n"
        "on an error, which a damaged or unknown file is.\n",
    .examples = "  kbundle verify saxpy.kb\n"
                "  kbundle verify --supports gfx90a,sm_86 --no-debug-info dist/*.whl\n"
                "  kbundle verify --policy release.json --sarif dist/ > kbundle.sarif\n",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .reads = true,
    .verifies = true,
    .run = run,
};
