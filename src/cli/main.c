/* The entry of the program: it finds the command, runs it, and turns the outcome into a status. */
#include <errno.h>
#include <signal.h>

#include "base/response_file.h"
#include "cli/cli.h"
#include "compat/compat.h"

static kbundle_error *find_command(const char *name, const struct command **command)
{
    KB_BUFFER(names);
    for (size_t i = 0; all_commands[i]; i++) {
        *command = all_commands[i];
        if (all_commands[i]->run && kb_equal(name, all_commands[i]->name))
            return NULL;
        kb_append_item(&names, all_commands[i]->name);
    }
    return kb_error(KBUNDLE_ERROR_INVALID, "unknown command '%s'; the commands are %s", name,
                    kb_buffer_text(&names));
}

static kbundle_error *run_command(struct cli *cli, const char *const *words, size_t count)
{
    const struct command *command = cli->command;
    KB_TRY(parse_arguments(cli, words, count));
    if (option_value(cli, "help")) {
        print_command_help(command);
        return NULL;
    }
    if (cli->operands.count < command->least_operands ||
        cli->operands.count > command->most_operands)
        return kb_error(KBUNDLE_ERROR_INVALID, "%s operands; usage: kbundle %s %s",
                        cli->operands.count < command->least_operands ? "missing" : "too many",
                        command->name, command->operands);
    KB_TRY(read_settings(cli));
    KB_TRY(warn_of_unknown_devices(cli, "device"));
    KB_TRY(warn_of_unknown_devices(cli, "keep"));
    return command->run(cli);
}

static kbundle_error *run(struct cli *cli, char **arguments)
{
    kb_names words = {0};
    KB_TRY(kb_expand_response_files(&cli->arena, arguments, &words, &cli->response_files));
    const char *first = words.count ? words.items[0] : NULL;
    bool wants_help = kb_equal(first, "--help") || kb_equal(first, "-h") || kb_equal(first, "help");
    if (!first) {
        print_overview(stderr);
        raise_status(cli, STATUS_TROUBLE);
    } else if (kb_equal(first, "--version")) {
        printf("kbundle %s\n", kbundle_version());
    } else if (wants_help && words.count == 1) {
        print_overview(stdout);
    } else if (wants_help) {
        KB_TRY(find_command(words.items[1], &cli->command));
        print_command_help(cli->command);
    } else {
        KB_TRY(find_command(first, &cli->command));
        return run_command(cli, words.items + 1, words.count - 1);
    }
    return NULL;
}

/* Each payload is read in an arena of its own, whose pages glibc would give back and fault in anew.
 * It keeps twice the largest block freed so far. mallopt() would stop that from adapting. */
static void keep_freed_memory(void)
{
    void *volatile block = malloc(4 * KB_MIB);
    free(block);
}

int main(int argc, char **argv)
{
    /* So that exceeding `ulimit -f` is an error with a message, like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    keep_freed_memory();
    if (compat_is_called(argv))
        return compat_main(argv);
    struct cli cli = {0};
    report(&cli, run(&cli, argv + (argc > 0)));
    close_release(&cli);
    if (cli.json.depth) {
        if (cli.json.depth > 1)
            kb_json_close(&cli.json, ']');
        kb_json_close(&cli.json, '}');
        kb_append_text(&cli.json.text, "\n");
        json_flush(&cli);
    }
    if (cli.status != STATUS_TROUBLE && (cli.arena.failure || cli.json.text.failed))
        report(&cli, kb_out_of_memory());
    if (fflush(stdout) != 0 || ferror(stdout))
        report(&cli, kb_system_error("standard output", "write", errno));
    kb_buffer_free(&cli.json.text);
    kb_arena_free(&cli.arena);
    return (int)cli.status;
}
