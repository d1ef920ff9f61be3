/*
 * A COFF object with sections added, replaced or removed, as a plan. Only sections that nothing
 * refers to can change, such as those of a bundle.
 *
 * Every symbol keeps its index and every string its offset. So relocations are copied as they are,
 * and so are the sections that list symbols by index, such as .llvm_addrsig and .gfids.
 */
#include "bytes/cursor.h"
#include "object/coff_emit.h"
#include "object/coff_host.h"

struct writer {
    struct kb_coff *coff;
    struct kb_arena *arena; /* The host's. */
    struct kb_coff_output *output;
    uint32_t *numbers; /* The new number for each old one, or 0 if that section is removed. */
    char *old_strings;
};

/* Strings are copied one by one, so that the names of what is removed do not stay behind. */
static void keep_string(struct writer *writer, uint64_t offset)
{
    if (!offset || offset >= writer->coff->strings.size)
        return;
    size_t size = strlen(writer->old_strings + offset) + 1;
    if (offset + size > writer->output->strings.size)
        kb_append_zeros(&writer->output->strings, offset + size - writer->output->strings.size);
    if (kb_arena_charge(writer->arena, size) && !writer->output->strings.failed)
        memcpy(writer->output->strings.data + offset, writer->old_strings + offset, size);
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
        struct kb_coff_new_section section = {
            .content = edits[i] ? edits[i]->content : kb_plan_of(plan_arena, old->bytes),
            .relocations = kb_plan_of(plan_arena, old->relocations),
        };
        KB_TRY(
            kb_range_read(coff->range, old->header_offset, section.header, sizeof section.header));
        if (edits[i])
            kb_store_le(section.header + 16, 4, section.content.size);
        keep_string(writer, old->name_offset);
        KB_PUSH(writer->arena, &writer->output->sections, section);
        writer->numbers[i + 1] = (uint32_t)writer->output->sections.count;
    }
    return kb_arena_check(writer->arena);
}

/* The flags are those that llvm-objcopy gives the sections of LLVM's and Intel's bundlers. */
static void add_section(struct writer *writer, const struct kb_section_edit *edit)
{
    uint32_t flags =
        edit->is_excluded ? KB_COFF_READ | KB_COFF_REMOVE : KB_COFF_DATA | KB_COFF_ALIGN_1;
    KB_PUSH(writer->arena, &writer->output->sections,
            kb_coff_new_section(writer->output, edit->new_name, flags, edit->content));
}

/* Symbols -------------------------------------------------------------------------------------- */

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
    if (writer->output->is_big)
        kb_store_le(record + 16, 2, writer->numbers[number] >> 16);
    return NULL;
}

static kbundle_error *write_auxiliary_records(struct writer *writer, struct kb_cursor *table,
                                              const struct kb_coff_symbol *symbol)
{
    size_t old_size = kb_coff_symbol_size(writer->coff),
           size = kb_coff_new_symbol_size(writer->output);
    size_t count = symbol->auxiliary_count, start = writer->output->symbols.size;
    kb_append_zeros(&writer->output->symbols, count * size);
    if (!count || writer->output->symbols.failed)
        return NULL;
    /* The name of a file runs on from record to record. GNU as puts a long one with the strings. */
    char *records = writer->output->symbols.data + start;
    for (size_t i = 0; i < count; i++)
        kb_read(table, records + i * (symbol->storage == KB_COFF_FILE ? old_size : size), old_size);
    if (symbol->storage == KB_COFF_FILE && !kb_load_le(records, 4))
        keep_string(writer, kb_load_le(records + 4, 4));
    bool is_of_section = symbol->storage == KB_COFF_STATIC && symbol->section > 0 && !symbol->value;
    return is_of_section ? renumber_association(writer, records) : NULL;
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
                kb_coff_put_symbol(writer->output, filler, -1, filler_tail);
            has_lost_any = true;
            continue;
        }
        char record[KB_BIGOBJ_SYMBOL_SIZE];
        kb_seek(&table, i * size);
        kb_read(&table, record, size);
        keep_string(writer, symbol->name_offset);
        kb_coff_put_symbol(writer->output, record,
                           symbol->section > 0 ? (int64_t)writer->numbers[symbol->section]
                                               : symbol->section,
                           record + size - 4);
        KB_TRY(write_auxiliary_records(writer, &table, symbol));
        KB_TRY(kb_arena_check(writer->arena));
    }
    for (size_t i = 0; has_lost_any && i < coff->section_count; i++) {
        if (writer->numbers[i + 1])
            KB_TRY(check_relocations(writer, coff->sections[i].relocations));
    }
    return kb_cursor_check(&table, "a symbol");
}

kbundle_error *kb_coff_apply(struct kb_host_edit *edit, struct kb_plan *plan)
{
    struct kb_coff *coff = kb_coff_of(edit->host);
    if (coff->kind != KB_COFF_OBJECT && coff->kind != KB_COFF_BIGOBJ)
        return kb_unsupported(
            coff->range, KBUNDLE_NO_OFFSET, "the sections of %s cannot be changed; give an object",
            coff->kind == KB_COFF_PE ? "a DLL or Windows program" : "an import stub");
    KB_COFF_OUTPUT(output);
    output.machine = coff->machine;
    output.flags = coff->flags;
    output.time = coff->time;
    struct writer writer = {coff, &coff->arena, .output = &output};
    KB_TRY(kb_coff_read_symbols(coff));
    KB_TRY(kb_range_load(coff->strings, writer.arena, &writer.old_strings));
    KB_TRY(keep_sections(&writer, edit, plan->arena));

    size_t count = output.sections.count;
    for (size_t i = 0; i < edit->sections.count; i++)
        count += !edit->sections.items[i].section;
    output.is_big = coff->kind == KB_COFF_BIGOBJ || count > KB_COFF_MAX_SECTIONS;
    KB_TRY(write_symbols(&writer));
    /* New names go behind all the strings that stay. */
    for (size_t i = 0; i < edit->sections.count; i++) {
        if (!edit->sections.items[i].section)
            add_section(&writer, &edit->sections.items[i]);
    }
    KB_TRY(kb_arena_check(writer.arena));
    return kb_error_in_range(kb_coff_emit(&output, plan), coff->range, KBUNDLE_NO_OFFSET);
}
