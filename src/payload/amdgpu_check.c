/*
 * The hardware launches a kernel by its descriptor, and the runtime prepares the launch by the
 * metadata, so the two must agree. Only checks that hold for all compiler output are here: a
 * descriptor may reserve more registers than the kernel uses, gfx10 ignores its SGPR field, and the
 * arguments need not fill their segment.
 *
 * An error must mean that the kernel cannot run. A compiler's metadata is exact, so there a
 * difference is damage. Hand-written metadata is often careless, in kernels that AMD ships and
 * runs, so there a difference is a warning.
 *
 * From V3 on, a descriptor is the 64 bytes at NAME.kd. In V2 it is the 256 bytes at NAME.
 */
#include "bytes/cursor.h"
#include "payload/amdgpu.h"

enum {
    CODE_ALIGNMENT = 256,
};

#define ADVICE_ON_METADATA "Describe each kernel in an .amdgpu_metadata block of its assembly."

/* A kernel's entry in the metadata, and the bytes of its descriptor. */
struct check {
    const struct kb_amdgpu *code;
    const kbundle_value *entry;
    const struct kb_elf_symbol *symbol;
    uint8_t bytes[KB_V2_KERNEL_HEADER_SIZE];
    enum kbundle_severity of_difference;
    struct kb_fault fault; /* its severity is 0 if all is well */
};

/* A compiler signs the section .comment, and an assembler does not. A file that was linked from
 * several objects may have both kinds of code. */
static bool is_compiled(const struct kb_amdgpu *code)
{
    return kbundle_value_get(code->payload->details, "producer") && code->metadata_notes <= 1;
}

/* A kernel gets one finding: its first error, or else its first warning. */
KB_PRINTF(3, 4)
static void complain(struct check *check, enum kbundle_severity severity, const char *format, ...)
{
    if (severity <= check->fault.severity)
        return;
    va_list arguments;
    va_start(arguments, format);
    check->fault.message = kb_vsprintf(&check->code->payload->arena, format, arguments);
    va_end(arguments);
    check->fault.severity = severity;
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

/* The runtime allocates what the metadata asks for, so more than the code needs does no harm. */
static void expect_memory(struct check *check, const char *key, uint64_t needed)
{
    uint64_t stated = kb_get_unsigned(check->entry, key);
    if (stated != needed)
        expect_equal(check, stated < needed ? check->of_difference : KBUNDLE_SEVERITY_WARNING, key,
                     needed);
}

static void expect_room(struct check *check, const char *key, uint64_t reserved)
{
    uint64_t used = kb_get_unsigned(check->entry, key);
    if (used > reserved)
        complain(check, check->of_difference,
                 "%s is %" PRIu64 " in the metadata, but the descriptor reserves %" PRIu64, key,
                 used, reserved);
}

static void check_arguments(struct check *check)
{
    const kbundle_value *stated = kbundle_value_get(check->entry, "kernarg_segment_size");
    uint64_t end = 0, room = stated ? kbundle_value_unsigned(stated) : UINT64_MAX;
    size_t index = 0;
    KB_EACH_CHILD (argument, kbundle_value_get(check->entry, "args")) {
        uint64_t offset = kb_get_unsigned(argument, "offset");
        uint64_t size = kb_get_unsigned(argument, "size");
        if (offset < end || !kb_fits(offset, size, room)) {
            complain(check, check->of_difference, "argument %zu %s", index,
                     offset < end ? "starts before the one ahead of it ends"
                                  : "ends beyond kernarg_segment_size");
            return;
        }
        end = offset + size;
        index++;
    }
}

static bool is_gfx125(const struct check *check)
{
    const char *processor = check->code->target.processor;
    return kb_after(processor, "gfx125") || kb_after(processor, "gfx12-5");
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
    uint64_t block = is_gfx125(check) ? 16 : counts_agprs_too || is_wave32 ? 8 : 4;
    uint64_t resources = field(check, 48, 4);
    expect_room(check, "vgpr_count", ((resources & 63) + 1) * block);
    if (*number != '1')
        expect_room(check, "sgpr_count", ((resources >> 6 & 15) + 1) * 8);
}

/* The descriptor holds the distance to the code, but only once the linker has filled it in. */
static void check_entry_point(struct check *check)
{
    const struct kb_amdgpu *code = check->code;
    const struct kb_elf_symbol *function = kb_amdgpu_function(code, check->symbol);
    uint64_t address = check->symbol->value + field(check, 16, 8);
    if (code->elf->header.e_type != ET_DYN)
        return;
    if (function && function->value != address)
        complain(check, KBUNDLE_SEVERITY_ERROR,
                 "the descriptor does not lead to the kernel's code");
    else if (address % CODE_ALIGNMENT)
        complain(check, KBUNDLE_SEVERITY_ERROR, "the code is not aligned to 256 bytes");
}

static void check_descriptor(struct check *check)
{
    uint64_t scratch = field(check, 4, 4), properties = field(check, 56, 2);
    bool is_wave32 = properties >> 10 & 1, has_dynamic_stack = properties >> 11 & 1;
    expect_memory(check, "group_segment_fixed_size", field(check, 0, 4));
    expect_memory(check, "private_segment_fixed_size", scratch);
    if (field(check, 8, 4)) /* 0 is "not stated" */
        expect_memory(check, "kernarg_segment_size", field(check, 8, 4));
    expect_equal(check, check->of_difference, "wavefront_size", is_wave32 ? 32 : 64);
    if (check->code->payload->code_object_version >= 5)
        expect_equal(check, check->of_difference, "uses_dynamic_stack", has_dynamic_stack);
    check_registers(check, is_wave32);
    check_entry_point(check);

    /* gfx125x has no such mode, although compilers state one. */
    if (!is_gfx125(check))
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
    expect_memory(check, "private_segment_fixed_size", field(check, 60, 4));
    expect_memory(check, "group_segment_fixed_size", field(check, 64, 4));
    expect_memory(check, "kernarg_segment_size", field(check, 72, 8));
    expect_equal(check, check->of_difference, "sgpr_count", field(check, 84, 2));
    expect_equal(check, check->of_difference, "vgpr_count", field(check, 86, 2));
    expect_equal(check, check->of_difference, "wavefront_size",
                 UINT64_C(1) << (field(check, 103, 1) & 63));
}

static kbundle_error *check_entry(struct check *check, struct kb_cursor *cursor)
{
    const struct kb_amdgpu *code = check->code;
    bool is_v2 = code->payload->code_object_version == 2;
    const struct kb_elf_symbol *symbol = check->symbol;
    const struct kb_section *section = &code->elf->sections[symbol->section];
    uint64_t start = symbol->value - section->header.sh_addr;
    size_t size = is_v2 ? KB_V2_KERNEL_HEADER_SIZE : KB_DESCRIPTOR_SIZE;
    bool has_shape = is_v2 ? symbol->type == KB_SYMBOL_V2_KERNEL
                           : kb_is_kernel_descriptor(symbol) && symbol->size == size;
    if (!has_shape || symbol->value % KB_DESCRIPTOR_SIZE ||
        !kb_fits(start, size, section->bytes.size)) {
        complain(check, KBUNDLE_SEVERITY_ERROR,
                 "the symbol '%s' has the wrong name, type, size or address for a descriptor",
                 symbol->name);
        return NULL;
    }
    kb_seek(cursor, section->header.sh_offset + start);
    kb_read(cursor, check->bytes, size);
    KB_TRY(kb_cursor_check(cursor, "a kernel descriptor"));
    if (!is_v2 && symbol->binding == STB_LOCAL && code->elf->header.e_type == ET_DYN) {
        complain(check, KBUNDLE_SEVERITY_ERROR,
                 "the descriptor is a local symbol, which the runtime does not load");
        check->fault.advice = "Give the kernel .globl, and do not hide it when linking.";
        return NULL;
    }
    /* Assembly may call a kernel what it likes, but a compiler names both after the function. */
    if (!is_v2 && is_compiled(code) &&
        !kb_equal(kb_after(symbol->name, check->fault.kernel), ".kd"))
        complain(check, KBUNDLE_SEVERITY_ERROR, "the metadata names '%s' as its descriptor",
                 symbol->name);
    (is_v2 ? check_v2_descriptor : check_descriptor)(check);
    check_arguments(check);
    return NULL;
}

/* A weak kernel has an entry from each input of the link, and only one of them has to agree. So
 * `mildest` keeps, for each symbol, the fault of its best entry. */
static kbundle_error *check_entries(const struct kb_amdgpu *code, struct kb_fault *mildest)
{
    enum kbundle_severity severity =
        is_compiled(code) ? KBUNDLE_SEVERITY_ERROR : KBUNDLE_SEVERITY_WARNING;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, code->elf->range);
    for (size_t i = 0; i < code->entries.count; i++) {
        const struct kb_amdgpu_entry *entry = &code->entries.items[i];
        struct check check = {
            code,
            entry->fields,
            entry->descriptor,
            .of_difference = severity,
            .fault = {KB_RULE_KERNEL_DESCRIPTOR, .kernel = entry->name},
        };
        if (!check.symbol) {
            kb_add_fault(
                code->payload,
                (struct kb_fault){KB_RULE_KERNEL_DESCRIPTOR, .severity = KBUNDLE_SEVERITY_ERROR},
                "kernel '%s' is in the metadata, but has no descriptor", entry->name);
            continue;
        }
        KB_TRY(check_entry(&check, &cursor));
        struct kb_fault *best = &mildest[check.symbol - code->symbols];
        if (!best->kernel || check.fault.severity < best->severity)
            *best = check.fault;
    }
    return NULL;
}

/* Removing a note leaves its segment behind. Assembly may have other notes and no metadata, and so
 * may the output of the first compilers for V2. */
static bool has_lost_metadata(const struct kb_amdgpu *code)
{
    const struct kb_elf *elf = code->elf;
    bool has_segment = false;
    for (size_t i = 0; i < elf->segment_count; i++)
        has_segment |= elf->segments[i].p_type == PT_NOTE;
    bool must_have_had = is_compiled(code) && code->payload->code_object_version > 2;
    return has_segment && !code->metadata_notes &&
           (must_have_had || !kb_elf_section_of_type(elf, SHT_NOTE));
}

/* AMD's runtime reads a code object by its sections, and fails without .symtab and .strtab. */
static void check_stripping(const struct kb_amdgpu *code)
{
    const struct kb_elf *elf = code->elf;
    const char *lost = elf->section_count == 0                    ? "section table"
                       : !kb_elf_section_of_type(elf, SHT_SYMTAB) ? "symbol table"
                       : has_lost_metadata(code)                  ? "metadata note"
                                                                  : NULL;
    if (lost)
        kb_add_fault(code->payload,
                     (struct kb_fault){KB_RULE_STRIPPED, .severity = KBUNDLE_SEVERITY_ERROR},
                     "the code object has lost its %s", lost);
    else if (!code->metadata_notes && code->payload->kernel_names.count)
        kb_add_fault(code->payload,
                     (struct kb_fault){KB_RULE_STRIPPED, KBUNDLE_SEVERITY_WARNING,
                                       .advice = ADVICE_ON_METADATA},
                     "the kernels have no metadata, so HIP and OpenCL cannot launch them");
}

kbundle_error *kb_amdgpu_check(const struct kb_amdgpu *code)
{
    check_stripping(code);
    /* A file without symbols gets one finding for that, rather than one for each kernel. */
    if (!code->metadata_notes || code->symbol_count == 0)
        return NULL;
    struct kb_fault *faults = KB_NEW(&code->elf->arena, struct kb_fault, code->symbol_count);
    if (!faults)
        return kb_arena_error(&code->elf->arena);
    KB_TRY(check_entries(code, faults));
    for (size_t i = 0; i < code->symbol_count; i++) {
        if (faults[i].message)
            kb_add_fault(code->payload, faults[i], "%s", faults[i].message);
        else if (!faults[i].kernel && kb_is_launchable(&code->symbols[i]))
            kb_add_fault(code->payload,
                         (struct kb_fault){KB_RULE_KERNEL_DESCRIPTOR, KBUNDLE_SEVERITY_WARNING,
                                           .advice = ADVICE_ON_METADATA},
                         "the descriptor '%s' is not in the metadata", code->symbols[i].name);
    }
    return NULL;
}
