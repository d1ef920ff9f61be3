/* `kbundle report` is `kbundle verify` that also writes an HTML page about the release. */
#include <unistd.h>

#include "cli/verify_report.h"

static const struct option options[] = {
    {"output", "FILE", .help = "the page to write", .letter = 'o', .path = TO_FILE},
    {"title", "TEXT", .help = "its heading (default: the names of the paths)"},
    {0},
};

static kbundle_error *write_page(struct cli *cli, kbundle_release *release,
                                 const struct kbundle_verify_release_options *verify)
{
    const char *output = option_value(cli, "output");
    struct kbundle_html_options html = {sizeof html, verify, option_value(cli, "title")};
    return is_standard_output(output) ? kbundle_write_html_fd(release, STDOUT_FILENO, &html)
                                      : kbundle_write_html(release, output, &html);
}

static kbundle_error *run(struct cli *cli)
{
    const char *output = option_value(cli, "output");
    if (!output || !*output)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "report needs -o FILE.html; see 'kbundle report --help'");
    return run_verification(cli, write_page, is_standard_output(output));
}

const struct command report_command = {
    .name = "report",
    .operands = "PATH... -o FILE.html",
    .summary = "write one HTML page about a release",
    .description =
        "Does all that verify does, with its options, output and exit status. It also writes\n"
        "a page that needs no network: the GPUs that are covered, a treemap of the bytes, the\n"
        "costliest kernels, and the findings. A release that fails gets its page too.\n",
    .examples =
        "  kbundle report dist/ -o report.html\n"
        "  kbundle report --supports gfx90a,sm_90 --title 'Solver 2.1' dist/*.whl -o report.html\n",
    .options = options,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .reads = true,
    .verifies = true,
    .run = run,
};
