/* The code that finds kernels in a disassembler's text. The first byte chooses a payload, and a
 * stand-in for its tool prints the rest. */
#include <stdio.h>

#include "fuzz.h"

static void check_line(void *context, const char *line)
{
    (void)context;
    for (const char *at = line; *at; at++)
        require(*at == '\t' || ((unsigned char)*at >= ' ' && *at != '\x7f'),
                "a line is safe to print", line);
}

void fuzz_disassembly(const uint8_t *data, size_t size)
{
    static const char *const payloads[] = {"v5.hsaco", "importer.amdgpu", "unusual.cubin",
                                           "kernels.spv", "kernels.bc"};
    if (!size)
        return;
    FILE *text = fopen("tool_text", "w");
    require(text && fwrite(data + 1, 1, size - 1, text) == size - 1 && fclose(text) == 0,
            "the text can be written", "");
    kbundle_file *file;
    const char *payload = payloads[data[0] % KB_COUNT(payloads)];
    require(succeeds(kbundle_open(payload, &fuzz_options, &file)), "the sample is here", payload);
    struct kbundle_disassemble_options options = {sizeof options, (const char *[]){"*"}, 1,
                                                  "./print_tool_text", .line = check_line};
    succeeds(kbundle_disassemble(kbundle_file_image(file, 0), &options));
    kbundle_close(file);
}
