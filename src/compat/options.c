/* Options as LLVM's tools take them: one dash or two, and a value after = or in the next word. */
#include <errno.h>

#include "base/response_file.h"
#include "base/text.h"
#include "bytes/encode.h"
#include "compat/tool.h"

static const struct tool_option common_options[] = {
    {"help", TOOL_FLAG, NULL, "show this text"},
    {"version", TOOL_FLAG, NULL, "show the version"},
    {0},
};

static const struct tool_option *find_in(const struct tool_option *option, const char *word,
                                         size_t length)
{
    while (option->name && kb_after(word, option->name) != word + length)
        option++;
    return option->name ? option : NULL;
}

static const struct tool_option *find_option(const struct tool *tool, const char *word,
                                             size_t length)
{
    /* LLVM's tools have a whole family: -help-hidden, -help-list and so on. */
    if (kb_equal(word, "h") || kb_after(word, "help-"))
        return &common_options[0];
    const struct tool_option *option = find_in(tool->options, word, length);
    return option ? option : find_in(common_options, word, length);
}

bool tool_parse_number(const char *text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 0);
    return kb_is_digit(text[*text == '-']) && !*end && !errno && *number >= INT32_MIN &&
           *number <= UINT32_MAX;
}

static bool parse_flag(const char *text, int64_t *number)
{
    *number = !*text || kb_equal(text, "1") || kb_equal_ignoring_case(text, "true");
    return *number || kb_equal(text, "0") || kb_equal_ignoring_case(text, "false");
}

static kbundle_error *add_option(struct tool_call *call, const struct tool_option *option,
                                 const char *value)
{
    struct tool_argument argument = {option->name, value, 0};
    if (option->type == TOOL_FLAG && !parse_flag(value, &argument.number))
        return tool_misuse("-%s is true or false, not '%s'", option->name, value);
    if (option->type == TOOL_NUMBER && !tool_parse_number(value, &argument.number))
        return tool_misuse("-%s takes a number of 32 bits, not '%s'", option->name, value);
    if (option->type != TOOL_LIST)
        KB_PUSH(&call->arena, &call->arguments, argument);
    char *rest = option->type == TOOL_LIST ? kb_copy_string(&call->arena, value) : NULL;
    while ((argument.value = strsep(&rest, ",")))
        KB_PUSH(&call->arena, &call->arguments, argument);
    return NULL;
}

kbundle_error *tool_parse(struct tool_call *call, char **words)
{
    const struct tool *tool = call->tool;
    kb_names expanded = {0}, files = {0};
    KB_TRY(kb_expand_response_files(&call->arena, words, &expanded, &files));
    bool options_ended = false;
    for (size_t i = 0, operands = 0; i < expanded.count; i++) {
        const char *word = expanded.items[i];
        if (options_ended || word[0] != '-' || !word[1]) {
            if (operands++ == tool->most_operands)
                return tool_misuse("unexpected operand '%s'; see --help", word);
            KB_PUSH(&call->arena, &call->arguments, (struct tool_argument){.value = word});
            continue;
        }
        options_ended = kb_equal(word, "--");
        if (options_ended)
            continue;
        const char *name = word + 1 + (word[1] == '-'), *end = name + strcspn(name, "=");
        const struct tool_option *option = find_option(tool, name, (size_t)(end - name));
        if (!option)
            return tool_misuse("unknown option '%s'; see --help", word);
        bool takes_next = !*end && option->type != TOOL_FLAG;
        if (takes_next && ++i == expanded.count)
            return tool_misuse("-%s needs a value", option->name);
        KB_TRY(add_option(call, option, takes_next ? expanded.items[i] : end + (*end == '=')));
    }
    return kb_arena_check(&call->arena);
}

void tool_print_help(const struct tool *tool)
{
    printf("%s (kbundle): %s\n\nUsage: %s %s\n\nOptions:\n", tool->name, tool->summary, tool->name,
           tool->usage);
    const struct tool_option *tables[] = {tool->options, common_options};
    for (size_t i = 0; i < KB_COUNT(tables); i++) {
        for (const struct tool_option *option = tables[i]; option->name; option++) {
            int width = printf("  -%s", option->name);
            if (option->value)
                width += printf("=%s", option->value);
            printf("%*s%s\n", width < 30 ? 30 - width : 2, "", option->help);
        }
    }
}

static bool is_named(const struct tool_argument *argument, const char *name)
{
    return name ? kb_equal(argument->name, name) : !argument->name;
}

static const struct tool_argument *find_last(const struct tool_call *call, const char *name)
{
    for (size_t i = call->arguments.count; i--;) {
        if (is_named(&call->arguments.items[i], name))
            return &call->arguments.items[i];
    }
    return NULL;
}

const char *tool_text(const struct tool_call *call, const char *name, const char *fallback)
{
    const struct tool_argument *argument = find_last(call, name);
    return argument ? argument->value : fallback;
}

int64_t tool_number(const struct tool_call *call, const char *name, int64_t fallback)
{
    const struct tool_argument *argument = find_last(call, name);
    return argument ? argument->number : fallback;
}

bool tool_flag(const struct tool_call *call, const char *name)
{
    return tool_number(call, name, 0) != 0;
}

kb_names tool_list(struct tool_call *call, const char *name)
{
    kb_names values = {0};
    for (size_t i = 0; i < call->arguments.count; i++) {
        if (is_named(&call->arguments.items[i], name))
            KB_PUSH(&call->arena, &values, call->arguments.items[i].value);
    }
    return values;
}

unsigned tool_zstd_level(int64_t level)
{
    if (level == 0)
        return KB_DEFAULT_LEVEL;
    return level < 0 ? 1 : (unsigned)kb_min((uint64_t)level, KB_MAX_LEVEL);
}
