#include "object/elf_reader.h"

#include "bytes/table_limit.h"

void kb_elf_close(struct kb_elf *elf)
{
    kb_arena_free(&elf->arena);
}

static bool is_64(const struct kb_elf *elf)
{
    return elf->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static size_t record_size(const struct kb_elf *elf, Elf_Type type)
{
    return (is_64(elf) ? elf64_fsize : elf32_fsize)(type, 1, EV_CURRENT);
}

kbundle_error *kb_elf_table(struct kb_elf *elf, struct kb_range bytes, Elf_Type type,
                            void *address_of_records, size_t *count)
{
    *count = 0;
    if (bytes.size % record_size(elf, type))
        return kb_damaged(bytes, 0, "an ELF table ends in the middle of a record");
    char *records;
    KB_TRY(kb_range_load(bytes, &elf->arena, &records));
    Elf_Data data = {
        .d_buf = records, .d_type = type, .d_version = EV_CURRENT, .d_size = bytes.size};
    if (!(is_64(elf) ? elf64_xlatetom : elf32_xlatetom)(&data, &data, elf->header.e_ident[EI_DATA]))
        return kb_damaged(bytes, 0, "cannot read an ELF table: %s", elf_errmsg(-1));
    memcpy(address_of_records, &records, sizeof records);
    *count = bytes.size / record_size(elf, type);
    return NULL;
}

static kbundle_error *load_headers(struct kb_elf *elf, uint64_t offset, uint64_t count,
                                   Elf_Type type, const char *what, void *address_of_records)
{
    struct kb_range bytes;
    size_t loaded;
    uint64_t size = kb_min(count, UINT32_MAX) * record_size(elf, type);
    KB_TRY(kb_slice(elf->range, offset, size, kb_min(offset, elf->range.size), what, &bytes));
    return kb_elf_table(elf, bytes, type, address_of_records, &loaded);
}

static kbundle_error *read_file_header(struct kb_elf *elf)
{
    unsigned char *ident = elf->header.e_ident;
    KB_TRY(kb_range_read(elf->range, 0, ident, EI_NIDENT));
    if (memcmp(ident, ELFMAG, SELFMAG) != 0 ||
        (ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64) ||
        (ident[EI_DATA] != ELFDATA2LSB && ident[EI_DATA] != ELFDATA2MSB))
        return kb_damaged(elf->range, 0, "the ELF header has a bad magic, class or byte order");
    void *record;
    KB_TRY(load_headers(elf, 0, 1, ELF_T_EHDR, "the ELF header", &record));
    if (is_64(elf)) {
        elf->header = *(const Elf64_Ehdr *)record;
        return NULL;
    }
    const Elf32_Ehdr *narrow = record;
    elf->header.e_type = narrow->e_type;
    elf->header.e_machine = narrow->e_machine;
    elf->header.e_flags = narrow->e_flags;
    elf->header.e_shoff = narrow->e_shoff;
    elf->header.e_shentsize = narrow->e_shentsize;
    elf->header.e_shnum = narrow->e_shnum;
    elf->header.e_shstrndx = narrow->e_shstrndx;
    return NULL;
}

static GElf_Shdr section_header(const struct kb_elf *elf, const void *table, size_t index)
{
    if (is_64(elf))
        return ((const Elf64_Shdr *)table)[index];
    const Elf32_Shdr *narrow = (const Elf32_Shdr *)table + index;
    return (GElf_Shdr){narrow->sh_name,      narrow->sh_type,   narrow->sh_flags, narrow->sh_addr,
                       narrow->sh_offset,    narrow->sh_size,   narrow->sh_link,  narrow->sh_info,
                       narrow->sh_addralign, narrow->sh_entsize};
}

static bool takes_no_room(const struct kb_elf *elf, uint32_t type)
{
    /* Relocatable cubins have types of their own for global, local and shared memory. */
    bool is_cuda_memory = elf->header.e_machine == EM_CUDA &&
                          (type == 0x70000007 || type == 0x70000009 || type == 0x7000000a);
    return type == SHT_NOBITS || is_cuda_memory;
}

/* Each use of a name counts against the limit, since any number of sections or symbols may share
 * one long name. */
static kbundle_error *charge_for_name(struct kb_elf *elf, const char *name)
{
    kb_arena_charge(&elf->arena, strlen(name));
    return kb_arena_check(&elf->arena);
}

static kbundle_error *name_sections(struct kb_elf *elf)
{
    uint32_t index = elf->header.e_shstrndx;
    if (index == SHN_XINDEX)
        index = elf->sections[0].header.sh_link;
    if (index >= elf->section_count || (index && elf->sections[index].header.sh_type != SHT_STRTAB))
        return kb_damaged(elf->range, 0, "section %u is not the table of section names", index);
    elf->names_index = index;
    struct kb_range table = elf->sections[index].bytes;
    char *names;
    KB_TRY(kb_range_load(table, &elf->arena, &names));
    for (size_t i = 0; i < elf->section_count; i++) {
        uint32_t name = index ? elf->sections[i].header.sh_name : 0;
        if (name > table.size)
            return kb_damaged(table, 0, "the name of section %zu lies outside the table", i);
        elf->sections[i].name = names + name;
        KB_TRY(charge_for_name(elf, names + name));
    }
    return NULL;
}

static kbundle_error *read_sections(struct kb_elf *elf)
{
    const GElf_Ehdr *header = &elf->header;
    if (header->e_shoff == 0 && header->e_shnum == 0 && header->e_type != ET_REL)
        return NULL;
    if (header->e_shoff == 0 || header->e_shentsize != record_size(elf, ELF_T_SHDR))
        return kb_damaged(elf->range, 0, "the ELF header does not lead to a section table");
    /* A count too large for the ELF header stands in section 0. */
    void *table;
    uint64_t count = header->e_shnum;
    if (count == 0) {
        KB_TRY(load_headers(elf, header->e_shoff, 1, ELF_T_SHDR, "the section table", &table));
        count = section_header(elf, table, 0).sh_size;
    }
    if (count == 0 || count > UINT32_MAX)
        return kb_damaged(elf->range, header->e_shoff, "a bad count of sections");
    KB_TRY(load_headers(elf, header->e_shoff, count, ELF_T_SHDR, "the section table", &table));
    elf->sections = KB_NEW(&elf->arena, struct kb_section, count);
    if (!elf->sections)
        return kb_arena_error(&elf->arena);
    elf->section_count = count;
    for (size_t i = 0; i < count; i++) {
        struct kb_section *section = &elf->sections[i];
        section->header = section_header(elf, table, i);
        section->bytes = kb_subrange(elf->range, 0, 0);
        if (i && section->header.sh_size && !takes_no_room(elf, section->header.sh_type))
            KB_TRY(kb_slice(elf->range, section->header.sh_offset, section->header.sh_size,
                            header->e_shoff + i * header->e_shentsize, "a section",
                            &section->bytes));
        KB_TRY(kb_charge_for_reading(&elf->arena, section->bytes));
    }
    return name_sections(elf);
}

/* The header of a 32-bit file is read without its segments, since nothing in one is looked up by
 * address. */
static kbundle_error *read_segments(struct kb_elf *elf)
{
    size_t count = elf->header.e_phnum;
    if (count == PN_XNUM && elf->section_count)
        count = elf->sections[0].header.sh_info;
    if (count == 0)
        return NULL;
    if (elf->header.e_phentsize != sizeof(Elf64_Phdr))
        return kb_damaged(elf->range, 0, "the ELF header has a bad size for program headers");
    KB_TRY(load_headers(elf, elf->header.e_phoff, count, ELF_T_PHDR, "the segment table",
                        &elf->segments));
    elf->segment_count = count;
    return NULL;
}

kbundle_error *kb_elf_open(struct kb_elf *elf, struct kb_range range)
{
    *elf = (struct kb_elf){.range = range};
    kb_limit_tables(&elf->arena, range);
    KB_TRY(read_file_header(elf));
    KB_TRY(read_sections(elf));
    return read_segments(elf);
}

const struct kb_section *kb_elf_section(const struct kb_elf *elf, const char *name)
{
    for (size_t i = 1; i < elf->section_count; i++) {
        if (kb_equal(elf->sections[i].name, name))
            return &elf->sections[i];
    }
    return NULL;
}

const struct kb_section *kb_elf_section_of_type(const struct kb_elf *elf, uint32_t type)
{
    for (size_t i = 1; i < elf->section_count; i++) {
        if (elf->sections[i].header.sh_type == type)
            return &elf->sections[i];
    }
    return NULL;
}

static kbundle_error *load_symbols(struct kb_elf *elf, const struct kb_section *table,
                                   bool has_names, struct kb_elf_symbol **symbols, size_t *count)
{
    *symbols = NULL;
    *count = 0;
    if (!table)
        return NULL;
    if (!is_64(elf) || table->header.sh_link >= elf->section_count ||
        elf->sections[table->header.sh_link].header.sh_type != SHT_STRTAB)
        return kb_damaged(table->bytes, 0, "%s is no symbol table with names", table->name);
    struct kb_range strings = elf->sections[table->header.sh_link].bytes;
    const struct kb_section *large = kb_elf_section_of_type(elf, SHT_SYMTAB_SHNDX);
    const Elf64_Sym *records;
    const Elf64_Word *large_indexes = NULL;
    size_t record_count, large_count = 0;
    char *names = NULL;
    if (has_names)
        KB_TRY(kb_range_load(strings, &elf->arena, &names));
    KB_TRY(kb_elf_table(elf, table->bytes, ELF_T_SYM, &records, &record_count));
    if (large)
        KB_TRY(kb_elf_table(elf, large->bytes, ELF_T_WORD, &large_indexes, &large_count));
    *symbols = KB_NEW(&elf->arena, struct kb_elf_symbol, record_count);
    if (!*symbols)
        return kb_arena_error(&elf->arena);

    for (size_t i = 0; i < record_count; i++) {
        const Elf64_Sym *record = &records[i];
        uint32_t section = record->st_shndx < SHN_LORESERVE ? record->st_shndx : 0;
        if (record->st_shndx == SHN_XINDEX && i < large_count)
            section = large_indexes[i];
        if (record->st_name > strings.size || section >= elf->section_count)
            return kb_damaged(table->bytes, i * sizeof *record,
                              "symbol %zu has a bad name or section", i);
        const char *name = names ? names + record->st_name : "";
        KB_TRY(charge_for_name(elf, name));
        (*symbols)[i] = (struct kb_elf_symbol){
            .name = name,
            .value = record->st_value,
            .size = record->st_size,
            .section = section,
            .is_defined = record->st_shndx != SHN_UNDEF,
            .type = ELF64_ST_TYPE(record->st_info),
            .binding = ELF64_ST_BIND(record->st_info),
            .other = record->st_other,
        };
    }
    *count = record_count;
    return NULL;
}

kbundle_error *kb_elf_symbols(struct kb_elf *elf, const struct kb_section *table,
                              struct kb_elf_symbol **symbols, size_t *count)
{
    return load_symbols(elf, table, true, symbols, count);
}

kbundle_error *kb_elf_nameless_symbols(struct kb_elf *elf, const struct kb_section *table,
                                       struct kb_elf_symbol **symbols, size_t *count)
{
    return load_symbols(elf, table, false, symbols, count);
}

kbundle_error *kb_elf_end_of_segments(const struct kb_elf *elf, uint64_t *end)
{
    *end = sizeof elf->header;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        uint64_t row = elf->header.e_phoff + i * sizeof *segment;
        *end = kb_max(*end, row + sizeof *segment);
        if (segment->p_filesz == 0)
            continue;
        struct kb_range bytes;
        KB_TRY(
            kb_slice(elf->range, segment->p_offset, segment->p_filesz, row, "a segment", &bytes));
        *end = kb_max(*end, segment->p_offset + segment->p_filesz);
    }
    return NULL;
}

kbundle_error *kb_elf_end(const struct kb_elf *elf, uint64_t *end)
{
    uint64_t last;
    KB_TRY(kb_elf_end_of_segments(elf, &last));
    if (elf->section_count)
        last = kb_max(last, elf->header.e_shoff + elf->section_count * elf->header.e_shentsize);
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct kb_section *section = &elf->sections[i];
        if (section->bytes.size)
            last = kb_max(last, section->header.sh_offset + section->bytes.size);
    }
    *end = kb_min(last, elf->range.size);
    return NULL;
}
