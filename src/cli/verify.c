#include "cli/cli.h"

static const struct option options[] = {
    {"strict", NULL, "fail on warnings too", 0},
    {"allow-empty", NULL, "do not fail where there is no device code", 0},
    {0},
};

struct tally {
    size_t files, images, errors, warnings;
};

static void put_json(struct cli *cli, const char *file, const struct kbundle_finding *finding,
                     const char *severity)
{
    struct kb_json *json = &cli->json;
    kb_json_open_flat(json, NULL, '{');
    kb_json_string(json, "rule", finding->rule);
    kb_json_string(json, "severity", severity);
    kb_json_string(json, "file", file);
    kb_json_string(json, "message", finding->message);
    if (finding->image) {
        kb_json_unsigned(json, "image", kbundle_image_index(finding->image));
        kb_json_string(json, "target", kbundle_image_target(finding->image));
    }
    if (finding->location)
        kb_json_string(json, "location", finding->location);
    if (finding->offset != KBUNDLE_NO_OFFSET)
        kb_json_unsigned(json, "offset", finding->offset);
    kb_json_close(json, '}');
    json_flush(cli);
}

static void print_finding(struct cli *cli, struct tally *tally, const char *file,
                          const struct kbundle_finding *finding)
{
    bool is_error = finding->severity == KBUNDLE_SEVERITY_ERROR;
    const char *severity = is_error ? "error" : "warning";
    ++*(is_error ? &tally->errors : &tally->warnings);
    if (cli->wants_json) {
        put_json(cli, file, finding, severity);
        return;
    }
    KB_BUFFER(place);
    if (finding->location)
        kb_append_format(&place, "%s: ", finding->location);
    if (finding->image)
        kb_append_format(&place, "image %zu (%s): ", kbundle_image_index(finding->image),
                         kbundle_image_target(finding->image));
    if (finding->offset != KBUNDLE_NO_OFFSET)
        kb_append_format(&place, "offset 0x%" PRIx64 ": ", finding->offset);
    if (place.failed)
        cli->arena.failure = KBUNDLE_ERROR_MEMORY;
    print_line(cli, "%s: %s%s: %s [%s]", file, kb_buffer_text(&place), severity, finding->message,
               finding->rule);
}

static kbundle_error *verify_file(struct cli *cli, const char *path, bool found_in_directory,
                                  void *context)
{
    struct tally *tally = context;
    INPUT(input);
    kbundle_error *error = open_file(cli, path, found_in_directory, &input);
    if (error && kbundle_error_code(error) == KBUNDLE_ERROR_DAMAGED) {
        print_finding(cli, tally, path,
                      &(struct kbundle_finding){"structure", KBUNDLE_SEVERITY_ERROR,
                                                kbundle_error_cause(error),
                                                .offset = KBUNDLE_NO_OFFSET});
        tally->files++;
        kbundle_error_free(error);
        return NULL;
    }
    KB_TRY(error);
    struct kbundle_verify_options verify = {.size = sizeof verify, .selector = &cli->selector};
    if (found_in_directory || option_value(cli, "allow-empty"))
        verify.flags = KBUNDLE_VERIFY_ALLOW_EMPTY;
    kbundle_report *result;
    KB_TRY(kbundle_verify(input.file, &verify, &result));
    for (size_t i = 0; i < kbundle_report_finding_count(result); i++)
        print_finding(cli, tally, path, kbundle_report_finding(result, i));
    tally->images += kbundle_report_image_count(result);
    tally->files += kbundle_report_image_count(result) || kbundle_report_finding_count(result) ||
                    !found_in_directory;
    kbundle_report_free(result);
    return NULL;
}

static kbundle_error *run(struct cli *cli)
{
    struct tally tally = {0};
    json_begin(cli, "findings");
    visit_operands(cli, verify_file, &tally);
    if (tally.images == 0 && tally.errors == 0 && cli->status == STATUS_YES &&
        !option_value(cli, "allow-empty"))
        print_finding(
            cli, &tally, cli->operands.items[0],
            &(struct kbundle_finding){"no-device-code", KBUNDLE_SEVERITY_ERROR,
                                      cli->has_selector ? "no image matches" : "no device code",
                                      .offset = KBUNDLE_NO_OFFSET});
    if (tally.errors || (tally.warnings && option_value(cli, "strict")))
        raise_status(cli, STATUS_NO);
    if (cli->wants_json) {
        kb_json_close(&cli->json, ']');
        kb_json_boolean(&cli->json, "ok", cli->status == STATUS_YES);
        kb_json_unsigned(&cli->json, "files", tally.files);
        kb_json_unsigned(&cli->json, "images", tally.images);
    } else if (tally.files || cli->status != STATUS_TROUBLE) {
        print_line(cli, "%s: %zu image%s in %zu file%s, %zu error%s, %zu warning%s",
                   cli->status == STATUS_YES ? "ok" : "FAILED", tally.images,
                   kb_plural(tally.images), tally.files, kb_plural(tally.files), tally.errors,
                   kb_plural(tally.errors), tally.warnings, kb_plural(tally.warnings));
    }
    return NULL;
}

const struct command verify_command = {
    .name = "verify",
    .operands = "PATH...",
    .summary = "check that files are whole and truly labelled",
    .description = "Checks structure, stored hashes, each payload, and each label and entry "
                   "against its payload,\n"
                   "and reports every finding. Exits with 1 on an error, which a damaged or "
                   "unknown file is.\n",
    .examples = "  kbundle verify saxpy.kb\n"
                "  kbundle verify --strict --json dist/\n",
    .options = options,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .reads = true,
    .run = run,
};
