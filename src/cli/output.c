/* What all commands print: errors, lines that are safe for a terminal, sizes, and JSON. */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/kernel_name.h"
#include "base/text.h"
#include "cli/cli.h"

void raise_status(struct cli *cli, enum status status)
{
    if (status > cli->status)
        cli->status = status;
}

/* The library raises no SIGPIPE, but a command whose reader has gone is expected to end quietly. */
static void end_if_unheard(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (poll(&output, 1, 0) == 1 && (output.revents & POLLERR))
        raise(SIGPIPE);
}

void report_problem(struct cli *cli, const kbundle_error *error)
{
    enum kbundle_code code = kbundle_error_code(error);
    fflush(stdout);
    if (code == KBUNDLE_ERROR_IO)
        end_if_unheard();
    fprintf(stderr, "kbundle: %s\n", kbundle_error_message(error));
    bool is_a_no = code == KBUNDLE_ERROR_NO_MATCH || code == KBUNDLE_ERROR_UNRESOLVED;
    if (code != KBUNDLE_ERROR_ABSENT)
        raise_status(cli, is_a_no ? STATUS_NO : STATUS_TROUBLE);
}

void print_warning(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "kbundle: warning: %s\n", message);
}

void report(struct cli *cli, kbundle_error *error)
{
    if (error)
        report_problem(cli, error);
    kbundle_error_free(error);
}

void print_line(struct cli *cli, const char *format, ...)
{
    KB_BUFFER(raw);
    KB_BUFFER(line);
    va_list arguments;
    va_start(arguments, format);
    kb_append_vformat(&raw, format, arguments);
    va_end(arguments);
    kb_append_printable(&line, kb_buffer_text(&raw));
    if (raw.failed || line.failed)
        cli->arena.failure = KBUNDLE_ERROR_MEMORY;
    puts(kb_buffer_text(&line));
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

const char *number_text(struct kb_arena *arena, uint64_t number)
{
    char digits[KB_MAX_DIGITS];
    size_t start = kb_write_decimal(digits, number);
    return or_empty(kb_copy(arena, digits + start, sizeof digits - start));
}

const char *readable_size(struct kb_arena *arena, uint64_t size)
{
    static const char units[] = "KMGTPE";
    if (size < 1024)
        return or_empty(kb_sprintf(arena, "%" PRIu64 " B", size));
    double amount = (double)size / 1024;
    const char *unit = units;
    /* From 1023.95 on, rounding would print "1024.0", so the next unit takes over. */
    for (; amount >= 1023.95; unit++)
        amount /= 1024;
    unsigned tenths = (unsigned)(amount * 20 + 1) / 2;
    return or_empty(kb_sprintf(arena, "%u.%u %ciB", tenths / 10, tenths % 10, *unit));
}

const char *value_text(struct kb_arena *arena, const kbundle_value *value)
{
    if (kbundle_value_string(value) && *value->string)
        return value->string;
    struct kb_json json = {.depth = 1, .flat_depth = 1};
    kb_json_value(&json, NULL, value);
    const char *text = kb_copy_buffer(arena, &json.text);
    kb_buffer_free(&json.text);
    return or_empty(text);
}

const char *demangle(const struct cli *cli, struct kb_arena *arena, const char *name)
{
    return cli->demangles ? kb_demangle(arena, name) : name;
}

bool is_standard_output(const char *path)
{
    struct stat named, standard;
    return kb_equal(path, "-") ||
           (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
            named.st_dev == standard.st_dev && named.st_ino == standard.st_ino &&
            (!S_ISCHR(named.st_mode) || isatty(STDOUT_FILENO)));
}

size_t terminal_width(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    uint64_t columns;
    if (size.ws_col)
        return size.ws_col;
    return kb_parse_decimal(getenv("COLUMNS"), UINT16_MAX, &columns) && columns ? columns : 80;
}

void json_begin(struct cli *cli, const char *list_key)
{
    if (!cli->wants_json)
        return;
    kb_json_open(&cli->json, NULL, '{');
    kb_json_unsigned(&cli->json, "schema", 1);
    if (list_key)
        kb_json_open(&cli->json, list_key, '[');
}

void json_flush(struct cli *cli)
{
    fwrite(kb_buffer_text(&cli->json.text), 1, cli->json.text.size, stdout);
    kb_buffer_clear(&cli->json.text);
}

void json_image_members(struct cli *cli, const kbundle_image *image, enum kbundle_format format,
                        const uint8_t *digest)
{
    struct kb_json *json = &cli->json;
    kb_json_string(json, "file", kbundle_file_name(kbundle_image_file(image)));
    kb_json_unsigned(json, "index", kbundle_image_index(image));
    kb_json_unsigned(json, "bundle", kbundle_image_bundle(image));
    kb_json_string(json, "location", kbundle_image_location(image));
    kb_json_string(json, "container", kbundle_container_name(kbundle_image_container(image)));
    kb_json_boolean(json, "embedded", kbundle_image_is_embedded(image));
    kb_json_string(json, "name", kbundle_image_name(image));
    kb_json_string(json, "id", kbundle_image_id(image));
    kb_json_string(json, "kind", kbundle_kind_name(kbundle_image_kind(image)));
    kb_json_string(json, "format", kbundle_format_name(format));
    kb_json_string(json, "triple", kbundle_image_triple(image));
    kb_json_string(json, "target", kbundle_image_target(image));
    kb_json_unsigned(json, "size", kbundle_image_size(image));
    kb_json_unsigned(json, "stored_size", kbundle_image_stored_size(image));
    kb_json_string(json, "compression", kbundle_compression_name(kbundle_image_compression(image)));
    if (digest)
        kb_json_hex(json, "sha256", digest, KBUNDLE_SHA256_SIZE);
}

void json_result(struct cli *cli, const kbundle_result *result)
{
    json_begin(cli, NULL);
    KB_EACH_CHILD (member, kbundle_result_value(result))
        kb_json_value(&cli->json, member->key, member);
}
