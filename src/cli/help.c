/* The table of commands, and what --help prints from it. src/install/manual reads it too. */
#include "cli/cli.h"
#include "compat/compat.h"

static const struct command compat_command = {
    .name = "compat",
    .operands = COMPAT_OPERANDS,
    .summary = "stand in for one of LLVM's or Intel's offload tools",
    .description = compat_description,
    .examples = compat_examples,
};

const struct command *const all_commands[] = {
    &bundle_command,   &link_command,   &list_command,     &show_command,
    &kernels_command,  &size_command,   &unbundle_command, &disassemble_command,
    &coverage_command, &verify_command, &report_command,   &diff_command,
    &prune_command,    &patch_command,  &compat_command,   NULL,
};

void print_overview(FILE *stream)
{
    fputs("kbundle writes, reads and checks GPU fat binaries.\n\n"
          "Usage: kbundle COMMAND [OPTION]... [OPERAND]...\n\nCommands:\n",
          stream);
    for (size_t i = 0; all_commands[i]; i++)
        fprintf(stream, "  %-11s %s\n", all_commands[i]->name, all_commands[i]->summary);
    fputs("\nExamples:\n"
          "  kbundle bundle saxpy.spv gfx90a.hsaco --compress -o saxpy.kb\n"
          "  kbundle list librocrand.so\n"
          "  kbundle verify dist/\n\n"
          "'kbundle COMMAND --help' has more. Options may stand before or after operands, @FILE\n"
          "stands for the words in FILE, and - is standard input or output.\n"
          "Exit status: 0 yes; 1 no (a fault, a difference, no image); 2 the job could not be "
          "done.\n",
          stream);
}

/* A text that would pass the hundredth column goes on in a second line. */
static void print_option_text(const char *text, int column)
{
    const char *end = strlen(text) > 72 ? memrchr(text, ' ', 72) : NULL;
    printf("%*s", column < 26 ? 28 - column : 2, "");
    if (end)
        printf("%.*s\n%28s", (int)(end - text), text, "");
    puts(end ? end + 1 : text);
}

static void print_group(struct option_group group)
{
    if (group.options->name)
        printf("\n%s:\n", group.heading);
    for (const struct option *option = group.options; option->name; option++) {
        int width = option->letter ? printf("  -%c, --%s", option->letter, option->name)
                                   : printf("  --%s", option->name);
        if (option->value)
            width += printf("%s%s", needs_value(option) ? " " : "", option->value);
        print_option_text(option->help, width);
    }
}

void print_command_help(const struct command *command)
{
    printf("Usage: kbundle %s [OPTION]... %s\n\n%s", command->name, command->operands,
           command->description);
    for (size_t i = 0; i < GROUP_COUNT; i++)
        print_group(option_group(command, i));
    printf("\nExamples:\n%s", command->examples);
}
