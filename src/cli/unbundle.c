/* `kbundle unbundle` writes the payloads of a file to a directory, or one to standard output. */
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"

static const struct option options[] = {
    {"output", "DIR", .help = "the directory to write into, which is created if need be",
     .letter = 'o', .path = TO_DIRECTORY},
    {"stdout", .help = "write the one selected payload to standard output"},
    {0},
};

struct progress {
    struct cli *cli;
    size_t done, count;
    const char **paths; /* by image index */
    bool on_terminal, is_shown;
    double next_update;
};

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void clear_progress(struct progress *progress)
{
    if (progress->is_shown)
        fputs("\r\x1b[K", stderr);
    progress->is_shown = false;
}

static void image_done(void *context, const kbundle_image *image, const char *path,
                       const kbundle_error *error)
{
    struct progress *progress = context;
    progress->done++;
    progress->paths[kbundle_image_index(image)] = kb_copy_string(&progress->cli->arena, path);
    if (error) {
        clear_progress(progress);
        report_problem(progress->cli, error);
    }
    if (progress->on_terminal && seconds_now() >= progress->next_update) {
        fprintf(stderr, "\rkbundle: unbundling, %zu of %zu images", progress->done,
                progress->count);
        progress->is_shown = true;
        progress->next_update = seconds_now() + 0.1;
    }
}

static void print_outcome(struct cli *cli, const struct input *input, const char *const *paths,
                          const char *directory)
{
    size_t written = 0;
    uint64_t size = 0;
    for (size_t i = 0; i < input->count; i++) {
        const kbundle_image *image = input->images[i];
        const char *path = paths[kbundle_image_index(image)];
        if (!path)
            continue;
        written++;
        size += kbundle_image_size(image);
        if (cli->wants_json) {
            kb_json_open_flat(&cli->json, NULL, '{');
            json_image_members(cli, image, kbundle_image_format(image), NULL);
            kb_json_string(&cli->json, "path", path);
            kb_json_close(&cli->json, '}');
        }
    }
    if (!cli->wants_json && written)
        print_line(cli, "%zu image%s, %s, written to %s", written, kb_plural(written),
                   readable_size(&cli->arena, size), directory);
}

static kbundle_error *write_directory(struct cli *cli, const struct input *input,
                                      const char *directory)
{
    struct progress progress = {
        .cli = cli,
        .count = input->count,
        .paths = KB_NEW(&cli->arena, const char *, kbundle_file_image_count(input->file)),
        .on_terminal = isatty(STDERR_FILENO),
        .next_update = seconds_now() + 0.3,
    };
    if (!progress.paths)
        return kb_arena_error(&cli->arena);
    struct kbundle_unbundle_options unbundle = {sizeof unbundle, image_done, &progress};
    kbundle_error *error = kbundle_unbundle(input->images, input->count, directory, &unbundle);
    clear_progress(&progress);
    if (error && kbundle_error_code(error) != KBUNDLE_ERROR_DAMAGED)
        return error;
    /* image_done() has already reported each damaged image. */
    kbundle_error_free(error);
    print_outcome(cli, input, progress.paths, directory);
    return NULL;
}

/* ptxas refuses the NUL that PTX from a fatbin ends in. */
static kbundle_error *print_ptx(const kbundle_image *image)
{
    const void *text;
    size_t size;
    KB_TRY(kbundle_image_data(image, &text, &size));
    while (size && !((const char *)text)[size - 1])
        size--;
    fwrite(text, 1, size, stdout);
    return NULL;
}

static kbundle_error *write_stdout(const struct input *input)
{
    if (input->count > 1)
        return kb_error_in(kb_error(KBUNDLE_ERROR_INVALID,
                                    "--stdout takes one image, and %zu are selected; "
                                    "choose with --index, --target or --device",
                                    input->count),
                           kbundle_file_name(input->file), NULL);
    if (isatty(STDOUT_FILENO))
        return kb_error(KBUNDLE_ERROR_INVALID, "will not write a payload to a terminal");
    const kbundle_image *image = input->images[0];
    enum kbundle_format format;
    KB_TRY(kbundle_image_identify(image, &format));
    return format == KBUNDLE_FORMAT_PTX ? print_ptx(image)
                                        : kbundle_image_write(image, STDOUT_FILENO);
}

static kbundle_error *run(struct cli *cli)
{
    const char *directory = option_value(cli, "output");
    bool to_stdout = option_value(cli, "stdout") || kb_equal(directory, "-");
    if (to_stdout ? cli->wants_json || (directory && !kb_equal(directory, "-"))
                  : !directory || !*directory)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "unbundle needs either -o DIR, or --stdout without --json");
    INPUT(input);
    json_begin(cli, "images");
    KB_TRY(open_input(cli, cli->operands.items[0], &input));
    if (input.count == 0)
        return NULL;
    return to_stdout ? write_stdout(&input) : write_directory(cli, &input, directory);
}

const struct command unbundle_command = {
    .name = "unbundle",
    .operands = "FILE -o DIR",
    .summary = "take the payloads out, with a spec that rebuilds them",
    .description =
        "Writes each payload to a file in DIR, and DIR/bundle.json, from which 'kbundle bundle\n"
        "--spec' rebuilds the images. Stored hashes are checked on the way.\n",
    .examples = "  kbundle unbundle app -o parts\n"
                "  kbundle unbundle saxpy.kb --device gfx90a --stdout > gfx90a.hsaco\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .reads = true,
    .run = run,
};
