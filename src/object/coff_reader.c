#include "object/coff_reader.h"

#include "base/text.h"
#include "bytes/cursor.h"
#include "bytes/table_limit.h"

enum {
    PE32_MAGIC = 0x10b,
    PE32_PLUS_MAGIC = 0x20b,
    STUB_HEADER_SIZE = 20,
};

/* What the file header says of the tables. */
struct tables {
    uint64_t section_count, symbols, symbol_count, optional_size;
};

static struct tables read_file_header(struct kb_coff *coff, struct kb_cursor *cursor)
{
    struct tables tables = {0};
    if (coff->kind == KB_COFF_BIGOBJ) {
        kb_skip(cursor, sizeof KB_BIGOBJ_START - 1);
        coff->machine = kb_u16(cursor);
        coff->time = kb_u32(cursor);
        kb_skip(cursor, 32); /* The class, and four fields that are not used. */
        tables.section_count = kb_u32(cursor);
    } else {
        coff->machine = kb_u16(cursor);
        tables.section_count = kb_u16(cursor);
        coff->time = kb_u32(cursor);
    }
    tables.symbols = kb_u32(cursor);
    tables.symbol_count = kb_u32(cursor);
    if (coff->kind != KB_COFF_BIGOBJ) {
        tables.optional_size = kb_u16(cursor);
        coff->flags = kb_u16(cursor);
    }
    return tables;
}

static kbundle_error *read_optional_header(struct kb_coff *coff, struct kb_cursor *cursor)
{
    uint64_t start = cursor->position, magic = kb_u16(cursor);
    if (magic != PE32_MAGIC && magic != PE32_PLUS_MAGIC && !cursor->failed)
        return kb_damaged(coff->range, start, "the PE header has a bad magic");
    coff->pe.is_64_bit = magic == PE32_PLUS_MAGIC;
    size_t width = coff->pe.is_64_bit ? 8 : 4;
    kb_seek(cursor, start + 16);
    coff->pe.entry_point = kb_u32(cursor);
    kb_seek(cursor, start + 32 - width);
    coff->pe.base = kb_le(cursor, width);
    coff->pe.alignment = kb_u32(cursor);
    kb_seek(cursor, start + 56);
    coff->pe.size = kb_u32(cursor);
    kb_seek(cursor, start + 68);
    coff->pe.subsystem = kb_u16(cursor);
    kb_seek(cursor, start + 76 + 4 * width); /* The sizes of the stack and heap come before. */
    uint64_t count = kb_min(kb_u32(cursor), KB_PE_DIRECTORY_COUNT);
    for (size_t i = 0; i < count && kb_left(cursor) >= 8; i++) {
        coff->pe.directories[i].address = kb_u32(cursor);
        coff->pe.directories[i].size = kb_u32(cursor);
    }
    return kb_cursor_check(cursor, "the PE header");
}

/* A signature comes last. Tools that take it off may leave the header as it was, which is harmless.
 * So only a file that ends in the middle of it is cut short. */
static kbundle_error *find_signature(struct kb_coff *coff)
{
    uint64_t offset = coff->pe.directories[KB_PE_SIGNATURE].address;
    return offset && offset < coff->range.size
               ? kb_slice(coff->range, offset, coff->pe.directories[KB_PE_SIGNATURE].size, offset,
                          "the signature", &coff->signature)
               : NULL;
}

/* The strings follow the symbols, of which there may be none. Their size counts itself. */
static kbundle_error *find_symbols(struct kb_coff *coff, struct tables tables)
{
    coff->symbol_table = coff->strings = kb_subrange(coff->range, 0, 0);
    /* The loader needs no symbols, so packers leave this field leading far beyond the end. */
    if (!tables.symbols || (coff->kind == KB_COFF_PE && tables.symbols > coff->range.size))
        return NULL;
    KB_TRY(kb_slice(coff->range, tables.symbols, tables.symbol_count * kb_coff_symbol_size(coff),
                    coff->header_offset, "the symbol table", &coff->symbol_table));
    uint64_t start = tables.symbols + coff->symbol_table.size;
    uint8_t size[4];
    KB_TRY(kb_slice(coff->range, start, sizeof size, start, "the string table", &coff->strings));
    KB_TRY(kb_range_read(coff->strings, 0, size, sizeof size));
    return kb_slice(coff->range, start, kb_max(kb_load_le(size, sizeof size), sizeof size), start,
                    "the string table", &coff->strings);
}

/* A long name is "/" and a decimal offset into the strings, or "//" and one in base 64. This gives
 * 0 for any other name. */
static uint64_t offset_of_long_name(const char *field)
{
    static const char digits[] = KB_COFF_BASE64;
    uint64_t offset = 0;
    const char *at = kb_after(field, "//");
    if (!at)
        return *field == '/' && kb_parse_decimal(field + 1, UINT32_MAX, &offset) ? offset : 0;
    for (const char *digit; *at && (digit = strchr(digits, *at)); at++)
        offset = offset * 64 + (uint64_t)(digit - digits);
    return *at ? 0 : offset;
}

static kbundle_error *name_section(struct kb_coff *coff, struct kb_cursor *strings,
                                   struct kb_coff_section *section)
{
    uint64_t offset = offset_of_long_name(section->name);
    if (!offset)
        return NULL;
    if (offset >= coff->strings.size)
        return kb_damaged(coff->range, section->header_offset,
                          "the name of a section lies outside the string table");
    section->name_offset = (uint32_t)offset;
    kb_seek(strings, offset);
    section->name = kb_read_string(strings, &coff->arena);
    KB_TRY(kb_cursor_check(strings, "the name of a section"));
    KB_TRY(kb_arena_check(&coff->arena));
    return *section->name ? NULL
                          : kb_damaged(coff->strings, offset, "the name of a section is zeroed");
}

static kbundle_error *find_relocations(struct kb_coff *coff, struct kb_coff_section *section,
                                       uint64_t offset, uint64_t count)
{
    section->relocations = kb_subrange(coff->range, 0, 0);
    if (!count || coff->kind == KB_COFF_PE)
        return NULL;
    if (count == UINT16_MAX && (section->flags & KB_COFF_MANY_RELOCATIONS) &&
        kb_fits(offset, KB_COFF_RELOCATION_SIZE, coff->range.size)) {
        uint8_t true_count[4];
        KB_TRY(kb_range_read(coff->range, offset, true_count, sizeof true_count));
        count = kb_load_le(true_count, sizeof true_count);
    }
    KB_TRY(kb_slice(coff->range, offset, count * KB_COFF_RELOCATION_SIZE, section->header_offset,
                    "a table of relocations", &section->relocations));
    return kb_charge_for_reading(&coff->arena, section->relocations);
}

static kbundle_error *read_section(struct kb_coff *coff, struct kb_cursor *cursor,
                                   struct kb_coff_section *section)
{
    section->header_offset = cursor->position;
    section->name = kb_read_text(cursor, &coff->arena, KB_COFF_NAME_SIZE);
    uint32_t virtual_size = kb_u32(cursor);
    section->address = kb_u32(cursor);
    uint32_t raw_size = kb_u32(cursor), offset = kb_u32(cursor), relocations = kb_u32(cursor);
    kb_skip(cursor, 4); /* Line numbers, which no compiler writes any more. */
    uint16_t relocation_count = kb_u16(cursor);
    kb_skip(cursor, 2);
    section->flags = kb_u32(cursor);
    KB_TRY(kb_cursor_check(cursor, "the section table"));
    KB_TRY(kb_arena_check(&coff->arena));
    if (!*section->name && !section->flags)
        return kb_damaged(coff->range, section->header_offset, "the header of a section is zeroed");

    /* In an object the virtual size means nothing. Some linkers leave it out too. */
    section->size = coff->kind == KB_COFF_PE && virtual_size ? virtual_size : raw_size;
    section->bytes = kb_subrange(coff->range, 0, 0);
    if (offset && raw_size)
        KB_TRY(kb_slice(coff->range, offset, raw_size, section->header_offset, "a section",
                        &section->bytes));
    section->bytes.size = kb_min(section->bytes.size, section->size);
    KB_TRY(kb_charge_for_reading(&coff->arena, section->bytes));
    return find_relocations(coff, section, relocations, relocation_count);
}

static kbundle_error *read_sections(struct kb_coff *coff, struct kb_cursor *cursor,
                                    struct tables tables)
{
    struct kb_range table;
    KB_TRY(kb_slice(coff->range, cursor->position, tables.section_count * KB_COFF_SECTION_SIZE,
                    coff->header_offset, "the section table", &table));
    coff->headers = kb_subrange(coff->range, 0, cursor->position + table.size);
    coff->sections = KB_NEW(&coff->arena, struct kb_coff_section, tables.section_count);
    KB_TRY(kb_arena_check(&coff->arena));
    coff->section_count = tables.section_count;
    for (size_t i = 0; i < coff->section_count; i++)
        KB_TRY(read_section(coff, cursor, &coff->sections[i]));

    KB_TRY(find_symbols(coff, tables));
    kb_cursor_init(cursor, coff->strings);
    /* The names of a linked file without strings stay as they are. */
    bool has_strings = tables.symbols || coff->kind != KB_COFF_PE;
    for (size_t i = 0; has_strings && i < coff->section_count; i++)
        KB_TRY(name_section(coff, cursor, &coff->sections[i]));
    return NULL;
}

static kbundle_error *read_headers(struct kb_coff *coff)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, coff->range);
    if (coff->kind == KB_COFF_PE) {
        kb_seek(&cursor, coff->header_offset - 4);
        if (!kb_u32(&cursor) && !cursor.failed)
            return kb_damaged(coff->range, coff->header_offset - 4, "the PE header is zeroed");
    }
    struct tables tables = read_file_header(coff, &cursor);
    uint64_t outer_limit = kb_enter(&cursor, tables.optional_size);
    KB_TRY(
        kb_cursor_check(&cursor, coff->kind == KB_COFF_PE ? "the PE header" : "the COFF header"));
    if (coff->kind == KB_COFF_PE)
        KB_TRY(read_optional_header(coff, &cursor));
    kb_leave(&cursor, outer_limit);
    KB_TRY(read_sections(coff, &cursor, tables));
    return find_signature(coff);
}

kbundle_error *kb_coff_open(struct kb_coff *coff, struct kb_range range)
{
    *coff = (struct kb_coff){.range = range};
    kb_limit_tables(&coff->arena, range);
    struct kb_head head;
    KB_TRY(kb_range_head(range, &head));
    KB_TRY(kb_coff_identify(coff, &head));
    if (coff->kind == KB_NOT_COFF)
        return kb_damaged(range, 0, "not an object file of a known format");
    if (coff->kind == KB_COFF_INTERMEDIATE)
        return kb_fail(KBUNDLE_ERROR_FOREIGN, range, KBUNDLE_NO_OFFSET,
                       "objects compiled with /GL are not read, so any device code in this one is "
                       "not seen");
    if (coff->kind == KB_COFF_STUB)
        return kb_slice(range, 0, STUB_HEADER_SIZE + kb_load_le(head.bytes + 12, 4), 0,
                        "the import stub", &coff->headers);
    return read_headers(coff);
}

static struct kb_coff_symbol read_symbol(struct kb_coff *coff, struct kb_cursor *cursor)
{
    struct kb_coff_symbol symbol = {0};
    char name[KB_COFF_NAME_SIZE];
    kb_read(cursor, name, sizeof name);
    symbol.name_offset = kb_load_le(name, 4) ? 0 : (uint32_t)kb_load_le(name + 4, 4);
    symbol.name = symbol.name_offset ? NULL : kb_copy(&coff->arena, name, sizeof name);
    symbol.value = kb_u32(cursor);
    if (coff->kind == KB_COFF_BIGOBJ) {
        symbol.section = (int32_t)kb_u32(cursor);
    } else {
        uint16_t section = kb_u16(cursor);
        symbol.section = section > KB_COFF_MAX_SECTIONS ? (int16_t)section : section;
    }
    kb_skip(cursor, 2); /* The type. */
    symbol.storage = kb_u8(cursor);
    symbol.auxiliary_count = kb_u8(cursor);
    uint64_t outer_limit = kb_enter(cursor, symbol.auxiliary_count * kb_coff_symbol_size(coff));
    if (symbol.storage == KB_COFF_WEAK && symbol.auxiliary_count)
        symbol.fallback = kb_u32(cursor);
    kb_leave(cursor, outer_limit);
    return symbol;
}

kbundle_error *kb_coff_read_symbols(struct kb_coff *coff)
{
    uint64_t count = coff->symbol_table.size / kb_coff_symbol_size(coff);
    if (coff->symbols.count == count)
        return NULL;
    coff->symbols.count = 0;
    char *names;
    KB_TRY(kb_range_load(coff->strings, &coff->arena, &names));
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, coff->symbol_table);
    while (kb_left(&cursor) && !coff->arena.failure) {
        uint64_t start = cursor.position;
        struct kb_coff_symbol symbol = read_symbol(coff, &cursor);
        KB_TRY(kb_cursor_check(&cursor, "a symbol"));
        if (symbol.name_offset >= coff->strings.size ||
            symbol.section > (int64_t)coff->section_count || symbol.fallback >= count)
            return kb_damaged(coff->symbol_table, start, "symbol %zu has a bad name or section",
                              coff->symbols.count);
        /* Any number of symbols may share one long name, so each use counts against the limit. */
        if (symbol.name_offset) {
            symbol.name = names + symbol.name_offset;
            kb_arena_charge(&coff->arena, strlen(symbol.name));
        }
        KB_PUSH(&coff->arena, &coff->symbols, symbol);
        for (size_t i = 0; i < symbol.auxiliary_count; i++)
            KB_PUSH(&coff->arena, &coff->symbols, (struct kb_coff_symbol){0});
    }
    return kb_arena_check(&coff->arena);
}
