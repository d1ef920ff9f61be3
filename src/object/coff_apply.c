/*
 * A COFF object with sections added, replaced or removed, as a plan. Only sections that nothing
 * refers to can change, such as those of a bundle.
 *
 * Every symbol keeps its index and every string its offset. So relocations are copied as they are,
 * and so are the sections that list symbols by index, such as .llvm_addrsig and .gfids.
 */
#include "bytes/cursor.h"
#include "object/coff_host.h"

struct new_section {
    char header[KB_COFF_SECTION_SIZE]; /* Its offsets are set last. */
    struct kb_plan content;
    struct kb_range relocations;
};

struct writer {
    struct kb_coff *coff;
    struct kb_arena *arena; /* The host's. */
    KB_VECTOR(struct new_section) sections;
    uint32_t *numbers; /* The new number for each old one, or 0 if that section is removed. */
    char *old_strings;
    struct kb_buffer strings, symbols;
    bool is_big;
};

static void free_writer(struct writer *writer)
{
    kb_buffer_free(&writer->strings);
    kb_buffer_free(&writer->symbols);
}

/* Strings are copied one by one, so that the names of what is removed do not stay behind. */
static void keep_string(struct writer *writer, uint64_t offset)
{
    if (!offset || offset >= writer->coff->strings.size)
        return;
    size_t size = strlen(writer->old_strings + offset) + 1;
    if (offset + size > writer->strings.size)
        kb_append_zeros(&writer->strings, offset + size - writer->strings.size);
    if (kb_arena_charge(writer->arena, size) && !writer->strings.failed)
        memcpy(writer->strings.data + offset, writer->old_strings + offset, size);
}

/* Sections ------------------------------------------------------------------------------------- */

static kbundle_error *keep_sections(struct writer *writer, const struct kb_host_edit *host_edit,
                                    struct kb_arena *plan_arena)
{
    const struct kb_coff *coff = writer->coff;
    const struct kb_section_edit **edits =
        KB_NEW(writer->arena, const struct kb_section_edit *, coff->section_count);
    writer->numbers = KB_NEW(writer->arena, uint32_t, coff->section_count + 1);
    KB_TRY(kb_arena_check(writer->arena));
    for (size_t i = 0; i < host_edit->sections.count; i++) {
        const struct kb_section_edit *edit = &host_edit->sections.items[i];
        if (edit->section)
            edits[edit->section - host_edit->host->sections.items] = edit;
    }
    for (size_t i = 0; i < coff->section_count; i++) {
        const struct kb_coff_section *old = &coff->sections[i];
        if (edits[i] && edits[i]->removes)
            continue;
        if (edits[i] && old->relocations.size)
            return kb_unsupported(coff->range, old->header_offset,
                                  "%s has relocations, so it cannot be replaced", old->name);
        struct new_section section = {
            .content = edits[i] ? edits[i]->content : kb_plan_of(plan_arena, old->bytes),
            .relocations = old->relocations,
        };
        KB_TRY(
            kb_range_read(coff->range, old->header_offset, section.header, sizeof section.header));
        if (edits[i])
            kb_store_le(section.header + 16, 4, section.content.size);
        keep_string(writer, old->name_offset);
        KB_PUSH(writer->arena, &writer->sections, section);
        writer->numbers[i + 1] = (uint32_t)writer->sections.count;
    }
    return kb_arena_check(writer->arena);
}

static void write_section_name(struct writer *writer, const char *name, char *field)
{
    enum {
        MAX_DECIMAL_OFFSET = 9999999,
    };
    KB_BUFFER(text);
    size_t offset = writer->strings.size;
    if (strlen(name) <= KB_COFF_NAME_SIZE) {
        kb_append_text(&text, name);
    } else if (offset <= MAX_DECIMAL_OFFSET) {
        kb_append_format(&text, "/%zu", offset);
    } else {
        kb_append_text(&text, "//");
        for (int shift = 30; shift >= 0; shift -= 6)
            kb_append(&text, &KB_COFF_BASE64[(offset >> shift) % 64], 1);
    }
    if (strlen(name) > KB_COFF_NAME_SIZE)
        kb_append_string(&writer->strings, name);
    writer->strings.failed |= text.failed;
    memcpy(field, kb_buffer_text(&text), text.size);
}

/* The flags are those that llvm-objcopy gives the sections of LLVM's and Intel's bundlers. */
static void add_section(struct writer *writer, const struct kb_section_edit *edit)
{
    struct new_section section = {.content = edit->content};
    write_section_name(writer, edit->new_name, section.header);
    kb_store_le(section.header + 16, 4, edit->content.size);
    kb_store_le(section.header + 36, 4,
                edit->is_excluded ? KB_COFF_READ | KB_COFF_REMOVE : KB_COFF_DATA | KB_COFF_ALIGN_1);
    KB_PUSH(writer->arena, &writer->sections, section);
}

/* Symbols -------------------------------------------------------------------------------------- */

static size_t new_symbol_size(const struct writer *writer)
{
    return writer->is_big ? KB_BIGOBJ_SYMBOL_SIZE : KB_COFF_SYMBOL_SIZE;
}

static bool is_gone(const struct writer *writer, const struct kb_coff_symbol *symbol)
{
    return symbol->section > 0 && !writer->numbers[symbol->section];
}

static kbundle_error *check_relocations(const struct writer *writer, struct kb_range relocations)
{
    const struct kb_coff *coff = writer->coff;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, relocations);
    while (kb_left(&cursor)) {
        uint64_t start = cursor.position, index = kb_u64(&cursor) >> 32;
        /* Type 0 does nothing. */
        if (kb_u16(&cursor) && index < coff->symbols.count &&
            is_gone(writer, &coff->symbols.items[index]))
            return kb_unsupported(relocations, start,
                                  "a relocation refers to %s, so that cannot be removed",
                                  coff->sections[coff->symbols.items[index].section - 1].name);
    }
    return kb_cursor_check(&cursor, "a relocation");
}

/* A section that comes and goes with another one, as unwinding data does with its function, has
 * that one's number in the auxiliary record of its symbol. A bigobj adds the high half. */
static kbundle_error *renumber_association(const struct writer *writer, char *record)
{
    enum {
        ASSOCIATIVE = 5,
    };
    const struct kb_coff *coff = writer->coff;
    if (record[14] != ASSOCIATIVE)
        return NULL;
    uint64_t number = kb_load_le(record + 12, 2);
    if (coff->kind == KB_COFF_BIGOBJ)
        number |= kb_load_le(record + 16, 2) << 16;
    if (number > coff->section_count || !writer->numbers[number])
        return kb_unsupported(coff->range, KBUNDLE_NO_OFFSET,
                              "a section belongs to section %" PRIu64 ", which would be missing",
                              number);
    kb_store_le(record + 12, 2, writer->numbers[number]);
    if (writer->is_big)
        kb_store_le(record + 16, 2, writer->numbers[number] >> 16);
    return NULL;
}

static kbundle_error *write_auxiliary_records(struct writer *writer, struct kb_cursor *table,
                                              const struct kb_coff_symbol *symbol)
{
    size_t old_size = kb_coff_symbol_size(writer->coff), size = new_symbol_size(writer);
    size_t count = symbol->auxiliary_count, start = writer->symbols.size;
    kb_append_zeros(&writer->symbols, count * size);
    if (!count || writer->symbols.failed)
        return NULL;
    /* The name of a file runs on from record to record. GNU as puts a long one with the strings. */
    char *records = writer->symbols.data + start;
    for (size_t i = 0; i < count; i++)
        kb_read(table, records + i * (symbol->storage == KB_COFF_FILE ? old_size : size), old_size);
    if (symbol->storage == KB_COFF_FILE && !kb_load_le(records, 4))
        keep_string(writer, kb_load_le(records + 4, 4));
    bool is_of_section = symbol->storage == KB_COFF_STATIC && symbol->section > 0 && !symbol->value;
    return is_of_section ? renumber_association(writer, records) : NULL;
}

/* `tail` is the type, the storage class and the count of auxiliary records. */
static void write_symbol(struct writer *writer, const char *name_and_value, int64_t section,
                         const char tail[4])
{
    kb_append(&writer->symbols, name_and_value, KB_COFF_NAME_SIZE + 4);
    kb_append_le(&writer->symbols, writer->is_big ? 4 : 2, (uint64_t)section);
    kb_append(&writer->symbols, tail, 4);
}

static kbundle_error *write_symbols(struct writer *writer)
{
    /* An absolute, static symbol, which means nothing, keeps the place of each record that goes. */
    static const char filler[KB_COFF_NAME_SIZE + 4] = "@removed";
    static const char filler_tail[4] = {[2] = KB_COFF_STATIC};
    const struct kb_coff *coff = writer->coff;
    size_t size = kb_coff_symbol_size(coff);
    bool has_lost_any = false;
    struct kb_cursor table;
    kb_cursor_init(&table, coff->symbol_table);
    for (size_t i = 0; i < coff->symbols.count; i += 1 + coff->symbols.items[i].auxiliary_count) {
        const struct kb_coff_symbol *symbol = &coff->symbols.items[i];
        if (is_gone(writer, symbol)) {
            for (size_t j = 0; j <= symbol->auxiliary_count; j++)
                write_symbol(writer, filler, -1, filler_tail);
            has_lost_any = true;
            continue;
        }
        char record[KB_BIGOBJ_SYMBOL_SIZE];
        kb_seek(&table, i * size);
        kb_read(&table, record, size);
        keep_string(writer, symbol->name_offset);
        write_symbol(writer, record,
                     symbol->section > 0 ? (int64_t)writer->numbers[symbol->section]
                                         : symbol->section,
                     record + size - 4);
        KB_TRY(write_auxiliary_records(writer, &table, symbol));
        KB_TRY(kb_arena_check(writer->arena));
    }
    for (size_t i = 0; has_lost_any && i < writer->sections.count; i++)
        KB_TRY(check_relocations(writer, writer->sections.items[i].relocations));
    return kb_cursor_check(&table, "a symbol");
}

/* The file ------------------------------------------------------------------------------------- */

static void write_file_header(const struct writer *writer, uint64_t symbols, struct kb_buffer *out)
{
    const struct kb_coff *coff = writer->coff;
    if (writer->is_big) {
        kb_append(out, KB_BIGOBJ_START, sizeof KB_BIGOBJ_START - 1);
        kb_append_le(out, 2, coff->machine);
        kb_append_le(out, 4, coff->time);
        kb_append(out, KB_BIGOBJ_CLASS, sizeof KB_BIGOBJ_CLASS - 1);
        kb_append_zeros(out, 16);
        kb_append_le(out, 4, writer->sections.count);
    } else {
        kb_append_le(out, 2, coff->machine);
        kb_append_le(out, 2, writer->sections.count);
        kb_append_le(out, 4, coff->time);
    }
    kb_append_le(out, 4, symbols);
    kb_append_le(out, 4, coff->symbols.count);
    if (!writer->is_big) {
        kb_append_le(out, 2, 0); /* There is no optional header. */
        kb_append_le(out, 2, coff->flags);
    }
}

static kbundle_error *plan_file(struct writer *writer, struct kb_plan *plan)
{
    uint64_t start = (writer->is_big ? KB_BIGOBJ_HEADER_SIZE : KB_COFF_HEADER_SIZE) +
                     writer->sections.count * KB_COFF_SECTION_SIZE;
    struct kb_plan body = {.arena = plan->arena};
    KB_BUFFER(table);
    for (size_t i = 0; i < writer->sections.count; i++) {
        struct new_section *section = &writer->sections.items[i];
        kb_store_le(section->header + 20, 4, section->content.size ? start + body.size : 0);
        kb_plan_append(&body, &section->content);
        kb_store_le(section->header + 24, 4, section->relocations.size ? start + body.size : 0);
        kb_plan_range(&body, section->relocations);
        /* Line numbers are dropped, as llvm-objcopy drops them. */
        kb_store_le(section->header + 28, 4, 0);
        kb_store_le(section->header + 34, 2, 0);
        kb_append(&table, section->header, sizeof section->header);
    }
    KB_BUFFER(header);
    write_file_header(writer, start + body.size, &header);
    kb_patch_le(&writer->strings, 0, 4, writer->strings.size);
    kb_plan_buffer(plan, &header);
    kb_plan_buffer(plan, &table);
    kb_plan_append(plan, &body);
    kb_plan_buffer(plan, &writer->symbols);
    kb_plan_buffer(plan, &writer->strings);
    KB_TRY(kb_arena_check(plan->arena));
    return plan->size <= UINT32_MAX ? NULL
                                    : kb_unsupported(writer->coff->range, KBUNDLE_NO_OFFSET,
                                                     "the object would have %" PRIu64
                                                     " bytes, and COFF cannot reach beyond 4 GiB",
                                                     plan->size);
}

kbundle_error *kb_coff_apply(struct kb_host_edit *edit, struct kb_plan *plan)
{
    struct kb_coff *coff = kb_coff_of(edit->host);
    if (coff->kind != KB_COFF_OBJECT && coff->kind != KB_COFF_BIGOBJ)
        return kb_unsupported(
            coff->range, KBUNDLE_NO_OFFSET, "the sections of %s cannot be changed; give an object",
            coff->kind == KB_COFF_PE ? "a DLL or Windows program" : "an import stub");
    KB_CLEANUP(free_writer) struct writer writer = {coff, .arena = &coff->arena};
    KB_TRY(kb_coff_read_symbols(coff));
    KB_TRY(kb_range_load(coff->strings, writer.arena, &writer.old_strings));
    kb_append_zeros(&writer.strings, 4); /* This will be their size. */
    KB_TRY(keep_sections(&writer, edit, plan->arena));

    size_t count = writer.sections.count;
    for (size_t i = 0; i < edit->sections.count; i++)
        count += !edit->sections.items[i].section;
    writer.is_big = coff->kind == KB_COFF_BIGOBJ || count > KB_COFF_MAX_SECTIONS;
    KB_TRY(write_symbols(&writer));
    /* New names go behind all the strings that stay. */
    for (size_t i = 0; i < edit->sections.count; i++) {
        if (!edit->sections.items[i].section)
            add_section(&writer, &edit->sections.items[i]);
    }
    KB_TRY(kb_arena_check(writer.arena));
    return plan_file(&writer, plan);
}
