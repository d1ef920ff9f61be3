/* The drop-in tools let a compiler's driver run kbundle in place of LLVM's and Intel's own. This
 * chooses the tool by the name that it was called under, runs it, and reports its errors. */
#include "compat/compat.h"

#include <errno.h>

#include "base/text.h"
#include "compat/tool.h"

enum {
    TOOL_FAILED = 1,    /* The originals exit so, whatever the cause. */
    COMMAND_FAILED = 2, /* kbundle exits so, if no tool has been chosen yet. */
};

static const struct tool *const tools[] = {
    &bundler_tool, &packager_tool, &offload_binary_tool, &wrapper_tool, &extractor_tool,
};

/* Distributions add a version, as in clang-offload-bundler-22. */
static const struct tool *find_tool(const char *name)
{
    for (size_t i = 0; i < KB_COUNT(tools); i++) {
        const char *rest = kb_after(name, tools[i]->name);
        if (rest && (!*rest || (rest[0] == '-' && kb_is_digit(rest[1]))))
            return tools[i];
    }
    return NULL;
}

static bool is_help(const char *word)
{
    return kb_equal(word, "--help") || kb_equal(word, "-h") || kb_equal(word, "help");
}

bool compat_is_called(char **argv)
{
    return argv[0] && (find_tool(kb_base_name(argv[0])) || kb_equal(argv[1], "compat") ||
                       (is_help(argv[1]) && kb_equal(argv[2], "compat")));
}

static void report(const char *program, const char *severity, kbundle_error *error)
{
    fprintf(stderr, "%s: %s%s\n", program, severity, kbundle_error_message(error));
    kbundle_error_free(error);
}

void tool_warn(const struct tool_call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(call->tool->name, "warning: ", kb_verror(KBUNDLE_ERROR_INVALID, format, arguments));
    va_end(arguments);
}

kbundle_error *tool_print(FILE *stream, const char *format, ...)
{
    KB_BUFFER(raw);
    KB_BUFFER(line);
    va_list arguments;
    va_start(arguments, format);
    kb_append_vformat(&raw, format, arguments);
    va_end(arguments);
    kb_append_printable(&line, kb_buffer_text(&raw));
    if (raw.failed || line.failed)
        return kb_out_of_memory();
    fprintf(stream, "%s\n", kb_buffer_text(&line));
    return NULL;
}

static kbundle_error *flush_results(void)
{
    return fflush(stdout) != 0 || ferror(stdout)
               ? kb_system_error("standard output", "write", errno)
               : NULL;
}

static kbundle_error *run(struct tool_call *call, char **words)
{
    KB_TRY(tool_parse(call, words));
    if (tool_flag(call, "help")) {
        tool_print_help(call->tool);
    } else if (tool_flag(call, "version")) {
        printf("%s (kbundle) %s\n", call->tool->name, kbundle_version());
    } else {
        KB_TRY(kbundle_builder_new(NULL, &call->builder));
        KB_TRY(call->tool->run(call));
    }
    KB_TRY(kb_arena_check(&call->arena));
    return flush_results();
}

static int run_tool(const struct tool *tool, char **words)
{
    struct tool_call call = {.tool = tool};
    kbundle_error *error = run(&call, words);
    int status = error || call.says_no ? TOOL_FAILED : 0;
    if (error)
        report(tool->name, "error: ", error);
    kbundle_builder_free(call.builder);
    kb_arena_free(&call.arena);
    return status;
}

const char compat_description[] =
    "Stands in for one of LLVM's or Intel's offload tools, with its options and its exit\n"
    "statuses. So does kbundle under that tool's name: give a compiler -B and the directory\n"
    "of such links. TOOL --help shows the options.\n";
const char compat_examples[] =
    "  kbundle compat clang-offload-bundler -type=o -list -input=saxpy.o\n"
    "  kbundle compat clang-offload-extract --stem=image app\n";

bool compat_tool(size_t index, const char **name, const char **summary)
{
    if (index >= KB_COUNT(tools))
        return false;
    *name = tools[index]->name;
    *summary = tools[index]->summary;
    return true;
}

static kbundle_error *list_tools(void)
{
    printf("Usage: kbundle compat " COMPAT_OPERANDS "\n\n%s\nTools:\n", compat_description);
    for (size_t i = 0; i < KB_COUNT(tools); i++)
        printf("  %-26s%s\n", tools[i]->name, tools[i]->summary);
    printf("\nExamples:\n%s", compat_examples);
    return flush_results();
}

static kbundle_error *unknown_tool(const char *name)
{
    KB_BUFFER(names);
    for (size_t i = 0; i < KB_COUNT(tools); i++)
        kb_append_item(&names, tools[i]->name);
    return tool_misuse("unknown tool '%s'; the tools are %s", name, kb_buffer_text(&names));
}

int compat_main(char **argv)
{
    const struct tool *tool = find_tool(kb_base_name(argv[0]));
    if (tool)
        return run_tool(tool, argv + 1);
    const char *name = is_help(argv[1]) ? NULL : argv[2];
    tool = find_tool(name);
    if (tool)
        return run_tool(tool, argv + 3);
    kbundle_error *error = !name || is_help(name) ? list_tools() : unknown_tool(name);
    if (!error)
        return 0;
    report("kbundle", "", error);
    return COMMAND_FAILED;
}
