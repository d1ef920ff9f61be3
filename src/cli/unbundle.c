/* `kbundle unbundle` writes payloads to a directory, or one to standard output. */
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
    size_t done, written;
    uint64_t size; /* of what was written */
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

static void put_json(struct cli *cli, const kbundle_image *image, const char *path)
{
    kb_json_open_flat(&cli->json, NULL, '{');
    json_image_members(cli, image, kbundle_image_format(image), NULL);
    kb_json_string(&cli->json, "path", path);
    kb_json_close(&cli->json, '}');
    json_flush(cli);
}

static void image_done(void *context, const kbundle_image *image, const char *path,
                       const kbundle_error *error)
{
    struct progress *progress = context;
    struct cli *cli = progress->cli;
    progress->done++;
    if (error) {
        clear_progress(progress);
        report_problem(cli, error);
    } else {
        progress->written++;
        progress->size += kbundle_image_size(image);
        if (cli->wants_json)
            put_json(cli, image, path);
    }
    size_t known = kbundle_release_totals(cli->release)->images;
    if (progress->on_terminal && seconds_now() >= progress->next_update) {
        fprintf(stderr, "\rkbundle: unbundling, %zu of %zu images", progress->done, known);
        progress->is_shown = true;
        progress->next_update = seconds_now() + 0.1;
    }
}

/* A problem of the next file is printed on a line of its own. */
static void interrupt_progress(void *context, const kbundle_error *problem)
{
    struct progress *progress = context;
    clear_progress(progress);
    print_release_problem(progress->cli, problem);
}

static kbundle_error *write_directory(struct cli *cli, const char *directory)
{
    struct progress progress = {
        .cli = cli,
        .on_terminal = isatty(STDERR_FILENO) && !(cli->wants_json && isatty(STDOUT_FILENO)),
        .next_update = seconds_now() + 0.3,
    };
    struct kbundle_release_options walk = release_options(cli);
    walk.problem = interrupt_progress;
    walk.problem_context = &progress;
    KB_TRY(kbundle_release_open(cli->operands.items, cli->operands.count, &walk, &cli->release));
    struct kbundle_unbundle_options unbundle = {sizeof unbundle, image_done, &progress};
    kbundle_error *error = kbundle_unbundle_release(cli->release, directory, &unbundle);
    clear_progress(&progress);
    if (error && kbundle_error_code(error) != KBUNDLE_ERROR_DAMAGED)
        return error;
    /* image_done() has already reported each damaged image. */
    kbundle_error_free(error);
    size_t files = kbundle_release_totals(cli->release)->files;
    const char *of_files = files > 1 ? kb_sprintf(&cli->arena, " of %zu files", files) : NULL;
    if (!cli->wants_json && progress.written)
        print_line(cli, "%zu image%s%s, %s, written to %s", progress.written,
                   kb_plural(progress.written), of_files ? of_files : "",
                   readable_size(&cli->arena, progress.size), directory);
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

/* The first selected image, whose file stays open until it is known that there is no other. */
struct first_image {
    struct cli *cli;
    kbundle_file *file;
    const kbundle_image *image;
};

static void first_image_free(struct first_image *first)
{
    kbundle_close(first->file);
}

static kbundle_error *keep_first_image(void *context, const struct kbundle_member *member)
{
    struct first_image *first = context;
    if (!first->file) {
        first->image = member->images[0];
        first->file = kbundle_release_keep_file(first->cli->release);
    }
    return NULL;
}

static kbundle_error *write_stdout(struct cli *cli)
{
    KB_CLEANUP(first_image_free) struct first_image first = {.cli = cli};
    KB_TRY(visit_release(cli, keep_first_image, &first));
    const struct kbundle_release_totals *totals = kbundle_release_totals(cli->release);
    if (!first.image)
        return NULL;
    if (totals->images > 1)
        return kb_error_in(kb_error(KBUNDLE_ERROR_INVALID,
                                    "--stdout takes one image, and %zu are selected; "
                                    "choose with %s--index, --target or --device",
                                    totals->images, totals->files > 1 ? "--file, " : ""),
                           totals->files > 1 ? NULL : kbundle_file_name(first.file), NULL);
    if (isatty(STDOUT_FILENO))
        return kb_error(KBUNDLE_ERROR_INVALID, "will not write a payload to a terminal");
    const kbundle_image *image = first.image;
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
    json_begin(cli, "images");
    return to_stdout ? write_stdout(cli) : write_directory(cli, directory);
}

const struct command unbundle_command = {
    .name = "unbundle",
    .operands = "PATH... -o DIR",
    .summary = "take the payloads out, with a spec that rebuilds them",
    .description =
        "Writes each payload to a file in DIR, and DIR/bundle.json, from which 'kbundle bundle\n"
        "--spec' rebuilds the images. Stored hashes are checked on the way. Of a directory, a\n"
        "package or several files, each file gets a subdirectory of DIR.\n",
    .examples = "  kbundle unbundle app -o parts\n"
                "  kbundle unbundle solver.whl --target gfx90a -o parts\n"
                "  kbundle unbundle saxpy.kb --device gfx90a --stdout > gfx90a.hsaco\n",
    .options = options,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .reads = true,
    .run = run,
};
