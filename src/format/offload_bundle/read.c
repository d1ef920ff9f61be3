#include "base/sorted.h"
#include "bytes/cursor.h"
#include "bytes/decode.h"
#include "bytes/table_limit.h"
#include "format/stored.h"
#include "model/target.h"

kbundle_error *kb_add_bundle_entry(const struct kb_node *node, size_t bundle, const char *id,
                                   struct kb_range payload, bool may_be_anything)
{
    struct kb_arena *arena = node->walk->arena;
    struct kb_stored *stored = node->walk->stored;
    if (stored)
        KB_PUSH(arena, &stored->bundle_entries, (struct kb_bundle_entry){id, payload});
    KB_TRY(kb_arena_check(arena));
    if (stored || (kb_after(id, "host-") && payload.size == 0))
        return NULL;
    kbundle_image image = {
        .bundle = bundle,
        .container = KBUNDLE_CONTAINER_OFFLOAD_BUNDLE,
        .id = id,
        .ccob_version = node->ccob_version,
        .payload.bytes = payload,
        .may_be_anything = may_be_anything || kb_after(id, "host-"),
    };
    if (kb_after(id, "hip-") || kb_after(id, "hipv4-"))
        image.kind = KBUNDLE_KIND_HIP;
    else if (kb_after(id, "openmp-"))
        image.kind = KBUNDLE_KIND_OPENMP;
    else if (kb_after(id, "sycl-"))
        image.kind = KBUNDLE_KIND_SYCL;
    const char *dash = strchr(id, '-');
    if (dash)
        kb_split_triple(arena, dash + 1, image.kind == KBUNDLE_KIND_SYCL, &image.triple,
                        &image.target);
    return kb_add_image(node, &image);
}

struct entry {
    uint64_t offset, size, place;
    const char *id;
};

struct table {
    struct kb_arena scratch;
    KB_VECTOR(struct entry) entries;
    uint64_t size;
};

static void table_free(struct table *table)
{
    kb_arena_free(&table->scratch);
}

static kbundle_error *read_table(const struct kb_node *node, struct kb_range bytes,
                                 struct table *table)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, bytes);
    kb_skip(&cursor, strlen(KB_BUNDLE_MAGIC));
    table->entries.count = 0;
    uint64_t count = kb_u64(&cursor);
    if (count > kb_left(&cursor) / 24)
        return kb_damaged(bytes, strlen(KB_BUNDLE_MAGIC),
                          "truncated or damaged: there is no room for %" PRIu64 " bundle entries",
                          count);
    for (uint64_t i = 0; i < count && i <= node->walk->pool->options.max_images + 1; i++) {
        struct entry entry = {.place = cursor.position};
        entry.offset = kb_u64(&cursor);
        entry.size = kb_u64(&cursor);
        uint64_t id_size = kb_u64(&cursor);
        if (id_size == 0 || id_size > 4096)
            return cursor.failed
                       ? kb_cursor_check(&cursor, "the bundle's table")
                       : kb_damaged(bytes, entry.place + 16,
                                    "bundle entry %" PRIu64 " has an ID of %" PRIu64 " bytes", i,
                                    id_size);
        entry.id = kb_read_text(&cursor, node->walk->arena, id_size);
        KB_PUSH(&table->scratch, &table->entries, entry);
    }
    table->size = cursor.position;
    KB_TRY(kb_cursor_check(&cursor, "the bundle's table"));
    return kb_arena_check(&table->scratch);
}

/* Call this last: it reorders the entries. */
static kbundle_error *check_overlaps(struct kb_range bytes, struct table *table)
{
    kb_sort_keyed(KB_BY(&table->entries, offset));
    const struct entry *last = NULL;
    for (size_t i = 0; i < table->entries.count; i++) {
        const struct entry *entry = &table->entries.items[i];
        if (entry->size == 0)
            continue;
        if (last && entry->offset < last->offset + last->size)
            return kb_damaged(bytes, entry->place, "the bundle entries '%s' and '%s' overlap",
                              last->id, entry->id);
        last = entry;
    }
    return NULL;
}

/* A bundle has no length of its own: it ends where its furthest entry does. */
static kbundle_error *add_entries(const struct kb_node *node, struct kb_range bytes,
                                  struct table *table, uint64_t *length)
{
    size_t bundle = kb_new_bundle(node), images = node->walk->file->images.count;
    uint64_t end = table->size;
    const struct entry *bad = NULL;
    for (size_t i = 0; i < table->entries.count; i++) {
        const struct entry *entry = &table->entries.items[i];
        if (!kb_fits(entry->offset, entry->size, bytes.size) ||
            (entry->size && entry->offset < table->size)) {
            bad = bad ? bad : entry;
            continue;
        }
        end = kb_max(end, entry->offset + entry->size);
        KB_TRY(kb_walk_report(
            node, kb_add_bundle_entry(node, bundle, entry->id,
                                      kb_subrange(bytes, entry->offset, entry->size), false)));
    }
    if (bad)
        return kb_damaged(bytes, bad->place,
                          "truncated or damaged: the bundle entry '%s' takes %" PRIu64
                          " bytes at %" PRIu64 ", but the data lies between %" PRIu64
                          " and %" PRIu64,
                          bad->id, bad->size, bad->offset, table->size, bytes.size);
    KB_TRY(check_overlaps(bytes, table));
    kb_note_if_empty(node, images);
    *length = end;
    return NULL;
}

kbundle_error *kb_read_offload_bundle(const struct kb_node *node, uint64_t *length)
{
    KB_CLEANUP(table_free) struct table table = {0};
    KB_TRY(read_table(node, node->range, &table));
    return add_entries(node, node->range, &table, length);
}

kbundle_error *kb_read_compressed_header(struct kb_node *node, struct kb_unit *unit,
                                         uint64_t *length)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, node->range);
    kb_skip(&cursor, strlen(KB_COMPRESSED_BUNDLE_MAGIC));
    unsigned version = kb_u16(&cursor), method = kb_u16(&cursor);
    size_t width = version == 3 ? 8 : 4;
    uint64_t total = version == 1 ? node->range.size : kb_le(&cursor, width);
    *unit = (struct kb_unit){method ? KBUNDLE_COMPRESSION_ZSTD : KBUNDLE_COMPRESSION_ZLIB,
                             KB_HALF_MD5_OF_DECODED, .size = kb_le(&cursor, width)};
    kb_read(&cursor, unit->digest.bytes, KB_CCOB_HASH_SIZE);
    KB_TRY(kb_cursor_check(&cursor, "the header of the compressed bundle"));
    if (version < 1 || version > 3 || method > 1)
        return kb_unsupported(node->range, 4,
                              "a compressed bundle of version %u and method %u is not known",
                              version, method);
    if (total <= cursor.position)
        return kb_damaged(node->range, 8, "the compressed bundle is no longer than its header");
    KB_TRY(kb_slice(node->range, cursor.position, total - cursor.position, 8,
                    "the compressed bundle", &unit->stored));
    if (version == 1) /* which does not state its length */
        KB_TRY(kb_decode_measure(node->walk->pool, unit));
    node->ccob_version = version;
    *length = cursor.position + unit->stored.size;
    return NULL;
}

/* Reads the table from the first few kilobytes, so that listing does not decode the rest. Leaves
 * `*is_done` false if those do not hold a sound one. */
static kbundle_error *read_table_from_start(const struct kb_node *node, const struct kb_unit *unit,
                                            struct table *table, bool *is_done)
{
    KB_CLEANUP(kb_store_free) struct kb_store store = {0};
    KB_TRY(kb_decode_start(unit, 16 * KB_KIB, &store));
    struct kb_source start = {
        .name = unit->stored.source->name, .size = store.size, .store = store};
    struct kb_head head;
    KB_TRY(kb_range_head(kb_whole(&start), &head));
    if (!KB_HEAD_IS(&head, KB_BUNDLE_MAGIC))
        return kb_is_text_bundle(&head)
                   ? NULL
                   : kb_damaged(unit->stored, 0, "the compressed data is not an offload bundle");
    kbundle_error *error = read_table(node, kb_whole(&start), table);
    *is_done = !error;
    return kb_forgive_input(error, NULL);
}

static kbundle_error *read_decoded(const struct kb_node *node, struct kb_range decoded)
{
    KB_HOLD(held, decoded);
    struct kb_node inside = kb_child(node, decoded, NULL);
    struct kb_head head;
    KB_TRY(kb_range_head(decoded, &head));
    kb_limit_tables(node->walk->arena, decoded);
    if (kb_is_text_bundle(&head))
        return kb_read_text_bundle(&inside);
    uint64_t length = 0;
    KB_TRY(kb_read_offload_bundle(&inside, &length));
    kb_expect_zeros(node, kb_rest(decoded, length));
    return NULL;
}

kbundle_error *kb_read_compressed_bundle(const struct kb_node *node, uint64_t *length)
{
    struct kb_node ccob = *node;
    struct kb_unit unit;
    struct kb_range decoded;
    KB_TRY(kb_read_compressed_header(&ccob, &unit, length));
    KB_TRY(kb_source_decoded(node->walk->pool, &unit, &decoded));
    KB_CLEANUP(table_free) struct table table = {0};
    bool has_table = false;
    uint64_t decoded_length = 0;
    KB_TRY(read_table_from_start(&ccob, &unit, &table, &has_table));
    if (!has_table)
        return read_decoded(&ccob, decoded);
    KB_TRY(add_entries(&ccob, decoded, &table, &decoded_length));
    kb_expect_zeros(&ccob, kb_rest(decoded, decoded_length));
    return NULL;
}

const char *kb_text_bundle_mark(const struct kb_head *head)
{
    static const char *const marks[] = {"//", "#", ";"};
    const char *line = head->bytes + strspn(head->bytes, "\xef\xbb\xbf\r\n");
    for (size_t i = 0; i < KB_COUNT(marks); i++) {
        if (kb_after(kb_after(line, marks[i]), KB_TEXT_BUNDLE_START))
            return marks[i];
    }
    return NULL;
}

bool kb_is_text_bundle(const struct kb_head *head)
{
    return kb_text_bundle_mark(head) != NULL;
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

kbundle_error *kb_read_text_bundle(const struct kb_node *node)
{
    struct kb_arena *arena = node->walk->arena;
    struct kb_head head;
    KB_TRY(kb_range_head(node->range, &head));
    const char *end_mark = kb_sprintf(arena, "\n%s" KB_TEXT_BUNDLE_END, kb_text_bundle_mark(&head));
    if (!end_mark)
        return kb_arena_error(arena);
    size_t bundle = kb_new_bundle(node);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, node->range);
    while (kb_find(&cursor, KB_TEXT_BUNDLE_START, strlen(KB_TEXT_BUNDLE_START))) {
        uint64_t place = cursor.position;
        kb_skip(&cursor, strlen(KB_TEXT_BUNDLE_START));
        const char *id = read_id(&cursor, arena);
        uint64_t start = cursor.position;
        bool ends = kb_find(&cursor, end_mark, strlen(end_mark));
        struct kb_range payload = kb_subrange(node->range, start, cursor.position - start);
        if (ends)
            kb_skip(&cursor, strlen(end_mark));
        KB_TRY(kb_cursor_check(&cursor, "the text"));
        if (!ends || !kb_equal(read_id(&cursor, arena), id))
            return kb_damaged(node->range, place,
                              "truncated or damaged: the bundle entry '%s' has no end mark", id);
        KB_TRY(kb_add_bundle_entry(node, bundle, id, payload, true));
    }
    return kb_cursor_check(&cursor, "the text");
}

/* The host's section holds one zero byte: the host's code is the object itself. With SHF_ALLOC,
 * a section of such a name holds the payloads of SYCL descriptors instead. */
kbundle_error *kb_read_section_bundle(const struct kb_node *node, const struct kb_elf *elf)
{
    size_t bundle = kb_new_bundle(node);
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct kb_section *section = &elf->sections[i];
        const char *id = kb_after(section->name, KB_BUNDLE_MAGIC);
        if (!id || kb_after(id, "host-") || (section->header.sh_flags & SHF_ALLOC))
            continue;
        struct kb_node child = kb_child(node, section->bytes, section->name);
        KB_TRY(kb_walk_report(&child, kb_add_bundle_entry(&child, bundle,
                                                          kb_copy_string(node->walk->arena, id),
                                                          section->bytes, false)));
    }
    return NULL;
}
