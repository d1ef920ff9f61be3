/* src/install/manual/help.awk makes the man page and the completions from this layout. */
#include <stdio.h>

#include "cli/cli.h"

static void print_options(const char *heading, const struct option *options)
{
    if (options && options->name)
        printf("\n%s:\n", heading);
    for (; options && options->name; options++) {
        int width = options->letter ? printf("  -%c, --%s", options->letter, options->name)
                                    : printf("  --%s", options->name);
        if (options->value)
            width += printf("%s%s", *options->value == '[' ? "" : " ", options->value);
        printf("%*s%s\n", width < 26 ? 28 - width : 2, "", options->help);
    }
}

void print_command_help(const struct command *command)
{
    printf("Usage: kbundle %s [OPTION]... %s\n\n%s", command->name, command->operands,
           command->description);
    print_options("Options", command->options);
    print_options("Choosing images, and output", command->reads ? reading_options : NULL);
    print_options("General", common_options);
    printf("\nExamples:\n%s", command->examples);
}
