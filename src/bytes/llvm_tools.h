/* Distributions install each LLVM under numbered names, such as ld.lld-19. */
#ifndef KB_BYTES_LLVM_TOOLS_H
#define KB_BYTES_LLVM_TOOLS_H

#include "base/arena.h"

/* These versions are looked for. */
enum {
    KB_OLDEST_LLVM = 11,
    KB_NEWEST_LLVM = 40,
};

/* Gives the major version that a producer or a tool's --version states, or 0. */
unsigned kb_llvm_version_in(const char *text);

/* An LLVM reads the code of its own version and of older ones. So this gives the plain name if that
 * is new enough, else the oldest numbered one that is, else the newest of all; or NULL. */
const char *kb_find_llvm_tool(struct kb_arena *arena, const char *name, unsigned needed);

#endif
