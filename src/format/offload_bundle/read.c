/* Parses the four forms of an offload bundle, which offload_bundle.h describes. */
#include "base/sorted.h"
#include "base/text.h"
#include "bytes/decode.h"
#include "bytes/table_limit.h"
#include "format/offload_bundle/offload_bundle.h"

/* HIP's bundles have an empty entry for the host, which is no image. */
static struct kb_entry entry_of(const char *id, struct kb_range content)
{
    return (struct kb_entry){id, content, .has_no_code = !content.size && kb_after(id, "host-")};
}

struct row {
    uint64_t offset, size, row_offset;
    const char *id;
};

struct table {
    KB_VECTOR(struct row) rows;
    uint64_t size;
};

static kbundle_error *read_table(struct kb_parser *parser, struct kb_range bytes,
                                 struct table *table)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, bytes);
    kb_skip(&cursor, strlen(KB_BUNDLE_MAGIC));
    table->rows.count = 0;
    uint64_t count = kb_u64(&cursor);
    if (count > kb_left(&cursor) / 24)
        return kb_damaged(bytes, strlen(KB_BUNDLE_MAGIC),
                          "truncated or damaged: there is no room for %" PRIu64 " bundle entries",
                          count);
    for (uint64_t i = 0; i < count && i <= parser->pool->options.max_images + 1; i++) {
        struct row row = {.row_offset = cursor.position};
        row.offset = kb_u64(&cursor);
        row.size = kb_u64(&cursor);
        uint64_t id_size = kb_u64(&cursor);
        if (id_size == 0 || id_size > 4096)
            return cursor.failed
                       ? kb_cursor_check(&cursor, "the bundle's table")
                       : kb_damaged(bytes, row.row_offset + 16,
                                    "bundle entry %" PRIu64 " has an ID of %" PRIu64 " bytes", i,
                                    id_size);
        row.id = kb_read_text(&cursor, parser->arena, id_size);
        KB_PUSH(parser->scratch, &table->rows, row);
    }
    table->size = cursor.position;
    KB_TRY(kb_cursor_check(&cursor, "the bundle's table"));
    return kb_arena_check(parser->scratch);
}

/* Call this last: it reorders the rows. */
static kbundle_error *check_overlaps(struct kb_range bytes, struct table *table)
{
    kb_sort_keyed(KB_BY(&table->rows, offset));
    const struct row *last = NULL;
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct row *row = &table->rows.items[i];
        if (row->size == 0)
            continue;
        if (last && row->offset < last->offset + last->size)
            return kb_damaged(bytes, row->row_offset, "the bundle entries '%s' and '%s' overlap",
                              last->id, row->id);
        last = row;
    }
    return NULL;
}

/* A bundle has no size of its own: it ends where its furthest entry does. */
static kbundle_error *take_entries(struct kb_parser *parser, struct kb_range bytes,
                                   struct table *table, bool is_decoded, uint64_t *size)
{
    uint64_t end = table->size;
    const struct row *bad = NULL;
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct row *row = &table->rows.items[i];
        if (!kb_fits(row->offset, row->size, bytes.size) ||
            (row->size && row->offset < table->size)) {
            bad = bad ? bad : row;
            continue;
        }
        end = kb_max(end, row->offset + row->size);
        uint64_t row_end = i + 1 < table->rows.count ? row[1].row_offset : table->size;
        if (!is_decoded && !parser->facts.unread_from && row_end > KB_BUNDLE_TABLE_LIMIT)
            parser->facts.unread_from = i;
        struct kb_entry entry = entry_of(row->id, kb_subrange(bytes, row->offset, row->size));
        entry.is_worth_decoding = is_decoded;
        KB_TRY(parser->report(parser, NULL, parser->take(parser, &entry)));
    }
    if (bad)
        return kb_damaged(bytes, bad->row_offset,
                          "truncated or damaged: the bundle entry '%s' takes %" PRIu64
                          " bytes at %" PRIu64 ", but the data lies between %" PRIu64
                          " and %" PRIu64,
                          bad->id, bad->size, bad->offset, table->size, bytes.size);
    KB_TRY(check_overlaps(bytes, table));
    parser->facts.is_bundle = true;
    *size = end;
    return NULL;
}

const char *kb_text_bundle_mark(const struct kb_head *head)
{
    static const char *const marks[] = {"//", "#", ";"};
    const char *line = head->bytes + strspn(head->bytes, KB_BOM "\r\n");
    for (size_t i = 0; i < KB_COUNT(marks); i++) {
        if (kb_after(kb_after(line, marks[i]), KB_TEXT_BUNDLE_START))
            return marks[i];
    }
    return NULL;
}

/* The rest of the line, which an editor may have given a CR or spaces. */
static const char *read_id(struct kb_cursor *cursor, struct kb_arena *arena)
{
    uint64_t start = cursor->position;
    kb_find(cursor, "\n", 1);
    uint64_t end = cursor->position;
    kb_seek(cursor, start);
    const char *line = kb_read_text(cursor, arena, kb_min(end - start, 4096));
    kb_seek(cursor, kb_min(end + 1, cursor->limit));
    const char *id = kb_copy(arena, line, strcspn(line, " \t\r"));
    return id ? id : "";
}

static kbundle_error *parse_text(struct kb_parser *parser, struct kb_range bytes,
                                 const char *comment_mark)
{
    struct kb_arena *arena = parser->arena;
    const char *end_mark = kb_sprintf(arena, "\n%s" KB_TEXT_BUNDLE_END, comment_mark);
    if (!end_mark)
        return kb_arena_error(arena);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, bytes);
    while (kb_find(&cursor, KB_TEXT_BUNDLE_START, strlen(KB_TEXT_BUNDLE_START))) {
        uint64_t mark = cursor.position;
        kb_skip(&cursor, strlen(KB_TEXT_BUNDLE_START));
        const char *id = read_id(&cursor, arena);
        uint64_t start = cursor.position;
        bool ends = kb_find(&cursor, end_mark, strlen(end_mark));
        struct kb_entry entry = entry_of(id, kb_subrange(bytes, start, cursor.position - start));
        if (ends)
            kb_skip(&cursor, strlen(end_mark));
        KB_TRY(kb_cursor_check(&cursor, "the text"));
        if (!ends || !kb_equal(read_id(&cursor, arena), id))
            return kb_damaged(bytes, mark,
                              "truncated or damaged: the bundle entry '%s' has no end mark", id);
        entry.may_be_anything = entry.is_worth_decoding = true;
        KB_TRY(parser->take(parser, &entry));
    }
    return kb_cursor_check(&cursor, "the text");
}

static kbundle_error *read_compressed_header(struct kb_parser *parser, struct kb_unit *unit)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, parser->bytes);
    kb_skip(&cursor, strlen(KB_COMPRESSED_BUNDLE_MAGIC));
    unsigned version = kb_u16(&cursor), method = kb_u16(&cursor);
    size_t width = version == 3 ? 8 : 4;
    uint64_t total = version == 1 ? parser->bytes.size : kb_le(&cursor, width);
    *unit = (struct kb_unit){method ? KBUNDLE_COMPRESSION_ZSTD : KBUNDLE_COMPRESSION_ZLIB,
                             KB_HALF_MD5_OF_DECODED, .size = kb_le(&cursor, width)};
    kb_read(&cursor, unit->digest.bytes, KB_CCOB_HASH_SIZE);
    KB_TRY(kb_cursor_check(&cursor, "the header of the compressed bundle"));
    if (version < 1 || version > 3 || method > 1)
        return kb_unsupported(parser->bytes, 4,
                              "a compressed bundle of version %u and method %u is not known",
                              version, method);
    if (total <= cursor.position)
        return kb_damaged(parser->bytes, 8, "the compressed bundle is no longer than its header");
    KB_TRY(kb_slice(parser->bytes, cursor.position, total - cursor.position, 8,
                    "the compressed bundle", &unit->stored));
    /* Version 1 does not state its size. */
    if (version == 1)
        KB_TRY(kb_decode_measure(parser->pool, unit));
    parser->facts.ccob_version = version;
    parser->facts.size = cursor.position + unit->stored.size;
    return NULL;
}

/* Reads the table from the first few kilobytes, so that listing does not decode the rest. Leaves
 * `*is_done` false if those do not hold a sound one. */
static kbundle_error *read_table_from_start(struct kb_parser *parser, const struct kb_unit *unit,
                                            struct table *table, bool *is_done)
{
    KB_CLEANUP(kb_store_free) struct kb_store store = {0};
    KB_TRY(kb_decode_start(unit, 16 * KB_KIB, &store));
    struct kb_source start = {
        .name = unit->stored.source->name, .size = store.size, .store = store};
    struct kb_head head;
    KB_TRY(kb_range_head(kb_whole(&start), &head));
    if (!KB_HEAD_IS(&head, KB_BUNDLE_MAGIC))
        return kb_text_bundle_mark(&head)
                   ? NULL
                   : kb_damaged(unit->stored, 0, "the compressed data is not an offload bundle");
    kbundle_error *error = read_table(parser, kb_whole(&start), table);
    *is_done = !error;
    return kb_forgive_input(error, NULL);
}

static kbundle_error *parse_compressed(struct kb_parser *parser)
{
    struct kb_unit unit;
    struct kb_range decoded;
    KB_TRY(read_compressed_header(parser, &unit));
    KB_TRY(kb_source_decoded(parser->pool, &unit, &decoded));
    parser->facts.decoded = decoded.source;
    struct table table = {0};
    bool has_table = false;
    KB_TRY(read_table_from_start(parser, &unit, &table, &has_table));
    KB_HOLD(held, has_table ? (struct kb_range){0} : decoded);
    if (!has_table) {
        struct kb_head head;
        KB_TRY(kb_range_head(decoded, &head));
        kb_limit_tables(parser->arena, decoded);
        if (kb_text_bundle_mark(&head))
            return parse_text(parser, decoded, kb_text_bundle_mark(&head));
        KB_TRY(read_table(parser, decoded, &table));
    }
    uint64_t size = 0;
    KB_TRY(take_entries(parser, decoded, &table, !has_table, &size));
    kb_note_spare(parser, (struct kb_content){kb_rest(decoded, size), NULL});
    return NULL;
}

kbundle_error *kb_parse_bundle(struct kb_parser *parser)
{
    struct kb_head head;
    KB_TRY(kb_range_head(parser->bytes, &head));
    if (KB_HEAD_IS(&head, KB_COMPRESSED_BUNDLE_MAGIC))
        return parse_compressed(parser);
    if (kb_text_bundle_mark(&head)) {
        parser->facts.size = parser->bytes.size;
        return parse_text(parser, parser->bytes, kb_text_bundle_mark(&head));
    }
    struct table table = {0};
    KB_TRY(read_table(parser, parser->bytes, &table));
    return take_entries(parser, parser->bytes, &table, false, &parser->facts.size);
}

/* The host's section holds one zero byte, since the host's code is the object itself. A loaded
 * section of such a name holds payloads that were wrapped for a runtime, and is not read here. */
kbundle_error *kb_parse_section_bundle(struct kb_parser *parser)
{
    for (size_t i = 0; i < parser->host->sections.count; i++) {
        const struct kb_host_section *section = &parser->host->sections.items[i];
        const char *id = kb_copy_string(parser->arena, kb_after(section->name, KB_BUNDLE_MAGIC));
        struct kb_entry entry = {id, section->bytes, .section = section,
                                 .has_no_code = section->is_loaded || kb_after(id, "host-")};
        if (id)
            KB_TRY(parser->report(parser, section, parser->take(parser, &entry)));
    }
    return NULL;
}
