/* Running a tool, and reading what it wrote, in memory that does not follow the size of that. */
#include "bytes/process.h"
#include "disassembly/disassembly.h"

kbundle_error *kb_run_tool(struct kb_disassembly *job, const char *const *arguments)
{
    KB_TRY(kb_arena_check(&job->pool.arena));
    KB_CLEANUP(kb_process_free)
    struct kb_process child = {job->tool, arguments,
                               &(struct kb_process_input){job->bytes, "the payload"},
                               .input_count = 1};
    KB_CLEANUP(kb_error_release) kbundle_error *error = kb_process_run(&child);
    /* The error calls the tool its file, but the caller is to name the image's. */
    if (error)
        return kb_error(kbundle_error_code(error), "%s: %s%s", job->tool,
                        kbundle_error_cause(error),
                        child.messages.size ? " (is the tool older than the code?)" : "");
    return kb_source_store(&job->pool, job->tool, &child.output, &job->text);
}

struct kb_chosen_kernel *kb_chosen_kernel(const struct kb_disassembly *job, const char *name)
{
    size_t index = kb_map_find(&job->by_name, name);
    return index < job->kernels.count ? &job->kernels.items[index] : NULL;
}

void kb_add_text(struct kb_disassembly *job, struct kb_chosen_kernel *kernel, uint64_t start,
                 uint64_t end)
{
    if (kernel && start < end)
        KB_PUSH(&job->pool.arena, &kernel->text, kb_subrange(job->text, start, end - start));
}

char *kb_next_text_line(struct kb_text_lines *lines)
{
    struct kb_buffer *line = &lines->buffer;
    kb_buffer_clear(line);
    lines->start = lines->cursor.position;
    const uint8_t *bytes, *newline = NULL;
    for (size_t size; !newline && (size = kb_peek(&lines->cursor, 1, &bytes));) {
        newline = memchr(bytes, '\n', size);
        size = newline ? (size_t)(newline - bytes) + 1 : size;
        kb_append(line, bytes, size);
        kb_skip(&lines->cursor, size);
    }
    lines->end = lines->cursor.position;
    if (!line->size || line->failed)
        return NULL;
    while (line->size && (line->data[line->size - 1] == '\n' || line->data[line->size - 1] == '\r'))
        line->data[--line->size] = '\0';
    return line->data;
}

kbundle_error *kb_text_lines_check(const struct kb_text_lines *lines)
{
    return lines->buffer.failed ? kb_out_of_memory() : kb_cursor_check(&lines->cursor, "the text");
}

void kb_text_lines_free(struct kb_text_lines *lines)
{
    kb_buffer_free(&lines->buffer);
}
