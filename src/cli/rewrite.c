#include "cli/rewrite.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

bool is_directory(const char *operand)
{
    struct stat status;
    return !kb_equal(operand, "-") && stat(operand, &status) == 0 && S_ISDIR(status.st_mode);
}

kbundle_error *find_output(const struct cli *cli, const char **output)
{
    const char *input = cli->operands.items[0];
    bool is_in_place = option_value(cli, "in-place");
    *output = option_value(cli, "output");
    if (is_in_place && (*output || kb_equal(input, "-")))
        return kb_error(KBUNDLE_ERROR_INVALID, "--in-place does not go with %s",
                        *output ? "-o" : "standard input");
    if (option_value(cli, "dry-run")) {
        *output = NULL;
        return NULL;
    }
    *output = is_in_place ? input : *output;
    if (!*output || !**output)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "%s needs -o OUT, --in-place or --dry-run; see 'kbundle %s --help'",
                        cli->command->name, cli->command->name);
    if (is_directory(*output) && !is_directory(input))
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "%s: this is a directory, and -o needs the name of the file to write",
                        *output);
    if (!is_in_place && is_standard_output(*output))
        *output = "-";
    if (kb_equal(*output, "-") && cli->wants_json)
        return kb_error(KBUNDLE_ERROR_INVALID, "--json and -o - both need standard output");
    if (kb_equal(*output, "-") && isatty(STDOUT_FILENO))
        return kb_error(KBUNDLE_ERROR_INVALID, "will not write a container to a terminal");
    return NULL;
}

void append_sizes(struct cli *cli, struct kb_buffer *text, const kbundle_value *result)
{
    uint64_t old_size = kb_get_unsigned(result, "old_size");
    uint64_t new_size = kb_get_unsigned(result, "new_size");
    kb_append_printable(text, kb_get_string(result, "file"));
    kb_append_format(text, ": %s", readable_size(&cli->arena, old_size));
    if (kb_get_unsigned(result, "changed"))
        kb_append_format(text, " -> %s (%.1f%%)", readable_size(&cli->arena, new_size),
                         100 * (double)new_size / (double)old_size);
    else
        kb_append_text(text, ", nothing to change");
    kb_append_text(text, option_value(cli, "dry-run") ? "; a dry run, so not written\n" : "\n");
}

kbundle_error *end_rewrite(struct cli *cli, const char *output, kbundle_error *error,
                           const kbundle_result *result, summary_printer *print_summary)
{
    if (error) {
        /* A separate debug file does not raise the status by itself, but here it is a failure. */
        raise_status(cli, STATUS_NO);
        return error;
    }
    if (!cli->wants_json)
        return print_summary(cli, kbundle_result_value(result),
                             kb_equal(output, "-") ? stderr : stdout);
    json_result(cli, result);
    return NULL;
}
