/* Stand-ins for LLVM's and Intel's offload tools. docs/drop-in.md describes them. */
#ifndef KB_COMPAT_COMPAT_H
#define KB_COMPAT_COMPAT_H

#include <stdbool.h>

/* Whether the program has a tool's name, or the command is `compat`. argv[0] may be NULL. */
bool compat_is_called(char **argv);
/* Gives the exit status. */
int compat_main(char **argv);

#endif
