#include "cli/write.h"

#include <malloc.h>
#include <unistd.h>

kbundle_error *read_write_options(const struct cli *cli, struct kbundle_write_options *write)
{
    const char *output = option_value(cli, "output"), *command = cli->command->name;
    if (!output || !*output)
        return kb_error(KBUNDLE_ERROR_INVALID, "%s needs -o OUT; see 'kbundle %s --help'", command,
                        command);
    if (kb_equal(output, "-") && isatty(STDOUT_FILENO))
        return kb_error(KBUNDLE_ERROR_INVALID, "will not write a container to a terminal");
    *write = (struct kbundle_write_options){
        .size = sizeof *write,
        .flags = option_flags(cli),
        .host = option_value(cli, "host"),
        .anchor = option_value(cli, "anchor"),
        .embed = option_value(cli, "embed"),
        .depfile = option_value(cli, "depfile"),
        .source_date_epoch = getenv("SOURCE_DATE_EPOCH"),
        .warn = print_warning,
        .header = option_value(cli, "header"),
    };
    KB_TRY(read_compression(cli, &write->compression_level, &write->ccob_version));
    KB_TRY(kb_parse_number("llvm-version", option_value(cli, "llvm-version"), 15, 999,
                           &write->llvm_version));
    KB_TRY(kb_parse_number("sycl-record", option_value(cli, "sycl-record"), 2, 3,
                           &write->sycl_record));
    const char *container = option_value(cli, "emit");
    return container ? kbundle_container_parse(container, &write->container) : NULL;
}

kbundle_error *write_output(const struct cli *cli, kbundle_builder *builder,
                            const struct kbundle_write_options *write)
{
#ifdef __GLIBC__
    /* Parsing a long spec frees many small blocks, which the large ones of a write cannot reuse. */
    malloc_trim(0);
#endif
    for (size_t i = 0; i < cli->response_files.count; i++)
        KB_TRY(kbundle_builder_add_dependency(builder, cli->response_files.items[i]));
    const char *output = option_value(cli, "output");
    return kb_equal(output, "-") ? kbundle_builder_write_fd(builder, STDOUT_FILENO, write)
                                 : kbundle_builder_write(builder, output, write);
}
