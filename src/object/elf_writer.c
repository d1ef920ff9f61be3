/* Writes the new objects of object_writer.h as ELF, for x86-64 and AArch64. */
#include "object/elf_edit.h"
#include "object/elf_host.h"
#include "object/object_format.h"

enum {
    X86_RDI = 7,
    /* Relocations are most of a SYCL object's tables, so they are not kept in both forms. */
    RELOCATIONS_AT_ONCE = 1 << 16,
};

/* A linker turns control-flow protection off for the whole program if one object lacks this
 * note. Whoever adds code must begin each function with a landing pad. */
static void declare_control_flow_protection(struct kb_object *object,
                                            struct kb_object_section *section)
{
    KB_BUFFER(note);
    kb_append_le(&note, 4, sizeof ELF_NOTE_GNU);
    kb_append_le(&note, 4, 16);
    kb_append_le(&note, 4, NT_GNU_PROPERTY_TYPE_0);
    kb_append_string(&note, ELF_NOTE_GNU);
    kb_append_le(&note, 4,
                 object->is_aarch64 ? GNU_PROPERTY_AARCH64_FEATURE_1_AND
                                    : GNU_PROPERTY_X86_FEATURE_1_AND);
    kb_append_le(&note, 4, 4);
    kb_append_le(&note, 8, 3); /* IBT and SHSTK, or BTI and PAC */
    *section = (struct kb_object_section){".note.gnu.property", .elf_type = SHT_NOTE};
    kb_object_add(object, section, KB_FOR_CONSTANTS, 8);
    kb_plan_buffer(&section->content, &note);
}

/* ELF's section 0 is none. Without the next one, the program's stack would be executable. */
static void begin(struct kb_object *object)
{
    object->own[1].name = ".note.GNU-stack";
    kb_object_add(object, &object->own[0], KB_FOR_LINKER, 0);
    kb_object_add(object, &object->own[1], KB_FOR_LINKER, 1);
    declare_control_flow_protection(object, &object->own[2]);
}

struct section_kind {
    const char *name;
    uint32_t type;
    uint64_t flags;
};

static struct section_kind kind_of(const struct kb_object *object,
                                   const struct kb_object_section *section)
{
    bool has_large_data = !object->is_aarch64;
    const struct section_kind usual[] = {
        [KB_FOR_CONSTANTS] = {".rodata", SHT_PROGBITS, SHF_ALLOC},
        [KB_FOR_BULK] = {has_large_data ? ".lrodata" : ".rodata.sycl", SHT_PROGBITS,
                         SHF_ALLOC | (has_large_data ? KB_SECTION_IS_LARGE : 0)},
        [KB_FOR_POINTERS] = {".data.rel.ro", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE},
        [KB_FOR_VARIABLES] = {".data", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE},
        [KB_FOR_LINKER] = {"", SHT_PROGBITS, 0},
        [KB_FOR_CALLS] = {".text.startup", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR},
        /* Priority 1 registers device code before any constructor of the user's needs it. */
        [KB_FOR_CONSTRUCTORS] = {".init_array.00001", SHT_INIT_ARRAY, SHF_ALLOC | SHF_WRITE},
        [KB_FOR_DESTRUCTORS] = {".fini_array.00001", SHT_FINI_ARRAY, SHF_ALLOC | SHF_WRITE},
    };
    struct section_kind kind = usual[section->purpose];
    kind.name = section->name ? section->name : kind.name;
    kind.type = section->elf_type ? section->elf_type : kind.type;
    return kind;
}

static Elf64_Sym symbol_record(const struct kb_object_symbol *symbol, uint32_t name)
{
    unsigned binding = symbol->flags & KB_OBJECT_WEAK ? STB_WEAK : STB_GLOBAL;
    return (Elf64_Sym){
        .st_name = name,
        .st_info = (unsigned char)ELF64_ST_INFO(binding, symbol->section ? STT_OBJECT : STT_NOTYPE),
        .st_other = symbol->flags & KB_OBJECT_HIDDEN ? STV_HIDDEN : STV_DEFAULT,
        .st_shndx = symbol->section ? symbol->section->index : SHN_UNDEF,
        .st_value = symbol->offset,
        .st_size = symbol->size,
    };
}

static Elf64_Rela relocation_record(const struct kb_object *object,
                                    const struct kb_object_relocation *relocation)
{
    const struct {
        uint32_t type;
        int64_t addend;
    } kinds[] = {
        [KB_RELOCATE_POINTER] = {object->is_aarch64 ? R_AARCH64_ABS64 : R_X86_64_64, 0},
        [KB_RELOCATE_X86_ADDRESS] = {R_X86_64_PC32, -4},
        [KB_RELOCATE_X86_JUMP] = {R_X86_64_PLT32, -4},
        [KB_RELOCATE_ARM_PAGE] = {R_AARCH64_ADR_PREL_PG_HI21, 0},
        [KB_RELOCATE_ARM_PAGE_OFFSET] = {R_AARCH64_ADD_ABS_LO12_NC, 0},
        [KB_RELOCATE_ARM_JUMP] = {R_AARCH64_JUMP26, 0},
    };
    return (Elf64_Rela){relocation->offset,
                        ELF64_R_INFO(relocation->symbol, kinds[relocation->kind].type),
                        (int64_t)relocation->addend + kinds[relocation->kind].addend};
}

/* Everything after the ELF header, as it is laid out. */
struct layout {
    struct kb_plan body;
    KB_VECTOR(Elf64_Shdr) headers;
    struct kb_plan names; /* of sections and symbols alike */
};

static uint32_t add_name(struct layout *layout, const char *prefix, const char *name)
{
    uint32_t offset = (uint32_t)layout->names.size;
    kb_plan_bytes(&layout->names, prefix, strlen(prefix));
    kb_plan_bytes(&layout->names, name, strlen(name) + 1);
    return offset;
}

static void put(struct layout *layout, Elf64_Shdr header, const struct kb_plan *content)
{
    uint64_t position = sizeof(Elf64_Ehdr) + layout->body.size;
    header.sh_offset = kb_align(position, header.sh_addralign);
    header.sh_size = content->size;
    kb_plan_zeros(&layout->body, header.sh_offset - position);
    kb_plan_append(&layout->body, content);
    KB_PUSH(layout->body.arena, &layout->headers, header);
}

static void put_symbols(struct layout *layout, const struct kb_object *object, uint32_t names_index)
{
    struct kb_plan table = {.arena = object->arena};
    for (size_t i = 0; i < object->sections.count; i++) {
        Elf64_Sym record = {.st_info = i ? STT_SECTION : STT_NOTYPE, .st_shndx = (uint16_t)i};
        kb_plan_elf_table(&table, ELFDATA2LSB, ELF_T_SYM, &record, 1);
    }
    for (size_t i = 0; i < object->symbols.count; i++) {
        const struct kb_object_symbol *symbol = &object->symbols.items[i];
        Elf64_Sym record = symbol_record(symbol, add_name(layout, "", symbol->name));
        kb_plan_elf_table(&table, ELFDATA2LSB, ELF_T_SYM, &record, 1);
    }
    put(layout,
        (Elf64_Shdr){add_name(layout, "", ".symtab"), SHT_SYMTAB, .sh_link = names_index,
                     .sh_info = (uint32_t)object->sections.count, .sh_addralign = 8,
                     .sh_entsize = sizeof(Elf64_Sym)},
        &table);
}

static void plan_relocations(const struct kb_object *object,
                             const struct kb_object_section *section, struct kb_plan *table)
{
    KB_ARENA(scratch);
    size_t count = section->relocations.count;
    Elf64_Rela *records = KB_NEW(&scratch, Elf64_Rela, kb_min(count, RELOCATIONS_AT_ONCE));
    kb_arena_inherit_failure(table->arena, &scratch);
    for (size_t done = 0, step; records && done < count; done += step) {
        struct kb_object_relocation *relocations = section->relocations.items + done;
        step = kb_min(count - done, RELOCATIONS_AT_ONCE);
        for (size_t i = 0; i < step; i++)
            records[i] = relocation_record(object, &relocations[i]);
        kb_discard(relocations, step * sizeof *relocations);
        kb_plan_elf_table(table, ELFDATA2LSB, ELF_T_RELA, records, step);
    }
}

static bool has_relocations(const struct kb_object_section *section)
{
    return section->relocations.count || section->spooled_relocations.size;
}

static void put_relocations(struct layout *layout, const struct kb_object *object,
                            const struct kb_object_section *section, uint32_t symbols_index)
{
    struct kb_plan table = section->spooled_relocations;
    plan_relocations(object, section, &table);
    put(layout,
        (Elf64_Shdr){add_name(layout, ".rela", kind_of(object, section).name), SHT_RELA,
                     SHF_INFO_LINK, .sh_link = symbols_index, .sh_info = section->index,
                     .sh_addralign = 8, .sh_entsize = sizeof(Elf64_Rela)},
        &table);
}

static kbundle_error *finish(const struct kb_object *object, struct kb_plan *plan)
{
    struct layout layout = {.body.arena = object->arena, .names.arena = object->arena};
    KB_PUSH(object->arena, &layout.headers, (Elf64_Shdr){add_name(&layout, "", ""), .sh_size = 0});
    uint16_t symbols_index = (uint16_t)object->sections.count, names_index = symbols_index + 1;
    for (size_t i = 1; i < object->sections.count; i++) {
        const struct kb_object_section *section = object->sections.items[i];
        struct section_kind kind = kind_of(object, section);
        put(&layout,
            (Elf64_Shdr){add_name(&layout, "", kind.name), kind.type, kind.flags,
                         .sh_addralign = section->alignment},
            &section->content);
        if (has_relocations(section))
            names_index++;
    }
    put_symbols(&layout, object, names_index);
    for (size_t i = 1; i < object->sections.count; i++) {
        if (has_relocations(object->sections.items[i]))
            put_relocations(&layout, object, object->sections.items[i], symbols_index);
    }
    put(&layout, (Elf64_Shdr){add_name(&layout, "", ".strtab"), SHT_STRTAB, .sh_addralign = 1},
        &layout.names);
    kb_plan_align(&layout.body, 8);

    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = object->is_aarch64 ? EM_AARCH64 : EM_X86_64,
        .e_version = EV_CURRENT,
        .e_shoff = sizeof header + layout.body.size,
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = names_index + 1,
        .e_shstrndx = names_index,
    };
    kb_plan_elf_table(plan, ELFDATA2LSB, ELF_T_EHDR, &header, 1);
    kb_plan_append(plan, &layout.body);
    kb_plan_elf_table(plan, ELFDATA2LSB, ELF_T_SHDR, layout.headers.items, layout.headers.count);
    return kb_arena_check(object->arena);
}

const struct kb_object_format kb_elf_object_format = {
    .begin = begin,
    .plan_relocations = plan_relocations,
    .finish = finish,
    .x86_argument = X86_RDI,
    .has_destructors = true,
};
