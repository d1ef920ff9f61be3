/*
 * A COFF or PE file as the program would see it. A linked file holds its pointers as they are at
 * the address that it prefers, so its relocations need not be read. In an object, a pointer holds
 * the addend of its relocation.
 */
#include "object/coff_host.h"

#include "base/sorted.h"
#include "bytes/cursor.h"

/* `number` counts from 1, as in a symbol. No section of an object has more than 4 GiB. */
static uint64_t address_of_section(const struct kb_coff *coff, size_t number)
{
    return coff->kind == KB_COFF_PE ? coff->pe.base + coff->sections[number - 1].address
                                    : (uint64_t)number << 32;
}

/* A weak symbol is undefined, and names another one that is taken if it stays so. */
static const struct kb_coff_symbol *resolve(const struct kb_coff *coff,
                                            const struct kb_coff_symbol *symbol)
{
    bool is_weak = symbol->storage == KB_COFF_WEAK && !symbol->section && symbol->auxiliary_count;
    return is_weak ? &coff->symbols.items[symbol->fallback] : symbol;
}

static kbundle_error *map(struct kb_host *host)
{
    const struct kb_coff *coff = kb_coff_of(host);
    for (size_t i = 0; i < host->sections.count; i++) {
        const struct kb_host_section *section = &host->sections.items[i];
        if (host->is_linked ? section->bytes.size != 0 : section->is_loaded)
            KB_PUSH(host->arena, &host->regions,
                    (struct kb_region){section->address, section->bytes,
                                       host->is_linked || coff->sections[i].relocations.size});
    }
    kb_sort_keyed(KB_BY(&host->regions, address));
    return kb_arena_check(host->arena);
}

static kbundle_error *read_section_relocations(struct kb_coff *coff, size_t number,
                                               kb_pointers *found)
{
    uint16_t pointer_type = kb_coff_pointer_type(coff->machine);
    const struct kb_coff_section *section = &coff->sections[number - 1];
    struct kb_cursor table, bytes;
    kb_cursor_init(&table, section->relocations);
    kb_cursor_init(&bytes, section->bytes);
    while (kb_left(&table)) {
        uint64_t start = table.position;
        uint32_t offset = kb_u32(&table) - section->address, index = kb_u32(&table);
        if (kb_u16(&table) != pointer_type)
            continue;
        if (index >= coff->symbols.count || !coff->symbols.items[index].name)
            return kb_damaged(table.range, start,
                              "a relocation names a symbol that does not exist");
        if (!kb_fits(offset, 8, section->bytes.size))
            return kb_damaged(table.range, start, "a relocation lies outside its section");
        const struct kb_coff_symbol *symbol = resolve(coff, &coff->symbols.items[index]);
        kb_seek(&bytes, offset);
        uint64_t value = symbol->value + kb_u64(&bytes);
        if (symbol->section > 0)
            value += address_of_section(coff, (size_t)symbol->section);
        KB_PUSH(&coff->arena, found,
                (struct kb_pointer){address_of_section(coff, number) + offset,
                                    symbol->section ? value : KB_EXTERNAL_ADDRESS});
    }
    KB_TRY(kb_cursor_check(&bytes, "a pointer"));
    return kb_cursor_check(&table, "a relocation");
}

static kbundle_error *read_relocations(struct kb_host *host, const kb_addresses *wanted,
                                       kb_pointers *found)
{
    (void)wanted;
    if (host->is_linked)
        return NULL;
    KB_TRY(kb_coff_read_symbols(kb_coff_of(host)));
    for (size_t i = 0; i < host->sections.count; i++) {
        if (host->sections.items[i].is_data)
            KB_TRY(read_section_relocations(kb_coff_of(host), i + 1, found));
    }
    return NULL;
}

/* A static symbol with an auxiliary record stands for its section, or describes a function. GNU ld
 * also keeps such symbols without that record, and they start with a dot as their sections do. */
static bool names_section(const struct kb_coff *coff, const struct kb_coff_symbol *symbol)
{
    if (symbol->storage != KB_COFF_STATIC || symbol->section <= 0)
        return false;
    const struct kb_coff_section *section = &coff->sections[symbol->section - 1];
    return *symbol->name == '.' || (symbol->auxiliary_count && !(section->flags & KB_COFF_CODE));
}

static kbundle_error *read_symbols(struct kb_host *host, kb_host_symbols *found)
{
    struct kb_coff *coff = kb_coff_of(host);
    KB_TRY(kb_coff_read_symbols(coff));
    for (size_t i = 0; i < coff->symbols.count; i++) {
        const struct kb_coff_symbol *symbol = &coff->symbols.items[i];
        bool is_weak = symbol->storage == KB_COFF_WEAK;
        bool is_global = is_weak || symbol->storage == KB_COFF_EXTERNAL;
        if (!is_global && (symbol->storage != KB_COFF_STATIC || names_section(coff, symbol)))
            continue;
        const struct kb_coff_symbol *target = resolve(coff, symbol);
        /* A common symbol has no section, and its size for a value. */
        struct kb_host_symbol described = {symbol->name, target->section || target->value, is_weak,
                                           .is_local = !is_global};
        if (target->section > 0)
            described.address = address_of_section(coff, (size_t)target->section) + target->value;
        KB_PUSH(host->arena, found, described);
    }
    KB_TRY(kb_arena_check(host->arena));
    return kb_pe_dynamic_symbols(host, found);
}

/* Linkers join the sections NAME$A, NAME$B and so on into NAME. All but GNU's then keep only eight
 * bytes of that name, and lld also ends it at its second dot. */
static enum kb_name_match match_name(const struct kb_host_section *section, const char *name)
{
    size_t length = strcspn(section->name, "$");
    if (!length || strncmp(section->name, name, length) != 0)
        return KB_OTHER_NAME;
    if (!name[length] || (section->is_name_short && length == KB_COFF_NAME_SIZE))
        return KB_SAME_NAME;
    return section->is_name_short && name[length] == '.' ? KB_SHARED_NAME : KB_OTHER_NAME;
}

/* lld and link.exe merge most such tables into .rdata, where they pass for data. */
static bool is_table(const struct kb_coff_section *section)
{
    static const char *const names[] = {
        ".debug", ".stab",    ".gnu_debug", ".drectve", ".llvm_addrsig", ".pdata",
        ".xdata", ".eh_fram", ".gcc_exc",   ".idata",   ".edata",        ".reloc",
    };
    for (size_t i = 0; i < KB_COUNT(names); i++) {
        if (kb_after(section->name, names[i]))
            return true;
    }
    return false;
}

static struct kb_host_section describe_section(const struct kb_coff *coff, size_t number,
                                               bool has_data_in_code)
{
    const struct kb_coff_section *section = &coff->sections[number - 1];
    bool is_linked = coff->kind == KB_COFF_PE;
    bool is_loaded = (section->flags & (KB_COFF_READ | KB_COFF_EXECUTE)) &&
                     !(section->flags & (KB_COFF_REMOVE | KB_COFF_DISCARDABLE));
    bool is_code = section->flags & (KB_COFF_CODE | KB_COFF_EXECUTE);
    /* Four bits hold the logarithm of the alignment plus one, or 0 for the default. */
    unsigned alignment = section->flags / KB_COFF_ALIGN_1 % 16;
    return (struct kb_host_section){
        .type = &kb_coff_host_type,
        .name = section->name,
        .bytes = section->bytes,
        .address = address_of_section(coff, number),
        .alignment = is_linked   ? kb_max(coff->pe.alignment, 1)
                     : alignment ? UINT64_C(1) << (alignment - 1)
                                 : 16,
        .is_loaded = is_loaded,
        .is_data = is_loaded && section->bytes.size && (!is_code || has_data_in_code),
        .is_code = is_code,
        .is_table = is_table(section),
        .is_left_out = section->size && !section->bytes.size,
        .is_name_short = is_linked && !section->name_offset,
    };
}

static void note_headers(struct kb_host *host)
{
    const struct kb_coff *coff = kb_coff_of(host);
    const struct kb_range tables[] = {coff->headers, coff->symbol_table, coff->strings,
                                      coff->signature};
    for (size_t i = 0; i < KB_COUNT(tables); i++) {
        if (tables[i].size)
            KB_PUSH(host->arena, &host->headers, tables[i]);
    }
    for (size_t i = 0; i < coff->section_count; i++) {
        if (coff->sections[i].relocations.size)
            KB_PUSH(host->arena, &host->headers, coff->sections[i].relocations);
    }
}

/* What follows the sections of a PE file is known as its overlay. */
static uint64_t end_of_sections(const struct kb_coff *coff)
{
    uint64_t end = coff->headers.offset + coff->headers.size;
    for (size_t i = 0; i < coff->section_count; i++)
        end = kb_max(end, coff->sections[i].bytes.offset + coff->sections[i].bytes.size);
    return end - coff->range.offset;
}

static kbundle_error *confirm(struct kb_range range, const struct kb_head *head, bool *is_host)
{
    struct kb_coff coff = {.range = range};
    KB_TRY(kb_coff_identify(&coff, head));
    *is_host = coff.kind != KB_NOT_COFF;
    return NULL;
}

static kbundle_error *open_coff(struct kb_host *host)
{
    struct kb_coff *coff = host->own = calloc(1, sizeof *coff);
    if (!coff)
        return kb_out_of_memory();
    host->arena = &coff->arena;
    KB_TRY(kb_coff_open(coff, host->range));
    host->is_linked = coff->kind == KB_COFF_PE;
    host->is_64_bit_le = host->is_linked
                             ? coff->pe.is_64_bit
                             : coff->machine == KB_COFF_X86_64 || coff->machine == KB_COFF_ARM64;
    host->has_loose_sections = host->is_linked;
    /* A linked file without this section has had its constants merged, mostly with its code. */
    bool has_data_in_code = host->is_linked;
    for (size_t i = 0; i < coff->section_count; i++)
        has_data_in_code &= !kb_equal(coff->sections[i].name, ".rdata");
    for (size_t i = 0; i < coff->section_count; i++)
        KB_PUSH(host->arena, &host->sections, describe_section(coff, i + 1, has_data_in_code));
    note_headers(host);
    host->appended_offset = host->is_linked ? end_of_sections(coff) : 0;
    return kb_arena_check(host->arena);
}

const struct kb_host_type kb_coff_host_type = {
    .starts_like = kb_starts_like_coff,
    .confirm = confirm,
    .open = open_coff,
    .match_name = match_name,
    .map = map,
    .read_relocations = read_relocations,
    .read_dynamic_symbols = kb_pe_dynamic_symbols,
    .read_symbols = read_symbols,
    .has_symbol_names_in_data = true,
    .read_needed_libraries = kb_pe_needed_libraries,
    .is_version_of = kb_pe_is_version_of,
    .check_loadable = kb_pe_check_loadable,
    .check_layout = kb_pe_check_layout,
    .apply = kb_coff_apply,
    .why_fixed = "Windows files (PE and COFF) cannot be pruned or patched; compile them again, or "
                 "take the images out with 'link' or 'unbundle'",
};
