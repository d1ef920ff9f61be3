/*
 * `generate-manual man|bash|zsh` prints the commands and their options for the man page or for a
 * shell's completion. It is linked with the command's own tables, so neither can fall behind them.
 * install.sh puts the text where the template beside this file has @GENERATED@.
 */
#include <limits.h>

#include "cli/cli.h"
#include "compat/compat.h"

/* For each byte, a language has the text that stands for it, or NULL if it needs no escape. */
typedef const char *const escapes[UCHAR_MAX + 1];

static escapes roff = {['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq"};
static escapes zsh_string = {['\''] = "'\\''"};
static escapes zsh_spec = {
    ['\''] = "'\\''", ['\\'] = "\\\\", [':'] = "\\:", ['['] = "\\[", [']'] = "\\]"};

static const char *escaped(escapes language, const char *text)
{
    static struct kb_arena arena;
    KB_BUFFER(result);
    for (const char *at = text; *at; at++) {
        /* In roff, a line that starts with a dot is a request, unless \& comes first. */
        if (language == roff && *at == '.' && (at == text || at[-1] == '\n'))
            kb_append_text(&result, "\\&");
        const char *escape = language[(unsigned char)*at];
        kb_append(&result, escape ? escape : at, escape ? strlen(escape) : 1);
    }
    const char *copy = kb_copy_buffer(&arena, &result);
    if (!copy)
        exit(STATUS_TROUBLE);
    return copy;
}

static void print_tool_names(void)
{
    const char *name, *summary;
    for (size_t i = 0; compat_tool(i, &name, &summary); i++)
        printf("%s%s", i ? " " : "", name);
}

static void print_man_options(const struct option *options)
{
    for (const struct option *option = options; option->name; option++) {
        puts(".TP");
        if (option->letter)
            printf("\\fB\\-%c\\fR, ", option->letter);
        printf("\\fB\\-\\-%s\\fR", escaped(roff, option->name));
        if (option->value)
            printf("%s\\fI%s\\fR", needs_value(option) ? " " : "", escaped(roff, option->value));
        printf("\n%s\n", escaped(roff, option->help));
    }
}

static void print_man_command(const struct command *command)
{
    printf(".SS %s\n\\fBkbundle %s\\fR %s%s\n.PP\n%s", command->name, command->name,
           command->run ? "[OPTION]... " : "", escaped(roff, command->operands),
           escaped(roff, command->description));
    /* Only `compat` has no `run`. Its first operand is a tool. */
    const char *name, *summary;
    for (size_t i = 0; !command->run && compat_tool(i, &name, &summary); i++)
        printf(".TP\n.B %s\n%s\n", escaped(roff, name), escaped(roff, summary));
    print_man_options(option_group(command, OWN_GROUP).options);
    puts(".PP\n.EX");
    /* The examples are indented by two spaces for --help, but the page has its own margin. */
    for (const char *line = escaped(roff, command->examples), *end; (end = strchr(line, '\n'));
         line = end + 1)
        printf("%.*s\n", (int)(end - line - 2), line + 2);
    puts(".EE");
}

/* A group that several commands take is described once, with their names. */
static void print_man_shared_group(size_t group)
{
    const struct command *user = NULL;
    printf(".SS %s\nFor", option_group(all_commands[0], group).heading);
    for (size_t i = 0; all_commands[i]; i++) {
        if (option_group(all_commands[i], group).options->name) {
            printf("%s \\fB%s\\fR", user ? "," : "", all_commands[i]->name);
            user = all_commands[i];
        }
    }
    puts(".");
    print_man_options(option_group(user, group).options);
}

static void print_man(void)
{
    puts(".SH COMMANDS");
    for (size_t i = 0; all_commands[i]; i++)
        printf(".TP 12\n.B %s\n%s\n", all_commands[i]->name,
               escaped(roff, all_commands[i]->summary));
    for (size_t i = 0; all_commands[i]; i++)
        print_man_command(all_commands[i]);
    puts(".SH SHARED OPTIONS");
    print_man_shared_group(GENERAL_GROUP);
    print_man_shared_group(READING_GROUP);
    print_man_shared_group(VERIFYING_GROUP);
}

static void print_bash_value(const struct option *option)
{
    const char *paths[] = {[NO_PATH] = "", [TO_FILE] = "FILE", [TO_DIRECTORY] = "DIR"};
    const char *offer = option->choices ? option->choices : paths[option->path];
    if (option->value)
        printf(" [--%s%s]='%s'", option->name, needs_value(option) ? "" : "=", offer);
    if (option->value && option->letter)
        printf(" [-%c]='%s'", option->letter, offer);
}

/* This is the body of _kbundle_tables, which kbundle.bash describes. */
static void print_bash(void)
{
    printf("commands='");
    for (size_t i = 0; all_commands[i]; i++)
        printf("%s%s", i ? " " : "", all_commands[i]->name);
    puts("'\n    case $1 in");
    for (size_t i = 0; all_commands[i]; i++) {
        size_t count = 0;
        printf("    %s)\n        options='", all_commands[i]->name);
        EACH_OPTION (option, all_commands[i])
            printf("%s--%s", count++ ? " " : "", option->name);
        printf("' tools='");
        if (!all_commands[i]->run)
            print_tool_names();
        printf("'\n        values=(");
        EACH_OPTION (option, all_commands[i])
            print_bash_value(option);
        puts(" ) ;;");
    }
    puts("    esac");
}

/* Prints what follows an option's name for zsh's _arguments: "[HELP]", and for a value
 * ":LABEL:ACTION", with one more colon in front if the value may be left out. */
static void print_zsh_description(const struct option *option)
{
    const char *paths[] = {[NO_PATH] = " ", [TO_FILE] = "_files", [TO_DIRECTORY] = "_files -/"};
    printf("[%s]", escaped(zsh_spec, option->help));
    if (needs_value(option))
        printf(":%s:", escaped(zsh_spec, option->value));
    else if (option->value)
        printf("::%.*s:", (int)(strlen(option->value) - strlen("[=]")),
               option->value + strlen("[="));
    if (option->value && option->choices)
        printf(kb_ends_with(option->value, ",...") ? "_sequence compadd - %s" : "(%s)",
               option->choices);
    else if (option->value)
        printf("%s", paths[option->path]);
    puts("'");
}

/* The star lets an option be repeated. After its name, "=" takes the value from this word or the
 * next, "+" does so for a letter, and "=-" takes it from this word only. */
static void print_zsh_option(const struct option *option)
{
    printf("        '*--%s%s", option->name, needs_value(option) ? "=" : option->value ? "=-" : "");
    print_zsh_description(option);
    if (option->letter) {
        printf("        '*-%c%s", option->letter, needs_value(option) ? "+" : "");
        print_zsh_description(option);
    }
}

static void print_zsh(void)
{
    puts("commands=(");
    for (size_t i = 0; all_commands[i]; i++)
        printf("    '%s:%s'\n", all_commands[i]->name,
               escaped(zsh_string, all_commands[i]->summary));
    puts(")\ncase $words[2] in");
    for (size_t i = 0; all_commands[i]; i++) {
        printf("%s)\n    specs=(\n", all_commands[i]->name);
        EACH_OPTION (option, all_commands[i])
            print_zsh_option(option);
        if (!all_commands[i]->run) {
            printf("        '1:tool:(");
            print_tool_names();
            puts(")'");
        }
        puts("    ) ;;");
    }
    puts("esac");
}

int main(int argc, char **argv)
{
    const char *wanted = argc == 2 ? argv[1] : NULL;
    if (kb_equal(wanted, "man")) {
        print_man();
    } else if (kb_equal(wanted, "bash")) {
        print_bash();
    } else if (kb_equal(wanted, "zsh")) {
        print_zsh();
    } else {
        fputs("usage: generate-manual man|bash|zsh\n", stderr);
        return STATUS_TROUBLE;
    }
    return fflush(stdout) != 0 || ferror(stdout) ? STATUS_TROUBLE : STATUS_YES;
}
