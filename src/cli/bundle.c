#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"

static const struct option options[] = {
    {"output", "OUT", "the file to write", 'o'},
    {"emit", "CONTAINER", "kb, sycl-object, offload-bundle or offload-binary", 0},
    {"compress", "[=LEVEL]", "with zstd, at a level from 1 to 22 (3)", 0},
    {"no-compress", NULL, "even if the spec asks for it", 0},
    {"host", "TRIPLE", "of an object or host entry: x86_64-... or aarch64-...", 0},
    {"anchor", "NAME", "the symbol of a SYCL object, for the linker's -u", 0},
    {"embed", "SYMBOL", "put the container in an object, as SYMBOL and SYMBOL_size", 0},
    {"ccob-version", "2|3", "of a compressed offload bundle (2 where it fits)", 0},
    {"llvm-version", "N", "the LLVM that is to read an offload binary (22)", 0},
    {"depfile", "FILE", "list every file that was read, for Make or Ninja", 0},
    {"depfile-phony", NULL, "with an empty rule for each, like cc -MP", 0},
    {"force", NULL, "write images that contradict their labels", 0},
    {"spec", "FILE", "take the images from a JSON spec", 0},
    {"table", "FILE", "take the images from a DPC++ batch table", 0},
    {"image", "FILE", "an input; the options below, after it, are for it alone", 0},
    {"target", "TARGET", "such as gfx90a:xnack-, sm_90 or spir64", 0},
    {"triple", "TRIPLE", "such as amdgcn-amd-amdhsa", 0},
    {"kind", "KIND", "sycl, hip, openmp, cuda or none", 0},
    {"format", "FORMAT", "spirv, bitcode, amdgpu, cubin, ptx, native or unknown", 0},
    {"image-version", "N", "the version of the image's record (2)", 0},
    {"bundle", "N", "the bundle to put it in (0)", 0},
    {"compile-options", "TEXT", "for the runtime's compiler", 0},
    {"link-options", "TEXT", "for the runtime's linker", 0},
    {"manifest", "FILE", "an opaque blob to keep with the image", 0},
    {"entries", "FILE", "a name per line, or JSON (default: kernels and exports)", 0},
    {"properties", "FILE", "a DPC++ .prop file, or JSON; may be repeated", 0},
    {"compilation", "FILE", "the compilation record, as JSON", 0},
    {"warnings", "FILE", "a compiler's log, whose warnings join that record", 0},
    {"coherence", "FILE", "the coherence profile, as JSON", 0},
    {0},
};

static kbundle_error *set_kind(kbundle_draft *draft, const char *name)
{
    enum kbundle_kind kind;
    KB_TRY(kbundle_kind_parse(name, &kind));
    return kbundle_draft_set_kind(draft, kind);
}

static kbundle_error *set_format(kbundle_draft *draft, const char *name)
{
    enum kbundle_format format;
    KB_TRY(kbundle_format_parse(name, &format));
    return kbundle_draft_set_format(draft, format);
}

static kbundle_error *set_version(kbundle_draft *draft, const char *text)
{
    uint64_t version = 0;
    KB_TRY(kb_parse_number("image-version", text, 1, UINT16_MAX, &version));
    return kbundle_draft_set_version(draft, (unsigned)version);
}

static kbundle_error *set_bundle(kbundle_draft *draft, const char *text)
{
    uint64_t bundle = 0;
    KB_TRY(kb_parse_number("bundle", text, 0, UINT32_MAX, &bundle));
    kbundle_draft_set_bundle(draft, bundle);
    return NULL;
}

typedef kbundle_error *setter(kbundle_draft *draft, const char *value);

/* NULL for an option that is not about an image. */
static setter *setter_of(const char *name)
{
    static const struct {
        const char *name;
        setter *set;
    } setters[] = {
        {"target", kbundle_draft_set_target},
        {"triple", kbundle_draft_set_triple},
        {"kind", set_kind},
        {"format", set_format},
        {"image-version", set_version},
        {"bundle", set_bundle},
        {"compile-options", kbundle_draft_set_compile_options},
        {"link-options", kbundle_draft_set_link_options},
        {"manifest", kbundle_draft_load_manifest},
        {"entries", kbundle_draft_load_entries},
        {"properties", kbundle_draft_load_properties},
        {"compilation", kbundle_draft_load_compilation},
        {"warnings", kbundle_draft_load_warnings},
        {"coherence", kbundle_draft_load_coherence},
    };
    for (size_t i = 0; i < KB_COUNT(setters); i++) {
        if (kb_equal(name, setters[i].name))
            return setters[i].set;
    }
    return NULL;
}

typedef KB_VECTOR(struct argument) argument_list;

/* Adds what the argument names, if anything, with the options that are for every input. */
static kbundle_error *add_input(kbundle_builder *builder, struct argument argument,
                                const argument_list *shared)
{
    size_t first = kbundle_builder_draft_count(builder);
    if (!argument.name || kb_equal(argument.name, "image"))
        KB_TRY(kbundle_builder_add_file(builder, argument.value, NULL));
    else if (kb_equal(argument.name, "spec"))
        KB_TRY(kbundle_builder_add_spec(builder, argument.value));
    else if (kb_equal(argument.name, "table"))
        KB_TRY(kbundle_builder_add_table(builder, argument.value));
    for (kbundle_draft *draft; (draft = kbundle_builder_draft(builder, first)); first++) {
        for (size_t i = 0; i < shared->count; i++)
            KB_TRY(setter_of(shared->items[i].name)(draft, shared->items[i].value));
    }
    return NULL;
}

static kbundle_error *add_inputs(struct cli *cli, kbundle_builder *builder)
{
    const struct argument *arguments = cli->arguments.items;
    argument_list shared = {0};
    for (size_t i = 0; i < cli->arguments.count && !kb_equal(arguments[i].name, "image"); i++) {
        if (setter_of(arguments[i].name))
            KB_PUSH(&cli->arena, &shared, arguments[i]);
    }
    KB_TRY(kb_arena_check(&cli->arena));
    kbundle_draft *current = NULL;
    for (size_t i = 0; i < cli->arguments.count; i++) {
        KB_TRY(add_input(builder, arguments[i], &shared));
        if (kb_equal(arguments[i].name, "image"))
            current = kbundle_builder_draft(builder, kbundle_builder_draft_count(builder) - 1);
        else if (current && setter_of(arguments[i].name))
            KB_TRY(setter_of(arguments[i].name)(current, arguments[i].value));
    }
    for (size_t i = 0; i < cli->response_files.count; i++)
        KB_TRY(kbundle_builder_add_dependency(builder, cli->response_files.items[i]));
    return NULL;
}

static void print_warning(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "kbundle: warning: %s\n", message);
}

static kbundle_error *read_write_options(const struct cli *cli, struct kbundle_write_options *write)
{
    static const struct {
        const char *name;
        unsigned flag;
    } flags[] = {
        {"compress", KBUNDLE_WRITE_COMPRESS},
        {"no-compress", KBUNDLE_WRITE_NO_COMPRESS},
        {"force", KBUNDLE_WRITE_FORCE},
        {"depfile-phony", KBUNDLE_WRITE_DEPFILE_PHONY},
    };
    *write = (struct kbundle_write_options){
        .size = sizeof *write,
        .host = option_value(cli, "host"),
        .anchor = option_value(cli, "anchor"),
        .embed = option_value(cli, "embed"),
        .depfile = option_value(cli, "depfile"),
        .source_date_epoch = getenv("SOURCE_DATE_EPOCH"),
        .warn = print_warning,
    };
    for (size_t i = 0; i < KB_COUNT(flags); i++)
        write->flags |= option_value(cli, flags[i].name) ? flags[i].flag : 0;
    const char *level_text = option_value(cli, "compress");
    uint64_t level = 0, ccob_version = 0;
    KB_TRY(
        kb_parse_number("compress", level_text && *level_text ? level_text : NULL, 1, 22, &level));
    KB_TRY(kb_parse_number("ccob-version", option_value(cli, "ccob-version"), 2, 3, &ccob_version));
    KB_TRY(kb_parse_number("llvm-version", option_value(cli, "llvm-version"), 15, 999,
                           &write->llvm_version));
    write->compression_level = (unsigned)level;
    write->ccob_version = (unsigned)ccob_version;
    const char *container = option_value(cli, "emit");
    return container ? kbundle_container_parse(container, &write->container) : NULL;
}

static void builder_release(kbundle_builder **builder)
{
    kbundle_builder_free(*builder);
}

static kbundle_error *run(struct cli *cli)
{
    const char *output = option_value(cli, "output");
    if (!output || !*output)
        return kb_error(KBUNDLE_ERROR_INVALID, "bundle needs -o OUT; see 'kbundle bundle --help'");
    if (kb_equal(output, "-") && isatty(STDOUT_FILENO))
        return kb_error(KBUNDLE_ERROR_INVALID, "will not write a container to a terminal");
    struct kbundle_write_options write;
    KB_TRY(read_write_options(cli, &write));
    KB_CLEANUP(builder_release) kbundle_builder *builder = NULL;
    KB_TRY(kbundle_builder_new(&cli->open, &builder));
    KB_TRY(add_inputs(cli, builder));
    return kb_equal(output, "-") ? kbundle_builder_write_fd(builder, STDOUT_FILENO, &write)
                                 : kbundle_builder_write(builder, output, &write);
}

const struct command bundle_command = {
    .name = "bundle",
    .operands = "INPUT... -o OUT",
    .summary = "put device code files into a container",
    .description =
        "Puts SPIR-V, LLVM bitcode, AMDGPU code objects, cubins and PTX into a container. The\n"
        "output's name chooses it: .kb, .o (a SYCL object), .hipfb or .offload. Format, target "
        "and\n"
        "entries come from each payload. Before the first --image, the options from --target on\n"
        "apply to every input.\n",
    .examples = "  kbundle bundle saxpy.spv saxpy.bc gfx90a.hsaco --compress -o saxpy.kb\n"
                "  kbundle bundle -o kernels.o --compile-options=-O2 \\\n"
                "      --image a.spv --properties a.prop --image b.spv\n"
                "  kbundle bundle --spec parts/bundle.json -o wrapped.o --depfile wrapped.d\n",
    .options = options,
    .most_operands = SIZE_MAX,
    .run = run,
};
