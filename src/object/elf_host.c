/* An ELF file as the program would see it: bytes at addresses, and relocated pointers. */
#include "object/elf_host.h"

#include "base/sorted.h"
#include "bytes/cursor.h"
#include "object/elf_loads.h"

/* The two relocations that make a pointer: symbol plus addend, and load address plus addend. */
struct pointer_types {
    uint16_t machine;
    uint32_t absolute, relative;
};

static const struct pointer_types *pointer_types(const struct kb_elf *elf)
{
    static const struct pointer_types table[] = {
        {EM_X86_64, R_X86_64_64, R_X86_64_RELATIVE},
        {EM_AARCH64, R_AARCH64_ABS64, R_AARCH64_RELATIVE},
        {EM_PPC64, R_PPC64_ADDR64, R_PPC64_RELATIVE},
        {EM_RISCV, R_RISCV_64, R_RISCV_RELATIVE},
    };
    for (size_t i = 0; i < KB_COUNT(table); i++) {
        if (table[i].machine == elf->header.e_machine)
            return &table[i];
    }
    return NULL;
}

uint32_t kb_elf_relative_type(const struct kb_elf *elf)
{
    const struct pointer_types *types = pointer_types(elf);
    return types ? types->relative : 0;
}

static uint64_t made_up_address(uint64_t section_index)
{
    return section_index << 40;
}

static bool relocates_data(const struct kb_elf *elf, const struct kb_section *section)
{
    uint32_t index = section->header.sh_info;
    return section->header.sh_type == SHT_RELA && index < elf->section_count &&
           (elf->sections[index].header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;
}

static kbundle_error *map_sections(struct kb_host *host)
{
    struct kb_elf *elf = &kb_elf_host(host)->elf;
    bool *relocated = KB_NEW(&elf->arena, bool, elf->section_count);
    if (!relocated)
        return kb_arena_error(&elf->arena);
    for (size_t i = 0; i < elf->section_count; i++) {
        if (relocates_data(elf, &elf->sections[i]))
            relocated[elf->sections[i].header.sh_info] = true;
    }
    for (size_t i = 1; i < elf->section_count; i++) {
        if (elf->sections[i].header.sh_flags & SHF_ALLOC)
            KB_PUSH(&elf->arena, &host->regions,
                    (struct kb_region){made_up_address(i), elf->sections[i].bytes, relocated[i]});
    }
    return kb_arena_check(&elf->arena);
}

static kbundle_error *read_dynamic(struct kb_host *host, const GElf_Phdr *segment)
{
    struct kb_elf *elf = &kb_elf_host(host)->elf;
    const struct kb_section *section = kb_elf_section(elf, ".dynamic");
    if ((section && section->bytes.size == 0) ||
        !kb_fits(segment->p_offset, segment->p_filesz, elf->range.size))
        return NULL; /* It is a separate debug file. */
    const Elf64_Dyn *entries;
    size_t count;
    uint64_t size = segment->p_filesz - segment->p_filesz % sizeof *entries;
    KB_TRY(kb_elf_table(elf, kb_subrange(elf->range, segment->p_offset, size), ELF_T_DYN, &entries,
                        &count));
    uint64_t values[DT_NUM] = {0};
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        if (entries[i].d_tag > 0 && entries[i].d_tag < DT_NUM)
            values[entries[i].d_tag] = entries[i].d_tag == DT_TEXTREL ? 1 : entries[i].d_un.d_val;
    }
    if (values[DT_TEXTREL] || (values[DT_FLAGS] & DF_TEXTREL)) {
        for (size_t i = 0; i < host->regions.count; i++)
            host->regions.items[i].may_hold_pointers = true;
    }
    kb_elf_host(host)->dynamic_symbols = values[DT_SYMTAB];
    struct kb_range table;
    if (values[DT_RELASZ] == 0)
        return NULL;
    if (!kb_host_bytes_at(host, values[DT_RELA], &table) || values[DT_RELASZ] > table.size)
        return kb_damaged(elf->range, segment->p_offset, "the relocations lie outside the file");
    kb_elf_host(host)->dynamic_relocations = kb_subrange(table, 0, values[DT_RELASZ]);
    return NULL;
}

/* patchelf puts a page in front of a program, and lets a table run on from there into the next
 * segment. */
static bool continues(const struct kb_region *last, const struct kb_region *region)
{
    return region->address == last->address + last->bytes.size &&
           region->bytes.offset == last->bytes.offset + last->bytes.size &&
           region->may_hold_pointers == last->may_hold_pointers;
}

static kbundle_error *map_segments(struct kb_host *host)
{
    struct kb_elf *elf = &kb_elf_host(host)->elf;
    const GElf_Phdr *dynamic = NULL;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_DYNAMIC)
            dynamic = segment;
        bool in_file = kb_fits(segment->p_offset, segment->p_filesz, elf->range.size);
        if (segment->p_type != PT_LOAD || segment->p_filesz == 0 || (!in_file && elf->sections))
            continue;
        /* In position-independent code a pointer needs relocating, and so a writable place. */
        struct kb_region region = {
            .address = segment->p_vaddr,
            .may_hold_pointers = elf->header.e_type == ET_EXEC || (segment->p_flags & PF_W),
        };
        KB_TRY(kb_slice(elf->range, segment->p_offset, segment->p_filesz,
                        elf->header.e_phoff + i * sizeof *segment, "a segment", &region.bytes));
        size_t count = host->regions.count;
        if (count && continues(&host->regions.items[count - 1], &region))
            host->regions.items[count - 1].bytes.size += region.bytes.size;
        else
            KB_PUSH(&elf->arena, &host->regions, region);
    }
    KB_TRY(kb_arena_check(&elf->arena));
    kb_sort_keyed(KB_BY(&host->regions, address));
    return dynamic ? read_dynamic(host, dynamic) : NULL;
}

static kbundle_error *read_section_relocations(struct kb_host *host,
                                               const struct pointer_types *types,
                                               kb_pointers *found)
{
    struct kb_elf *elf = &kb_elf_host(host)->elf;
    struct kb_elf_symbol *symbols;
    size_t symbol_count;
    KB_TRY(kb_elf_symbols(elf, kb_elf_section_of_type(elf, SHT_SYMTAB), &symbols, &symbol_count));
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct kb_section *section = &elf->sections[i];
        const Elf64_Rela *records = NULL;
        size_t count = 0;
        if (relocates_data(elf, section))
            KB_TRY(kb_elf_table(elf, section->bytes, ELF_T_RELA, &records, &count));
        for (size_t j = 0; j < count; j++) {
            size_t index = ELF64_R_SYM(records[j].r_info);
            if (ELF64_R_TYPE(records[j].r_info) != types->absolute)
                continue;
            if (index >= symbol_count)
                return kb_damaged(section->bytes, j * sizeof *records,
                                  "a relocation names a symbol that does not exist");
            uint64_t value = made_up_address(symbols[index].section) + symbols[index].value +
                             (uint64_t)records[j].r_addend;
            KB_PUSH(
                &elf->arena, found,
                (struct kb_pointer){made_up_address(section->header.sh_info) + records[j].r_offset,
                                    symbols[index].is_defined ? value : KB_EXTERNAL_ADDRESS});
        }
    }
    return NULL;
}

static kbundle_error *add_dynamic_symbol(const struct kb_host *host, uint64_t index,
                                         uint64_t *value)
{
    uint8_t symbol[sizeof(Elf64_Sym)] = {0};
    struct kb_range table;
    if (kb_host_bytes_at(host, kb_elf_host(host)->dynamic_symbols, &table))
        KB_TRY(kb_range_read(table, index * sizeof symbol, symbol, sizeof symbol));
    if (kb_load_le(symbol + offsetof(Elf64_Sym, st_shndx), 2) == SHN_UNDEF)
        *value = KB_EXTERNAL_ADDRESS;
    else
        *value += kb_load_le(symbol + offsetof(Elf64_Sym, st_value), 8);
    return NULL;
}

/* Moves to the next relocation of an address outside the gap, if there is one. */
static bool skip_gap(struct kb_cursor *cursor, uint64_t start, uint64_t size)
{
    const uint8_t *bytes;
    for (size_t visible; (visible = kb_peek(cursor, sizeof(Elf64_Rela), &bytes)) != 0;) {
        size_t at = 0;
        while (at + sizeof(Elf64_Rela) <= visible && kb_load_le(bytes + at, 8) - start < size)
            at += sizeof(Elf64_Rela);
        kb_skip(cursor, at);
        if (at + sizeof(Elf64_Rela) <= visible)
            return true;
    }
    return false;
}

/* Adds the dynamic relocations that make pointers: all, or just those of the `wanted` addresses.
 * RELR needs no decoding, as it leaves each pointer's value in the file. */
static kbundle_error *read_dynamic_relocations(struct kb_host *host,
                                               const struct pointer_types *types,
                                               const kb_addresses *wanted, kb_pointers *found)
{
    struct kb_range table = kb_elf_host(host)->dynamic_relocations;
    if (table.size % sizeof(Elf64_Rela))
        return kb_damaged(table, 0, "an ELF table ends in the middle of a record");

    struct kb_cursor cursor;
    kb_cursor_init(&cursor, table);
    /* The table is mostly in order, so the gap that held the last address often holds the next. */
    uint64_t gap_start = 0, gap_size = 0;
    while (skip_gap(&cursor, gap_start, gap_size)) {
        uint64_t address = kb_u64(&cursor), info = kb_u64(&cursor), addend = kb_u64(&cursor);
        size_t before = wanted ? kb_count_up_to(KB_BY_VALUE(wanted), address) : 0;
        if (wanted && (before == 0 || wanted->items[before - 1] != address)) {
            gap_start = before ? wanted->items[before - 1] + 1 : 0;
            gap_size = (before < wanted->count ? wanted->items[before] : UINT64_MAX) - gap_start;
            continue;
        }
        struct kb_pointer relocation = {address, addend};
        if (ELF64_R_TYPE(info) == types->absolute)
            KB_TRY(add_dynamic_symbol(host, ELF64_R_SYM(info), &relocation.value));
        if (ELF64_R_TYPE(info) == types->absolute || ELF64_R_TYPE(info) == types->relative)
            KB_PUSH(host->arena, found, relocation);
    }
    return kb_cursor_check(&cursor, "the relocations");
}

static kbundle_error *read_relocations(struct kb_host *host, const kb_addresses *wanted,
                                       kb_pointers *found)
{
    const struct pointer_types *types = pointer_types(&kb_elf_host(host)->elf);
    if (!types)
        return NULL;
    return host->is_linked ? read_dynamic_relocations(host, types, wanted, found)
                           : read_section_relocations(host, types, found);
}

static kbundle_error *map(struct kb_host *host)
{
    return host->is_linked ? map_segments(host) : map_sections(host);
}

static kbundle_error *read_symbol_table(struct kb_host *host, uint32_t type, kb_host_symbols *found)
{
    struct kb_elf *elf = &kb_elf_host(host)->elf;
    struct kb_elf_symbol *symbols;
    size_t count;
    KB_TRY(kb_elf_symbols(elf, kb_elf_section_of_type(elf, type), &symbols, &count));
    for (size_t i = 0; i < count; i++) {
        const struct kb_elf_symbol *symbol = &symbols[i];
        uint64_t base = host->is_linked ? 0 : made_up_address(symbol->section);
        bool has_address = symbol->section && symbol->type != STT_TLS;
        KB_PUSH(host->arena, found,
                (struct kb_host_symbol){symbol->name, symbol->is_defined,
                                        symbol->binding == STB_WEAK,
                                        has_address ? base + symbol->value : 0, symbol->size,
                                        .is_local = symbol->binding == STB_LOCAL});
    }
    return kb_arena_check(host->arena);
}

static kbundle_error *read_dynamic_symbols(struct kb_host *host, kb_host_symbols *found)
{
    return read_symbol_table(host, SHT_DYNSYM, found);
}

static kbundle_error *read_symbols(struct kb_host *host, kb_host_symbols *found)
{
    bool is_stripped = !kb_elf_section_of_type(&kb_elf_host(host)->elf, SHT_SYMTAB);
    return read_symbol_table(host, is_stripped ? SHT_DYNSYM : SHT_SYMTAB, found);
}

kbundle_error *kb_elf_edited_symbols(struct kb_host *host, uint32_t type,
                                     const struct kb_elf_symbols **symbols)
{
    struct kb_elf_host *own = kb_elf_host(host);
    struct kb_elf_symbols *kept = type == SHT_DYNSYM ? &own->exported : &own->all;
    *symbols = kept;
    if (kept->table)
        return NULL;
    kept->table = kb_elf_section_of_type(&own->elf, type);
    return (host->is_linked ? kb_elf_nameless_symbols : kb_elf_symbols)(&own->elf, kept->table,
                                                                        &kept->items, &kept->count);
}

static kbundle_error *check_layout(struct kb_host *host)
{
    struct kb_loads loads;
    return kb_loads_read(&loads, &kb_elf_host(host)->elf);
}

/* Most tables have a type of their own. The others are known by how their names start. */
static bool is_table(const struct kb_section *section)
{
    static const char *const names[] = {
        ".debug",    ".zdebug", ".gdb_index", ".stab",    ".gnu_debug", ".gcc_except_table",
        ".eh_frame", ".sframe", ".got",       ".comment", ".interp",    ".note",
    };
    for (size_t i = 0; i < KB_COUNT(names); i++) {
        if (kb_after(section->name, names[i]))
            return true;
    }
    return section->header.sh_type != SHT_PROGBITS;
}

static void note_headers(struct kb_host *host, uint64_t offset, uint64_t size)
{
    if (offset < host->range.size)
        KB_PUSH(host->arena, &host->headers,
                kb_subrange(host->range, offset, kb_min(size, host->range.size - offset)));
}

static struct kb_host_section describe_section(const struct kb_elf *elf, size_t index)
{
    const struct kb_section *section = &elf->sections[index];
    const GElf_Shdr *header = &section->header;
    return (struct kb_host_section){
        .name = section->name,
        .type = &kb_elf_host_type,
        .bytes = section->bytes,
        .address = elf->header.e_type == ET_REL ? made_up_address(index) : header->sh_addr,
        .alignment = kb_max(header->sh_addralign, 1),
        .elf_type = header->sh_type,
        .is_loaded = header->sh_flags & SHF_ALLOC,
        .is_data = header->sh_type == SHT_PROGBITS &&
                   (header->sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC,
        .is_code = header->sh_flags & SHF_EXECINSTR,
        .is_table = is_table(section),
        /* The ABI reserves the name for large data. In cuFFT, that section lacks the flag. */
        .is_large = header->sh_flags & KB_SECTION_IS_LARGE || kb_equal(section->name, ".ldata"),
        .is_left_out = header->sh_type == SHT_NOBITS && header->sh_size,
    };
}

static bool starts_like_elf(const struct kb_head *head)
{
    return KB_HEAD_IS(head, KB_ELF_MAGIC);
}

/* ELF's section 0 stands for "none", so the host's sections start with section 1. */
static kbundle_error *open_elf(struct kb_host *host)
{
    host->own = calloc(1, sizeof(struct kb_elf_host));
    if (!host->own)
        return kb_out_of_memory();
    struct kb_elf *elf = &kb_elf_host(host)->elf;
    host->arena = &elf->arena;
    KB_TRY(kb_elf_open(elf, host->range));
    host->is_linked = elf->header.e_type != ET_REL;
    host->is_64_bit_le = kb_elf_is_64_lsb(elf);
    host->architecture = elf->header.e_machine == EM_X86_64    ? "x86_64"
                         : elf->header.e_machine == EM_AARCH64 ? "aarch64"
                                                               : NULL;
    for (size_t i = 1; i < elf->section_count; i++)
        KB_PUSH(host->arena, &host->sections, describe_section(elf, i));
    note_headers(host, 0, elf->header.e_ehsize);
    note_headers(host, elf->header.e_phoff, elf->segment_count * elf->header.e_phentsize);
    note_headers(host, elf->header.e_shoff, elf->section_count * elf->header.e_shentsize);
    return kb_arena_check(host->arena);
}

const struct kb_host_type kb_elf_host_type = {
    .starts_like = starts_like_elf,
    .open = open_elf,
    .map = map,
    .read_relocations = read_relocations,
    .read_dynamic_symbols = read_dynamic_symbols,
    .read_symbols = read_symbols,
    .read_needed_libraries = kb_elf_needed_libraries,
    .is_version_of = kb_elf_is_version_of,
    .check_loadable = kb_elf_check_loadable,
    .check_layout = check_layout,
    .find_references = kb_elf_find_references,
    .apply = kb_elf_apply,
};
