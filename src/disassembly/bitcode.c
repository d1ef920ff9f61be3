/* Bitcode, through llvm-dis. A function runs from "define ... @name(...) {" to a line "}". */
#include "base/text.h"
#include "disassembly/disassembly.h"

/* An unusual name is in quotes, with \XX for some bytes. This undoes that in place. */
static const char *defined_name(char *line)
{
    char *name = strstr(line, " @");
    if (!name)
        return NULL;
    name += strlen(" @");
    bool is_quoted = *name == '"';
    char *out = name;
    for (const char *in = name + is_quoted; *in && *in != (is_quoted ? '"' : '('); in++) {
        bool is_hex = *in == '\\' && kb_hex_digit(in[1]) >= 0 && kb_hex_digit(in[2]) >= 0;
        *out++ = (char)(is_hex ? kb_hex_digit(in[1]) * 16 + kb_hex_digit(in[2]) : *in);
        in += is_hex ? 2 : *in == '\\' && in[1] == '\\';
    }
    *out = '\0';
    return name;
}

kbundle_error *kb_disassemble_bitcode(struct kb_disassembly *job)
{
    KB_TRY(kb_run_tool(job, (const char *[]){"-o", "-", NULL}));
    KB_TEXT_LINES(lines, job->text);
    struct kb_chosen_kernel *kernel = NULL;
    uint64_t start = 0;
    for (char *line; job->kernels.count && (line = kb_next_text_line(&lines));) {
        if (kb_after(line, "define ")) {
            kernel = kb_chosen_kernel(job, defined_name(line));
            start = lines.start;
        } else if (kb_equal(line, "}")) {
            kb_add_text(job, kernel, start, lines.end);
            kernel = NULL;
        }
    }
    return kb_text_lines_check(&lines);
}
