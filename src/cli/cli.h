/*
 * The kbundle command. It knows no format: it reaches the library through kbundle.h alone, and
 * borrows only the general helpers of base/.
 */
#ifndef KB_CLI_CLI_H
#define KB_CLI_CLI_H

#include <stdio.h>

#include "base/arena.h"
#include "base/json_writer.h"
#include "base/number.h"
#include "base/value.h"

/* The exit statuses mean what those of grep and diff do. */
enum status {
    STATUS_YES = 0,
    STATUS_NO = 1,
    STATUS_TROUBLE = 2,
};

/* The parser, --help, the man page and the completions all read the same tables of options. */
struct option {
    const char *name;
    /* The value as the help shows it, or NULL for a flag. "[=X]" may be left out, and "X,..." is a
     * list with commas. */
    const char *value;
    const char *help;
    char letter;
    /* A shell completes the value with paths, or with these words, which spaces separate. */
    enum {
        NO_PATH,
        TO_FILE,
        TO_DIRECTORY,
    } path;
    const char *choices;
    /* The bit that it sets in the library's options for writing or pruning. */
    unsigned flag;
    /* An option of `bundle` that describes an image applies its value with this function. */
    kbundle_error *(*set)(kbundle_draft *draft, const char *value);
};

static inline bool needs_value(const struct option *option)
{
    return option->value && *option->value != '[';
}

/* A table of options, under its heading in the help. */
struct option_group {
    const char *heading;
    const struct option *options; /* ends with one that has no name */
};

enum {
    OWN_GROUP,
    VERIFYING_GROUP,
    READING_GROUP,
    GENERAL_GROUP,
    GROUP_COUNT,
};

#define FORMAT_CHOICES "spirv bitcode amdgpu cubin ptx native unknown"

/* clang-format off */
#define SELECTOR_OPTIONS                                                                    \
    {"target", "T,...", .help = "by label: gfx90a takes all its variants, and globs work"}, \
    {"device", "D,...", .help = "in each bundle, the best image that the device can run"},  \
    {"format", "F,...", .help = "spirv, bitcode, amdgpu, cubin, ptx, native or unknown",    \
     .choices = FORMAT_CHOICES},                                                            \
    {"name", "GLOB,...", .help = "images that have such a name"},                           \
    {"kernel", "GLOB,...", .help = "images with such a kernel, mangled or not"},            \
    {"index", "N,...", .help = "by the number that list shows, in each file"}

#define FILE_OPTION \
    {"file", "GLOB,...", .help = "only the files of such a name, in directories and packages"}
#define SCAN_OPTION \
    {"scan", .help = "search all sections for embedded code, and files of unknown type"}
#define NO_SCAN_OPTION {"no-scan", .help = "do not search the data of host files for embedded code"}
/* clang-format on */

/* An option as it was given. An operand has an option without a name. */
struct argument {
    const struct option *option;
    const char *value;
};

struct cli;

struct command {
    const char *name, *operands, *summary, *description, *examples;
    const struct option *options; /* its own, ending in one without a name */
    size_t least_operands, most_operands;
    /* A command that reads images takes the selectors and --json. */
    bool reads;
    /* This one also takes `verify_options`. */
    bool verifies;
    /* This one has the selectors among its own options, and no --json. */
    bool selects;
    /* An error gives status 2, or 1 if it only says that nothing matched. This is NULL for
     * `compat`, whose tools parse their own arguments. */
    kbundle_error *(*run)(struct cli *cli);
};

extern const struct command bundle_command, link_command, list_command, show_command,
    kernels_command, size_command, unbundle_command, disassemble_command, verify_command,
    coverage_command, report_command, diff_command, prune_command, patch_command;
extern const struct option verify_options[];

struct cli {
    const struct command *command;
    struct kb_arena arena;
    KB_VECTOR(struct argument) arguments; /* in the order given */
    kb_names operands, response_files;
    struct kbundle_open_options open;
    struct kbundle_selector selector;
    kb_names files;           /* the globs of --file */
    kbundle_release *release; /* from open_release(), or NULL */
    bool wants_json, demangles;
    struct kb_json json;
    enum status status;
};

static inline bool searches(const struct cli *cli)
{
    return cli->open.flags & (KBUNDLE_OPEN_EMBEDDED | KBUNDLE_OPEN_SCAN);
}

/* arguments.c */
/* Sets `*attached` to the value that is part of the word, if there is one. */
const struct option *find_option(const struct command *command, const char *word,
                                 const char **attached);
KB_MUST_CHECK kbundle_error *parse_arguments(struct cli *cli, const char *const *words,
                                             size_t count);
/* Gives an option's last value: "" for a flag, and NULL if it was not given. */
const char *option_value(const struct cli *cli, const char *name);
/* Combines the `flag` members of all the options that were given. */
unsigned option_flags(const struct cli *cli);

/* settings.c */
/* The table is empty if the command does not take that group. */
struct option_group option_group(const struct command *command, size_t group);
#define EACH_OPTION(each, command)                          \
    for (size_t group_ = 0; group_ < GROUP_COUNT; group_++) \
        for (const struct option *each = option_group(command, group_).options; each->name; each++)
/* Reads --compress[=LEVEL] and --ccob-version. What is not given comes back as 0. */
KB_MUST_CHECK kbundle_error *read_compression(const struct cli *cli, unsigned *level,
                                              unsigned *ccob_version);
/* Fills `open`, `selector` and `wants_json` from the arguments. */
KB_MUST_CHECK kbundle_error *read_settings(struct cli *cli);
/* Warns if the name has only the shape of a GPU's. A wrong one is left to the command to refuse. */
void warn_if_unknown(struct cli *cli, const char *device);
/* Does so for the devices that an option lists. */
KB_MUST_CHECK kbundle_error *warn_of_unknown_devices(struct cli *cli, const char *option);
/* Collects the values of an option that may be repeated, and splits each at its commas. */
KB_MUST_CHECK kbundle_error *option_list(struct cli *cli, const char *name, kb_names *values);

/* help.c */
extern const struct command *const all_commands[]; /* ends with NULL */
void print_overview(FILE *stream);
void print_command_help(const struct command *command);

/* input.c: a file that is open, and the images of it that were asked for. */
struct input {
    kbundle_file *file;
    const kbundle_image **images;
    size_t count;
};

#define INPUT(name) KB_CLEANUP(input_close) struct input name = {0}

KB_MUST_CHECK kbundle_error *open_file(struct cli *cli, const char *path, kbundle_file **file);
/* Also reports the file's problems, and selects. Finding no image is KBUNDLE_ERROR_NO_MATCH, unless
 * a problem has already said why. */
KB_MUST_CHECK kbundle_error *open_input(struct cli *cli, const char *path, struct input *input);
void input_close(struct input *input);

/* diff_summary.c */
KB_MUST_CHECK kbundle_error *print_diff_summary(struct cli *cli, const kbundle_value *summary);

/* sycl_words.c */
/* Appends nothing if the property is not known, or does not have its usual shape. */
void describe_sycl_property(struct kb_buffer *words, const char *set,
                            const struct kbundle_property *property);

/* release.c */
/* Prints a problem, and raises the status unless it is only a remark. `context` is the cli. */
void print_release_problem(void *context, const kbundle_error *problem);
/* The options with which commands read a release. */
struct kbundle_release_options release_options(struct cli *cli);
/* Opens all operands as `cli->release`. main() closes it, and makes the status a "no" if the
 * command has selected no image. */
KB_MUST_CHECK kbundle_error *open_release(struct cli *cli);
void close_release(struct cli *cli);
/* Opens the release, and calls `visit` for each member that has selected images. */
typedef kbundle_error *member_visitor(void *context, const struct kbundle_member *member);
KB_MUST_CHECK kbundle_error *visit_release(struct cli *cli, member_visitor *visit, void *context);

/* output.c */
/* Prints the error, frees it and raises the status. NULL does nothing. */
void report(struct cli *cli, kbundle_error *error);
/* This is the callback for the `warn` member of the library's options. */
void print_warning(void *context, const char *message);
/* Does what report() does, but leaves the error to its owner. */
void report_problem(struct cli *cli, const kbundle_error *error);
void raise_status(struct cli *cli, enum status status);
/* Escapes whatever could act on a terminal, and ends the line. */
KB_PRINTF(2, 3) void print_line(struct cli *cli, const char *format, ...);
/* These give "" if the arena fails. */
const char *readable_size(struct kb_arena *arena, uint64_t size);
const char *number_text(struct kb_arena *arena, uint64_t number);
/* Writes a value on one line, as JSON. A value that is just a string has no quotes. */
const char *value_text(struct kb_arena *arena, const kbundle_value *value);
/* Gives the name as it is, unless --demangle was given. */
const char *demangle(const struct cli *cli, struct kb_arena *arena, const char *name);
/* Whether a path, such as - or /dev/stdout, leads to standard output. Nothing else may then be
 * printed there, or it would end up in the file. A device such as /dev/null may take both. */
bool is_standard_output(const char *path);
/* Gives 0 if standard output is not a terminal. */
size_t terminal_width(void);

/* With --json, opens the command's object and, unless `list_key` is NULL, a list in it. main()
 * closes both, so the output is valid JSON after an error too. */
void json_begin(struct cli *cli, const char *list_key);
void json_flush(struct cli *cli);
/* Writes the members that describe an image in every command. `digest` may be NULL. */
void json_image_members(struct cli *cli, const kbundle_image *image, enum kbundle_format format,
                        const uint8_t *digest);
void json_result(struct cli *cli, const kbundle_result *result);

KB_DEFINE_RELEASE(payload_release, kbundle_payload, kbundle_payload_free)
KB_DEFINE_RELEASE(release_release, kbundle_release, kbundle_release_close)
KB_DEFINE_RELEASE(result_release, kbundle_result, kbundle_result_free)

#endif
