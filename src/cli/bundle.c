/*
 * `kbundle bundle` puts files of device code into a container. The order of its arguments matters:
 * an option that describes an image is for the last --image before it, or for every input if there
 * is none.
 */
#include "cli/write.h"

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

static kbundle_error *set_named(kbundle_draft *draft, const char *no_value)
{
    (void)no_value;
    return kbundle_draft_name_after_input(draft);
}

static const struct option options[] = {
    WRITE_OPTIONS,
    {"no-compress", .help = "do not compress, even if the spec asks for it",
     .flag = KBUNDLE_WRITE_NO_COMPRESS},
    {"spec", "FILE", .help = "take the images from a JSON spec", .path = TO_FILE},
    {"table", "FILE", .help = "take the images from a DPC++ batch table", .path = TO_FILE},
    {"image", "FILE", .help = "an input; the options below, after it, are for it alone",
     .path = TO_FILE},
    {"target", "TARGET", .help = "such as gfx90a:xnack-, sm_90 or spir64",
     .set = kbundle_draft_set_target},
    {"triple", "TRIPLE", .help = "such as amdgcn-amd-amdhsa", .set = kbundle_draft_set_triple},
    {"kind", "KIND", .help = "sycl, hip, openmp, cuda or none",
     .choices = "sycl hip openmp cuda none", .set = set_kind},
    {"format", "FORMAT", .help = "spirv, bitcode, amdgpu, cubin, ptx, native or unknown",
     .choices = FORMAT_CHOICES, .set = set_format},
    {"name", "NAME", .help = "to find it by; each name gets a bundle of its own",
     .set = kbundle_draft_set_name},
    {"named", .help = "name it after its file: blur for blur.spv", .set = set_named},
    {"image-version", "N", .help = "the version of the image's record (2)", .set = set_version},
    {"bundle", "N", .help = "the bundle to put it in (0)", .set = set_bundle},
    {"compile-options", "TEXT", .help = "for the runtime's compiler",
     .set = kbundle_draft_set_compile_options},
    {"link-options", "TEXT", .help = "for the runtime's linker",
     .set = kbundle_draft_set_link_options},
    {"manifest", "FILE", .help = "an opaque blob to keep with the image", .path = TO_FILE,
     .set = kbundle_draft_load_manifest},
    {"entries", "FILE", .help = "a name per line, or JSON (default: kernels and exports)",
     .path = TO_FILE, .set = kbundle_draft_load_entries},
    {"properties", "FILE", .help = "a DPC++ .prop file, or JSON; may be repeated", .path = TO_FILE,
     .set = kbundle_draft_load_properties},
    {"compilation", "FILE", .help = "the compilation record, as JSON", .path = TO_FILE,
     .set = kbundle_draft_load_compilation},
    {"warnings", "FILE", .help = "a compiler's log, whose warnings join that record",
     .path = TO_FILE, .set = kbundle_draft_load_warnings},
    {"coherence", "FILE", .help = "the coherence profile, as JSON", .path = TO_FILE,
     .set = kbundle_draft_load_coherence},
    {0},
};

typedef KB_VECTOR(struct argument) argument_list;

/* If the argument names an input, adds its images and applies the `shared` options to each. */
static kbundle_error *add_input(kbundle_builder *builder, struct argument argument,
                                const argument_list *shared)
{
    size_t first = kbundle_builder_draft_count(builder);
    if (!argument.option->name || kb_equal(argument.option->name, "image"))
        KB_TRY(kbundle_builder_add_file(builder, argument.value, NULL));
    else if (kb_equal(argument.option->name, "spec"))
        KB_TRY(kbundle_builder_add_spec(builder, argument.value));
    else if (kb_equal(argument.option->name, "table"))
        KB_TRY(kbundle_builder_add_table(builder, argument.value));
    for (kbundle_draft *draft; (draft = kbundle_builder_draft(builder, first)); first++) {
        for (size_t i = 0; i < shared->count; i++)
            KB_TRY(shared->items[i].option->set(draft, shared->items[i].value));
    }
    return NULL;
}

static kbundle_error *add_inputs(struct cli *cli, kbundle_builder *builder)
{
    const struct argument *arguments = cli->arguments.items;
    argument_list shared = {0};
    for (size_t i = 0; i < cli->arguments.count && !kb_equal(arguments[i].option->name, "image");
         i++) {
        if (arguments[i].option->set)
            KB_PUSH(&cli->arena, &shared, arguments[i]);
    }
    KB_TRY(kb_arena_check(&cli->arena));
    kbundle_draft *current = NULL;
    for (size_t i = 0; i < cli->arguments.count; i++) {
        KB_TRY(add_input(builder, arguments[i], &shared));
        if (kb_equal(arguments[i].option->name, "image"))
            current = kbundle_builder_draft(builder, kbundle_builder_draft_count(builder) - 1);
        else if (current && arguments[i].option->set)
            KB_TRY(arguments[i].option->set(current, arguments[i].value));
    }
    return NULL;
}

static kbundle_error *run(struct cli *cli)
{
    struct kbundle_write_options write;
    KB_TRY(read_write_options(cli, &write));
    BUILDER(builder);
    KB_TRY(kbundle_builder_new(&cli->open, &builder));
    KB_TRY(add_inputs(cli, builder));
    return write_output(cli, builder, &write);
}

const struct command bundle_command = {
    .name = "bundle",
    .operands = "INPUT... -o OUT",
    .summary = "put device code files into a container",
    .description =
        "Puts SPIR-V, LLVM bitcode, AMDGPU code objects, cubins and PTX into a container. The\n"
        "output's name chooses it: .kb, .o or .obj (a SYCL object), .hipfb, .offload or .fatbin.\n"
        "Format, target and entries come from each payload. Before the first --image, the options\n"
        "from --target on apply to every input.\n",
    .examples = "  kbundle bundle saxpy.spv saxpy.bc gfx90a.hsaco --compress -o saxpy.kb\n"
                "  kbundle bundle --named blur.spv sharpen.spv -o shaders.kb\n"
                "  kbundle bundle -o kernels.o --compile-options=-O2 \\\n"
                "      --image a.spv --properties a.prop --image b.spv\n"
                "  kbundle bundle --spec parts/bundle.json -o wrapped.o --depfile wrapped.d\n"
                "  kbundle bundle blur.spv --embed shaders --header shaders.h -o shaders.c\n",
    .options = options,
    .most_operands = SIZE_MAX,
    .run = run,
};
