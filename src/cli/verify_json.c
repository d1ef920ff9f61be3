/* Reports for programs: kbundle's own JSON, and SARIF 2.1.0 for code scanning. */
#include "base/text.h"
#include "cli/verify_report.h"

enum {
    MAX_SARIF_RESULTS = 25000, /* GitHub refuses a log that has more. */
};

static void put_whereabouts(struct kb_json *json, const struct kbundle_finding *finding)
{
    if (finding->bundle != KBUNDLE_NO_BUNDLE)
        kb_json_unsigned(json, "bundle", finding->bundle);
    if (finding->image) {
        kb_json_unsigned(json, "image", kbundle_image_index(finding->image));
        kb_json_string(json, "target", kbundle_image_target(finding->image));
    }
    if (finding->location)
        kb_json_string(json, "location", finding->location);
    if (finding->offset != KBUNDLE_NO_OFFSET)
        kb_json_unsigned(json, "offset", finding->offset);
}

static void begin_json(struct cli *cli)
{
    json_begin(cli, "findings");
}

static void add_json(struct cli *cli, struct tally *tally, const kbundle_report *result,
                     const char *origin)
{
    (void)tally;
    struct kb_json *json = &cli->json;
    const struct kbundle_finding *finding;
    for (size_t i = 0; (finding = kbundle_report_finding(result, i)); i++) {
        kb_json_open_flat(json, NULL, '{');
        kb_json_string(json, "rule", finding->rule);
        kb_json_string(json, "severity", severity_name(finding->severity));
        kb_json_string(json, "file", finding->file ? finding->file : origin);
        kb_json_string(json, "message", finding->message);
        put_whereabouts(json, finding);
        kb_json_string(json, "advice", finding->advice);
        kb_json_close(json, '}');
        json_flush(cli);
    }
}

static void end_json(struct cli *cli, const struct tally *tally)
{
    kb_json_close(&cli->json, ']');
    kb_json_boolean(&cli->json, "ok", cli->status == STATUS_YES);
    kb_json_unsigned(&cli->json, "files", tally->files);
    kb_json_unsigned(&cli->json, "images", tally->images);
    kb_json_unsigned(&cli->json, "errors", tally->errors);
    kb_json_unsigned(&cli->json, "warnings", tally->warnings);
    kb_json_unsigned(&cli->json, "waived", tally->waived);
}

const struct report_form json_report = {begin_json, add_json, end_json};

static void put_text(struct kb_json *json, const char *key, const char *text)
{
    kb_json_open_flat(json, key, '{');
    kb_json_string(json, "text", text);
    kb_json_close(json, '}');
}

static void put_tool(struct kb_json *json, struct kb_arena *arena)
{
    kb_json_open(json, "tool", '{');
    kb_json_open(json, "driver", '{');
    kb_json_string(json, "name", "kbundle");
    kb_json_string(json, "version", kbundle_version());
    kb_json_open(json, "rules", '[');
    const struct kbundle_rule *rule;
    for (size_t i = 0; (rule = kbundle_rule(i)); i++) {
        kb_json_open_flat(json, NULL, '{');
        kb_json_string(json, "id", rule->name);
        put_text(json, "shortDescription", rule->meaning);
        put_text(json, "fullDescription", kb_sprintf(arena, "%s %s", rule->meaning, rule->advice));
        put_text(json, "help", rule->advice);
        kb_json_close(json, '}');
    }
    kb_json_close(json, ']');
    kb_json_close(json, '}');
    kb_json_close(json, '}');
}

static void begin_sarif(struct cli *cli)
{
    struct kb_json *json = &cli->json;
    kb_json_open(json, NULL, '{');
    kb_json_string(json, "$schema",
                   "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/"
                   "schemas/sarif-schema-2.1.0.json");
    kb_json_string(json, "version", "2.1.0");
    kb_json_open(json, "runs", '[');
    kb_json_open(json, NULL, '{');
    put_tool(json, &cli->arena);
    kb_json_open(json, "results", '[');
}

static void append_uri(struct kb_buffer *uri, const char *path)
{
    if (*path == '/')
        kb_append_text(uri, "file://");
    for (; *path; path++) {
        if (kb_is_word(*path) || strchr("/.-~", *path))
            kb_append(uri, path, 1);
        else
            kb_append_format(uri, "%%%02X", (unsigned char)*path);
    }
}

/* In SARIF's messages, braces are placeholders and brackets are links. */
static void append_message(struct kb_buffer *message, const char *text)
{
    for (; *text; text++) {
        if (strchr("{}", *text))
            kb_append(message, text, 1);
        else if (strchr("[]\\", *text))
            kb_append_text(message, "\\");
        kb_append(message, text, 1);
    }
}

static void put_location(struct kb_json *json, const char *uri, uint64_t offset)
{
    kb_json_open(json, "locations", '[');
    kb_json_open(json, NULL, '{');
    kb_json_open(json, "physicalLocation", '{');
    kb_json_open(json, "artifactLocation", '{');
    kb_json_string(json, "uri", uri);
    kb_json_close(json, '}');
    kb_json_open(json, "region", '{');
    /* GitHub demands a line, even of a binary file. */
    kb_json_unsigned(json, "startLine", 1);
    if (offset != KBUNDLE_NO_OFFSET)
        kb_json_unsigned(json, "byteOffset", offset);
    kb_json_close(json, '}');
    kb_json_close(json, '}');
    kb_json_close(json, '}');
    kb_json_close(json, ']');
}

/* GitHub takes results for one alert if they agree in rule, path and this. Left to itself it would
 * hash the line, which is the same for all. This is FNV-1a. */
static void put_fingerprint(struct kb_json *json, const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, hash);
    kb_json_open(json, "partialFingerprints", '{');
    kb_json_string(json, "primaryLocationLineHash", digits);
    kb_json_close(json, '}');
}

static bool lies_in(const char *file, const char *operand)
{
    return kb_equal(file, operand) || kb_path_within(operand, file);
}

/* A finding about several files together comes at the end, whichever operand they were in. */
static const char *origin_of(const struct cli *cli, const char *file, const char *origin)
{
    for (size_t i = 0; file && !lies_in(file, origin) && i < cli->operands.count; i++) {
        if (lies_in(file, cli->operands.items[i]))
            return cli->operands.items[i];
    }
    return origin;
}

static void put_result(struct cli *cli, struct kb_json *json, const struct kbundle_finding *finding,
                       const char *origin)
{
    bool is_elsewhere = finding->file && !kb_equal(finding->file, origin);
    KB_BUFFER(text);
    KB_BUFFER(message);
    KB_BUFFER(uri);
    if (is_elsewhere)
        kb_append_format(&text, "%s: ", finding->file);
    append_whereabouts(&text, finding);
    kb_append_format(&text, "%s. %s", finding->message, finding->advice);
    append_message(&message, kb_buffer_text(&text));
    append_uri(&uri, origin);
    if (text.failed || message.failed || uri.failed)
        cli->arena.failure = KBUNDLE_ERROR_MEMORY;

    kb_json_open_flat(json, NULL, '{');
    kb_json_string(json, "ruleId", finding->rule);
    kb_json_string(json, "level", severity_name(finding->severity));
    put_text(json, "message", kb_buffer_text(&message));
    put_location(json, kb_buffer_text(&uri), is_elsewhere ? KBUNDLE_NO_OFFSET : finding->offset);
    put_fingerprint(json, kb_buffer_text(&text));
    kb_json_open(json, "properties", '{');
    kb_json_string(json, "file", finding->file ? finding->file : origin);
    put_whereabouts(json, finding);
    kb_json_close(json, '}');
    kb_json_close(json, '}');
}

static void keep_result(struct cli *cli, struct tally *tally, const struct kbundle_finding *finding,
                        const char *origin)
{
    struct kb_json json = {0};
    put_result(cli, &json, finding, origin_of(cli, finding->file, origin));
    KB_PUSH(&cli->arena, &tally->results,
            (struct sarif_result){kb_copy_buffer(&cli->arena, &json.text), finding->severity});
    kb_buffer_free(&json.text);
}

/* Results wait until the end, when it is known how many warnings the errors leave room for. */
static void add_sarif(struct cli *cli, struct tally *tally, const kbundle_report *result,
                      const char *origin)
{
    const struct kbundle_finding *finding;
    for (size_t i = 0; (finding = kbundle_report_finding(result, i)); i++) {
        size_t *kept = finding->severity == KBUNDLE_SEVERITY_ERROR ? &tally->kept_errors
                                                                   : &tally->kept_warnings;
        if (*kept < MAX_SARIF_RESULTS) {
            ++*kept;
            keep_result(cli, tally, finding, origin);
        }
    }
}

static void put_results(struct cli *cli, const struct tally *tally)
{
    size_t room = MAX_SARIF_RESULTS - tally->kept_errors, warnings = 0;
    for (size_t i = 0; i < tally->results.count; i++) {
        const struct sarif_result *result = &tally->results.items[i];
        if (result->severity == KBUNDLE_SEVERITY_ERROR || warnings++ < room)
            kb_json_verbatim(&cli->json, result->json);
        json_flush(cli);
    }
}

static void put_overflow(struct cli *cli, size_t count)
{
    struct kb_json *json = &cli->json;
    const char *text =
        kb_sprintf(&cli->arena, "the log has only %d of the %zu findings; --json gives all",
                   MAX_SARIF_RESULTS, count);
    if (!text)
        return;
    print_warning(NULL, text);
    kb_json_open(json, "toolExecutionNotifications", '[');
    kb_json_open(json, NULL, '{');
    put_text(json, "message", text);
    kb_json_close(json, '}');
    kb_json_close(json, ']');
}

static void end_sarif(struct cli *cli, const struct tally *tally)
{
    struct kb_json *json = &cli->json;
    put_results(cli, tally);
    kb_json_close(json, ']');
    kb_json_open_flat(json, "invocations", '[');
    kb_json_open(json, NULL, '{');
    kb_json_boolean(json, "executionSuccessful", cli->status != STATUS_TROUBLE);
    kb_json_unsigned(json, "exitCode", cli->status);
    if (tally->errors + tally->warnings > MAX_SARIF_RESULTS)
        put_overflow(cli, tally->errors + tally->warnings);
    kb_json_close(json, '}');
    kb_json_close(json, ']');
    kb_json_close(json, '}');
    kb_json_close(json, ']');
}

const struct report_form sarif_report = {begin_sarif, add_sarif, end_sarif};
