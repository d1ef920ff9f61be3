/*
 * Files that appear whole or not at all, so that a build never takes half an output for a new one.
 *
 * The bytes go to a file that has no name, so nothing is left behind even if the process is
 * killed. Committing gives it its name in one step. Pipes, devices and descriptors such as
 * /dev/fd/3 are written directly.
 */
#ifndef KB_BYTES_OUTPUT_H
#define KB_BYTES_OUTPUT_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* What to do if the output's name is already that of a link, a pipe or a device. */
enum kb_existing {
    KB_WRITE_THROUGH, /* for a name that the user chose */
    KB_REPLACE,       /* for a name made from an input, which must not lead anywhere else */
};

struct kb_output {
    char *name; /* as it was given, for messages */
    int fd;
    bool is_open;
    bool is_direct;  /* `fd` is the destination itself, so there is nothing to commit */
    bool keeps_mode; /* a file is being replaced, and `mode` has its permissions */
    mode_t mode;
    struct kb_buffer path; /* `name` with links followed */
};

/* Declares an output that is abandoned when its scope ends, unless it was committed. */
#define KB_OUTPUT(name) KB_CLEANUP(kb_output_close) struct kb_output name = {0}

KB_MUST_CHECK kbundle_error *kb_output_open(struct kb_output *output, const char *name,
                                            enum kb_existing existing);
KB_MUST_CHECK kbundle_error *kb_output_write(struct kb_output *output,
                                             const struct kb_buffer *buffer);
KB_MUST_CHECK kbundle_error *kb_output_commit(struct kb_output *output);
void kb_output_close(struct kb_output *output);

/* Whether a name leads to one of the process's descriptors, as /dev/stdin and /dev/fd/63 do. */
KB_MUST_CHECK kbundle_error *kb_names_descriptor(const char *name, bool *is_descriptor);
/* Whether two paths lead to the same name in the same directory. The file need not exist. */
bool kb_is_same_name(const char *a, const char *b);
/* Like mkdir -p. */
KB_MUST_CHECK kbundle_error *kb_make_directory(const char *path);

#endif
