/*
 * Sorts the words of the command line into options and operands. getopt_long is not used because it
 * accepts abbreviations, and each new option would break the scripts that use one.
 */
#include "cli/cli.h"

const struct option *find_option(const struct command *command, const char *word,
                                 const char **attached)
{
    EACH_OPTION (option, command) {
        const char *rest = kb_after(kb_after(word, "--"), option->name);
        if (rest && (*rest == '\0' || *rest == '=')) {
            *attached = *rest ? rest + 1 : NULL;
            return option;
        }
        if (option->letter && word[1] == option->letter && (option->value || !word[2])) {
            *attached = word[2] ? word + 2 : NULL;
            return option;
        }
    }
    return NULL;
}

kbundle_error *parse_arguments(struct cli *cli, const char *const *words, size_t count)
{
    static const struct option operand;
    bool options_ended = false;
    for (size_t i = 0; i < count; i++) {
        const char *word = words[i], *value;
        if (options_ended || word[0] != '-' || !word[1]) {
            KB_PUSH(&cli->arena, &cli->arguments, (struct argument){&operand, word});
            KB_PUSH(&cli->arena, &cli->operands, word);
            continue;
        }
        options_ended = kb_equal(word, "--");
        if (options_ended)
            continue;
        const struct option *option = find_option(cli->command, word, &value);
        if (!option)
            return kb_error(KBUNDLE_ERROR_INVALID, "unknown option '%s'; see 'kbundle %s --help'",
                            word, cli->command->name);
        if (value && !option->value)
            return kb_error(KBUNDLE_ERROR_INVALID, "--%s takes no value", option->name);
        if (!value && needs_value(option)) {
            if (++i == count)
                return kb_error(KBUNDLE_ERROR_INVALID, "--%s needs a value", option->name);
            value = words[i];
        }
        KB_PUSH(&cli->arena, &cli->arguments, (struct argument){option, value ? value : ""});
    }
    return kb_arena_check(&cli->arena);
}

const char *option_value(const struct cli *cli, const char *name)
{
    for (size_t i = cli->arguments.count; i--;) {
        if (kb_equal(cli->arguments.items[i].option->name, name))
            return cli->arguments.items[i].value;
    }
    return NULL;
}

unsigned option_flags(const struct cli *cli)
{
    unsigned flags = 0;
    for (size_t i = 0; i < cli->arguments.count; i++)
        flags |= cli->arguments.items[i].option->flag;
    return flags;
}
