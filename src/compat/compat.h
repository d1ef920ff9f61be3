/* Stand-ins for LLVM's and Intel's offload tools. docs/drop-in.md describes them. */
#ifndef KB_COMPAT_COMPAT_H
#define KB_COMPAT_COMPAT_H

#include <stdbool.h>
#include <stddef.h>

/* The parts of `kbundle help compat`, which the man page and the completions also use. */
#define COMPAT_OPERANDS "TOOL [ARGUMENT]..."
extern const char compat_description[], compat_examples[];
/* Gives false after the last tool. */
bool compat_tool(size_t index, const char **name, const char **summary);

/* Whether the program has a tool's name, or the command is `compat`. argv[0] may be NULL. */
bool compat_is_called(char **argv);
/* Gives the exit status. */
int compat_main(char **argv);

#endif
