#include "payload/elf_code.h"

#include "base/sorted.h"
#include "payload/extent.h"

/* A cubin keeps the kind of a variable's memory in its symbol's st_other. */
enum {
    CUBIN_MEMORY_MASK = 0xe0,
    CUBIN_SHARED_MEMORY = 0x40,
};

/* These types of a cubin's symbols are references to textures, surfaces and samplers. */
enum {
    CUBIN_FIRST_REFERENCE = 10,
    CUBIN_LAST_REFERENCE = 12,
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

/* Intel's older binaries, which name no machine, end in zeros up to a multiple of eight bytes. */
static kbundle_error *add_padding(struct kb_range rest, uint64_t *size)
{
    uint64_t padding = 0, count = kb_align(*size, sizeof padding) - *size;
    if (!kb_fits(*size, count, rest.size))
        return NULL;
    KB_TRY(kb_range_read(rest, *size, &padding, count));
    *size += padding ? 0 : count;
    return NULL;
}

/* A header that leads to no section is what a compiler keeps to start its output with. */
kbundle_error *kb_measure_elf_code(struct kb_range rest, struct kb_extent *extent)
{
    KB_ELF(elf);
    kbundle_error *error = kb_elf_open(&elf, rest);
    if (!error && elf.section_count > 1)
        error = kb_elf_end(&elf, &extent->size);
    if (extent->size && elf.header.e_machine == EM_NONE)
        error = add_padding(rest, &extent->size);
    extent->reach = elf.arena.total;
    return kb_forgive_input(error, NULL);
}

kbundle_error *kb_elf_code_open(struct kb_elf *elf, struct kb_range range, kbundle_payload *payload)
{
    uint64_t end = 0;
    KB_TRY(kb_elf_open(elf, range));
    KB_TRY(kb_elf_end(elf, &end));
    /* What a lost section table led to is not stray. */
    if (elf->section_count)
        KB_TRY(kb_check_end(payload, range, end));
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
        kb_add_fault(payload,
                     (struct kb_fault){KB_RULE_STRIPPED, .severity = KBUNDLE_SEVERITY_ERROR},
                     "the cubin has lost its symbol table");
    KB_TRY(kb_arena_check(&elf->arena));
    return read_producer(elf, payload);
}

static uint64_t offset_in_section(const struct kb_elf *elf, const struct kb_elf_symbol *symbol)
{
    return symbol->value - elf->sections[symbol->section].header.sh_addr;
}

static bool is_code_start(const struct kb_elf *elf, const struct kb_elf_symbol *symbol)
{
    const struct kb_section *section = &elf->sections[symbol->section];
    return (section->header.sh_flags & SHF_EXECINSTR) && symbol->type != STT_SECTION &&
           (symbol->type != STT_NOTYPE || symbol->binding != STB_LOCAL) &&
           offset_in_section(elf, symbol) < section->bytes.size;
}

void kb_elf_code_complete_sizes(kbundle_payload *payload, struct kb_elf *elf,
                                struct kb_elf_symbol *symbols, size_t count)
{
    struct start {
        uint64_t offset; /* in the file */
        struct kb_elf_symbol *symbol;
    };
    KB_VECTOR(struct start) starts = {0};
    bool lacks_size = false;
    for (size_t i = 0; i < count; i++)
        lacks_size |= symbols[i].size == 0 && is_code_start(elf, &symbols[i]);
    for (size_t i = 0; lacks_size && i < count; i++) {
        uint64_t section_start = elf->sections[symbols[i].section].header.sh_offset;
        if (is_code_start(elf, &symbols[i]))
            KB_PUSH(
                &elf->arena, &starts,
                (struct start){section_start + offset_in_section(elf, &symbols[i]), &symbols[i]});
    }
    kb_sort_keyed(KB_BY(&starts, offset));
    for (size_t i = 0; i < starts.count; i++) {
        struct kb_elf_symbol *symbol = starts.items[i].symbol;
        if (symbol->size)
            continue;
        size_t next = kb_count_up_to(KB_BY(&starts, offset), starts.items[i].offset);
        symbol->size = elf->sections[symbol->section].bytes.size - offset_in_section(elf, symbol);
        if (next < starts.count)
            symbol->size = kb_min(symbol->size, starts.items[next].offset - starts.items[i].offset);
        /* These bytes may include a routine that other kernels call. */
        kb_add_ingredient(
            payload, (struct kb_ingredient){NULL, starts.items[i].offset, .size = symbol->size});
    }
}

void kb_elf_code_put_extent(kbundle_payload *payload, const struct kb_elf *elf,
                            const struct kb_elf_symbol *function, uint64_t header_size,
                            kbundle_value *kernel)
{
    const struct kb_section *section = &elf->sections[function->section];
    uint64_t start = offset_in_section(elf, function);
    if (!kernel || function->size <= header_size ||
        !kb_fits(start, function->size, section->bytes.size))
        return;
    kb_add_ingredient(payload, (struct kb_ingredient){kb_get_string(kernel, "name"),
                                                      section->header.sh_offset + start,
                                                      .size = function->size});
    kb_put_unsigned(kernel, "code_size", function->size - header_size);
    kb_put_unsigned(kernel, "code_offset", section->header.sh_offset + start + header_size);
}

void kb_elf_code_add_symbol(kbundle_payload *payload, const struct kb_elf_symbol *symbol)
{
    if (symbol->binding == STB_LOCAL)
        return;
    if (symbol->binding != STB_WEAK && kb_set_has(&payload->kernel_names, symbol->name)) {
        payload->exported_kernel_count++;
        return;
    }
    unsigned flags = symbol->is_defined ? KBUNDLE_SYMBOL_DEFINED : 0;
    if (symbol->binding == STB_WEAK)
        flags |= KBUNDLE_SYMBOL_WEAK;
    if (symbol->type == STT_FUNC)
        flags |= KBUNDLE_SYMBOL_FUNCTION;
    if (ELF64_ST_VISIBILITY(symbol->other) == STV_HIDDEN)
        flags |= KBUNDLE_SYMBOL_HIDDEN;
    /* The launch gives an `extern __shared__` array its memory, and binds the references. */
    if (payload->format == KBUNDLE_FORMAT_CUBIN && !symbol->is_defined &&
        ((symbol->other & CUBIN_MEMORY_MASK) == CUBIN_SHARED_MEMORY ||
         (symbol->type >= CUBIN_FIRST_REFERENCE && symbol->type <= CUBIN_LAST_REFERENCE)))
        flags |= KBUNDLE_SYMBOL_BUILTIN;
    kb_add_symbol(payload, kb_copy_string(&payload->arena, symbol->name), flags);
}

kbundle_error *kb_elf_read_note(struct kb_cursor *cursor, struct kb_elf_note *note)
{
    uint64_t owner_size = kb_u32(cursor), size = kb_u32(cursor);
    *note = (struct kb_elf_note){.type = kb_u32(cursor)};
    size_t kept = kb_min(owner_size, sizeof note->owner - 1);
    kb_read(cursor, note->owner, kept);
    kb_skip(cursor, kb_align(owner_size, 4) - kept);
    uint64_t start = cursor->position;
    kb_skip(cursor, size);
    kb_skip(cursor, kb_min(kb_align(size, 4) - size, kb_left(cursor)));
    KB_TRY(kb_cursor_check(cursor, "a note"));
    note->bytes = kb_subrange(cursor->range, start, size);
    return NULL;
}
