/* What the drop-in tools share: LLVM's way with options, and files in and out. */
#ifndef KB_COMPAT_TOOL_H
#define KB_COMPAT_TOOL_H

#include <stdio.h>

#include "bundle/builder.h"
#include "bytes/output.h"
#include "format/parser.h"

enum tool_option_type {
    TOOL_FLAG,   /* It stands alone, or has =true, =false, =1 or =0. */
    TOOL_NUMBER, /* It has 32 bits, and is written as in C. */
    TOOL_TEXT,
    TOOL_LIST, /* Each element between commas becomes an argument. */
};

struct tool_option {
    const char *name;
    enum tool_option_type type;
    const char *value, *help;
};

struct tool_argument {
    const char *name; /* This is the option's name, or NULL for an operand. */
    const char *value;
    int64_t number; /* This is the value of a number or a flag. */
};

/* One run of a tool. */
struct tool_call {
    const struct tool *tool;
    KB_VECTOR(struct tool_argument) arguments;
    struct kb_arena arena;
    kbundle_builder *builder; /* It opens the inputs, and owns their pool. */
    bool says_no;             /* The tool exits with 1, but has no error to print. */
};

struct tool {
    const char *name, *summary, *usage;
    const struct tool_option *options; /* The last has no name. */
    size_t most_operands;
    kbundle_error *(*run)(struct tool_call *call);
};

extern const struct tool bundler_tool, packager_tool, offload_binary_tool, wrapper_tool,
    extractor_tool;

#define tool_misuse(...) kb_error(KBUNDLE_ERROR_INVALID, __VA_ARGS__)

KB_PRINTF(2, 3) void tool_warn(const struct tool_call *call, const char *format, ...);
/* Prints a line. It may hold text of an input, so control characters are escaped. */
KB_PRINTF(2, 3) kbundle_error *tool_print(FILE *stream, const char *format, ...);

/* options.c ----------------------------------------------------------------------------------- */

KB_MUST_CHECK kbundle_error *tool_parse(struct tool_call *call, char **words);
void tool_print_help(const struct tool *tool);
bool tool_parse_number(const char *text, int64_t *number);

/* Where an option is repeated, the last counts. A NULL name stands for the operands. */
const char *tool_text(const struct tool_call *call, const char *name, const char *fallback);
int64_t tool_number(const struct tool_call *call, const char *name, int64_t fallback);
bool tool_flag(const struct tool_call *call, const char *name);
kb_names tool_list(struct tool_call *call, const char *name);
/* The originals hand any number to zstd, which takes 0 for its default and clamps the rest. */
unsigned tool_zstd_level(int64_t level);

/* files.c ------------------------------------------------------------------------------------- */

struct tool_output {
    const char *name; /* "-" is standard output. */
    struct kb_plan plan;
};

/* "-" is standard input. */
KB_MUST_CHECK kbundle_error *tool_open(struct tool_call *call, const char *path,
                                       struct kb_range *range);

/* No file is replaced until all have been written. */
KB_MUST_CHECK kbundle_error *tool_write(struct tool_call *call, const struct tool_output *outputs,
                                        size_t count, enum kb_existing existing);

/* A file's name without its directory and extension; and that extension, with its dot. */
const char *tool_stem(struct tool_call *call, const char *path);
const char *tool_extension(const char *path);
/* Makes text of an input safe as a name within one directory. Passes NULL through. */
char *tool_file_name(char *name);

/* A parser whose entries last as long as the call. */
struct kb_parser tool_parser(struct tool_call *call, struct kb_range bytes);

/* payloads.c ---------------------------------------------------------------------------------- */

/* The external symbols that an object or bitcode defines. Anything else has none. */
KB_MUST_CHECK kbundle_error *tool_defined_symbols(struct tool_call *call, struct kb_range content,
                                                  kb_names *symbols);
/* Warns if the payload contradicts the image's format, triple or target. The originals accept
 * that, so a build that worked with them goes on. */
KB_MUST_CHECK kbundle_error *tool_check_label(struct tool_call *call, kbundle_image image);

#endif
