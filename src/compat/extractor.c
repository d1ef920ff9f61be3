/* Intel's clang-offload-extract: the wrapped images of a program, each into a file. */
#include "compat/tool.h"
#include "format/sycl/sycl.h"

static const struct tool_option options[] = {
    {"stem", TOOL_TEXT, "NAME", "the images go to NAME.0, NAME.1 and so on (target.bin)"},
    {"output", TOOL_TEXT, "NAME", "the old name of -stem"},
    {"q", TOOL_FLAG, NULL, "do not print the files' names"},
    {0},
};

static kbundle_error *read_descriptors(const struct kb_node *node, void *context)
{
    (void)context;
    KB_ELF(elf);
    struct kb_head head;
    KB_TRY(kb_range_head(node->range, &head));
    if (KB_HEAD_IS(&head, KB_ELF_MAGIC))
        KB_TRY(kb_elf_open(&elf, node->range));
    if (!kb_elf_is_64_lsb(&elf))
        return kb_error(KBUNDLE_ERROR_UNRECOGNIZED, "not a 64-bit little-endian ELF file");
    return kb_read_sycl_descriptors(node, &elf, &(struct kb_sycl_claims){0});
}

static kbundle_error *extract_image(struct tool_call *call, const char *section,
                                    struct kb_content payload, size_t index)
{
    const char *stem = tool_text(call, "stem", tool_text(call, "output", "target.bin"));
    struct tool_output output = {kb_sprintf(&call->arena, "%s.%zu", stem, index),
                                 tool_plan(call, payload.bytes)};
    KB_TRY(kb_content_check(&payload, "the payload"));
    KB_TRY(tool_write(call, &output, 1, KB_WRITE_THROUGH));
    if (tool_flag(call, "q"))
        return NULL;
    /* The original's line, with its stray quote. */
    const char *id = kb_after(section, KB_BUNDLE_MAGIC);
    return tool_print("Section '%s': Image %zu'-> File '%s'", id ? id : section, index + 1,
                      output.name);
}

static kbundle_error *run(struct tool_call *call)
{
    struct kb_range input;
    struct tool_contents contents = {0};
    KB_TRY(tool_open(call, tool_text(call, NULL, "a.out"), &input));
    KB_TRY(tool_read(call, input, read_descriptors, NULL, &contents));
    size_t count = 0;
    for (size_t i = 0; i < contents.images.count; i++) {
        const kbundle_image *image = &contents.images.items[i];
        KB_TRY(extract_image(call, image->location, image->payload, count++));
    }
    /* These are Intel's OpenMP images, which have no SYCL descriptor. */
    for (size_t i = 0; i < contents.stored.bundle_entries.count; i++) {
        const struct kb_bundle_entry *entry = &contents.stored.bundle_entries.items[i];
        KB_TRY(extract_image(call, entry->id, (struct kb_content){entry->content, NULL}, count++));
    }
    if (count == 0)
        return kb_fail(KBUNDLE_ERROR_NO_MATCH, input, KBUNDLE_NO_OFFSET,
                       "there are no wrapped images; `kbundle list` shows other device code");
    return NULL;
}

const struct tool extractor_tool = {
    .name = "clang-offload-extract",
    .summary = "write a program's SYCL images to files (Intel's)",
    .usage = "[OPTION]... [FILE]",
    .options = options,
    .most_operands = 1,
    .run = run,
};
