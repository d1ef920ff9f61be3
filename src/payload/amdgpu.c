/*
 * A code object is machine code for one AMD GPU: what the HIP, OpenCL and OpenMP runtimes load.
 *
 * It is an ELF file, whose header gives the format's version and the target. Notes hold metadata
 * that tells the runtime how to launch each kernel, in YAML for V2 and in MessagePack from V3 on.
 * A linker joins the notes of its inputs, so a weak kernel may be described more than once.
 */
#include "payload/amdgpu.h"

#include "bytes/cursor.h"
#include "payload/amdgpu_v2.h"
#include "text/msgpack.h"

enum {
    OSABI_HSA = 64,
    OSABI_PAL = 65,
    OSABI_MESA = 66,
    NOTE_ISA_VERSION = 3,
    NOTE_YAML = 10,
    NOTE_MSGPACK = 32,
    KERNEL_DEPTH = 2, /* of a kernel's map in the metadata */
    ARGUMENT_DEPTH = 4,
};

/* From V4 on, a feature has two bits: unsupported, any, off or on. Before, it had one bit, which
 * compilers set both for on and for any. */
static enum kb_setting setting(const struct kb_amdgpu *code, bool supported, unsigned old_bit,
                               unsigned shift)
{
    static const enum kb_setting settings[] = {KB_ANY, KB_ANY, KB_OFF, KB_ON};
    uint32_t flags = code->elf->header.e_flags;
    if (!supported)
        return KB_ANY;
    if (code->payload->code_object_version >= 4)
        return settings[flags >> shift & 3];
    return flags & old_bit ? KB_ANY : KB_OFF;
}

static void read_flags(struct kb_amdgpu *code)
{
    uint32_t flags = code->elf->header.e_flags;
    const struct kb_amd_processor *amd = kb_amd_processor_numbered(flags & 0xff);
    if (amd)
        kb_target_parse(amd->name, &code->target);
    code->target.xnack = setting(code, !amd || amd->has_xnack, 0x100, 8);
    code->target.sramecc = setting(code, !amd || amd->has_sramecc, 0x200, 10);
    code->xnack_enabled = flags & 0x100;
    code->payload->unstated_may_be_on = code->payload->code_object_version < 4;
}

/* AMD's HSAIL finalizer named the processor only in this note. On gfx900 to gfx906, it adds one to
 * the stepping if xnack is on. */
static kbundle_error *read_isa_version(struct kb_amdgpu *code, struct kb_range note)
{
    uint8_t bytes[16];
    KB_TRY(kb_range_read(note, 0, bytes, sizeof bytes));
    uint64_t major = kb_load_le(bytes + 4, 4), minor = kb_load_le(bytes + 8, 4);
    uint64_t stepping = kb_load_le(bytes + 12, 4);
    bool has_folded_xnack = major == 9 && minor == 0 && stepping < 8;
    code->noted_target = kb_sprintf(&code->payload->arena, "gfx%" PRIu64 "%" PRIx64 "%" PRIx64 "%s",
                                    major, minor, has_folded_xnack ? stepping / 2 * 2 : stepping,
                                    has_folded_xnack && stepping % 2 == 0 ? ":xnack-" : "");
    return NULL;
}

static const struct kb_elf_symbol *find_symbol(const struct kb_amdgpu *code, const char *name)
{
    size_t index = kb_map_find(&code->symbols_by_name, name);
    return index == KB_MISSING ? NULL : &code->symbols[index];
}

const struct kb_elf_symbol *kb_amdgpu_function(const struct kb_amdgpu *code,
                                               const struct kb_elf_symbol *descriptor)
{
    if (!kb_is_kernel_descriptor(descriptor))
        return descriptor->type == KB_SYMBOL_V2_KERNEL ? descriptor : NULL;
    size_t length = strlen(descriptor->name) - strlen(".kd");
    size_t index = kb_map_get(&code->symbols_by_name, descriptor->name, length);
    return index == KB_MISSING ? NULL : &code->symbols[index];
}

/* A descriptor has settings, such as how to round, that the metadata does not repeat. Its distance
 * to the code changes with other kernels, and so is left out of the fingerprint. */
static void add_descriptor_ingredients(const struct kb_amdgpu *code, const char *kernel,
                                       const struct kb_elf_symbol *descriptor)
{
    const struct kb_section *section = &code->elf->sections[descriptor->section];
    uint64_t start = descriptor->value - section->header.sh_addr;
    if (!kb_fits(start, KB_DESCRIPTOR_SIZE, section->bytes.size))
        return;
    start += section->header.sh_offset;
    kb_add_ingredient(code->payload, (struct kb_ingredient){kernel, start, .size = 16});
    kb_add_ingredient(code->payload, (struct kb_ingredient){"", start + 16, .size = 8});
    kb_add_ingredient(code->payload, (struct kb_ingredient){kernel, start + 24, .size = 40});
}

static void describe_code(const struct kb_amdgpu *code, kbundle_value *kernel,
                          const struct kb_elf_symbol *descriptor)
{
    const struct kb_elf_symbol *function = descriptor ? kb_amdgpu_function(code, descriptor) : NULL;
    /* Without a descriptor the kernel cannot be launched, but its code may still be there. */
    if (!function)
        function = find_symbol(code, kb_get_string(kernel, "name"));
    if (!kernel || !function)
        return;
    bool is_v2 = function->type == KB_SYMBOL_V2_KERNEL;
    kb_elf_code_put_extent(code->payload, code->elf, function, is_v2 ? KB_V2_KERNEL_HEADER_SIZE : 0,
                           kernel);
    if (descriptor && !is_v2 && kb_wants_fingerprints(code->payload))
        add_descriptor_ingredients(code, kb_get_string(kernel, "name"), descriptor);
}

/* A vendor's metadata may have any key, but must not pass for what is found out here. */
static bool is_reserved(const char *key)
{
    return kb_equal(key, "name") || kb_equal(key, "attrs") || kb_equal(key, "code_size") ||
           kb_equal(key, "code_offset") || kb_equal(key, "fingerprint") ||
           kb_equal(key, "demangled");
}

/* Moves every field of the metadata's entry to the kernel, also those that are not known here. */
static void add_kernel(const struct kb_amdgpu *code, const struct kb_amdgpu_entry *entry)
{
    kbundle_payload *payload = code->payload;
    kbundle_value *kernel = kb_add_kernel(payload, entry->name), *arguments = NULL;
    for (kbundle_value *field = kb_first_child(entry->fields), *next; kernel && field;
         field = next) {
        const char *key = field->key, *axis = kb_after(key, "max_num_work_groups_");
        next = field->next;
        if (kb_equal(key, "args"))
            arguments = field;
        else if (kb_equal(key, "reqd_workgroup_size") || kb_equal(key, "workgroup_size_hint") ||
                 kb_equal(key, "vec_type_hint") || kb_equal(key, "device_enqueue_symbol"))
            kb_attach(kb_put_once(kernel, "attrs", KBUNDLE_VALUE_MAP), key, field);
        else if (kb_equal(key, "uses_dynamic_stack"))
            kb_attach(kernel, "dynamic_call_stack", field);
        else if (axis)
            kb_attach(kernel, kb_sprintf(&payload->arena, "max_num_workgroups_%s", axis), field);
        else if (!is_reserved(key))
            kb_attach(kernel, key, field);
    }
    kb_put_once(kernel, "dynamic_call_stack", KBUNDLE_VALUE_BOOLEAN);
    if (!kbundle_value_get(kernel, "xnack_enabled"))
        kb_put_boolean(kernel, "xnack_enabled", code->xnack_enabled);
    describe_code(code, kernel, entry->descriptor);
    if (kb_wants_arguments(payload))
        kb_attach(kernel, "args",
                  arguments ? arguments : kb_value_new(&payload->arena, KBUNDLE_VALUE_LIST));
}

/* Most of the metadata is about arguments, which few jobs need. The checks need only their
 * offsets and sizes. */
static bool is_wanted(unsigned flags, const char *key, unsigned depth)
{
    if (flags & KBUNDLE_INSPECT_ARGUMENTS)
        return true;
    if (flags & KB_INSPECT_FAULTS)
        return depth != ARGUMENT_DEPTH || kb_equal(key, "offset") || kb_equal(key, "size");
    if (flags & KB_INSPECT_NAMES_ONLY)
        return depth != KERNEL_DEPTH || kb_equal(key, "name") || kb_equal(key, "kind");
    return depth != KERNEL_DEPTH || !kb_equal(key, "args");
}

/* The keys of kernels and arguments start with a dot, which is dropped. What vendors add beside
 * the kernels is skipped. */
static const char *choose_key(const void *flags, const char *key, unsigned depth)
{
    if (depth == 0)
        return kb_after(key, "amdhsa.") ? key : NULL;
    key += *key == '.';
    return is_wanted(*(const unsigned *)flags, key, depth) ? key : NULL;
}

static kbundle_error *read_metadata(struct kb_amdgpu *code, struct kb_range note, bool is_yaml)
{
    kbundle_payload *payload = code->payload;
    struct kb_msgpack_options options = {"metadata", choose_key, &payload->flags};
    kbundle_value *root = NULL;
    KB_TRY(is_yaml ? kb_amdgpu_v2_metadata(note, &payload->arena, &root)
                   : kb_msgpack_read(note, options, &payload->arena, &root));
    const kbundle_value *kernels = kbundle_value_get(root, "amdhsa.kernels");
    if (kbundle_value_type(kernels) != KBUNDLE_VALUE_LIST)
        return kb_damaged(note, 0, "bad metadata: it has no list of kernels");
    code->metadata_notes++;
    for (kbundle_value *entry = kb_first_child(kernels); entry; entry = entry->next) {
        const char *name = kb_get_string(entry, "name");
        if (!name)
            return kb_damaged(note, 0, "bad metadata: a kernel has no name");
        KB_PUSH(&payload->arena, &code->entries, (struct kb_amdgpu_entry){name, .fields = entry});
    }
    KB_EACH_CHILD (format, kbundle_value_get(root, "amdhsa.printf")) {
        const char *text = kbundle_value_string(format);
        kb_put_string(kb_put_once(payload->details, "printf", KBUNDLE_VALUE_LIST), NULL, text);
        kb_add_ingredient(payload, (struct kb_ingredient){.text = text});
    }
    const char *triple, *full_target = kb_get_string(root, "amdhsa.target");
    if (full_target)
        kb_split_triple(&payload->arena, full_target, false, &triple, &code->noted_target);
    return NULL;
}

static kbundle_error *read_notes(struct kb_amdgpu *code, struct kb_range notes)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, notes);
    while (kb_left(&cursor)) {
        struct kb_elf_note note;
        KB_TRY(kb_elf_read_note(&cursor, &note));
        bool is_v2 = kb_equal(note.owner, "AMD");
        if (is_v2 ? note.type == NOTE_YAML
                  : kb_equal(note.owner, "AMDGPU") && note.type == NOTE_MSGPACK)
            KB_TRY(read_metadata(code, note.bytes, is_v2));
        else if (is_v2 && note.type == NOTE_ISA_VERSION)
            KB_TRY(read_isa_version(code, note.bytes));
    }
    return NULL;
}

static kbundle_error *read_all_notes(struct kb_amdgpu *code)
{
    const struct kb_elf *elf = code->elf;
    for (size_t i = 0; i < elf->section_count; i++) {
        if (elf->sections[i].header.sh_type == SHT_NOTE)
            KB_TRY(read_notes(code, elf->sections[i].bytes));
    }
    for (size_t i = 0; elf->section_count == 0 && i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_NOTE && segment->p_filesz)
            KB_TRY(read_notes(code, kb_subrange(elf->range, segment->p_offset, segment->p_filesz)));
    }
    return NULL;
}

/* Hand-written assembly may have no metadata. Each descriptor then stands for a kernel. */
static void add_kernels_from_symbols(const struct kb_amdgpu *code)
{
    for (size_t i = 0; i < code->symbol_count; i++) {
        const struct kb_elf_symbol *symbol = &code->symbols[i];
        if (!kb_is_launchable(symbol))
            continue;
        size_t length =
            strlen(symbol->name) - (kb_is_kernel_descriptor(symbol) ? strlen(".kd") : 0);
        const char *name = kb_copy(&code->payload->arena, symbol->name, length);
        describe_code(code, kb_add_kernel(code->payload, name), symbol);
    }
}

/* Working code objects have undefined symbols that nothing uses. Those are not imports. */
static kbundle_error *add_symbols(const struct kb_amdgpu *code, const struct kb_elf_symbol *symbols,
                                  size_t symbol_count)
{
    struct kb_elf *elf = code->elf;
    bool *is_used = KB_NEW(&elf->arena, bool, symbol_count);
    if (!is_used)
        return kb_arena_error(&elf->arena);
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct kb_section *section = &elf->sections[i];
        const Elf64_Rela *relocations = NULL;
        size_t count = 0;
        if (section->header.sh_type == SHT_RELA &&
            (elf->header.e_type != ET_DYN || (section->header.sh_flags & SHF_ALLOC)))
            KB_TRY(kb_elf_table(elf, section->bytes, ELF_T_RELA, &relocations, &count));
        for (size_t j = 0; j < count; j++) {
            if (ELF64_R_SYM(relocations[j].r_info) < symbol_count)
                is_used[ELF64_R_SYM(relocations[j].r_info)] = true;
        }
    }
    for (size_t i = 0; i < symbol_count; i++) {
        const struct kb_elf_symbol *symbol = &symbols[i];
        if (!kb_is_kernel_descriptor(symbol) && (symbol->is_defined || is_used[i]))
            kb_elf_code_add_symbol(code->payload, symbol);
    }
    return NULL;
}

static kbundle_error *read_symbol_table(struct kb_amdgpu *code, uint32_t type)
{
    struct kb_elf *elf = code->elf;
    KB_TRY(kb_elf_symbols(elf, kb_elf_section_of_type(elf, type), &code->symbols,
                          &code->symbol_count));
    code->symbols_by_name = (struct kb_map){0};
    if (code->payload->flags & KB_INSPECT_NAMES_ONLY)
        return NULL;
    kb_elf_code_complete_sizes(code->payload, elf, code->symbols, code->symbol_count);
    for (size_t i = 0; i < code->symbol_count; i++) {
        if (code->symbols[i].is_defined)
            kb_map_add(&elf->arena, &code->symbols_by_name, code->symbols[i].name, i);
    }
    return NULL;
}

/* Gives whether every entry has its descriptor and its code. The symbol that V2's metadata names is
 * in no table, so there the kernel's name is used. */
static bool find_descriptors(struct kb_amdgpu *code)
{
    bool is_v2 = code->payload->code_object_version == 2, has_all = true;
    for (size_t i = 0; i < code->entries.count; i++) {
        struct kb_amdgpu_entry *entry = &code->entries.items[i];
        entry->descriptor =
            find_symbol(code, is_v2 ? entry->name : kb_get_string(entry->fields, "symbol"));
        has_all &= entry->descriptor && kb_amdgpu_function(code, entry->descriptor);
    }
    return has_all;
}

/* A linked file's exports are a small table that mostly has every kernel. Local kernels are only in
 * the full one, which in assembly may hold millions of labels. */
static kbundle_error *find_kernels(struct kb_amdgpu *code)
{
    if (code->metadata_notes &&
        ((code->payload->flags & KB_INSPECT_NAMES_ONLY) || find_descriptors(code)))
        return NULL;
    if (code->elf->header.e_type == ET_DYN && kb_elf_section_of_type(code->elf, SHT_SYMTAB)) {
        KB_TRY(read_symbol_table(code, SHT_SYMTAB));
        find_descriptors(code);
    }
    if (!code->metadata_notes)
        add_kernels_from_symbols(code);
    return NULL;
}

static kbundle_error *read_contents(struct kb_amdgpu *code)
{
    kbundle_payload *payload = code->payload;
    KB_TRY(read_symbol_table(code, code->elf->header.e_type == ET_DYN ? SHT_DYNSYM : SHT_SYMTAB));
    const struct kb_elf_symbol *linkable = code->symbols;
    size_t linkable_count = code->symbol_count;
    if (payload->code_object_version)
        KB_TRY(read_all_notes(code));
    KB_TRY(find_kernels(code));
    /* The check comes first, because adding a kernel takes its entry apart. */
    if (payload->code_object_version && (payload->flags & KB_INSPECT_FAULTS))
        KB_TRY(kb_amdgpu_check(code));
    for (size_t i = 0; i < code->entries.count; i++)
        add_kernel(code, &code->entries.items[i]);
    payload->names_are_known = code->metadata_notes || code->symbol_count;
    KB_TRY(kb_add_elf_ingredients(payload, code->elf));
    return add_symbols(code, linkable, linkable_count);
}

static const char *triple_of(const struct kb_elf *elf)
{
    switch (elf->header.e_ident[EI_OSABI]) {
    case OSABI_HSA:
        return "amdgcn-amd-amdhsa";
    case OSABI_PAL:
        return "amdgcn-amd-amdpal";
    case OSABI_MESA:
        return "amdgcn-amd-mesa3d";
    default:
        return "amdgcn-unknown-unknown";
    }
}

static unsigned version_of(const unsigned char ident[EI_NIDENT])
{
    return ident[EI_OSABI] == OSABI_HSA ? ident[EI_ABIVERSION] + 2U : 0;
}

unsigned kb_code_object_version(const struct kb_head *head)
{
    return kb_is_device_elf(head) ? version_of((const unsigned char *)head->bytes) : 0;
}

kbundle_error *kb_read_amdgpu(kbundle_payload *payload, struct kb_range range)
{
    KB_ELF(elf);
    struct kb_amdgpu code = {.payload = payload, .elf = &elf};
    KB_TRY(kb_elf_code_open(&elf, range, payload));
    const GElf_Ehdr *header = &elf.header;
    if (!kb_elf_is_64_lsb(&elf)) {
        payload->target = "r600";
        payload->triple = kb_triple_of_target(payload->target);
        return NULL;
    }
    payload->code_object_version = version_of(header->e_ident);
    if (payload->code_object_version)
        kb_put_unsigned(payload->details, "code_object_version", payload->code_object_version);
    payload->is_unlinked = header->e_type == ET_REL;
    payload->triple = triple_of(&elf);
    kb_put_boolean(payload->details, "relocatable", payload->is_unlinked);
    kb_put_unsigned(payload->details, "e_flags", header->e_flags);
    read_flags(&code);
    if (!code.target.amd || !(payload->flags & KB_INSPECT_LABEL_ONLY))
        KB_TRY(read_contents(&code));

    /* Each LLVM release adds processors; the metadata names those that are not known here. */
    if (code.target.amd)
        payload->target = kb_target_text(&payload->arena, &code.target);
    else
        payload->target = code.noted_target ? code.noted_target : "amdgcn";
    return kb_arena_check(&elf.arena);
}
