/* Cubins, through nvdisasm, and PTX, which is text already. */
#include "disassembly/disassembly.h"
#include "object/elf_reader.h"

/* Linux takes 128 KiB in one argument. */
#define MAX_INDEX_LIST (64 * KB_KIB)

/* nvdisasm chooses functions by the indexes of their symbols. */
static kbundle_error *list_indexes(const struct kb_disassembly *job, struct kb_buffer *list)
{
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, job->bytes));
    struct kb_elf_symbol *symbols;
    size_t count = 0;
    if (job->kernels.count && kb_elf_is_64_lsb(&elf))
        KB_TRY(kb_elf_symbols(&elf, kb_elf_section_of_type(&elf, SHT_SYMTAB), &symbols, &count));
    for (size_t i = 0; i < count; i++) {
        if (symbols[i].type == STT_FUNC && kb_chosen_kernel(job, symbols[i].name))
            kb_append_format(list, "%s%zu", list->size ? "," : "", i);
    }
    return list->failed ? kb_out_of_memory() : NULL;
}

/* Each kernel has a section, .text.NAME, which a comment announces: "//----- .text.NAME -----". */
static kbundle_error *share_out(struct kb_disassembly *job)
{
    KB_TEXT_LINES(lines, job->text);
    struct kb_chosen_kernel *kernel = NULL;
    uint64_t start = 0;
    for (char *line; (line = kb_next_text_line(&lines));) {
        if (!kb_after(line, "//-----"))
            continue;
        kb_add_text(job, kernel, start, lines.start);
        strsep(&line, " ");
        kernel = kb_chosen_kernel(job, kb_after(strsep(&line, " "), ".text."));
        start = lines.end;
    }
    kb_add_text(job, kernel, start, job->text.size);
    return kb_text_lines_check(&lines);
}

kbundle_error *kb_disassemble_cubin(struct kb_disassembly *job)
{
    KB_BUFFER(indexes);
    KB_TRY(list_indexes(job, &indexes));
    bool chooses = indexes.size && indexes.size <= MAX_INDEX_LIST;
    KB_TRY(
        kb_run_tool(job, (const char *[]){"--print-code", chooses ? "--cuda-function-index" : NULL,
                                          indexes.data, NULL}));
    return job->kernels.count ? share_out(job) : NULL;
}

kbundle_error *kb_disassemble_ptx(struct kb_disassembly *job)
{
    job->text = job->bytes;
    for (size_t i = 0; i < job->kernels.count; i++) {
        struct kb_chosen_kernel *kernel = &job->kernels.items[i];
        kb_add_text(job, kernel, kernel->code_offset, kernel->code_offset + kernel->code_size);
    }
    return NULL;
}
