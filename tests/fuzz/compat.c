/* The drop-in tools: the input as their file, and as the text of their targets. */
#include "compat/tool.h"
#include "fuzz.h"

#define TARGETS "-targets=host-x86_64-pc-linux-gnu,hip-amdgcn-amd-amdhsa--gfx906:xnack+"
#define UNBUNDLE "-unbundle -allow-missing-bundles -output=/dev/null -output=/dev/null " TARGETS

/* Each takes one last word. None can write anywhere but to /dev/null. */
static const struct {
    const struct tool *tool;
    const char *words;
    bool takes_text;
} calls[] = {
    {&bundler_tool, "-type=o " UNBUNDLE " -input", false},
    {&bundler_tool, "-type=ii " UNBUNDLE " -input", false},
    {&bundler_tool, "-type=a -check-input-archive " UNBUNDLE " -input", false},
    {&bundler_tool,
     "-type=o -output=/dev/null -targets=sycl-spir64,host-x86_64 -input=saxpy.bc -input", false},
    {&bundler_tool, "-type=bc -output=/dev/null -input=saxpy.bc -input=gfx90a.hsaco -targets",
     true},
    {&packager_tool, "-archive -image=file=/dev/null,kind=hip --", false},
    {&wrapper_tool, "-o=/dev/null -kind=sycl -format=spirv -target=spir64 --", false},
};

static void run_call(size_t index, char *last_word)
{
    struct tool_call call = {.tool = calls[index].tool};
    char *words[16] = {0}, *rest = kb_copy_string(&call.arena, calls[index].words);
    size_t count = 0;
    while (rest)
        words[count++] = strsep(&rest, " ");
    words[count] = last_word;
    require(succeeds(kbundle_builder_new(&fuzz_options, &call.builder)), "a builder can be made",
            "");
    if (succeeds(tool_parse(&call, words)))
        succeeds(call.tool->run(&call));
    kbundle_builder_free(call.builder);
    kb_arena_free(&call.arena);
}

void fuzz_compat(const uint8_t *data, size_t size)
{
    KB_ARENA(arena);
    char *path = kb_copy_string(&arena, as_file(data, size));
    char *text = kb_copy(&arena, data, kb_min(size, 256));
    for (size_t i = 0; i < KB_COUNT(calls); i++) {
        if (!calls[i].takes_text || *text != '@')
            run_call(i, calls[i].takes_text ? text : path);
    }
}
