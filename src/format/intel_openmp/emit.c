/* From modules to the bytes of the ELF file that spirv_wrapper.h describes. */
#include "format/intel_openmp/spirv_wrapper.h"
#include "object/elf_edit.h"

#define NOTE_OWNER "INTELONEOMPOFFLOAD"

enum note_type {
    NOTE_VERSION = 1,
    NOTE_COUNT = 2,
    NOTE_MODULE = 3,
};

struct layout {
    struct kb_plan body; /* This is what lies between the ELF header and the section headers. */
    struct kb_plan names;
    KB_VECTOR(Elf64_Shdr) headers;
};

KB_PRINTF(3, 4)
static void append_note(struct kb_buffer *notes, enum note_type type, const char *format, ...)
{
    KB_BUFFER(text);
    va_list arguments;
    va_start(arguments, format);
    kb_append_vformat(&text, format, arguments);
    va_end(arguments);
    notes->failed |= text.failed;
    kb_append_le(notes, 4, sizeof NOTE_OWNER);
    kb_append_le(notes, 4, text.size);
    kb_append_le(notes, 4, type);
    kb_append_string(notes, NOTE_OWNER);
    kb_append_padding(notes, 4);
    kb_append(notes, text.data, text.size);
    kb_append_padding(notes, 4);
}

static void put_section(struct layout *layout, const char *prefix, const char *name, uint32_t type,
                        const struct kb_plan *content)
{
    Elf64_Shdr header = {(uint32_t)layout->names.size, type, .sh_addralign = type ? 4 : 0};
    kb_plan_bytes(&layout->names, prefix, strlen(prefix));
    kb_plan_bytes(&layout->names, name, strlen(name) + 1);
    if (content) {
        header.sh_offset = sizeof(Elf64_Ehdr) + layout->body.size;
        header.sh_size = content->size;
        kb_plan_append(&layout->body, content);
        kb_plan_align(&layout->body, 8);
    }
    KB_PUSH(layout->body.arena, &layout->headers, header);
}

kbundle_error *kb_emit_intel_spirv_wrapper(const struct kb_intel_module *modules, size_t count,
                                           struct kb_plan *plan)
{
    /* Beside the modules there are the null section, the notes and the names. */
    if (count + 3 >= SHN_LORESERVE)
        return kb_error(KBUNDLE_ERROR_INVALID, "%zu modules are too many for one image", count);
    KB_BUFFER(text);
    append_note(&text, NOTE_VERSION, "1.0");
    for (size_t i = 0; i < count; i++)
        append_note(&text, NOTE_MODULE, "%zu%c%d%c%s%c%s", i, 0, !modules[i].is_machine_code, 0,
                    modules[i].compile_options, 0, modules[i].link_options);
    append_note(&text, NOTE_COUNT, "%zu", count);
    struct kb_plan notes = {.arena = plan->arena};
    kb_plan_buffer(&notes, &text);

    struct layout layout = {.body.arena = plan->arena, .names.arena = plan->arena};
    put_section(&layout, "", "", SHT_NULL, NULL);
    put_section(&layout, "", ".note.inteloneompoffload", SHT_NOTE, &notes);
    for (size_t i = 0; i < count; i++) {
        struct kb_plan content = kb_plan_of(plan->arena, modules[i].bytes);
        put_section(&layout, KB_INTEL_MODULE_SECTION, modules[i].place, SHT_PROGBITS, &content);
    }
    put_section(&layout, "", ".shstrtab", SHT_STRTAB, &layout.names);
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_shoff = sizeof header + layout.body.size,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = (uint16_t)layout.headers.count,
        .e_shstrndx = (uint16_t)(layout.headers.count - 1),
    };
    kb_plan_elf_table(plan, ELFDATA2LSB, ELF_T_EHDR, &header, 1);
    kb_plan_append(plan, &layout.body);
    kb_plan_elf_table(plan, ELFDATA2LSB, ELF_T_SHDR, layout.headers.items, layout.headers.count);
    return kb_arena_check(plan->arena);
}
