/* Opens an operand and selects its images, so that every command treats its input alike. */
#include <unistd.h>

#include "cli/cli.h"

kbundle_error *open_file(struct cli *cli, const char *path, bool was_found, kbundle_file **file)
{
    struct kbundle_open_options options = cli->open;
    if (was_found)
        options.flags |= KBUNDLE_OPEN_ANY_FILE;
    if (kb_equal(path, "-"))
        return kbundle_open_fd(STDIN_FILENO, path, &options, file);
    return kbundle_open(path, &options, file);
}

kbundle_error *select_input(struct cli *cli, const kbundle_file *file, bool was_found,
                            struct input *input)
{
    size_t problems = kbundle_file_problem_count(file), count = kbundle_file_image_count(file);
    input->file = file;
    for (size_t i = 0; i < problems; i++) {
        const kbundle_error *problem = kbundle_file_problem(file, i);
        if (kbundle_error_code(problem) == KBUNDLE_ERROR_FOREIGN)
            print_warning(NULL, kbundle_error_message(problem));
        else
            report_problem(cli, problem);
    }
    if (problems && count == 0) {
        /* Damage has raised the status already. What remains is a separate debug file or a foreign
         * object, which counts as a "no" only if the user named it. */
        raise_status(cli, was_found ? STATUS_YES : STATUS_NO);
        return NULL;
    }
    input->images = calloc(count + 1, sizeof(const kbundle_image *));
    if (!input->images)
        return kb_out_of_memory();
    return kbundle_select(file, &cli->selector, input->images, &input->count);
}

kbundle_error *no_device_code(const struct cli *cli, const char *path)
{
    return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH, "%s", KB_NO_DEVICE_CODE(searches(cli))),
                       path, NULL);
}

kbundle_error *open_input(struct cli *cli, const char *path, struct input *input)
{
    KB_TRY(open_file(cli, path, false, &input->own_file));
    return select_input(cli, input->own_file, false, input);
}

void input_close(struct input *input)
{
    free(input->images);
    kbundle_close(input->own_file);
}
