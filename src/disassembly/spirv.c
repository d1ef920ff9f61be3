/*
 * SPIR-V, through spirv-dis. The lines that lead to a kernel's code come before all functions:
 *
 *     OpEntryPoint Kernel %12 "blur"
 *     OpDecorate %blur LinkageAttributes "blur" Export
 *
 * LLVM's translator makes an entry point a thin wrapper, and exports the body under its name. So a
 * kernel's text is its entry point and both functions.
 */
#include "disassembly/disassembly.h"

struct function {
    KB_VECTOR(struct kb_chosen_kernel *) kernels;
};

struct wanted {
    struct kb_disassembly *job;
    struct kb_map by_id;
    KB_VECTOR(struct function) functions;
};

/* Undoes, in place, the backslashes of the first string in quotes. Gives NULL if there is none. */
static const char *unquote(char *text)
{
    char *string = text ? strchr(text, '"') : NULL, *out = string;
    if (!string)
        return NULL;
    for (const char *in = string + 1; *in && *in != '"'; *out++ = *in++)
        in += *in == '\\' && in[1];
    *out = '\0';
    return string;
}

/* If the line names a chosen kernel, this notes the function's ID and gives the kernel. */
static struct kb_chosen_kernel *note_function(struct wanted *wanted, char *line)
{
    struct kb_arena *arena = &wanted->job->pool.arena;
    char *rest = strchr(line, '%');
    const char *id = strsep(&rest, " ");
    struct kb_chosen_kernel *kernel = kb_chosen_kernel(wanted->job, unquote(rest));
    if (!kernel)
        return NULL;
    size_t index =
        kb_map_add(arena, &wanted->by_id, kb_copy_string(arena, id), wanted->functions.count);
    if (index == wanted->functions.count)
        KB_PUSH(arena, &wanted->functions, (struct function){0});
    if (index >= wanted->functions.count)
        return NULL;
    struct function *function = &wanted->functions.items[index];
    size_t count = function->kernels.count;
    if (!count || function->kernels.items[count - 1] != kernel)
        KB_PUSH(arena, &function->kernels, kernel);
    return kernel;
}

kbundle_error *kb_disassemble_spirv(struct kb_disassembly *job)
{
    KB_TRY(kb_run_tool(job, (const char *[]){"--no-color", NULL}));
    struct wanted wanted = {.job = job};
    KB_TEXT_LINES(lines, job->text);
    struct function current = {0};
    uint64_t start = 0;
    for (char *line; job->kernels.count && (line = kb_next_text_line(&lines));) {
        line += strspn(line, " ");
        const char *rest = strchr(line, ' ');
        if (kb_after(line, "OpEntryPoint ")) {
            kb_add_text(job, note_function(&wanted, line), lines.start, lines.end);
        } else if (kb_after(line, "OpDecorate ") && strstr(line, " LinkageAttributes ")) {
            note_function(&wanted, line);
        } else if (kb_after(rest, " = OpFunction ")) {
            size_t index = kb_map_get(&wanted.by_id, line, (size_t)(rest - line));
            current = index < wanted.functions.count ? wanted.functions.items[index]
                                                     : (struct function){0};
            start = lines.start;
        } else if (kb_equal(line, "OpFunctionEnd")) {
            for (size_t i = 0; i < current.kernels.count; i++)
                kb_add_text(job, current.kernels.items[i], start, lines.end);
        }
    }
    return kb_text_lines_check(&lines);
}
