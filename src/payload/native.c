/*
 * Native code is any other machine code: what Intel's compilers make ahead of time, so that a SYCL
 * program need not compile SPIR-V when it starts, and the host code of OpenMP's offloading to a
 * CPU. Intel has four layouts:
 *
 *   zebin          e_machine 205, or a section of type ZEINFO; a section .text.NAME per kernel
 *   patch tokens   e_type 0xff04, e_machine 0; a section that lists the kernels
 *   CPU image      e_type 0xff04, e_machine 62; keeps its bitcode, in a section of type NULL
 *   several GPUs   a static archive of the first two, with members pad_N in between
 */
#include "bytes/cursor.h"
#include "model/target.h"
#include "object/archive.h"
#include "payload/elf_code.h"
#include "payload/extent.h"

enum {
    MACHINE_INTEL_GPU = 205,
    TYPE_OPENCL_PROGRAM = 0xff04,
    TYPE_FIRST_ZEBIN = 0xff11,
    TYPE_LAST_ZEBIN = 0xff13,
};

#define SECTION_SPIRV 0xff000009U
/* Intel's compiler stores the symbol table as a kernel of this name. */
#define SYMBOL_TABLE_KERNEL "Intel_Symbol_Table_Void_Program"

bool kb_is_intel_elf(const struct kb_head *head)
{
    uint64_t type = kb_load_le(head->bytes + offsetof(Elf64_Ehdr, e_type), 2);
    uint64_t machine = kb_load_le(head->bytes + offsetof(Elf64_Ehdr, e_machine), 2);
    return KB_HEAD_IS(head, KB_ELF_MAGIC) && head->bytes[EI_DATA] == ELFDATA2LSB &&
           (machine == MACHINE_INTEL_GPU || type == TYPE_OPENCL_PROGRAM ||
            (type >= TYPE_FIRST_ZEBIN && type <= TYPE_LAST_ZEBIN));
}

static void copy_names(kbundle_payload *payload, const kbundle_payload *inner)
{
    KB_EACH_CHILD (kernel, inner->kernels)
        kb_add_kernel(payload, kb_copy_string(&payload->arena, kb_get_string(kernel, "name")));
    for (size_t i = 0; i < inner->symbols.count; i++) {
        const struct kbundle_symbol *symbol = &inner->symbols.items[i];
        if (symbol->flags & KBUNDLE_SYMBOL_DEFINED)
            kb_add_symbol(payload, kb_copy_string(&payload->arena, symbol->name), symbol->flags);
    }
    payload->names_are_known |= inner->names_are_known;
}

/* Takes the names from the portable code that the image was built from. */
static kbundle_error *read_source_section(kbundle_payload *payload,
                                          const struct kb_section *section)
{
    enum kbundle_format format = KBUNDLE_FORMAT_UNKNOWN;
    if (section)
        KB_TRY(kb_payload_identify(section->bytes, &format));
    if (format != KBUNDLE_FORMAT_SPIRV && format != KBUNDLE_FORMAT_BITCODE)
        return NULL;
    KB_PAYLOAD(inner);
    KB_TRY(kb_payload_read(section->bytes, 0, &inner));
    copy_names(payload, inner);
    return NULL;
}

static void read_zebin(kbundle_payload *payload, const struct kb_elf *elf)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        const char *name = kb_after(elf->sections[i].name, ".text.");
        if (name && !kb_equal(name, SYMBOL_TABLE_KERNEL))
            kb_put_unsigned(kb_add_kernel(payload, kb_copy_string(&payload->arena, name)),
                            "code_size", elf->sections[i].bytes.size);
    }
}

/* After a header and a list of tokens, each kernel has a header with the sizes of its name, its
 * tokens and its four heaps, and then those. */
static kbundle_error *read_patch_tokens(kbundle_payload *payload, const struct kb_section *section)
{
    if (!section)
        return NULL;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->bytes);
    kb_skip(&cursor, 16);
    uint32_t count = kb_u32(&cursor);
    kb_skip(&cursor, 4);
    kb_skip(&cursor, kb_u32(&cursor));
    for (; count && !cursor.failed; count--) {
        kb_skip(&cursor, 12);
        uint64_t name_size = kb_u32(&cursor), rest = 0;
        for (size_t i = 0; i < 5; i++)
            rest += kb_u32(&cursor);
        uint32_t code_size = kb_u32(&cursor);
        const char *name = kb_read_text(&cursor, &payload->arena, name_size);
        kb_skip(&cursor, rest);
        if (!kb_equal(name, SYMBOL_TABLE_KERNEL))
            kb_put_unsigned(kb_add_kernel(payload, name), "code_size", code_size);
    }
    return kb_cursor_check(&cursor, "the list of kernels");
}

static kbundle_error *read_host_code(kbundle_payload *payload, struct kb_elf *elf)
{
    payload->is_host_code = true;
    payload->is_unlinked = elf->header.e_type == ET_REL;
    if (elf->header.e_machine == EM_X86_64 || elf->header.e_machine == EM_AARCH64)
        payload->target = elf->header.e_machine == EM_X86_64 ? "x86_64" : "aarch64";
    if (!kb_elf_is_64_lsb(elf))
        return NULL;
    struct kb_elf_symbol *symbols;
    size_t count;
    uint32_t table = elf->header.e_type == ET_REL ? SHT_SYMTAB : SHT_DYNSYM;
    KB_TRY(kb_elf_symbols(elf, kb_elf_section_of_type(elf, table), &symbols, &count));
    for (size_t i = 0; i < count; i++)
        kb_elf_code_add_symbol(payload, &symbols[i]);
    return NULL;
}

static void set_intel_target(kbundle_payload *payload, const char *target, const char *layout)
{
    payload->target = target;
    payload->triple = kb_triple_of_target(target);
    kb_put_string(payload->details, "layout", layout);
}

kbundle_error *kb_read_native_elf(kbundle_payload *payload, struct kb_range range)
{
    struct kb_head head;
    KB_TRY(kb_range_head(range, &head));
    KB_ELF(elf);
    KB_TRY(kb_elf_code_open(&elf, range, payload));
    if (!kb_is_intel_elf(&head))
        return read_host_code(payload, &elf);
    if (elf.header.e_type == TYPE_OPENCL_PROGRAM && elf.header.e_machine != EM_NONE) {
        set_intel_target(payload, "spir64_x86_64", "intel-cpu");
        return read_source_section(payload, kb_elf_section(&elf, ".ocl.ir"));
    }
    bool is_zebin = elf.header.e_type != TYPE_OPENCL_PROGRAM;
    set_intel_target(payload, "spir64_gen", is_zebin ? "zebin" : "patch-tokens");
    if (is_zebin)
        read_zebin(payload, &elf);
    else
        KB_TRY(read_patch_tokens(payload, kb_elf_section_of_type(&elf, KB_SECTION_PATCH_TOKENS)));
    return read_source_section(payload, kb_elf_section_of_type(&elf, SECTION_SPIRV));
}

kbundle_error *kb_next_intel_member(struct kb_archive *archive, struct kb_member *member,
                                    bool *is_intel)
{
    do {
        KB_TRY(kb_archive_next(archive, member));
    } while (kb_after(member->name, "pad_") || kb_equal(member->name, "generic_ir"));
    struct kb_head head;
    KB_TRY(kb_range_head(member->bytes, &head));
    *is_intel = member->name && kb_is_intel_elf(&head);
    return NULL;
}

kbundle_error *kb_is_intel_archive(struct kb_range range, bool *is_intel)
{
    KB_ARCHIVE(archive);
    struct kb_member member;
    *is_intel = false;
    KB_TRY(kb_archive_open(&archive, range));
    return kb_forgive_input(kb_next_intel_member(&archive, &member, is_intel), NULL);
}

/* An archive ends where no member's header follows. */
kbundle_error *kb_measure_intel_archive(struct kb_range rest, struct kb_extent *extent)
{
    KB_ARCHIVE(archive);
    KB_TRY(kb_archive_open(&archive, rest));
    struct kb_member member;
    bool has_ended = false, is_intel = true;
    while (!has_ended && is_intel) {
        KB_TRY(kb_forgive_input(kb_next_intel_member(&archive, &member, &is_intel), &has_ended));
        has_ended |= !member.name;
    }
    extent->reach = archive.position;
    extent->size = has_ended ? kb_min(archive.position, rest.size) : 0;
    return NULL;
}

kbundle_error *kb_read_intel_archive(kbundle_payload *payload, struct kb_range range)
{
    set_intel_target(payload, "spir64_gen", "intel-archive");
    kbundle_value *devices = kb_put_list(payload->details, "devices");
    KB_ARCHIVE(archive);
    KB_TRY(kb_archive_open(&archive, range));
    for (;;) {
        struct kb_member member;
        bool is_intel;
        KB_TRY(kb_next_intel_member(&archive, &member, &is_intel));
        if (!member.name)
            return NULL;
        if (!is_intel)
            return kb_damaged(member.bytes, 0, "the member '%s' is no Intel GPU image",
                              member.name);
        KB_PAYLOAD(inner);
        KB_TRY(kb_payload_read(member.bytes, 0, &inner));
        copy_names(payload, inner);
        for (size_t i = 0; i < KB_PURPOSE_COUNT; i++)
            payload->bytes_for[i] += inner->bytes_for[i];
        kb_put_string(devices, NULL, kb_copy_string(&payload->arena, member.name));
    }
}
