/* Running another program, such as a linker, on ranges of bytes. There is no shell, and no file has
 * a name, so nothing is left behind however the run ends. */
#ifndef KB_BYTES_PROCESS_H
#define KB_BYTES_PROCESS_H

#include "bytes/source.h"

/* The path by which a program is given an input is this and a number. */
#define KB_FD_PATH "/proc/self/fd/"

struct kb_process_input {
    struct kb_range bytes;
    const char *name; /* stands for its path in the program's messages */
};

struct kb_process {
    const char *program;          /* a path, or a name to look for in PATH */
    const char *const *arguments; /* ending in NULL; the paths of the inputs follow them */
    const struct kb_process_input *inputs;
    size_t input_count;
    /* Results, for kb_process_free(): */
    struct kb_store output;    /* what it wrote to standard output */
    struct kb_buffer messages; /* the start of its standard error, on one line */
};

/* Fails unless the program exits with 0. */
KB_MUST_CHECK kbundle_error *kb_process_run(struct kb_process *child);
void kb_process_free(struct kb_process *child);

/* `name` may be NULL, as a failed arena gives. */
bool kb_is_on_path(struct kb_arena *arena, const char *name);

#endif
