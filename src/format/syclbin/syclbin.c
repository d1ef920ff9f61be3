#include "format/syclbin/syclbin.h"

#include "format/rewrite/rewrite.h"
#include "format/sycl/compile_target.h"
#include "model/property_text.h"
#include "model/target.h"

#define MAGIC "IBYS"

enum {
    HEADER_SIZE = 56,
    COUNTS_OFFSET = 8, /* A u32 for each table. */
    TEXTS_SIZE_OFFSET = 24,
    PAYLOADS_SIZE_OFFSET = 32,
    /* A row starts with the offset and size of a property text. Then a module's has the count and
     * the first of its rows in each of the other tables, and those have the range of a payload. */
    ROW_SIZE = 32,
    ROW_BODY_OFFSET = 16,
};

enum table {
    MODULES,
    IR,
    NATIVE,
    TABLE_COUNT,
};

struct layout {
    uint8_t header[HEADER_SIZE];
    struct kb_range tables[TABLE_COUNT], texts, payloads;
};

/* The details of an entry. */
struct code {
    uint64_t module;
    enum table table;
    uint8_t row[ROW_SIZE];
    struct kb_range module_text, text;
};

static kbundle_error *read_layout(struct kb_range bytes, struct layout *layout)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, bytes);
    kb_read(&cursor, layout->header, HEADER_SIZE);
    KB_TRY(kb_cursor_check(&cursor, "the SYCLBIN header"));
    uint64_t version = kb_load_le(layout->header + strlen(MAGIC), 4), end = HEADER_SIZE;
    if (version != 1)
        return kb_unsupported(bytes, 4, "a SYCLBIN of version %" PRIu64 " is not known", version);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        uint64_t size = kb_load_le(layout->header + COUNTS_OFFSET + 4 * i, 4) * ROW_SIZE;
        layout->tables[i] = kb_subrange(bytes, end, size);
        end += size;
    }
    /* The texts follow the tables, so this checks those too. */
    KB_TRY(kb_slice(bytes, end, kb_load_le(layout->header + TEXTS_SIZE_OFFSET, 8),
                    TEXTS_SIZE_OFFSET, "the SYCLBIN metadata", &layout->texts));
    return kb_slice(bytes, kb_min(kb_align(end + layout->texts.size, 8), bytes.size),
                    kb_load_le(layout->header + PAYLOADS_SIZE_OFFSET, 8), PAYLOADS_SIZE_OFFSET,
                    "the SYCLBIN code", &layout->payloads);
}

static kbundle_error *read_row(const struct layout *layout, enum table table, uint64_t index,
                               uint8_t row[ROW_SIZE], struct kb_range *text)
{
    KB_TRY(kb_range_read(layout->tables[table], index * ROW_SIZE, row, ROW_SIZE));
    return kb_slice(layout->texts, kb_load_le(row, 8), kb_load_le(row + 8, 8), 0,
                    "a module's metadata", text);
}

/* Where a module's row has the count of its rows in a table of code; the first of them follows. */
static uint8_t *span_in(uint8_t module[ROW_SIZE], enum table table)
{
    return module + ROW_BODY_OFFSET + (table == IR ? 0 : 8);
}

static kbundle_error *parse_text(struct kb_arena *arena, struct kb_range bytes,
                                 struct kb_properties *properties)
{
    struct kb_text text;
    kbundle_error *error = kb_text_load(&text, bytes, arena);
    if (!error)
        error = kb_properties_parse(&text, arena, properties);
    if (!error || kbundle_error_code(error) != KBUNDLE_ERROR_INVALID)
        return error;
    kbundle_error *damage =
        kb_damaged(bytes, 0, "bad SYCLBIN metadata: %s", kbundle_error_cause(error));
    kbundle_error_free(error);
    return damage;
}

kbundle_error *kb_read_syclbin_metadata(struct kb_range text, struct kb_arena *arena,
                                        kbundle_image *image)
{
    if (text.size)
        KB_TRY(parse_text(arena, text, &image->properties));
    KB_EACH_PROPERTY (kernel, &image->properties, "SYCL/kernel names")
        KB_PUSH(arena, &image->entries, kernel->name);
    image->has_entry_table = kb_properties_set(&image->properties, "SYCL/kernel names") != NULL;
    return NULL;
}

static kbundle_error *take_code(struct kb_parser *parser, const struct layout *layout,
                                struct code code, uint64_t index, kbundle_image image)
{
    const char *set = code.table == IR ? "SYCLBIN/ir module metadata"
                                       : "SYCLBIN/native device code image metadata";
    struct kb_properties own = {0};
    KB_TRY(read_row(layout, code.table, index, code.row, &code.text));
    KB_TRY(kb_slice(layout->payloads, kb_load_le(code.row + ROW_BODY_OFFSET, 8),
                    kb_load_le(code.row + ROW_BODY_OFFSET + 8, 8), 0, "a module",
                    &image.payload.bytes));
    KB_TRY(parse_text(parser->arena, code.text, &own));
    const char *processor = kb_properties_text(&own, set, "arch");
    image.id = kb_properties_text(&own, set, "target");
    if (image.id)
        kb_split_triple(parser->arena, image.id, true, &image.triple, &image.target);
    if (processor && *processor && !kb_equal(processor, "generic"))
        image.target = kb_target_canonical(parser->arena, processor);
    return parser->take(parser, &(struct kb_entry){image.id, image.payload.bytes,
                                                   kb_copy(parser->scratch, &code, sizeof code),
                                                   .image = &image});
}

static kbundle_error *parse_module(struct kb_parser *parser, const struct layout *layout,
                                   uint64_t module)
{
    kbundle_image image = {.container = &kb_syclbin, .kind = KBUNDLE_KIND_SYCL};
    uint8_t row[ROW_SIZE];
    struct kb_range text;
    KB_TRY(read_row(layout, MODULES, module, row, &text));
    KB_TRY(kb_read_syclbin_metadata(text, parser->arena, &image));
    for (enum table table = IR; table < TABLE_COUNT; table++) {
        uint64_t count = kb_load_le(span_in(row, table), 4),
                 first = kb_load_le(span_in(row, table) + 4, 4);
        if (!kb_fits(first, count, layout->tables[table].size / ROW_SIZE))
            return kb_damaged(layout->tables[MODULES], module * ROW_SIZE,
                              "a SYCLBIN module has parts that are not there");
        for (uint64_t i = 0; i < count; i++)
            KB_TRY(take_code(parser, layout, (struct code){module, table, .module_text = text},
                             first + i, image));
    }
    return NULL;
}

static kbundle_error *parse(struct kb_parser *parser)
{
    struct layout layout;
    KB_TRY(read_layout(parser->bytes, &layout));
    parser->facts.size = layout.payloads.offset + layout.payloads.size - parser->bytes.offset;
    for (uint64_t i = 0; i < layout.tables[MODULES].size / ROW_SIZE; i++)
        KB_TRY(parse_module(parser, &layout, i));
    return NULL;
}

struct emitter {
    struct kb_plan rows[TABLE_COUNT], texts, payloads;
    const struct kb_edited_entry *next, *end;
};

/* Appends a property text from another file, and points the row to it. */
static void put_text(struct emitter *emitter, uint8_t row[ROW_SIZE], struct kb_range text)
{
    kb_store_le(row, 8, emitter->texts.size);
    kb_store_le(row + 8, 8, text.size);
    kb_plan_range(&emitter->texts, text);
}

/* Takes the next entries for as long as they are of that module of `origin`, which is NULL for
 * the file itself. */
static void put_module(struct emitter *emitter, const struct kb_place *origin, uint64_t module,
                       uint8_t row[ROW_SIZE])
{
    struct kb_plan *rows = emitter->rows;
    uint64_t starts[] = {[IR] = rows[IR].size, [NATIVE] = rows[NATIVE].size};
    for (; emitter->next < emitter->end; emitter->next++) {
        const struct kb_edited_entry *entry = emitter->next;
        if ((entry->addition ? entry->addition->origin : NULL) != origin)
            break;
        struct code code = *(const struct code *)entry->stored.details;
        if (code.module != module)
            break;
        if (entry->fate == KB_GONE)
            continue;
        if (origin)
            put_text(emitter, code.row, code.text);
        kb_store_le(code.row + ROW_BODY_OFFSET, 8, emitter->payloads.size);
        kb_store_le(code.row + ROW_BODY_OFFSET + 8, 8, entry->content.size);
        kb_plan_bytes(&rows[code.table], code.row, ROW_SIZE);
        kb_plan_range(&emitter->payloads, entry->content);
    }
    for (enum table table = IR; table < TABLE_COUNT; table++) {
        kb_store_le(span_in(row, table), 4, (rows[table].size - starts[table]) / ROW_SIZE);
        kb_store_le(span_in(row, table) + 4, 4, starts[table] / ROW_SIZE);
    }
    kb_plan_bytes(&rows[MODULES], row, ROW_SIZE);
}

/* The property texts stay whole, and so does a module even if all its code goes. Added code brings
 * its own module, as each target has in what DPC++ writes. */
static kbundle_error *emit(struct layout *layout, const struct kb_edited_entries *entries,
                           struct kb_plan *plan)
{
    const struct kb_edited_entry *first = entries->list.items, *end = first + entries->list.count;
    for (const struct kb_edited_entry *entry = first; entry < end; entry++) {
        if (!entry->stored.details)
            return kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                            "images can be added to a SYCLBIN only from another SYCLBIN");
    }
    struct kb_plan empty = {.arena = plan->arena};
    struct emitter emitter = {
        {empty, empty, empty}, kb_plan_of(plan->arena, layout->texts), empty, first, end};
    uint8_t row[ROW_SIZE];
    for (uint64_t module = 0; module < layout->tables[MODULES].size / ROW_SIZE; module++) {
        KB_TRY(read_row(layout, MODULES, module, row, &(struct kb_range){0}));
        put_module(&emitter, NULL, module, row);
    }
    while (emitter.next < end && emitter.next->addition) {
        const struct code *code = emitter.next->stored.details;
        put_text(&emitter, row, code->module_text);
        put_module(&emitter, emitter.next->addition->origin, code->module, row);
    }
    for (size_t i = 0; i < TABLE_COUNT; i++)
        kb_store_le(layout->header + COUNTS_OFFSET + 4 * i, 4, emitter.rows[i].size / ROW_SIZE);
    kb_store_le(layout->header + TEXTS_SIZE_OFFSET, 8, emitter.texts.size);
    kb_store_le(layout->header + PAYLOADS_SIZE_OFFSET, 8, emitter.payloads.size);
    kb_plan_bytes(plan, layout->header, HEADER_SIZE);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        kb_plan_append(plan, &emitter.rows[i]);
    kb_plan_append(plan, &emitter.texts);
    kb_plan_align(plan, 8);
    kb_plan_append(plan, &emitter.payloads);
    return NULL;
}

static kbundle_error *rewrite(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    KB_EDITED_ENTRIES(entries);
    struct layout layout;
    KB_TRY(kb_edit_entries(rewriter, container, &entries));
    KB_TRY(read_layout(container->place->range, &layout));
    return entries.has_changed ? emit(&layout, &entries, kb_start_anew(container, KB_CHANGED))
                               : NULL;
}

const struct kb_format kb_syclbin = {
    .id = KBUNDLE_CONTAINER_SYCLBIN,
    .name = "syclbin",
    .ending = ".syclbin",
    .traits = KB_SPANS_OBJECT,
    .magics = {MAGIC},
    .parse = parse,
    .rewrite = rewrite,
    .limit_use = kb_limit_use_by_compile_target,
};
