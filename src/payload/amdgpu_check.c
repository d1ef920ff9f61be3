/*
 * The hardware launches a kernel by its descriptor, and the runtime prepares the launch by the
 * metadata, so the two must agree. Only checks that hold for all compiler output are here: a
 * descriptor may reserve more registers than the kernel uses, gfx10 ignores its SGPR field, and the
 * arguments need not fill their segment.
 *
 * From V3 on, a descriptor is the 64 bytes at NAME.kd. In V2 it is the 256 bytes at NAME.
 */
#include "payload/amdgpu.h"

enum {
    DESCRIPTOR_SIZE = 64,
    CODE_ALIGNMENT = 256,
};

/* A weak kernel may have an entry from each input of the link, of which one has to agree. */
struct kb_kernel_verdict {
    bool is_described;
    enum kbundle_severity severity; /* 0 if all is well */
    const char *problem;
};

/* A kernel's entry in the metadata, and the bytes of its descriptor. */
struct check {
    const struct kb_amdgpu *code;
    const kbundle_value *entry;
    const char *name;
    const struct kb_elf_symbol *symbol;
    uint8_t bytes[KB_V2_KERNEL_HEADER_SIZE];
    struct kb_kernel_verdict verdict;
};

/* A kernel gets one finding: its first error, or else its first warning. */
KB_PRINTF(3, 4)
static void complain(struct check *check, enum kbundle_severity severity, const char *format, ...)
{
    if (severity <= check->verdict.severity)
        return;
    struct kb_arena *arena = &check->code->payload->arena;
    va_list arguments;
    va_start(arguments, format);
    const char *problem = kb_vsprintf(arena, format, arguments);
    va_end(arguments);
    check->verdict.severity = severity;
    check->verdict.problem =
        kb_sprintf(arena, "kernel '%s': %s", check->name, problem ? problem : "");
}

static uint64_t field(const struct check *check, size_t offset, size_t size)
{
    return kb_load_le(check->bytes + offset, size);
}

static void expect_equal(struct check *check, enum kbundle_severity severity, const char *key,
                         uint64_t found)
{
    const kbundle_value *stated = kbundle_value_get(check->entry, key);
    if (stated && kbundle_value_unsigned(stated) != found)
        complain(check, severity,
                 "%s is %" PRIu64 " in the metadata, but %" PRIu64 " in the descriptor", key,
                 kbundle_value_unsigned(stated), found);
}

static void expect_room(struct check *check, const char *key, uint64_t reserved)
{
    uint64_t used = kb_get_unsigned(check->entry, key);
    if (used > reserved)
        complain(check, KBUNDLE_SEVERITY_ERROR,
                 "%s is %" PRIu64 " in the metadata, but the descriptor reserves %" PRIu64, key,
                 used, reserved);
}

static void check_arguments(struct check *check)
{
    uint64_t end = 0, room = kb_get_unsigned(check->entry, "kernarg_segment_size");
    size_t index = 0;
    KB_EACH_CHILD (argument, kbundle_value_get(check->entry, "args")) {
        uint64_t offset = kb_get_unsigned(argument, "offset");
        uint64_t size = kb_get_unsigned(argument, "size");
        if (offset < end || !kb_fits(offset, size, room)) {
            complain(check, KBUNDLE_SEVERITY_ERROR, "argument %zu %s", index,
                     offset < end ? "starts before the one ahead of it ends"
                                  : "ends beyond kernarg_segment_size");
            return;
        }
        end = offset + size;
        index++;
    }
}

static void check_registers(struct check *check, bool is_wave32)
{
    /* How a later processor counts its registers is not known. */
    if (!check->code->target.amd)
        return;
    const char *processor = check->code->target.processor;
    const char *number = processor + strlen("gfx");
    bool counts_agprs_too = kb_equal(number, "90a") || kb_after(number, "94") ||
                            kb_after(number, "95") || kb_equal(number, "9-4-generic");
    uint64_t block = kb_after(number, "125") ? 16 : counts_agprs_too || is_wave32 ? 8 : 4;
    uint64_t resources = field(check, 48, 4);
    expect_room(check, "vgpr_count", ((resources & 63) + 1) * block);
    if (*number != '1')
        expect_room(check, "sgpr_count", ((resources >> 6 & 15) + 1) * 8);
}

/* The descriptor holds the distance to the code, but only once the linker has filled it in. */
static void check_entry_point(struct check *check)
{
    const struct kb_amdgpu *code = check->code;
    size_t function = kb_map_find(&code->symbols_by_name, check->name);
    uint64_t address = check->symbol->value + field(check, 16, 8);
    if (code->elf->header.e_type != ET_DYN)
        return;
    if (function != KB_MISSING && code->symbols[function].value != address)
        complain(check, KBUNDLE_SEVERITY_ERROR,
                 "the descriptor does not lead to the kernel's code");
    else if (address % CODE_ALIGNMENT)
        complain(check, KBUNDLE_SEVERITY_ERROR, "the code is not aligned to 256 bytes");
}

static void check_descriptor(struct check *check)
{
    uint64_t scratch = field(check, 4, 4), properties = field(check, 56, 2);
    bool is_wave32 = properties >> 10 & 1, has_dynamic_stack = properties >> 11 & 1;
    expect_equal(check, KBUNDLE_SEVERITY_ERROR, "group_segment_fixed_size", field(check, 0, 4));
    expect_equal(check, KBUNDLE_SEVERITY_ERROR, "private_segment_fixed_size", scratch);
    if (field(check, 8, 4)) /* 0 is "not stated" */
        expect_equal(check, KBUNDLE_SEVERITY_ERROR, "kernarg_segment_size", field(check, 8, 4));
    expect_equal(check, KBUNDLE_SEVERITY_ERROR, "wavefront_size", is_wave32 ? 32 : 64);
    if (check->code->payload->code_object_version >= 5)
        expect_equal(check, KBUNDLE_SEVERITY_ERROR, "uses_dynamic_stack", has_dynamic_stack);
    check_registers(check, is_wave32);
    check_entry_point(check);

    expect_equal(check, KBUNDLE_SEVERITY_WARNING, "workgroup_processor_mode",
                 field(check, 48, 4) >> 29 & 1);
    bool needs_scratch =
        scratch || has_dynamic_stack || kb_get_unsigned(check->entry, "uses_dynamic_stack");
    if (needs_scratch != (field(check, 52, 4) & 1))
        complain(check, KBUNDLE_SEVERITY_WARNING, "the descriptor %s",
                 needs_scratch ? "does not enable the scratch memory that the kernel uses"
                               : "enables scratch memory that the kernel does not use");
    if (field(check, 12, 4) | field(check, 24, 8) | field(check, 32, 8) | field(check, 40, 4) |
        field(check, 60, 4))
        complain(check, KBUNDLE_SEVERITY_WARNING, "reserved bytes of the descriptor are not zero");
}

static void check_v2_descriptor(struct check *check)
{
    static const struct {
        const char *key;
        uint8_t offset, size;
    } fields[] = {
        {"private_segment_fixed_size", 60, 4},
        {"group_segment_fixed_size", 64, 4},
        {"kernarg_segment_size", 72, 8},
        {"sgpr_count", 84, 2},
        {"vgpr_count", 86, 2},
    };
    for (size_t i = 0; i < KB_COUNT(fields); i++)
        expect_equal(check, KBUNDLE_SEVERITY_ERROR, fields[i].key,
                     field(check, fields[i].offset, fields[i].size));
    expect_equal(check, KBUNDLE_SEVERITY_ERROR, "wavefront_size",
                 UINT64_C(1) << (field(check, 103, 1) & 63));
}

static kbundle_error *check_entry(struct kb_amdgpu *code, struct check *check, bool is_v2)
{
    const struct kb_elf_symbol *symbol = check->symbol;
    const struct kb_section *section = &code->elf->sections[symbol->section];
    uint64_t start = symbol->value - section->header.sh_addr;
    size_t size = is_v2 ? KB_V2_KERNEL_HEADER_SIZE : DESCRIPTOR_SIZE;
    bool has_shape = is_v2 ? symbol->type == KB_SYMBOL_V2_KERNEL
                           : symbol->type == STT_OBJECT && symbol->size == size;
    if (!has_shape || symbol->value % DESCRIPTOR_SIZE ||
        !kb_fits(start, size, section->bytes.size)) {
        complain(check, KBUNDLE_SEVERITY_ERROR,
                 "the symbol '%s' has the wrong type, size or place for a descriptor",
                 symbol->name);
        return NULL;
    }
    kb_seek(&code->descriptors, section->header.sh_offset + start);
    kb_read(&code->descriptors, check->bytes, size);
    KB_TRY(kb_cursor_check(&code->descriptors, "a kernel descriptor"));
    (is_v2 ? check_v2_descriptor : check_descriptor)(check);
    check_arguments(check);
    return NULL;
}

kbundle_error *kb_amdgpu_check_kernel(struct kb_amdgpu *code, const kbundle_value *entry)
{
    /* A stripped file gets one finding for that, rather than one for each kernel. */
    if (code->symbol_count == 0)
        return NULL;
    if (!code->verdicts) {
        code->verdicts = KB_NEW(&code->elf->arena, struct kb_kernel_verdict, code->symbol_count);
        kb_cursor_init(&code->descriptors, code->elf->range);
    }
    if (!code->verdicts)
        return kb_arena_error(&code->elf->arena);
    struct check check = {code, entry, kb_get_string(entry, "name"), .verdict.is_described = true};
    bool is_v2 = code->payload->code_object_version == 2;
    const char *symbol = is_v2 ? check.name : kb_get_string(entry, "symbol");
    size_t index = kb_map_find(&code->symbols_by_name, symbol);
    if (index == KB_MISSING) {
        kb_add_fault(code->payload, KB_RULE_KERNEL_DESCRIPTOR, KBUNDLE_SEVERITY_ERROR,
                     "kernel '%s' is in the metadata, but has no descriptor", check.name);
        return NULL;
    }
    check.symbol = &code->symbols[index];
    if (!is_v2 && !kb_equal(kb_after(symbol, check.name), ".kd"))
        complain(&check, KBUNDLE_SEVERITY_ERROR, "the metadata names '%s' as its descriptor",
                 symbol);
    KB_TRY(check_entry(code, &check, is_v2));
    struct kb_kernel_verdict *best = &code->verdicts[index];
    if (!best->is_described || check.verdict.severity < best->severity)
        *best = check.verdict;
    return NULL;
}

static bool has_note_segment(const struct kb_elf *elf)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        if (elf->segments[i].p_type == PT_NOTE)
            return true;
    }
    return false;
}

/* AMD's runtime reads a code object by its sections, and fails without .symtab and .strtab. */
static void check_stripping(const struct kb_amdgpu *code)
{
    const struct kb_elf *elf = code->elf;
    const char *lost = elf->section_count == 0                        ? "section table"
                       : !kb_elf_section_of_type(elf, SHT_SYMTAB)     ? "symbol table"
                       : !code->has_metadata && has_note_segment(elf) ? "metadata note"
                                                                      : NULL;
    if (lost)
        kb_add_fault(code->payload, KB_RULE_STRIPPED, KBUNDLE_SEVERITY_ERROR,
                     "the code object has lost its %s", lost);
    else if (!code->has_metadata && code->payload->kernel_names.count)
        kb_add_fault(code->payload, KB_RULE_STRIPPED, KBUNDLE_SEVERITY_WARNING,
                     "the kernels have no metadata, so HIP and OpenCL cannot launch them");
}

void kb_amdgpu_conclude_checks(const struct kb_amdgpu *code)
{
    check_stripping(code);
    for (size_t i = 0; code->has_metadata && i < code->symbol_count; i++) {
        const struct kb_elf_symbol *symbol = &code->symbols[i];
        struct kb_kernel_verdict verdict = {0};
        if (code->verdicts)
            verdict = code->verdicts[i];
        if (verdict.problem)
            kb_add_fault(code->payload, KB_RULE_KERNEL_DESCRIPTOR, verdict.severity, "%s",
                         verdict.problem);
        else if (!verdict.is_described &&
                 (kb_is_kernel_descriptor(symbol) || symbol->type == KB_SYMBOL_V2_KERNEL))
            kb_add_fault(code->payload, KB_RULE_KERNEL_DESCRIPTOR, KBUNDLE_SEVERITY_ERROR,
                         "the descriptor '%s' is not in the metadata", symbol->name);
    }
}
