/* Inputs, outputs and their names. */
#include <unistd.h>

#include "bytes/table_limit.h"
#include "compat/tool.h"

kbundle_error *tool_open(struct tool_call *call, const char *path, struct kb_range *range)
{
    return kb_builder_open(call->builder, path, KB_NAMED_BY_USER, range);
}

struct kb_plan tool_plan(struct tool_call *call, struct kb_range content)
{
    struct kb_plan plan = {.arena = &call->arena};
    kb_plan_range(&plan, content);
    return plan;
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

kbundle_error *tool_read(struct tool_call *call, struct kb_range range, tool_reader *read,
                         void *context, struct tool_contents *contents)
{
    KB_HOLD(held, range);
    struct kb_pool *pool = &call->builder->pool;
    kbundle_file file = {.range = range};
    struct kb_walk walk = {&file, pool, &pool->arena, .stored = &contents->stored};
    kb_limit_tables(walk.arena, range);
    kbundle_error *error = read(&(struct kb_node){&walk, range, "", .depth = 1}, context);
    for (size_t i = file.problems.count; i--;) {
        kbundle_error_free(error);
        error = file.problems.items[i];
    }
    KB_TRY(kb_error_in(error, range.source->name, NULL));
    KB_TRY(kb_arena_check(walk.arena));
    for (size_t i = 0; i < file.images.count; i++) {
        file.images.items[i]->file = NULL;
        KB_PUSH(&call->arena, &contents->images, *file.images.items[i]);
    }
    return kb_arena_check(&call->arena);
}
