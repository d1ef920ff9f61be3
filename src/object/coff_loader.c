/*
 * What the loader of Windows makes of a PE file: its imports, its exports, and whether it loads.
 * The optional header leads to these tables, whose addresses count from the file's base.
 */
#include "base/text.h"
#include "bytes/cursor.h"
#include "object/coff_host.h"

/* Where the fields of an IMAGE_IMPORT_DESCRIPTOR, or of its twin for /DELAYLOAD, are. */
struct import_layout {
    enum kb_pe_directory directory;
    size_t size, library, lookups, addresses;
};

static const struct import_layout import_layouts[] = {
    {KB_PE_IMPORTS, 20, .library = 12, .lookups = 0, .addresses = 16},
    {KB_PE_DELAYED_IMPORTS, 32, .library = 4, .lookups = 16, .addresses = 12},
};

/* Either list may be NULL. */
struct reader {
    struct kb_host *host;
    struct kb_cursor names; /* It covers the whole file. */
    kb_names *libraries;
    kb_host_symbols *symbols;
};

/* Memory for which the file has no bytes, as all over a separate debug file, holds zeros. So it
 * gives an empty table, and is no fault. */
static kbundle_error *find_table(struct kb_host *host, uint64_t address, const char *what,
                                 struct kb_range *bytes)
{
    const struct kb_coff *coff = kb_coff_of(host);
    if (!address || !kb_host_bytes_at(host, coff->pe.base + address, bytes))
        *bytes = kb_subrange(host->range, 0, 0);
    return address < coff->pe.size
               ? NULL
               : kb_damaged(host->range, KBUNDLE_NO_OFFSET,
                            "%s is at address %#" PRIx64 ", where nothing is loaded", what,
                            address);
}

static kbundle_error *open_table(struct kb_host *host, uint64_t address, const char *what,
                                 struct kb_cursor *cursor)
{
    struct kb_range bytes;
    kbundle_error *error = find_table(host, address, what, &bytes);
    kb_cursor_init(cursor, bytes);
    return error;
}

/* Sets the symbol's name, and where that is. */
static kbundle_error *read_name(struct reader *reader, uint64_t address, const char *what,
                                struct kb_host_symbol *symbol)
{
    struct kb_range bytes;
    KB_TRY(find_table(reader->host, address, what, &bytes));
    symbol->name = "";
    if (!bytes.size)
        return NULL;
    symbol->name_offset = bytes.offset;
    kb_seek(&reader->names, bytes.offset - reader->host->range.offset);
    symbol->name = kb_read_string(&reader->names, reader->host->arena);
    KB_TRY(kb_arena_check(reader->host->arena));
    return kb_cursor_check(&reader->names, what);
}

/* Each word has its top bit set for an import by number, or else leads to a hint and a name. */
static kbundle_error *read_imported_symbols(struct reader *reader, uint64_t address)
{
    struct kb_host *host = reader->host;
    size_t width = host->is_64_bit_le ? 8 : 4;
    struct kb_cursor lookups;
    KB_TRY(open_table(host, address, "a list of imports", &lookups));
    /* Any number of libraries may share one list, so each word counts against the limit. */
    for (uint64_t word; kb_left(&lookups) && (word = kb_le(&lookups, width)) != 0 &&
                        kb_arena_charge(host->arena, width);) {
        struct kb_host_symbol symbol = {0};
        if (word >> (8 * width - 1))
            continue;
        KB_TRY(read_name(reader, word + 2, "the name of an import", &symbol));
        KB_PUSH(host->arena, reader->symbols, symbol);
    }
    KB_TRY(kb_arena_check(host->arena));
    return kb_cursor_check(&lookups, "a list of imports");
}

static kbundle_error *read_import_table(struct reader *reader, const struct import_layout *layout)
{
    struct kb_host *host = reader->host;
    struct kb_cursor table;
    KB_TRY(open_table(host, kb_coff_of(host)->pe.directories[layout->directory].address,
                      "the import table", &table));
    for (const uint8_t *row; kb_peek(&table, layout->size, &row); kb_skip(&table, layout->size)) {
        uint64_t name = kb_load_le(row + layout->library, 4),
                 lookups = kb_load_le(row + layout->lookups, 4),
                 addresses = kb_load_le(row + layout->addresses, 4);
        /* The first form of delayed imports has pointers here, and a first word of 0. */
        bool has_pointers = layout->directory == KB_PE_DELAYED_IMPORTS && !kb_load_le(row, 4);
        if (!name || !addresses || has_pointers)
            break;
        struct kb_host_symbol library = {0};
        KB_TRY(read_name(reader, name, "the name of a needed library", &library));
        if (reader->libraries)
            KB_PUSH(host->arena, reader->libraries, library.name);
        /* Some linkers keep the lookups only where the loader will put the addresses. */
        if (reader->symbols)
            KB_TRY(read_imported_symbols(reader, lookups ? lookups : addresses));
    }
    KB_TRY(kb_arena_check(host->arena));
    return kb_cursor_check(&table, "the import table");
}

static kbundle_error *read_imports(struct reader *reader)
{
    KB_TRY(kb_host_map(reader->host));
    kb_cursor_init(&reader->names, reader->host->range);
    for (size_t i = 0; i < KB_COUNT(import_layouts); i++)
        KB_TRY(read_import_table(reader, &import_layouts[i]));
    return NULL;
}

/* IMAGE_EXPORT_DIRECTORY leads to three lists: addresses, names, and for each name the index of its
 * address. */
static kbundle_error *read_exports(struct reader *reader)
{
    static const char what[] = "the export table";
    struct kb_host *host = reader->host;
    const struct kb_coff *coff = kb_coff_of(host);
    struct kb_cursor header, addresses, names, indexes;
    KB_TRY(open_table(host, coff->pe.directories[KB_PE_EXPORTS].address, what, &header));
    if (!kb_left(&header))
        return NULL;
    kb_skip(&header, 24);
    uint32_t count = kb_u32(&header);
    if (!count)
        return kb_cursor_check(&header, what);
    KB_TRY(open_table(host, kb_u32(&header), what, &addresses));
    KB_TRY(open_table(host, kb_u32(&header), what, &names));
    KB_TRY(open_table(host, kb_u32(&header), what, &indexes));
    for (; count && !names.failed; count--) {
        kb_seek(&addresses, UINT64_C(4) * kb_u16(&indexes));
        struct kb_host_symbol symbol = {.is_defined = true,
                                        .address = coff->pe.base + kb_u32(&addresses)};
        KB_TRY(read_name(reader, kb_u32(&names), "the name of an export", &symbol));
        KB_PUSH(host->arena, reader->symbols, symbol);
    }
    KB_TRY(kb_arena_check(host->arena));
    KB_TRY(kb_cursor_check(&names, what));
    KB_TRY(kb_cursor_check(&indexes, what));
    return kb_cursor_check(&addresses, what);
}

kbundle_error *kb_pe_dynamic_symbols(struct kb_host *host, kb_host_symbols *symbols)
{
    if (!host->is_linked)
        return NULL;
    struct reader reader = {host, .symbols = symbols};
    KB_TRY(read_imports(&reader));
    return read_exports(&reader);
}

kbundle_error *kb_pe_needed_libraries(struct kb_host *host, kb_names *libraries)
{
    return host->is_linked ? read_imports(&(struct reader){host, .libraries = libraries}) : NULL;
}

/* The names are like amdhip64_6.dll and cudart64_12.dll, in either case. Up to CUDA 11, one digit
 * of the minor version follows the major one: cudart64_92.dll, cudart64_110.dll. */
bool kb_pe_is_version_of(const char *name, const char *library, uint64_t *version)
{
    for (; *library; library++, name++) {
        if (kb_to_lower(*name) != *library)
            return false;
    }
    if (kb_after(name, "64"))
        name += strlen("64");
    *version = 0;
    if (*name == '_')
        name = kb_scan_decimal(name + 1, version);
    if (*version >= 30)
        *version /= 10;
    return name && (*name == '-' || kb_equal_ignoring_case(name, ".dll"));
}

kbundle_error *kb_pe_check_layout(struct kb_host *host)
{
    const struct kb_coff *coff = kb_coff_of(host);
    uint64_t alignment = coff->pe.alignment, end = 0;
    if (!alignment || (alignment & (alignment - 1)))
        return kb_damaged(host->range, coff->header_offset,
                          "the alignment of sections is not a power of two");
    for (size_t i = 0; i < coff->section_count; i++) {
        const struct kb_coff_section *section = &coff->sections[i];
        const char *fault =
            section->address % alignment ? "is not aligned in memory"
            : section->address < end     ? "overlaps the one before it in memory"
            : !kb_fits(section->address, section->size, kb_align(coff->pe.size, alignment))
                ? "lies outside the memory that the file asks for"
                : NULL;
        if (fault)
            return kb_damaged(host->range, section->header_offset, "section %s %s", section->name,
                              fault);
        end = (uint64_t)section->address + section->size;
    }
    return NULL;
}

kbundle_error *kb_pe_check_loadable(struct kb_host *host, bool has_device_code)
{
    enum {
        WINDOWS_GUI = 2,
        WINDOWS_CONSOLE = 3,
    };
    const struct kb_coff *coff = kb_coff_of(host);
    /* Firmware, kernels and drivers have loaders with other rules. */
    if (coff->pe.subsystem != WINDOWS_GUI && coff->pe.subsystem != WINDOWS_CONSOLE &&
        !has_device_code)
        return NULL;
    KB_TRY(kb_pe_check_layout(host));
    KB_TRY(kb_host_map(host));
    struct kb_range bytes;
    KB_TRY(find_table(host, coff->pe.entry_point, "the entry point", &bytes));
    KB_TRY(find_table(host, coff->pe.directories[KB_PE_RELOCATIONS].address,
                      "the table of relocations", &bytes));
    KB_TRY(find_table(host, coff->pe.directories[KB_PE_TLS].address,
                      "the table of thread-local data", &bytes));
    return kb_pe_dynamic_symbols(host, &(kb_host_symbols){0});
}
