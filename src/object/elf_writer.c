/* Writes the new objects of object_writer.h as ELF, for x86-64 and AArch64. */
#include "object/elf_edit.h"
#include "object/elf_host.h"
#include "object/object_writer.h"

struct kb_object_relocation {
    Elf64_Rela record;
};

struct kb_object_symbol {
    const char *name;
    Elf64_Sym record;
};

const char *kb_default_host(void)
{
#ifdef __aarch64__
    return "aarch64-unknown-linux-gnu";
#else
    return "x86_64-unknown-linux-gnu";
#endif
}

static uint16_t machine_of(const char *triple)
{
    static const struct {
        const char *architecture;
        uint16_t machine;
    } machines[] = {
        {"x86_64", EM_X86_64},   {"x86-64", EM_X86_64}, {"amd64", EM_X86_64},
        {"aarch64", EM_AARCH64}, {"arm64", EM_AARCH64},
    };
    /* These systems have another object format, or 32-bit pointers. */
    static const char *const foreign[] = {"windows", "mingw", "cygwin", "apple",
                                          "darwin",  "x32",   "ilp32"};
    for (size_t i = 0; i < KB_COUNT(foreign); i++) {
        if (strstr(triple, foreign[i]))
            return EM_NONE;
    }
    for (size_t i = 0; i < KB_COUNT(machines); i++) {
        const char *rest = kb_after(triple, machines[i].architecture);
        if (rest && (*rest == '\0' || *rest == '-'))
            return machines[i].machine;
    }
    return EM_NONE;
}

kbundle_error *kb_check_host(const char *triple)
{
    if (machine_of(triple) != EM_NONE)
        return NULL;
    return kb_error(KBUNDLE_ERROR_INVALID,
                    "cannot write an object for the host '%s'; the hosts are "
                    "x86_64-unknown-linux-gnu and aarch64-unknown-linux-gnu",
                    triple);
}

static void add_section(struct kb_object *object, struct kb_object_section *section,
                        const char *name, uint32_t type, uint64_t flags, uint64_t alignment)
{
    *section = (struct kb_object_section){name,
                                          type,
                                          flags,
                                          alignment,
                                          (uint16_t)object->sections.count,
                                          .content.arena = object->arena};
    KB_PUSH(object->arena, &object->sections, section);
}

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
                 object->machine == EM_X86_64 ? GNU_PROPERTY_X86_FEATURE_1_AND
                                              : GNU_PROPERTY_AARCH64_FEATURE_1_AND);
    kb_append_le(&note, 4, 4);
    kb_append_le(&note, 8, 3); /* IBT and SHSTK, or BTI and PAC */
    add_section(object, section, ".note.gnu.property", SHT_NOTE, SHF_ALLOC, 8);
    kb_plan_buffer(&section->content, &note);
}

kbundle_error *kb_object_init(struct kb_object *object, struct kb_arena *arena,
                              const char *host_triple)
{
    *object = (struct kb_object){.arena = arena, .machine = machine_of(host_triple)};
    KB_TRY(kb_check_host(host_triple));
    add_section(object, &object->notes[0], "", SHT_NULL, 0, 0);
    add_section(object, &object->notes[1], ".note.GNU-stack", SHT_PROGBITS, 0, 1);
    declare_control_flow_protection(object, &object->notes[2]);
    return NULL;
}

void kb_object_add(struct kb_object *object, struct kb_object_section *section,
                   enum kb_section_purpose purpose, uint64_t alignment)
{
    bool has_large_data = object->machine == EM_X86_64;
    const struct {
        const char *name;
        uint32_t type;
        uint64_t flags;
    } usual[] = {
        [KB_FOR_CONSTANTS] = {".rodata", SHT_PROGBITS, 0},
        [KB_FOR_BULK] = {has_large_data ? ".lrodata" : ".rodata.sycl", SHT_PROGBITS,
                         has_large_data ? KB_SECTION_IS_LARGE : 0},
        [KB_FOR_POINTERS] = {".data.rel.ro", SHT_PROGBITS, SHF_WRITE},
        [KB_FOR_VARIABLES] = {".data", SHT_PROGBITS, SHF_WRITE},
        [KB_FOR_CALLS] = {".text.startup", SHT_PROGBITS, SHF_EXECINSTR},
        /* Priority 1 registers device code before any constructor of the user's needs it. */
        [KB_FOR_CONSTRUCTORS] = {".init_array.00001", SHT_INIT_ARRAY, SHF_WRITE},
        [KB_FOR_DESTRUCTORS] = {".fini_array.00001", SHT_FINI_ARRAY, SHF_WRITE},
    };
    add_section(object, section, section->name ? section->name : usual[purpose].name,
                section->elf_type ? section->elf_type : usual[purpose].type,
                SHF_ALLOC | usual[purpose].flags, alignment);
}

static uint32_t add_symbol(struct kb_object *object, const char *name, unsigned flags,
                           Elf64_Sym record)
{
    record.st_info = (unsigned char)ELF64_ST_INFO(flags & KB_OBJECT_WEAK ? STB_WEAK : STB_GLOBAL,
                                                  record.st_shndx ? STT_OBJECT : STT_NOTYPE);
    record.st_other = flags & KB_OBJECT_HIDDEN ? STV_HIDDEN : STV_DEFAULT;
    uint32_t index = (uint32_t)(object->sections.count + object->symbols.count);
    KB_PUSH(object->arena, &object->symbols, (struct kb_object_symbol){name, record});
    return index;
}

uint32_t kb_object_define(struct kb_object *object, const char *name, unsigned flags,
                          const struct kb_object_section *section, uint64_t offset, uint64_t size)
{
    return add_symbol(object, name, flags,
                      (Elf64_Sym){.st_shndx = section->index, .st_value = offset, .st_size = size});
}

uint32_t kb_object_import(struct kb_object *object, const char *name, unsigned flags)
{
    return add_symbol(object, name, flags, (Elf64_Sym){.st_shndx = SHN_UNDEF});
}

/* The linker defines these names only if there is such a section. Otherwise both are 0. */
void kb_object_table_bounds(struct kb_object *object, const char *name, uint32_t bounds[2])
{
    const unsigned flags = KB_OBJECT_WEAK | KB_OBJECT_HIDDEN;
    bounds[0] = kb_object_import(object, kb_sprintf(object->arena, "__start_%s", name), flags);
    bounds[1] = kb_object_import(object, kb_sprintf(object->arena, "__stop_%s", name), flags);
}

static void relocate(struct kb_object *object, struct kb_object_section *section, uint64_t offset,
                     uint32_t type, uint32_t symbol, int64_t addend)
{
    KB_PUSH(object->arena, &section->relocations,
            (struct kb_object_relocation){{offset, ELF64_R_INFO(symbol, type), addend}});
}

static uint32_t pointer_type(const struct kb_object *object)
{
    return object->machine == EM_X86_64 ? R_X86_64_64 : R_AARCH64_ABS64;
}

void kb_object_pointer(struct kb_object *object, struct kb_object_section *section, uint64_t offset,
                       const struct kb_object_section *target, uint64_t target_offset)
{
    relocate(object, section, offset, pointer_type(object), target->index, (int64_t)target_offset);
}

void kb_object_pointer_to_symbol(struct kb_object *object, struct kb_object_section *section,
                                 uint64_t offset, uint32_t symbol)
{
    relocate(object, section, offset, pointer_type(object), symbol, 0);
}

static void put_x86_64_call(struct kb_object *object, struct kb_object_section *calls,
                            struct kb_object_call call)
{
    static const uint8_t load[] = {
        0xf3, 0x0f, 0x1e, 0xfa,          /* endbr64 */
        0x48, 0x8d, 0x3d, 0,    0, 0, 0, /* lea target(%rip), %rdi */
    };
    const uint8_t start = call.table_offset, end = (uint8_t)(start + 8);
    const uint8_t return_if_empty[] = {
        0x48, 0x8b, 0x47, start, /* mov start(%rdi), %rax */
        0x48, 0x3b, 0x47, end,   /* cmp end(%rdi), %rax */
        0x75, 0x01,              /* jne past the return */
        0xc3,                    /* ret */
    };
    static const uint8_t jump[] = {0xe9, 0, 0, 0, 0}; /* jmp function@PLT */
    struct kb_plan *code = &calls->content;
    kb_plan_bytes(code, load, sizeof load);
    relocate(object, calls, code->size - 4, R_X86_64_PC32, call.target->index,
             (int64_t)call.target_offset - 4);
    if (call.table_offset)
        kb_plan_bytes(code, return_if_empty, sizeof return_if_empty);
    kb_plan_bytes(code, jump, sizeof jump);
    relocate(object, calls, code->size - 4, R_X86_64_PLT32, call.function, -4);
}

/* Gives the offset of the instruction. */
static uint64_t put_instruction(struct kb_object_section *calls, uint32_t instruction)
{
    uint8_t bytes[4];
    kb_store_le(bytes, sizeof bytes, instruction);
    kb_plan_bytes(&calls->content, bytes, sizeof bytes);
    return calls->content.size - sizeof bytes;
}

static void put_aarch64_call(struct kb_object *object, struct kb_object_section *calls,
                             struct kb_object_call call)
{
    int64_t addend = (int64_t)call.target_offset;
    put_instruction(calls, 0xd503245f);                 /* bti c */
    uint64_t page = put_instruction(calls, 0x90000000); /* adrp x0, target */
    uint64_t rest = put_instruction(calls, 0x91000000); /* add x0, x0, :lo12:target */
    if (call.table_offset) {
        put_instruction(calls, 0xa9400801 | call.table_offset / 8U << 15); /* ldp x1, x2, [x0, n] */
        put_instruction(calls, 0xeb02003f);                                /* cmp x1, x2 */
        put_instruction(calls, 0x54000041); /* b.ne past the return */
        put_instruction(calls, 0xd65f03c0); /* ret */
    }
    uint64_t jump = put_instruction(calls, 0x14000000); /* b function */
    relocate(object, calls, page, R_AARCH64_ADR_PREL_PG_HI21, call.target->index, addend);
    relocate(object, calls, rest, R_AARCH64_ADD_ABS_LO12_NC, call.target->index, addend);
    relocate(object, calls, jump, R_AARCH64_JUMP26, call.function, 0);
}

/* Adds a function without arguments that makes the call, and gives its offset. The code jumps to
 * the callee rather than calling it, so it needs no frame. */
static uint64_t put_call(struct kb_object *object, struct kb_object_section *calls,
                         struct kb_object_call call)
{
    uint64_t start = calls->content.size;
    if (object->machine == EM_X86_64)
        put_x86_64_call(object, calls, call);
    else
        put_aarch64_call(object, calls, call);
    return start;
}

void kb_object_call(struct kb_object *object, struct kb_object_section *calls,
                    struct kb_object_section *list, struct kb_object_call call)
{
    kb_object_pointer(object, list, list->content.size, calls, put_call(object, calls, call));
    kb_plan_zeros(&list->content, 8);
}

void kb_object_call_at_exit(struct kb_object *object, struct kb_object_section *calls,
                            struct kb_object_section *constructors, struct kb_object_call call)
{
    if (!object->atexit)
        object->atexit = kb_object_import(object, "atexit", 0);
    uint64_t handler = put_call(object, calls, call);
    kb_object_call(object, calls, constructors,
                   (struct kb_object_call){object->atexit, calls, .target_offset = handler});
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

static void put_symbols(struct layout *layout, struct kb_object *object, uint32_t names_index)
{
    struct kb_plan table = {.arena = object->arena};
    for (size_t i = 0; i < object->sections.count; i++) {
        Elf64_Sym record = {.st_info = i ? STT_SECTION : STT_NOTYPE, .st_shndx = (uint16_t)i};
        kb_plan_elf_table(&table, ELFDATA2LSB, ELF_T_SYM, &record, 1);
    }
    for (size_t i = 0; i < object->symbols.count; i++) {
        Elf64_Sym record = object->symbols.items[i].record;
        record.st_name = add_name(layout, "", object->symbols.items[i].name);
        kb_plan_elf_table(&table, ELFDATA2LSB, ELF_T_SYM, &record, 1);
    }
    put(layout,
        (Elf64_Shdr){add_name(layout, "", ".symtab"), SHT_SYMTAB, .sh_link = names_index,
                     .sh_info = (uint32_t)object->sections.count, .sh_addralign = 8,
                     .sh_entsize = sizeof(Elf64_Sym)},
        &table);
}

static void put_relocations(struct layout *layout, struct kb_object_section *section,
                            uint32_t symbols_index)
{
    struct kb_plan table = {.arena = layout->body.arena};
    kb_plan_elf_table(&table, ELFDATA2LSB, ELF_T_RELA, section->relocations.items,
                      section->relocations.count);
    put(layout,
        (Elf64_Shdr){add_name(layout, ".rela", section->name), SHT_RELA, SHF_INFO_LINK,
                     .sh_link = symbols_index, .sh_info = section->index, .sh_addralign = 8,
                     .sh_entsize = sizeof(Elf64_Rela)},
        &table);
}

kbundle_error *kb_object_finish(struct kb_object *object, struct kb_plan *plan)
{
    KB_TRY(kb_arena_check(object->arena));
    struct layout layout = {.body.arena = object->arena, .names.arena = object->arena};
    KB_PUSH(object->arena, &layout.headers, (Elf64_Shdr){add_name(&layout, "", ""), .sh_size = 0});
    uint16_t symbols_index = (uint16_t)object->sections.count, names_index = symbols_index + 1;
    for (size_t i = 1; i < object->sections.count; i++) {
        const struct kb_object_section *section = object->sections.items[i];
        put(&layout,
            (Elf64_Shdr){add_name(&layout, "", section->name), section->elf_type, section->flags,
                         .sh_addralign = section->alignment},
            &section->content);
        if (section->relocations.count)
            names_index++;
    }
    put_symbols(&layout, object, names_index);
    for (size_t i = 1; i < object->sections.count; i++) {
        if (object->sections.items[i]->relocations.count)
            put_relocations(&layout, object->sections.items[i], symbols_index);
    }
    put(&layout, (Elf64_Shdr){add_name(&layout, "", ".strtab"), SHT_STRTAB, .sh_addralign = 1},
        &layout.names);
    kb_plan_align(&layout.body, 8);

    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = object->machine,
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
