/* Intel's clang-offload-wrapper turns SYCL and OpenMP images into host code that registers them
 * with their runtime. This reads its command line into records, which wrapper_ir.c prints. */
#include "bytes/encode.h"
#include "compat/tool.h"
#include "compat/wrapper_ir.h"
#include "format/intel_openmp/spirv_wrapper.h"
#include "format/sycl/sycl.h"
#include "model/target.h"
#include "object/object_writer.h"

/* These apply to the inputs that follow, until they are given again. */
enum setting {
    KIND,
    TARGET,
    FORMAT,
    COMPILE_OPTIONS,
    LINK_OPTIONS,
    ENTRIES,
    PROPERTIES,
    SETTING_COUNT,
};

static const struct tool_option options[] = {
    [KIND] = {"kind", TOOL_TEXT, "KIND",
              "sycl or openmp; this and the next six hold for later inputs"},
    [TARGET] = {"target", TOOL_TEXT, "NAME", "such as spir64"},
    [FORMAT] = {"format", TOOL_TEXT, "FORMAT", "none (default), native, spirv or llvmbc"},
    [COMPILE_OPTIONS] = {"compile-opts", TOOL_TEXT, "TEXT", "for the runtime's compiler"},
    [LINK_OPTIONS] = {"link-opts", TOOL_TEXT, "TEXT", "for the runtime's linker"},
    [ENTRIES] = {"entries", TOOL_TEXT, "FILE", "the kernels' names, one on each line"},
    [PROPERTIES] = {"properties", TOOL_TEXT, "FILE", "the property sets"},
    {"o", TOOL_TEXT, "FILE", "the output, which is textual LLVM IR"},
    {"host", TOOL_TEXT, "TRIPLE", "of the output (default: this machine's)"},
    {"batch", TOOL_FLAG, NULL, "each input is a table of images"},
    {"offload-compress", TOOL_FLAG, NULL, "compress SYCL images of the format none with zstd"},
    {"offload-compression-level", TOOL_NUMBER, "N", "zstd's level (10)"},
    {"offload-compression-threshold", TOOL_NUMBER, "N", "smaller images stay as they are (512)"},
    {"emit-reg-funcs", TOOL_FLAG, NULL, "with =0, do not register the images with the runtime"},
    {"desc-name", TOOL_TEXT, "NAME", "export the descriptor as .KIND_offloading.NAME"},
    {"sym-prop-bc-files", TOOL_TEXT, "FILE", "not supported"},
    {"v", TOOL_FLAG, NULL, "describe each image on standard error"},
    {0},
};

/* A record stores its format as the index in this table. */
static const struct {
    const char *name;
    enum kbundle_format format;
} formats[] = {
    {"none", KBUNDLE_FORMAT_UNSTATED},
    {"native", KBUNDLE_FORMAT_NATIVE},
    {"spirv", KBUNDLE_FORMAT_SPIRV},
    {"llvmbc", KBUNDLE_FORMAT_BITCODE},
};

struct wrapper {
    struct tool_call *call;
    struct wrapper_module module;
    const char *settings[SETTING_COUNT];
    unsigned format;
    size_t inputs_in_a_row; /* This counts the inputs since the last setting. */
    /* OpenMP's SPIR-V, and what was compiled from it, waits here to become one image. */
    KB_VECTOR(struct kb_intel_module) modules;
    size_t programs; /* This counts the inputs that the modules came from. */
};

static kbundle_error *take_setting(struct wrapper *wrapper, enum setting setting, const char *value)
{
    wrapper->settings[setting] = value;
    wrapper->inputs_in_a_row = 0;
    if (setting == KIND && !kb_equal(value, "sycl") && !kb_equal(value, "openmp"))
        return tool_misuse(
            "kbundle wraps only -kind=sycl and -kind=openmp; '%s' needs Intel's own wrapper",
            value);
    if (setting != FORMAT)
        return NULL;
    for (wrapper->format = 0; wrapper->format < KB_COUNT(formats); wrapper->format++) {
        if (kb_equal(value, formats[wrapper->format].name))
            return NULL;
    }
    return tool_misuse("unknown format '%s'; the formats are none, native, spirv and llvmbc",
                       value);
}

static bool wraps_openmp(const struct wrapper *wrapper)
{
    return kb_equal(wrapper->settings[KIND], "openmp");
}

static void add_openmp_image(struct wrapper *wrapper, struct kb_range bytes, size_t row)
{
    struct kb_arena *arena = &wrapper->call->arena;
    const char *target = wrapper->settings[TARGET];
    if (!kb_after(target, "spir")) {
        KB_PUSH(arena, &wrapper->module.openmp_images,
                (struct wrapper_openmp_image){target, kb_plan_of(arena, bytes)});
        return;
    }
    const char *place = tool_flag(wrapper->call, "batch")
                            ? kb_sprintf(arena, "%zu_%zu", wrapper->programs, row)
                            : kb_sprintf(arena, "%zu", wrapper->programs);
    KB_PUSH(arena, &wrapper->modules,
            (struct kb_intel_module){place, kb_triple_parse(target).ahead_of_time != NULL,
                                     wrapper->settings[COMPILE_OPTIONS],
                                     wrapper->settings[LINK_OPTIONS], bytes});
}

static kbundle_error *wrap_modules(struct wrapper *wrapper)
{
    struct kb_arena *arena = &wrapper->call->arena;
    struct wrapper_openmp_image image = {"spirv", {.arena = arena}};
    KB_TRY(
        kb_emit_intel_spirv_wrapper(wrapper->modules.items, wrapper->modules.count, &image.bytes));
    KB_PUSH(arena, &wrapper->module.openmp_images, image);
    return kb_arena_check(arena);
}

/* `row` is the image's place in its table. */
static kbundle_error *add_record(struct wrapper *wrapper, kbundle_draft *draft, size_t row)
{
    struct tool_call *call = wrapper->call;
    const char *target = wrapper->settings[TARGET];
    kbundle_image *image = draft->record;
    image->compile_options = wrapper->settings[COMPILE_OPTIONS];
    image->link_options = wrapper->settings[LINK_OPTIONS];
    if (wraps_openmp(wrapper))
        add_openmp_image(wrapper, image->payload.bytes, row);
    else
        KB_PUSH(&call->arena, &wrapper->module.records,
                (struct kb_sycl_binary){image, target, wrapper->format, image->payload.bytes,
                                        image->properties});
    if (tool_flag(call, "v"))
        KB_TRY(tool_print(stderr,
                          "image %s: target '%s', format %s, %zu entries, %zu property sets",
                          kb_input_name(image), target, formats[wrapper->format].name,
                          image->entries.count, image->properties.sets.count));

    kbundle_image label = {.container = &kb_sycl_object,
                           .id = target,
                           .format = formats[wrapper->format].format,
                           .payload = image->payload};
    kb_sycl_read_label(&call->arena, &label);
    return tool_check_label(call, label);
}

static kbundle_error *add_table(struct wrapper *wrapper, const char *path)
{
    kbundle_builder *builder = wrapper->call->builder;
    if (*wrapper->settings[ENTRIES] || *wrapper->settings[PROPERTIES])
        tool_warn(wrapper->call, "%s: -entries and -properties do not apply to a table", path);
    size_t first = builder->drafts.count;
    KB_TRY(kbundle_builder_add_table(builder, path));
    for (size_t i = first; i < builder->drafts.count; i++)
        KB_TRY(add_record(wrapper, builder->drafts.items[i], i - first));
    return NULL;
}

static kbundle_error *add_image(struct wrapper *wrapper, const char *path)
{
    kbundle_draft *draft;
    KB_TRY(kbundle_builder_add_file(wrapper->call->builder, path, &draft));
    if (*wrapper->settings[ENTRIES])
        KB_TRY(kbundle_draft_load_entries(draft, wrapper->settings[ENTRIES]));
    if (*wrapper->settings[PROPERTIES])
        KB_TRY(kbundle_draft_load_properties(draft, wrapper->settings[PROPERTIES]));
    return add_record(wrapper, draft, 0);
}

static kbundle_error *add_manifest(const struct wrapper *wrapper, const char *path)
{
    kbundle_builder *builder = wrapper->call->builder;
    kbundle_draft *draft = builder->drafts.items[builder->drafts.count - 1];
    tool_warn(wrapper->call,
              "%s becomes the manifest of %s%s; for a second image, repeat -target before it", path,
              kb_input_name(draft->record), wraps_openmp(wrapper) ? ", which OpenMP drops" : "");
    return kbundle_draft_load_manifest(draft, path);
}

static kbundle_error *take_input(struct wrapper *wrapper, const char *path)
{
    if (!*wrapper->settings[KIND])
        return tool_misuse("-kind=sycl or -kind=openmp must come before %s", path);
    if (tool_flag(wrapper->call, "batch"))
        return add_table(wrapper, path);
    if (++wrapper->inputs_in_a_row > 2)
        return tool_misuse("%s: too many inputs for one image, which has a file and perhaps a "
                           "manifest; repeat -target before each image",
                           path);
    return wrapper->inputs_in_a_row == 1 ? add_image(wrapper, path) : add_manifest(wrapper, path);
}

static kbundle_error *take_arguments(struct wrapper *wrapper)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        wrapper->settings[setting] = "";
    for (size_t i = 0; i < wrapper->call->arguments.count; i++) {
        const struct tool_argument *argument = &wrapper->call->arguments.items[i];
        size_t modules = wrapper->modules.count;
        if (!argument->name)
            KB_TRY(take_input(wrapper, argument->value));
        wrapper->programs += wrapper->modules.count != modules;
        for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
            if (kb_equal(argument->name, options[setting].name))
                KB_TRY(take_setting(wrapper, setting, argument->value));
        }
    }
    return kb_arena_check(&wrapper->call->arena);
}

/* A record marks compression as a format, so an image that states its format stays plain. */
static kbundle_error *compress(struct tool_call *call, struct wrapper_module *module)
{
    int64_t threshold = tool_number(call, "offload-compression-threshold", 512);
    KB_VECTOR(struct kb_frame) frames = {0};
    for (size_t i = 0; i < module->records.count; i++) {
        struct kb_sycl_binary *record = &module->records.items[i];
        if (record->format != 0 || (int64_t)record->payload.size < threshold)
            continue;
        record->format = KB_SYCL_FORMAT_ZSTD;
        KB_PUSH(&call->arena, &frames,
                (struct kb_frame){.content = kb_plan_of(&call->arena, record->payload)});
    }
    KB_TRY(kb_arena_check(&call->arena));
    KB_TRY(kb_compress(&call->builder->pool, frames.items, frames.count,
                       tool_zstd_level(tool_number(call, "offload-compression-level", 10)), 0));
    for (size_t i = 0, next = 0; next < frames.count; i++) {
        if (module->records.items[i].format == KB_SYCL_FORMAT_ZSTD)
            module->records.items[i].payload = frames.items[next++].stored;
    }
    return NULL;
}

static kbundle_error *run(struct tool_call *call)
{
    struct wrapper wrapper = {.call = call};
    struct wrapper_module *module = &wrapper.module;
    const char *output = tool_text(call, "o", NULL), *name = tool_text(call, "desc-name", "");
    if (!output || !tool_text(call, NULL, NULL))
        return tool_misuse("%s is required; see --help", output ? "an input" : "-o");
    if (tool_text(call, "sym-prop-bc-files", NULL))
        return tool_misuse("-sym-prop-bc-files needs Intel's own wrapper; or give a table the "
                           "columns Symbols and Properties");
    module->host = tool_text(call, "host", kb_default_host());
    module->descriptor_name = *name ? name : NULL;
    module->registers = tool_number(call, "emit-reg-funcs", true);
    KB_TRY(kb_check_host(module->host));
    KB_TRY(take_arguments(&wrapper));
    if (wrapper.modules.count)
        KB_TRY(wrap_modules(&wrapper));
    if (module->openmp_images.count && kb_is_windows(module->host))
        return tool_misuse("-kind=openmp for Windows needs Intel's own wrapper");
    if (tool_flag(call, "offload-compress"))
        KB_TRY(compress(call, module));
    struct kb_range text;
    KB_TRY(wrapper_write_ir(module, &call->builder->pool, &text));
    return tool_write(call, &(struct tool_output){output, kb_plan_of(&call->arena, text)}, 1,
                      KB_WRITE_THROUGH);
}

const struct tool wrapper_tool = {
    .name = "clang-offload-wrapper",
    .summary = "wrap SYCL and OpenMP images for their runtime, as LLVM IR (Intel's)",
    .usage = "-o OUTPUT -kind=KIND {[OPTION]... IMAGE [MANIFEST]}...",
    .options = options,
    .most_operands = SIZE_MAX,
    .run = run,
};
