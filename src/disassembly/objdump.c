/*
 * AMDGPU and host code, through llvm-objdump. A kernel's lines are found by their addresses, since
 * asking for its symbol would end the text at the first label, and assembly is full of those.
 */
#include "base/sorted.h"
#include "base/text.h"
#include "disassembly/disassembly.h"
#include "object/elf_reader.h"

/* In an object that is not linked, every section starts at address 0. There, a position has the
 * number of the code section above these bits. In a linked file it is just the address. */
#define SECTION_SHIFT 40

struct code_section {
    uint64_t offset, position;
};

struct extent {
    uint64_t start, end; /* positions */
    struct kb_chosen_kernel *kernel;
    uint64_t text_start, text_end;
};

/* Asks where the text reaches a position. */
struct mark {
    uint64_t position, *text_offset;
};

struct kernels {
    struct kb_disassembly *job;
    bool is_linked;
    KB_VECTOR(struct extent) extents; /* in the order of their starts */
};

static kbundle_error *find_extents(struct kernels *kernels)
{
    struct kb_disassembly *job = kernels->job;
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, job->bytes));
    kernels->is_linked = elf.header.e_type != ET_REL;
    KB_VECTOR(struct code_section) sections = {0};
    for (size_t i = 0; i < elf.section_count; i++) {
        const GElf_Shdr *header = &elf.sections[i].header;
        uint64_t number = kernels->is_linked ? 0 : sections.count + 1;
        if ((header->sh_flags & SHF_EXECINSTR) && elf.sections[i].bytes.size)
            KB_PUSH(&elf.arena, &sections,
                    (struct code_section){header->sh_offset,
                                          (number << SECTION_SHIFT) + header->sh_addr});
    }
    kb_sort_keyed(KB_BY(&sections, offset));
    for (size_t i = 0; i < job->kernels.count; i++) {
        struct kb_chosen_kernel *kernel = &job->kernels.items[i];
        size_t before = kb_count_up_to(KB_BY(&sections, offset), kernel->code_offset);
        if (!sections.count || !before || !kernel->code_size)
            continue;
        const struct code_section *section = &sections.items[before - 1];
        uint64_t start = section->position + (kernel->code_offset - section->offset);
        KB_PUSH(&job->pool.arena, &kernels->extents,
                (struct extent){start, start + kernel->code_size, .kernel = kernel});
    }
    kb_sort_keyed(KB_BY(&kernels->extents, start));
    return kb_arena_check(&elf.arena);
}

/* A label is "0000000000001b00 <name>:", and an instruction has "// 000000001B00: " after it. */
static bool find_address(const char *line, uint64_t *address)
{
    const char *comment = *line == '\t' ? kb_after(strstr(line, "// "), "// ") : NULL;
    const char *start = comment ? comment : line, *end = start;
    for (*address = 0; kb_hex_digit(*end) >= 0; end++)
        *address = *address << 4 | (unsigned)kb_hex_digit(*end);
    return end - start >= 8 && *end == (comment ? ':' : ' ');
}

static kbundle_error *share_out(const struct kernels *kernels, struct extent *extents, size_t count)
{
    struct kb_disassembly *job = kernels->job;
    KB_VECTOR(struct mark) marks = {0};
    for (struct extent *extent = extents; extent < extents + count; extent++) {
        extent->text_start = extent->text_end = job->text.size;
        KB_PUSH(&job->pool.arena, &marks, (struct mark){extent->start, &extent->text_start});
        KB_PUSH(&job->pool.arena, &marks, (struct mark){extent->end, &extent->text_end});
    }
    kb_sort_keyed(KB_BY(&marks, position));
    KB_TEXT_LINES(lines, job->text);
    uint64_t section = 0, address;
    size_t next = 0;
    for (const char *line; next < marks.count && (line = kb_next_text_line(&lines));) {
        /* A section's heading ends the kernels of the one before, and belongs to none. */
        bool is_heading = !kernels->is_linked && kb_after(line, "Disassembly of section ");
        section += (uint64_t)is_heading << SECTION_SHIFT;
        if (!is_heading && !find_address(line, &address))
            continue;
        uint64_t position = is_heading ? section - 1 : section + address;
        for (; next < marks.count && marks.items[next].position <= position; next++)
            *marks.items[next].text_offset = lines.start;
    }
    for (const struct extent *extent = extents; extent < extents + count; extent++)
        kb_add_text(job, extent->kernel, extent->text_start, extent->text_end);
    return kb_text_lines_check(&lines);
}

/* Unless `end` is 0, only the addresses from `start` to there are wanted. */
static kbundle_error *run_objdump(struct kb_disassembly *job, uint64_t start, uint64_t end)
{
    struct kb_arena *arena = &job->pool.arena;
    struct kb_target target = kb_label_parse(NULL, job->payload->target);
    const char *arguments[6] = {"--disassemble"}, **next = arguments + 1;
    /* Given the name, an LLVM that is too old says that it does not know the GPU. */
    if (target.family == KB_FAMILY_AMDGPU && target.processor[0])
        *next++ = kb_sprintf(arena, "--mcpu=%s", target.processor);
    if (job->payload->is_unlinked)
        *next++ = "--reloc";
    if (end) {
        *next++ = kb_sprintf(arena, "--start-address=%" PRIu64, start);
        *next = kb_sprintf(arena, "--stop-address=%" PRIu64, end);
    }
    return kb_run_tool(job, arguments);
}

kbundle_error *kb_disassemble_amdgpu(struct kb_disassembly *job)
{
    if (!job->kernels.count)
        return run_objdump(job, 0, 0);
    struct kernels kernels = {.job = job};
    KB_TRY(find_extents(&kernels));
    /* Each run reads all symbols, so kernels that lie close share one. There are at most 32. */
    uint64_t gap = kb_max(256 * KB_KIB, job->bytes.size / 32);
    struct extent *extents = kernels.extents.items;
    for (size_t first = 0, next = 0; first < kernels.extents.count; first = next) {
        uint64_t end = extents[next++].end;
        while (next < kernels.extents.count &&
               (!kernels.is_linked || extents[next].start <= end + gap))
            end = kb_max(end, extents[next++].end);
        KB_TRY(run_objdump(job, extents[first].start, kernels.is_linked ? end : 0));
        KB_TRY(share_out(&kernels, extents + first, next - first));
    }
    return NULL;
}

/* No kernels are known of host code, so it is always wanted whole. */
kbundle_error *kb_disassemble_host_code(struct kb_disassembly *job)
{
    return run_objdump(job, 0, 0);
}
