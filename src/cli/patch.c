/* `kbundle patch` writes a copy of a file with some images replaced, or with further ones. */
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"
#include "cli/rewrite.h"

static const struct option options[] = {
    {"replace", "INDEX=PAYLOAD",
     .help = "put this code in place of an image; 'list' shows the index", .path = TO_FILE},
    {"add", "OTHER", .help = "add the images that another build has for further targets",
     .path = TO_FILE},
    {"output", "OUT", .help = "the file to write", .letter = 'o', .path = TO_FILE},
    {"in-place", .help = "replace FILE itself"},
    {"dry-run", .help = "report what would be written, and write nothing", .letter = 'n'},
    {"scan", .help = "also take the embedded code of OTHER, and fail if FILE's would change"},
    NO_SCAN_OPTION,
    {"json", .help = "print one JSON object"},
    {0},
};

struct inputs {
    KB_VECTOR(struct kbundle_replacement) replacements;
    KB_VECTOR(kbundle_file *) files; /* FILE comes first. */
    bool has_read_stdin;
};

static void inputs_close(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->files.count; i++)
        kbundle_close(inputs->files.items[i]);
}

static kbundle_error *check_path(struct inputs *inputs, const char *path)
{
    if (kb_equal(path, "-")) {
        if (inputs->has_read_stdin)
            return kb_error(KBUNDLE_ERROR_INVALID, "standard input can be read only once");
        inputs->has_read_stdin = true;
    } else if (is_directory(path)) {
        return kb_error_in(kb_error(KBUNDLE_ERROR_INVALID,
                                    "patch takes single files, and this is a directory; name a "
                                    "file in it, as 'kbundle list' shows them"),
                           path, NULL);
    }
    return NULL;
}

static kbundle_error *add_file(struct cli *cli, struct inputs *inputs, const char *path)
{
    KB_TRY(check_path(inputs, path));
    if (!KB_PUSH(&cli->arena, &inputs->files, NULL))
        return kb_arena_error(&cli->arena);
    return open_file(cli, path, &inputs->files.items[inputs->files.count - 1]);
}

static kbundle_error *add_replacement(struct cli *cli, struct inputs *inputs, const char *value)
{
    uint64_t index = 0;
    const char *path = kb_after(kb_scan_decimal(value, &index), "=");
    if (!path || !*path)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "--replace takes the number of an image and a file, as in 3=new.co, not "
                        "'%s'",
                        value);
    KB_TRY(check_path(inputs, path));
    KB_PUSH(&cli->arena, &inputs->replacements,
            (struct kbundle_replacement){(size_t)index, .path = path});
    return kb_arena_check(&cli->arena);
}

static kbundle_error *read_inputs(struct cli *cli, struct inputs *inputs)
{
    KB_TRY(add_file(cli, inputs, cli->operands.items[0]));
    /* A build may have more objects than a process has descriptors. */
    cli->open.flags |= KBUNDLE_OPEN_BY_PATH;
    for (size_t i = 0; i < cli->arguments.count; i++) {
        const struct argument *argument = &cli->arguments.items[i];
        if (kb_equal(argument->option->name, "replace"))
            KB_TRY(add_replacement(cli, inputs, argument->value));
        else if (kb_equal(argument->option->name, "add"))
            KB_TRY(add_file(cli, inputs, argument->value));
    }
    return NULL;
}

static void append_added(struct cli *cli, struct kb_buffer *text, const kbundle_value *added)
{
    size_t count = kbundle_value_count(added);
    struct kb_map seen = {0};
    if (!count)
        return;
    kb_append_format(text, "  added %zu image%s:", count, kb_plural(count));
    KB_EACH_CHILD (image, added) {
        if (!kb_set_add(&cli->arena, &seen, kb_get_string(image, "target")))
            continue;
        kb_append_text(text, seen.count > 1 ? ", " : " ");
        kb_append_printable(text, kb_get_string(image, "target"));
    }
    kb_append_text(text, "\n");
}

static kbundle_error *print_summary(struct cli *cli, const kbundle_value *result, FILE *stream)
{
    KB_BUFFER(text);
    append_sizes(cli, &text, result);
    KB_EACH_CHILD (image, kbundle_value_get(result, "replaced")) {
        kb_append_format(&text, "  replaced image %" PRIu64 " (", kb_get_unsigned(image, "index"));
        kb_append_printable(&text, kb_get_string(image, "target"));
        kb_append_format(&text, "): %s -> %s\n",
                         readable_size(&cli->arena, kb_get_unsigned(image, "old_size")),
                         readable_size(&cli->arena, kb_get_unsigned(image, "new_size")));
    }
    append_added(cli, &text, kbundle_value_get(result, "added"));
    uint64_t present = kb_get_unsigned(result, "present");
    if (present)
        kb_append_format(&text, "  passed over %" PRIu64 " image%s for targets that it has\n",
                         present, kb_plural(present));
    fputs(kb_buffer_text(&text), stream);
    return text.failed ? kb_out_of_memory() : NULL;
}

static kbundle_error *run(struct cli *cli)
{
    const char *output;
    KB_CLEANUP(inputs_close) struct inputs inputs = {0};
    KB_TRY(find_output(cli, &output));
    KB_TRY(read_inputs(cli, &inputs));
    const kbundle_file *const *files = (const kbundle_file *const *)inputs.files.items;
    struct kbundle_patch_options patch = {
        .size = sizeof patch,
        .replace = inputs.replacements.items,
        .replace_count = inputs.replacements.count,
        .add = files + 1,
        .add_count = inputs.files.count - 1,
        .warn = print_warning,
    };
    KB_CLEANUP(result_release) kbundle_result *result = NULL;
    kbundle_error *error = kb_equal(output, "-")
                               ? kbundle_patch_fd(*files, STDOUT_FILENO, &patch, &result)
                               : kbundle_patch(*files, output, &patch, &result);
    return end_rewrite(cli, output, error, result, print_summary);
}

const struct command patch_command = {
    .name = "patch",
    .operands = "FILE -o OUT",
    .summary = "write the same file with other or further device code",
    .description =
        "Replaces the code of images, or adds the GPUs of another build of the same code, in\n"
        "containers, objects, static archives, and linked libraries and programs. Code for\n"
        "another target is refused, and so is code that lacks a kernel. --replace and --add\n"
        "may be repeated. The result is verified before it replaces anything.\n",
    .examples = "  kbundle patch libkernels.so --replace 3=tuned.hsaco -o tuned.so\n"
                "  kbundle patch app --add build-sm_90/app --in-place\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
