/* Follows the pointers of one SYCL image record. */
#include "bytes/cursor.h"
#include "format/sycl/sycl.h"

enum {
    NEW_ENTRY_SIZE = 56,
    NEW_ENTRY_MARK = 0x00080001, /* version 1, kind 8 */
    ROW_COST = 32,
};

struct reader {
    struct kb_host *host;
    struct kb_arena *arena;
    struct kb_sycl_strings *known;
    struct kb_sycl_site *site;
    /* Both span the file. Strings lie apart from tables, so each gets a window. */
    struct kb_cursor tables, strings;
};

/* A table or value in the program's memory. */
struct span {
    uint64_t address;
    struct kb_range bytes;
};

static uint64_t file_offset(const struct reader *reader, struct kb_range bytes)
{
    return bytes.offset - reader->tables.range.offset;
}

static kbundle_error *read_number(struct reader *reader, struct span table, uint64_t offset,
                                  size_t size, uint64_t *value)
{
    kb_seek(&reader->tables, file_offset(reader, table.bytes) + offset);
    *value = kb_le(&reader->tables, size);
    return kb_cursor_check(&reader->tables, "a SYCL table");
}

static kbundle_error *read_pointer(struct reader *reader, struct span table, uint64_t offset,
                                   uint64_t *pointer)
{
    KB_TRY(read_number(reader, table, offset, 8, pointer));
    return kb_host_relocate(reader->host, table.address + offset, pointer);
}

static kbundle_error *bad_pointer(struct span table, uint64_t offset, const char *what)
{
    return kb_damaged(table.bytes, offset, "the pointer to %s leads outside the file", what);
}

static kbundle_error *read_string(struct reader *reader, struct span table, uint64_t offset,
                                  const char *what, const char **text)
{
    uint64_t pointer;
    struct kb_range bytes;
    KB_TRY(read_pointer(reader, table, offset, &pointer));
    struct kb_sycl_strings *known = reader->known;
    size_t index = kb_map_get(&known->by_address, &pointer, sizeof pointer);
    *text = index < known->texts.count ? known->texts.items[index] : "";
    if (pointer == 0 || index != KB_MISSING)
        return NULL;
    if (!kb_host_bytes_at(reader->host, pointer, &bytes))
        return bad_pointer(table, offset, what);
    kb_seek(&reader->strings, file_offset(reader, bytes));
    uint64_t outer_limit = kb_enter(&reader->strings, bytes.size);
    *text = kb_read_string(&reader->strings, reader->arena);
    kb_leave(&reader->strings, outer_limit);
    KB_TRY(kb_cursor_check(&reader->strings, what));
    kb_map_intern(reader->arena, &known->by_address,
                  kb_copy(reader->arena, &pointer, sizeof pointer), sizeof pointer,
                  known->texts.count);
    KB_PUSH(reader->arena, &known->texts, *text);
    return kb_arena_check(reader->arena);
}

/* A string of a table's row, which will be hashed or compared for each row that shares it. */
static kbundle_error *read_name(struct reader *reader, struct span table, uint64_t offset,
                                const char *what, const char **text)
{
    KB_TRY(read_string(reader, table, offset, what, text));
    kb_arena_charge(reader->arena, ROW_COST + strlen(*text));
    return kb_arena_check(reader->arena);
}

static kbundle_error *read_span(struct reader *reader, struct span table, uint64_t offset,
                                size_t element_size, const char *what, struct span *span)
{
    uint64_t end;
    *span = (struct span){.bytes = kb_subrange(table.bytes, 0, 0)};
    KB_TRY(read_pointer(reader, table, offset, &span->address));
    KB_TRY(read_pointer(reader, table, offset + 8, &end));
    if (span->address == end)
        return NULL;
    uint64_t size = end - span->address;
    if (span->address == 0 || !kb_host_bytes_at(reader->host, span->address, &span->bytes) ||
        size > span->bytes.size)
        return bad_pointer(table, offset, what);
    span->bytes.size = size;
    if (size % element_size)
        return kb_damaged(table.bytes, offset, "%s end in the middle of a record", what);
    return NULL;
}

/* The version does not tell the two layouts apart, and the size may fit both. Where the old one
 * has its name, the new one has a mark; where the new one has its name, the old one has zeros. */
static kbundle_error *read_entries(struct reader *reader, struct span table, kb_names *entries)
{
    uint64_t mark = 0, name = 0;
    if (table.bytes.size && table.bytes.size % NEW_ENTRY_SIZE == 0) {
        KB_TRY(read_pointer(reader, table, 8, &mark));
        KB_TRY(read_pointer(reader, table, 24, &name));
    }
    bool is_new = mark == NEW_ENTRY_MARK && name != 0;
    size_t size = is_new ? NEW_ENTRY_SIZE : KB_SYCL_ENTRY_SIZE;
    if (table.bytes.size % size)
        return kb_damaged(table.bytes, 0, "the entries end in the middle of a record");
    for (uint64_t offset = 0; offset < table.bytes.size; offset += size) {
        const char *text;
        KB_TRY(read_name(reader, table, offset + (is_new ? 24 : 8), "an entry's name", &text));
        KB_PUSH(reader->arena, entries, text);
    }
    return NULL;
}

/* A byte array is a count of bits and then the bytes. */
static kbundle_error *read_byte_array(struct reader *reader, struct span table, uint64_t offset,
                                      uint64_t size, struct kbundle_property *property)
{
    uint64_t pointer;
    struct kb_range bytes;
    KB_TRY(read_pointer(reader, table, offset + 8, &pointer));
    if (!kb_host_bytes_at(reader->host, pointer, &bytes) || size > bytes.size)
        return bad_pointer(table, offset + 8, "a property's value");
    kb_seek(&reader->strings, file_offset(reader, bytes));
    uint64_t bits = kb_u64(&reader->strings);
    if (size < 8 || kb_bytes_for_bits(bits) > size - 8)
        return kb_damaged(bytes, 0, "the property '%s' is shorter than its bit count says",
                          property->name);
    const char *data = kb_read_text(&reader->strings, reader->arena, kb_bytes_for_bits(bits));
    *property = kb_bytes_property(property->name, data, bits);
    KB_TRY(kb_cursor_check(&reader->strings, "a property's value"));
    return kb_arena_check(reader->arena);
}

static kbundle_error *read_property(struct reader *reader, struct span table, uint64_t offset,
                                    struct kbundle_property *property)
{
    uint64_t type, size;
    KB_TRY(read_name(reader, table, offset, "a property's name", &property->name));
    KB_TRY(read_number(reader, table, offset + 16, 4, &type));
    KB_TRY(read_number(reader, table, offset + 24, 8, &size));
    if (type == KBUNDLE_PROPERTY_BYTES)
        return read_byte_array(reader, table, offset, size, property);
    if (type == KBUNDLE_PROPERTY_UINT32) {
        *property = kb_uint32_property(property->name, (uint32_t)size);
        return NULL;
    }
    if (type != KBUNDLE_PROPERTY_STRING)
        return kb_damaged(table.bytes, offset + 16,
                          "the property '%s' has the unknown type %" PRIu64, property->name, type);
    const char *text;
    KB_TRY(read_name(reader, table, offset + 8, "a property's value", &text));
    *property = kb_string_property(property->name, text);
    return NULL;
}

/* The digest's bytes follow their count of bits. */
static kbundle_error *note_digest(struct reader *reader, struct span table, uint64_t offset)
{
    KB_TRY(read_pointer(reader, table, offset + 8, &reader->site->digest));
    reader->site->digest += 8;
    return NULL;
}

static kbundle_error *read_sets(struct reader *reader, struct span table,
                                struct kb_properties *properties)
{
    for (uint64_t offset = 0; offset < table.bytes.size; offset += KB_SYCL_SET_SIZE) {
        const char *name;
        struct span members;
        KB_TRY(read_name(reader, table, offset, "a property set's name", &name));
        KB_TRY(read_span(reader, table, offset + 8, KB_SYCL_PROPERTY_SIZE, "the properties",
                         &members));
        struct kb_property_set *set = kb_properties_open(reader->arena, properties, name);
        for (uint64_t at = 0; at < members.bytes.size; at += KB_SYCL_PROPERTY_SIZE) {
            struct kbundle_property property = {0};
            KB_TRY(read_property(reader, members, at, &property));
            kb_property_put(reader->arena, set, property);
            if (kb_equal(name, KB_SYCL_DIGEST_SET) && kb_equal(property.name, "payload"))
                KB_TRY(note_digest(reader, members, at));
        }
    }
    return NULL;
}

static kbundle_error *read_fields(struct reader *reader, struct span record, kbundle_image *image)
{
    bool is_oldest = image->sycl_record == KB_SYCL_OLDEST;
    uint64_t offset = is_oldest ? 24 : 32;
    struct span span;
    KB_TRY(read_string(reader, record, 8, "the target", &image->id));
    KB_TRY(read_string(reader, record, 16, "the compile options", &image->compile_options));
    if (!is_oldest)
        KB_TRY(read_string(reader, record, 24, "the link options", &image->link_options));
    if (image->sycl_record != KB_SYCL_WITHOUT_MANIFEST) {
        KB_TRY(read_span(reader, record, offset, 1, "the manifest", &span));
        image->manifest.bytes = span.bytes;
        offset += 16;
    }
    KB_TRY(read_span(reader, record, offset, 1, "the payload", &span));
    image->payload.bytes = span.bytes;
    reader->site->payload_slots = record.address + offset;
    KB_TRY(read_span(reader, record, offset + 16, 8, "the entries", &span));
    KB_TRY(read_entries(reader, span, &image->entries));
    if (is_oldest)
        return NULL;
    KB_TRY(read_span(reader, record, offset + 32, KB_SYCL_SET_SIZE, "the property sets", &span));
    return read_sets(reader, span, &image->properties);
}

kbundle_error *kb_read_sycl_binary(struct kb_host *host, struct kb_sycl_site *site,
                                   struct kb_sycl_strings *strings, kbundle_image *image)
{
    struct reader reader;
    reader.host = host;
    reader.arena = strings->arena;
    reader.known = strings;
    reader.site = site;
    kb_cursor_init(&reader.tables, host->range);
    kb_cursor_init(&reader.strings, host->range);
    struct span record = {.address = site->record};
    size_t size = kb_sycl_binary_size(site->layout);
    if (!kb_host_bytes_at(host, record.address, &record.bytes) || record.bytes.size < size)
        return kb_damaged(host->range, KBUNDLE_NO_OFFSET, "the record lies outside the file");
    record.bytes.size = size;
    uint64_t header;
    KB_TRY(read_number(&reader, record, 0, 8, &header));
    if (!kb_is_sycl_binary(header))
        return kb_damaged(record.bytes, 0, "the record has an unknown version, kind or format");
    *image = (kbundle_image){
        .container = &kb_sycl_object,
        .version = header & 0xffff,
        .kind = KBUNDLE_KIND_SYCL,
        .sycl_record = (uint8_t)site->layout,
        .has_entry_table = true,
    };
    /* Under upstream LLVM's kind, the field numbers formats in another way. */
    site->can_compress = (header >> 16 & 0xff) == KB_SYCL_KIND;
    site->format = site->can_compress ? header >> 24 & 0xff : 0;
    return read_fields(&reader, record, image);
}

bool kb_is_sycl_binary(uint64_t first_word)
{
    uint64_t version = first_word & 0xffff, kind = first_word >> 16 & 0xff;
    return version >= 1 && version <= 3 && (kind == KB_SYCL_KIND || kind == 8) &&
           first_word >> 24 <= 6;
}
