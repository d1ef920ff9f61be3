/* How the drop-in tools read their inputs, and name and write their outputs. */
#include <unistd.h>

#include "bytes/table_limit.h"
#include "compat/tool.h"

kbundle_error *tool_open(struct tool_call *call, const char *path, struct kb_range *range)
{
    return kb_builder_open(call->builder, path, KB_NAMED_BY_USER, range);
}

static bool is_standard_output(const struct tool_output *output)
{
    return kb_equal(output->name, "-");
}

static kbundle_error *write_all(const struct tool_output *outputs, struct kb_output *files,
                                size_t count, enum kb_existing existing)
{
    for (size_t i = 0; i < count; i++) {
        if (is_standard_output(&outputs[i])) {
            KB_TRY(kb_plan_write(&outputs[i].plan, STDOUT_FILENO, "standard output"));
        } else {
            KB_TRY(kb_output_open(&files[i], outputs[i].name, existing));
            KB_TRY(kb_plan_write(&outputs[i].plan, files[i].fd, outputs[i].name));
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!is_standard_output(&outputs[i]))
            KB_TRY(kb_output_commit(&files[i]));
    }
    return NULL;
}

kbundle_error *tool_write(struct tool_call *call, const struct tool_output *outputs, size_t count,
                          enum kb_existing existing)
{
    struct kb_output *files = KB_NEW(&call->arena, struct kb_output, count);
    KB_TRY(kb_arena_check(&call->arena));
    kbundle_error *error = write_all(outputs, files, count, existing);
    for (size_t i = 0; i < count; i++)
        kb_output_close(&files[i]);
    return error;
}

const char *tool_extension(const char *path)
{
    const char *name = kb_base_name(path), *dot = strrchr(name, '.');
    return dot ? dot : name + strlen(name);
}

const char *tool_stem(struct tool_call *call, const char *path)
{
    const char *name = kb_base_name(path);
    const char *stem = kb_copy(&call->arena, name, (size_t)(tool_extension(path) - name));
    return stem ? stem : "";
}

char *tool_file_name(char *name)
{
    for (char *at = name; at && *at; at++) {
        if (*at == '/' || (unsigned char)*at < ' ' || *at == '\x7f')
            *at = '_';
    }
    return name;
}

struct kb_parser tool_parser(struct tool_call *call, struct kb_range bytes)
{
    struct kb_pool *pool = &call->builder->pool;
    kb_limit_tables(&pool->arena, bytes);
    return (struct kb_parser){bytes, pool, .arena = &pool->arena};
}
