#include <unistd.h>

#include "cli/cli.h"

kbundle_error *open_file(struct cli *cli, const char *path, bool found_in_directory,
                         struct input *input)
{
    struct kbundle_open_options options = cli->open;
    if (found_in_directory)
        options.flags |= KBUNDLE_OPEN_ANY_FILE;
    if (kb_equal(path, "-"))
        return kbundle_open_fd(STDIN_FILENO, path, &options, &input->file);
    return kbundle_open(path, &options, &input->file);
}

kbundle_error *open_input(struct cli *cli, const char *path, bool found_in_directory,
                          struct input *input)
{
    KB_TRY(open_file(cli, path, found_in_directory, input));
    size_t problems = kbundle_file_problem_count(input->file);
    size_t count = kbundle_file_image_count(input->file);
    for (size_t i = 0; i < problems; i++)
        report_problem(cli, kbundle_file_problem(input->file, i));
    if (problems && count == 0) {
        /* In a directory, a debug file is one of the files without device code. */
        raise_status(cli, found_in_directory ? STATUS_YES : STATUS_NO);
        return NULL;
    }
    input->images = calloc(count + 1, sizeof(const kbundle_image *));
    if (!input->images)
        return kb_out_of_memory();
    return kbundle_select(input->file, &cli->selector, input->images, &input->count);
}

void input_close(struct input *input)
{
    free(input->images);
    kbundle_close(input->file);
}
