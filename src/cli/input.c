/* Opens one file, for the commands that write. Those that only read open a release. */
#include <unistd.h>

#include "cli/cli.h"

kbundle_error *open_file(struct cli *cli, const char *path, kbundle_file **file)
{
    if (kb_equal(path, "-"))
        return kbundle_open_fd(STDIN_FILENO, path, &cli->open, file);
    return kbundle_open(path, &cli->open, file);
}

kbundle_error *open_input(struct cli *cli, const char *path, struct input *input)
{
    KB_TRY(open_file(cli, path, &input->file));
    const kbundle_file *file = input->file;
    size_t problems = kbundle_file_problem_count(file), count = kbundle_file_image_count(file);
    for (size_t i = 0; i < problems; i++) {
        const kbundle_error *problem = kbundle_file_problem(file, i);
        if (kbundle_error_code(problem) == KBUNDLE_ERROR_FOREIGN)
            print_warning(NULL, kbundle_error_message(problem));
        else
            report_problem(cli, problem);
    }
    if (problems && count == 0) {
        /* Damage has raised the status already. What remains is a separate debug file or a foreign
         * object, which is a "no". */
        raise_status(cli, STATUS_NO);
        return NULL;
    }
    input->images = calloc(count + 1, sizeof(const kbundle_image *));
    if (!input->images)
        return kb_out_of_memory();
    return kbundle_select(file, &cli->selector, input->images, &input->count);
}

void input_close(struct input *input)
{
    free(input->images);
    kbundle_close(input->file);
}
