/* Chooses the kernels and the tool, and hands the lines to the caller. */
#include <unistd.h>

#include "base/kernel_name.h"
#include "base/text.h"
#include "bytes/llvm_tools.h"
#include "bytes/process.h"
#include "disassembly/disassembly.h"
#include "model/file.h"

static const struct method {
    kb_disassembler *run;
    const char *tool, *package;
} methods[] = {
    [KBUNDLE_FORMAT_SPIRV] = {kb_disassemble_spirv, "spirv-dis", "the package spirv-tools"},
    [KBUNDLE_FORMAT_BITCODE] = {kb_disassemble_bitcode, "llvm-dis", "the package llvm"},
    [KBUNDLE_FORMAT_AMDGPU] = {kb_disassemble_amdgpu, "llvm-objdump", "the package llvm"},
    [KBUNDLE_FORMAT_CUBIN] = {kb_disassemble_cubin, "nvdisasm",
                              "the package cuda-nvdisasm, of NVIDIA or conda-forge"},
    [KBUNDLE_FORMAT_PTX] = {.run = kb_disassemble_ptx},
    [KBUNDLE_FORMAT_NATIVE] = {kb_disassemble_host_code, "llvm-objdump", "the package llvm"},
};

static kbundle_error *check_format(const kbundle_payload *payload)
{
    if (payload->format == KBUNDLE_FORMAT_NATIVE && !payload->is_host_code)
        return kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                        "Intel's machine code is not disassembled; take it out with 'kbundle "
                        "unbundle', and if it is for a GPU, give it to 'ocloc disasm'");
    if (payload->format >= KB_COUNT(methods) || !methods[payload->format].run)
        return kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                        "a payload of unknown format cannot be disassembled");
    return NULL;
}

/* The newest LLVM knows the most instructions, but it would upgrade older bitcode. */
static unsigned needed_llvm(const kbundle_payload *payload)
{
    if (!kb_after(methods[payload->format].tool, "llvm-"))
        return 0;
    unsigned version = payload->format == KBUNDLE_FORMAT_BITCODE
                           ? kb_llvm_version_in(kb_get_string(payload->details, "producer"))
                           : 0;
    return version ? version : KB_NEWEST_LLVM;
}

static kbundle_error *find_tool(struct kb_disassembly *job)
{
    const struct method *method = &methods[job->payload->format];
    if (!method->tool) {
        job->tool = NULL;
        return NULL;
    }
    if (job->tool) {
        bool exists = strchr(job->tool, '/')
                          ? access(job->tool, X_OK) == 0
                          : *job->tool && kb_is_on_path(&job->pool.arena, job->tool);
        KB_TRY(kb_arena_check(&job->pool.arena));
        return exists ? NULL : kb_error(KBUNDLE_ERROR_IO, "there is no program '%s'", job->tool);
    }
    job->tool = kb_find_llvm_tool(&job->pool.arena, method->tool, needed_llvm(job->payload));
    KB_TRY(kb_arena_check(&job->pool.arena));
    return job->tool
               ? NULL
               : kb_error(KBUNDLE_ERROR_IO,
                          "disassembling %s needs %s, which is not on PATH; install %s, or "
                          "name the program with --tool",
                          kbundle_format_name(job->payload->format), method->tool, method->package);
}

static kbundle_error *choose_kernels(struct kb_disassembly *job,
                                     const struct kbundle_disassemble_options *options)
{
    if (!options->kernel_count)
        return NULL;
    KB_EACH_CHILD (kernel, job->payload->kernels) {
        const char *name = kb_get_string(kernel, "name");
        bool matches, has_place = kbundle_value_get(kernel, "code_offset");
        KB_TRY(kb_match_kernel(name, options->kernels, options->kernel_count, &matches));
        if (!matches)
            continue;
        kb_map_add(&job->pool.arena, &job->by_name, name, job->kernels.count);
        KB_PUSH(&job->pool.arena, &job->kernels,
                (struct kb_chosen_kernel){
                    name, kb_get_unsigned(kernel, "code_offset"),
                    .code_size = has_place ? kb_get_unsigned(kernel, "code_size") : 0});
    }
    KB_TRY(kb_arena_check(&job->pool.arena));
    return job->kernels.count ? NULL : kb_error(KBUNDLE_ERROR_NO_MATCH, "no kernel matches");
}

/* The tools repeat names from the input as they are. Tabs are the only controls that they need. */
static void append_safely(struct kb_buffer *safe, char *line)
{
    while (line) {
        kb_append_printable(safe, strsep(&line, "\t"));
        kb_append_text(safe, line ? "\t" : "");
    }
}

/* Leaves out blank lines at either end, and the heading in which a tool names its input. */
static kbundle_error *give_lines(const struct kb_disassembly *job, struct kb_range text,
                                 const struct kbundle_disassemble_options *options)
{
    KB_HOLD(held, text);
    KB_TEXT_LINES(lines, text);
    KB_BUFFER(safe);
    size_t blank_lines = 0;
    bool has_begun = false;
    for (char *line; options->line && (line = kb_next_text_line(&lines));) {
        if (!*line || (!has_begun && job->tool && strstr(line, KB_FD_PATH))) {
            blank_lines += has_begun;
            continue;
        }
        kb_buffer_clear(&safe);
        append_safely(&safe, line);
        if (safe.failed)
            return kb_out_of_memory();
        for (; blank_lines; blank_lines--)
            options->line(options->context, "");
        options->line(options->context, safe.data);
        has_begun = true;
    }
    return kb_text_lines_check(&lines);
}

static kbundle_error *give_text(const struct kb_disassembly *job, const char *kernel,
                                const struct kb_range *parts, size_t count,
                                const struct kbundle_disassemble_options *options)
{
    if (options->begin)
        options->begin(options->context, kernel);
    for (size_t i = 0; i < count; i++)
        KB_TRY(give_lines(job, parts[i], options));
    return NULL;
}

static kbundle_error *disassemble(struct kb_disassembly *job,
                                  const struct kbundle_disassemble_options *options)
{
    KB_TRY(methods[job->payload->format].run(job));
    KB_TRY(kb_arena_check(&job->pool.arena));
    if (!job->kernels.count)
        return job->text.size ? give_text(job, NULL, &job->text, 1, options)
                              : kb_error(KBUNDLE_ERROR_IO, "%s gives no text", job->tool);
    const char *missing = NULL;
    for (size_t i = 0; i < job->kernels.count; i++) {
        const struct kb_chosen_kernel *kernel = &job->kernels.items[i];
        if (kernel->text.count)
            KB_TRY(give_text(job, kernel->name, kernel->text.items, kernel->text.count, options));
        else if (!missing)
            missing = kernel->name;
    }
    return missing ? kb_error(KBUNDLE_ERROR_UNSUPPORTED, "%s shows no code for the kernel '%s'",
                              job->tool, missing)
                   : NULL;
}

static void job_free(struct kb_disassembly *job)
{
    kbundle_payload_free(job->payload);
    kb_pool_free(&job->pool);
}

kbundle_error *kbundle_disassemble(const kbundle_image *image,
                                   const struct kbundle_disassemble_options *options)
{
    struct kbundle_disassemble_options own;
    KB_TRY(kb_copy_options(&own, sizeof own, options));
    KB_CLEANUP(job_free)
    struct kb_disassembly job = {.bytes = image->payload.bytes, .tool = own.tool};
    KB_TRY(kb_pool_init(&job.pool, NULL));
    /* This also spares the tool a payload that is damaged. */
    KB_TRY(kbundle_image_inspect(image, 0, &job.payload));
    KB_TRY(kb_error_in_image(check_format(job.payload), image));
    KB_TRY(kb_error_in_image(choose_kernels(&job, &own), image));
    KB_TRY(find_tool(&job));
    KB_HOLD(held, job.bytes);
    return kb_error_in_image(disassemble(&job, &own), image);
}
