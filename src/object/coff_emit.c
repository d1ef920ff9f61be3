#include "object/coff_emit.h"

struct kb_coff_output kb_coff_output_new(void)
{
    struct kb_coff_output output = {0};
    kb_append_zeros(&output.strings, 4); /* This will be their size. */
    return output;
}

void kb_coff_output_free(struct kb_coff_output *output)
{
    kb_buffer_free(&output->strings);
    kb_buffer_free(&output->symbols);
}

static void write_section_name(struct kb_coff_output *output, const char *name, char *field)
{
    enum {
        MAX_DECIMAL_OFFSET = 9999999,
    };
    KB_BUFFER(text);
    size_t offset = output->strings.size;
    if (strlen(name) <= KB_COFF_NAME_SIZE) {
        kb_append_text(&text, name);
    } else if (offset <= MAX_DECIMAL_OFFSET) {
        kb_append_format(&text, "/%zu", offset);
    } else {
        kb_append_text(&text, "//");
        for (int shift = 30; shift >= 0; shift -= 6)
            kb_append(&text, &KB_COFF_BASE64[(offset >> shift) % 64], 1);
    }
    if (strlen(name) > KB_COFF_NAME_SIZE)
        kb_append_string(&output->strings, name);
    output->strings.failed |= text.failed;
    memcpy(field, kb_buffer_text(&text), text.size);
}

struct kb_coff_new_section kb_coff_new_section(struct kb_coff_output *output, const char *name,
                                               uint32_t flags, struct kb_plan content)
{
    struct kb_coff_new_section section = {.content = content, .relocations.arena = content.arena};
    write_section_name(output, name, section.header);
    kb_store_le(section.header + 16, 4, content.size);
    kb_store_le(section.header + 36, 4, flags);
    return section;
}

void kb_coff_put_symbol(struct kb_coff_output *output, const char *name_and_value, int64_t section,
                        const char tail[4])
{
    kb_append(&output->symbols, name_and_value, KB_COFF_NAME_SIZE + 4);
    kb_append_le(&output->symbols, output->is_big ? 4 : 2, (uint64_t)section);
    kb_append(&output->symbols, tail, 4);
}

static void write_file_header(const struct kb_coff_output *output, uint64_t symbols,
                              struct kb_buffer *out)
{
    if (output->is_big) {
        kb_append(out, KB_BIGOBJ_START, sizeof KB_BIGOBJ_START - 1);
        kb_append_le(out, 2, output->machine);
        kb_append_le(out, 4, output->time);
        kb_append(out, KB_BIGOBJ_CLASS, sizeof KB_BIGOBJ_CLASS - 1);
        kb_append_zeros(out, 16);
        kb_append_le(out, 4, output->sections.count);
    } else {
        kb_append_le(out, 2, output->machine);
        kb_append_le(out, 2, output->sections.count);
        kb_append_le(out, 4, output->time);
    }
    kb_append_le(out, 4, symbols);
    kb_append_le(out, 4, output->symbols.size / kb_coff_new_symbol_size(output));
    if (!output->is_big) {
        kb_append_le(out, 2, 0); /* There is no optional header. */
        kb_append_le(out, 2, output->flags);
    }
}

kbundle_error *kb_coff_emit(struct kb_coff_output *output, struct kb_plan *plan)
{
    uint64_t start = (output->is_big ? KB_BIGOBJ_HEADER_SIZE : KB_COFF_HEADER_SIZE) +
                     output->sections.count * KB_COFF_SECTION_SIZE;
    struct kb_plan body = {.arena = plan->arena};
    KB_BUFFER(table);
    for (size_t i = 0; i < output->sections.count; i++) {
        struct kb_coff_new_section *section = &output->sections.items[i];
        kb_store_le(section->header + 20, 4, section->content.size ? start + body.size : 0);
        kb_plan_append(&body, &section->content);
        kb_store_le(section->header + 24, 4, section->relocations.size ? start + body.size : 0);
        kb_plan_append(&body, &section->relocations);
        /* Line numbers are dropped, as llvm-objcopy drops them. */
        kb_store_le(section->header + 28, 4, 0);
        kb_store_le(section->header + 34, 2, 0);
        kb_append(&table, section->header, sizeof section->header);
    }
    KB_BUFFER(header);
    write_file_header(output, start + body.size, &header);
    kb_patch_le(&output->strings, 0, 4, output->strings.size);
    kb_plan_buffer(plan, &header);
    kb_plan_buffer(plan, &table);
    kb_plan_append(plan, &body);
    kb_plan_buffer(plan, &output->symbols);
    kb_plan_buffer(plan, &output->strings);
    KB_TRY(kb_arena_check(plan->arena));
    if (plan->size > UINT32_MAX)
        return kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                        "the object would have %" PRIu64
                        " bytes, and COFF cannot reach beyond 4 GiB",
                        plan->size);
    return NULL;
}
