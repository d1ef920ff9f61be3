/* The three forms of verify's report: text for people, and JSON and SARIF for programs. */
#ifndef KB_CLI_VERIFY_REPORT_H
#define KB_CLI_VERIFY_REPORT_H

#include "base/merged_findings.h"
#include "cli/cli.h"

struct sarif_result {
    const char *json;
    enum kbundle_severity severity;
};

struct tally {
    size_t files, images, errors, warnings, waived;
    struct kb_merged_findings merged; /* the text report prints these when all files are done */
    KB_VECTOR(struct sarif_result) results; /* and the SARIF report these */
    size_t kept_errors, kept_warnings;
};

struct report_form {
    void (*begin)(struct cli *cli);
    /* `origin` is the file on disk, which for a member of a package is the package. */
    void (*add)(struct cli *cli, struct tally *tally, const kbundle_report *result,
                const char *origin);
    void (*end)(struct cli *cli, const struct tally *tally);
};

extern const struct report_form text_report, json_report, sarif_report;

static inline const char *severity_name(enum kbundle_severity severity)
{
    return severity == KBUNDLE_SEVERITY_ERROR ? "error" : "warning";
}

/* Appends "LOCATION: image N (TARGET): offset N: ", or as much of it as is known. */
void append_whereabouts(struct kb_buffer *text, const struct kbundle_finding *finding);

/* Runs a command that verifies its operands with `verify`, which works like
 * kbundle_verify_release(). A quiet one has another use for standard output. */
typedef kbundle_error *release_verifier(struct cli *cli, kbundle_release *release,
                                        const struct kbundle_verify_release_options *verify);
KB_MUST_CHECK kbundle_error *run_verification(struct cli *cli, release_verifier *verify,
                                              bool is_quiet);

#endif
