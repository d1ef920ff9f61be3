/* Intel's clang-offload-extract: the wrapped images of a program, each into a file. */
#include "compat/tool.h"
#include "format/offload_bundle/offload_bundle.h"
#include "format/sycl/sycl.h"

static const struct tool_option options[] = {
    {"stem", TOOL_TEXT, "NAME", "the images go to NAME.0, NAME.1 and so on (target.bin)"},
    {"output", TOOL_TEXT, "NAME", "the old name of -stem"},
    {"q", TOOL_FLAG, NULL, "do not print the files' names"},
    {0},
};

static kbundle_error *extract_image(struct tool_call *call, const struct kb_entry *entry,
                                    size_t index)
{
    const char *stem = tool_text(call, "stem", tool_text(call, "output", "target.bin"));
    struct tool_output output = {kb_sprintf(&call->arena, "%s.%zu", stem, index),
                                 kb_plan_of(&call->arena, entry->content)};
    if (entry->image)
        KB_TRY(kb_content_check(&entry->image->payload, "the payload"));
    KB_TRY(tool_write(call, &output, 1, KB_WRITE_THROUGH));
    if (tool_flag(call, "q"))
        return NULL;
    /* This is the original's line, with its stray quote. */
    const char *section = entry->section ? entry->section->name : "";
    const char *id = kb_after(section, KB_BUNDLE_MAGIC);
    return tool_print(stdout, "Section '%s': Image %zu'-> File '%s'", id ? id : section, index + 1,
                      output.name);
}

/* Intel's OpenMP images have no SYCL descriptor, and come last. */
static kbundle_error *read_entries(struct tool_call *call, struct kb_range input,
                                   struct kb_host *host, kb_entries *entries)
{
    struct kb_head head;
    bool is_host;
    KB_TRY(kb_range_head(input, &head));
    KB_TRY(kb_is_host(input, &head, &is_host));
    if (is_host)
        KB_TRY(kb_host_open(host, input));
    if (!host->is_64_bit_le)
        return kb_error(KBUNDLE_ERROR_UNRECOGNIZED,
                        "not a 64-bit little-endian ELF, PE or COFF file");
    struct kb_parser parser = tool_parser(call, input);
    parser.host = host;
    parser.claims = &(struct kb_claims){0};
    KB_TRY(kb_parse_entries(&kb_sycl_object, &parser, entries));
    return kb_parse_entries(&kb_intel_image_table, &parser, entries);
}

static kbundle_error *run(struct tool_call *call)
{
    struct kb_range input;
    KB_TRY(tool_open(call, tool_text(call, NULL, "a.out"), &input));
    KB_HOLD(held, input);
    KB_HOST(host);
    kb_entries entries = {0};
    KB_TRY(kb_error_in(read_entries(call, input, &host, &entries), input.source->name, NULL));
    for (size_t i = 0; i < entries.count; i++)
        KB_TRY(extract_image(call, &entries.items[i], i));
    if (entries.count == 0)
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
