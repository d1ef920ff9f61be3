#include "payload/elf_code.h"

/* A cubin keeps the kind of a variable's memory in its symbol's st_other. */
enum {
    CUBIN_MEMORY_MASK = 0xe0,
    CUBIN_SHARED_MEMORY = 0x40,
};

static bool is_debug(const char *name)
{
    return strstr(name, "debug_") || kb_after(name, ".nv_debug");
}

static enum kb_purpose purpose_of(const struct kb_section *section)
{
    uint32_t type = section->header.sh_type;
    if (is_debug(section->name))
        return KB_DEBUG;
    if ((section->header.sh_flags & SHF_EXECINSTR) || strstr(section->name, ".text.") ||
        kb_equal(section->name, ".ocl.obj") || kb_equal(section->name, ".ocl.ir"))
        return KB_CODE;
    if (type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB || type == SHT_HASH ||
        type == SHT_GNU_HASH || type == SHT_SYMTAB_SHNDX)
        return KB_SYMBOLS;
    if ((section->header.sh_flags & SHF_ALLOC) && type == SHT_PROGBITS)
        return KB_DATA;
    return KB_METADATA;
}

/* The compiler and the linker each sign .comment with a string. The compiler is the producer. */
static kbundle_error *read_producer(const struct kb_elf *elf, kbundle_payload *payload)
{
    const struct kb_section *comment = kb_elf_section(elf, ".comment");
    if (!comment || comment->bytes.size > 64 * KB_KIB)
        return NULL;
    char *text;
    KB_TRY(kb_range_load(comment->bytes, &payload->arena, &text));
    for (const char *at = text; at < text + comment->bytes.size; at += strlen(at) + 1) {
        if (*at && !kb_after(at, "Linker:")) {
            kb_put_string(payload->details, "producer", at);
            break;
        }
    }
    return NULL;
}

kbundle_error *kb_elf_code_open(struct kb_elf *elf, struct kb_range range, kbundle_payload *payload)
{
    KB_TRY(kb_elf_open(elf, range));
    for (size_t i = 0; i < elf->segment_count; i++) {
        struct kb_range bytes;
        if (elf->segments[i].p_filesz)
            KB_TRY(kb_slice(range, elf->segments[i].p_offset, elf->segments[i].p_filesz,
                            elf->header.e_phoff + i * sizeof(Elf64_Phdr), "a segment", &bytes));
    }
    /* Cubins have sections that share bytes, which must count once. */
    struct kb_map offsets = {0};
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct kb_range *bytes = &elf->sections[i].bytes;
        if (bytes->size &&
            kb_map_intern(&elf->arena, &offsets, &bytes->offset, sizeof bytes->offset, i) == i)
            payload->bytes_for[purpose_of(&elf->sections[i])] += bytes->size;
    }
    kb_put_boolean(payload->details, "debug_info",
                   kb_elf_section(elf, ".debug_info") || kb_elf_section(elf, ".debug_line"));
    if (elf->header.e_machine == EM_CUDA && payload->bytes_for[KB_CODE] &&
        !kb_elf_section_of_type(elf, SHT_SYMTAB))
        kb_add_fault(payload, KB_RULE_STRIPPED, KBUNDLE_SEVERITY_ERROR,
                     "the cubin has lost its symbol table");
    KB_TRY(kb_arena_check(&elf->arena));
    return read_producer(elf, payload);
}

void kb_elf_code_put_extent(const struct kb_elf *elf, const struct kb_elf_symbol *function,
                            uint64_t header_size, kbundle_value *kernel)
{
    const struct kb_section *section = &elf->sections[function->section];
    uint64_t start = function->value - section->header.sh_addr;
    if (function->size < header_size || !kb_fits(start, function->size, section->bytes.size))
        return;
    kb_put_unsigned(kernel, "code_size", function->size - header_size);
    kb_put_unsigned(kernel, "code_offset", section->header.sh_offset + start + header_size);
}

void kb_elf_code_add_symbol(kbundle_payload *payload, const struct kb_elf_symbol *symbol)
{
    if (symbol->binding == STB_LOCAL ||
        (symbol->binding != STB_WEAK && kb_set_has(&payload->kernel_names, symbol->name)))
        return;
    unsigned flags = symbol->is_defined ? KBUNDLE_SYMBOL_DEFINED : 0;
    if (symbol->binding == STB_WEAK)
        flags |= KBUNDLE_SYMBOL_WEAK;
    if (symbol->type == STT_FUNC)
        flags |= KBUNDLE_SYMBOL_FUNCTION;
    if (ELF64_ST_VISIBILITY(symbol->other) == STV_HIDDEN)
        flags |= KBUNDLE_SYMBOL_HIDDEN;
    /* The launch gives an `extern __shared__` array its memory. */
    if (payload->format == KBUNDLE_FORMAT_CUBIN && !symbol->is_defined &&
        (symbol->other & CUBIN_MEMORY_MASK) == CUBIN_SHARED_MEMORY)
        flags |= KBUNDLE_SYMBOL_BUILTIN;
    kb_add_symbol(payload, kb_copy_string(&payload->arena, symbol->name), flags);
}
