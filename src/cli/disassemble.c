/* `kbundle disassemble` prints the chosen images or kernels as text, each under a heading. */
#include "base/kernel_name.h"
#include "base/map.h"
#include "cli/cli.h"

static const struct option options[] = {
    {"tool", "PROGRAM", .help = "the disassembler to run, in place of the one on PATH",
     .path = TO_FILE},
    {0},
};

struct printer {
    struct cli *cli;
    const kbundle_image *image;
    enum kbundle_format format;
    bool has_printed, is_in_json_row;
    struct kb_map missing_tools; /* the messages about them */
};

static void end_json_row(struct printer *printer)
{
    if (!printer->is_in_json_row)
        return;
    kb_json_close(&printer->cli->json, ']');
    kb_json_close(&printer->cli->json, '}');
    printer->is_in_json_row = false;
}

static void begin_json_row(struct printer *printer, const char *kernel, const char *demangled)
{
    struct kb_json *json = &printer->cli->json;
    end_json_row(printer);
    kb_json_open(json, NULL, '{');
    json_image_members(printer->cli, printer->image, printer->format, NULL);
    kb_json_string(json, "kernel", kernel);
    kb_json_string(json, "demangled", demangled);
    kb_json_open(json, "lines", '[');
    printer->is_in_json_row = true;
}

/* The heading is a comment in the language that follows. */
static void print_heading(struct printer *printer, const char *kernel)
{
    const kbundle_image *image = printer->image;
    bool takes_semicolon =
        printer->format == KBUNDLE_FORMAT_SPIRV || printer->format == KBUNDLE_FORMAT_BITCODE;
    if (printer->has_printed)
        print_line(printer->cli, "%s", "");
    printer->has_printed = true;
    const char *name = kbundle_image_name(image);
    print_line(printer->cli, "%s %s: image %zu (%s%s%s for %s)%s%s", takes_semicolon ? ";" : "//",
               kbundle_file_name(kbundle_image_file(image)), kbundle_image_index(image),
               name ? name : "", name ? ", " : "", kbundle_format_name(printer->format),
               kbundle_image_target(image), kernel ? ": " : "", kernel ? kernel : "");
}

static void begin(void *context, const char *kernel)
{
    struct printer *printer = context;
    KB_ARENA(scratch);
    const char *demangled = kernel ? kb_demangle(&scratch, kernel) : NULL;
    if (printer->cli->wants_json)
        begin_json_row(printer, kernel, demangled);
    else
        print_heading(printer, demangled);
    kb_arena_inherit_failure(&printer->cli->arena, &scratch);
}

static void print_text(void *context, const char *text)
{
    struct cli *cli = ((struct printer *)context)->cli;
    if (!cli->wants_json) {
        puts(text);
        return;
    }
    kb_json_string(&cli->json, NULL, text);
    json_flush(cli);
}

static kbundle_error *print_image(struct printer *printer)
{
    struct cli *cli = printer->cli;
    struct kbundle_disassemble_options disassemble = {
        .size = sizeof disassemble,
        .kernels = cli->selector.kernels,
        .kernel_count = cli->selector.kernel_count,
        .tool = option_value(cli, "tool"),
        .begin = begin,
        .line = print_text,
        .context = printer,
    };
    KB_TRY(kbundle_image_identify(printer->image, &printer->format));
    kbundle_error *error = kbundle_disassemble(printer->image, &disassemble);
    end_json_row(printer);
    return error;
}

static kbundle_error *print_file(void *context, const struct kbundle_member *member)
{
    struct printer *printer = context;
    struct cli *cli = printer->cli;
    for (size_t i = 0; i < member->image_count; i++) {
        printer->image = member->images[i];
        KB_CLEANUP(kb_error_release) kbundle_error *error = print_image(printer);
        /* An error without a file is about a missing tool, and is worth telling only once. */
        if (!error || kb_set_has(&printer->missing_tools, kbundle_error_message(error)))
            continue;
        if (!kbundle_error_file(error))
            kb_set_add(&cli->arena, &printer->missing_tools,
                       kb_copy_string(&cli->arena, kbundle_error_message(error)));
        report_problem(cli, error);
    }
    return NULL;
}

static kbundle_error *run(struct cli *cli)
{
    json_begin(cli, "images");
    return visit_release(cli, print_file, &(struct printer){.cli = cli});
}

const struct command disassemble_command = {
    .name = "disassemble",
    .operands = "PATH...",
    .summary = "show images or single kernels as text",
    .description =
        "Prints the chosen images, or with --kernel only those kernels, through the format's own\n"
        "tool: llvm-objdump, nvdisasm, spirv-dis or llvm-dis. PTX needs none.\n",
    .examples = "  kbundle disassemble libsolver.so --device gfx90a --kernel 'scale<float, 4>'\n"
                "  kbundle disassemble solver.whl --format ptx --kernel '*softmax*'\n"
                "  kbundle disassemble shaders.so --name 'blur*'\n",
    .options = options,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .reads = true,
    .run = run,
};
