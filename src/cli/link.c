/* `kbundle link` joins the images of files that are already bundled into one container. */
#include <sys/resource.h>

#include "cli/write.h"

static const struct option options[] = {
    WRITE_OPTIONS,
    {"whole-archive", .help = "take every member of an archive, needed or not"},
    {"allow-undefined", .help = "go on if no input defines an import"},
    {"map", "FILE", .help = "tell what went in, and why", .path = TO_FILE},
    {"combine", .help = "have a linker make one image of each target"},
    {"device-link", .help = "combine, and compile AMDGPU bitcode to code objects"},
    {"spirv-link", "PROGRAM", .help = "the linker for SPIR-V, in place of spirv-link on PATH",
     .path = TO_FILE},
    {"llvm-link", "PROGRAM", .help = "the linker for bitcode, in place of llvm-link on PATH",
     .path = TO_FILE},
    {"lld", "PROGRAM", .help = "the linker for AMDGPU code, in place of ld.lld on PATH",
     .path = TO_FILE},
    SELECTOR_OPTIONS,
    {"scan", .help = "also take embedded code, from any section or file"},
    NO_SCAN_OPTION,
    {0},
};

struct inputs {
    struct input *items;
    size_t count;
};

static void inputs_free(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        input_close(&inputs->items[i]);
}

/* Every input stays open until the output is written, and there may be thousands. Gives how many of
 * them may keep a descriptor. The rest are left for temporary files and the inputs of linkers. */
static uint64_t allow_many_open_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 0;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_max / 4 : 0;
}

/* Embedded code belongs to the program that holds it, so it is taken only on request. */
static kbundle_error *leave_embedded_code(struct cli *cli, struct input *input)
{
    size_t count = 0;
    for (size_t i = 0; i < input->count; i++) {
        if (!kbundle_image_is_embedded(input->images[i]) || (cli->open.flags & KBUNDLE_OPEN_SCAN))
            input->images[count++] = input->images[i];
    }
    size_t left = input->count - count;
    input->count = count;
    if (left && cli->status != STATUS_TROUBLE) {
        KB_CLEANUP(kb_error_release)
        kbundle_error *warning = kb_error_in(
            kb_error(KBUNDLE_ERROR_NO_MATCH, "%zu embedded image%s left out; --scan takes %s", left,
                     left == 1 ? " is" : "s are", left == 1 ? "it" : "them"),
            kbundle_file_name(input->file), NULL);
        print_warning(NULL, kbundle_error_message(warning));
    }
    return left && !count ? kb_error(KBUNDLE_ERROR_NO_MATCH, "there is only embedded code to link")
                          : NULL;
}

/* An input without images, such as a plain host object, is an error only if all are so. `*no_match`
 * keeps the error for that case, preferring one from a file whose images were all deselected. */
static kbundle_error *add_input(struct cli *cli, kbundle_builder *builder, const char *path,
                                struct input *input, kbundle_error **no_match)
{
    kbundle_error *error = open_input(cli, path, input);
    if (!error)
        error = leave_embedded_code(cli, input);
    if (error && kbundle_error_code(error) != KBUNDLE_ERROR_NO_MATCH)
        return error;
    if (error && (!*no_match || kbundle_file_image_count(input->file))) {
        kbundle_error_free(*no_match);
        *no_match = error;
    } else {
        kbundle_error_free(error);
    }
    if (kbundle_file_problem_count(input->file))
        raise_status(cli, STATUS_TROUBLE);
    for (size_t i = 0; i < input->count; i++)
        KB_TRY(kbundle_builder_add_image(builder, input->images[i], NULL));
    return kb_equal(path, "-") ? NULL : kbundle_builder_add_dependency(builder, path);
}

static kbundle_error *run(struct cli *cli)
{
    const char *map = option_value(cli, "map");
    struct kbundle_link_options link = {
        .size = sizeof link,
        .flags = (option_value(cli, "whole-archive") || cli->operands.count == 1
                      ? KBUNDLE_LINK_WHOLE_ARCHIVE
                      : 0U) |
                 (option_value(cli, "allow-undefined") ? KBUNDLE_LINK_ALLOW_UNDEFINED : 0U) |
                 (option_value(cli, "combine") ? KBUNDLE_LINK_COMBINE : 0U) |
                 (option_value(cli, "device-link") ? KBUNDLE_LINK_DEVICE_LINK : 0U),
        .map = kb_equal(map, "-") ? "/dev/stdout" : map,
        .spirv_link = option_value(cli, "spirv-link"),
        .llvm_link = option_value(cli, "llvm-link"),
        .lld = option_value(cli, "lld"),
    };
    struct kbundle_write_options write;
    KB_TRY(read_write_options(cli, &write));
    write.link = &link;
    if (kb_equal(map, "-") && kb_equal(option_value(cli, "output"), "-"))
        return kb_error(KBUNDLE_ERROR_INVALID, "the map and the output are the same file");
    uint64_t descriptors = allow_many_open_files();

    KB_CLEANUP(inputs_free)
    struct inputs inputs = {KB_NEW(&cli->arena, struct input, cli->operands.count), 0};
    KB_CLEANUP(kb_error_release) kbundle_error *no_match = NULL;
    BUILDER(builder);
    KB_TRY(kb_arena_check(&cli->arena));
    KB_TRY(kbundle_builder_new(&cli->open, &builder));
    for (size_t i = 0; i < cli->operands.count; i++) {
        if (i == descriptors)
            cli->open.flags |= KBUNDLE_OPEN_BY_PATH;
        KB_TRY(add_input(cli, builder, cli->operands.items[i], &inputs.items[inputs.count++],
                         &no_match));
    }
    if (cli->status != STATUS_YES)
        return NULL;
    if (kbundle_builder_draft_count(builder) == 0)
        return kb_error_copy(no_match);
    return write_output(cli, builder, &write);
}

const struct command link_command = {
    .name = "link",
    .operands = "INPUT... -o OUT",
    .summary = "join containers, objects and archives into one container",
    .description =
        "Takes the images of containers, objects, libraries, archives and payloads, checks that\n"
        "every import is defined, and writes one container. Builds of the same kernels for other\n"
        "targets share a bundle. With one input, it converts.\n",
    .examples = "  kbundle link gfx90a.hipfb gfx1100.hipfb -o all.hipfb\n"
                "  kbundle link a.o b.o --device-link --emit hip-object -o device.o\n"
                "  kbundle link app.kb libdevice.a --map app.map -o kernels.o\n"
                "  kbundle link librocrand.so --device gfx1030 --compress -o rocrand.kb\n",
    .options = options,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .selects = true,
    .run = run,
};
