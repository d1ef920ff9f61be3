/* Opens the operands of a reading command as one release, so that all treat their input alike. */
#include "cli/cli.h"

void print_release_problem(void *context, const kbundle_error *problem)
{
    struct cli *cli = context;
    enum status before = cli->status;
    if (kbundle_error_code(problem) == KBUNDLE_ERROR_FOREIGN)
        print_warning(NULL, kbundle_error_message(problem));
    else
        report_problem(cli, problem);
    /* As with grep, something found in another file is still a yes. */
    if (cli->status == STATUS_NO)
        cli->status = before;
}

struct kbundle_release_options release_options(struct cli *cli)
{
    return (struct kbundle_release_options){
        .size = sizeof(struct kbundle_release_options),
        .open_options = &cli->open,
        .selector = &cli->selector,
        .problem = print_release_problem,
        .problem_context = cli,
        .files = cli->files.items,
        .file_count = cli->files.count,
    };
}

kbundle_error *open_release(struct cli *cli)
{
    struct kbundle_release_options options = release_options(cli);
    return kbundle_release_open(cli->operands.items, cli->operands.count, &options, &cli->release);
}

void close_release(struct cli *cli)
{
    if (cli->release && kbundle_release_totals(cli->release)->images == 0)
        raise_status(cli, STATUS_NO);
    kbundle_release_close(cli->release);
}

kbundle_error *visit_release(struct cli *cli, member_visitor *visit, void *context)
{
    KB_TRY(open_release(cli));
    for (;;) {
        const struct kbundle_member *member;
        KB_TRY(kbundle_release_next(cli->release, &member));
        if (!member)
            return NULL;
        if (member->image_count)
            KB_TRY(visit(context, member));
    }
}
