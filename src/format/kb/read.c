/* Parses a .kb file in two passes over its index: first the blobs and the lists of names, and then
 * the images that refer to them. */
#include "bytes/cursor.h"
#include "bytes/decode.h"
#include "bytes/encode.h"
#include "bytes/table_limit.h"
#include "format/kb/kb.h"

struct blob {
    struct kb_unit unit; /* with no codec if the blob is plain */
    uint32_t prefix;     /* a blob's number, from 1; 0 for none */
    struct kb_content content;
    bool is_used;
    bool is_unknown; /* it, or its prefix, has an encoding of a later version */
};

struct name_list {
    kb_names names;
    uint64_t size;
};

struct reader {
    struct kb_parser *parser;
    struct kb_arena *arena;
    struct kb_range file;
    struct kb_cursor index;
    uint64_t start_of_data, end_of_data; /* so far */
    KB_VECTOR(struct blob) blobs;
    KB_VECTOR(struct name_list) name_lists;
    size_t bundle_count;
};

#define bad_index(reader, ...) \
    kb_damaged((reader)->index.range, (reader)->index.position, "bad .kb index: " __VA_ARGS__)

static void note_padding(const struct reader *reader, uint64_t end)
{
    struct kb_range padding =
        kb_subrange(reader->file, reader->end_of_data, end - reader->end_of_data);
    kb_note_spare(reader->parser, (struct kb_content){padding, NULL});
}

static kbundle_error *check_header_digest(struct kb_range file, const struct kb_head *head,
                                          struct kb_range stored_index)
{
    struct kb_hash hash;
    struct kb_sink sink = kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, head->bytes, KB_FILE_DIGEST_OFFSET);
    KB_TRY(kb_range_stream(stored_index, sink));
    struct kb_digest found = kb_hash_end(&hash), stored;
    memcpy(stored.bytes, head->bytes + KB_FILE_DIGEST_OFFSET, sizeof stored.bytes);
    return kb_digest_check(&found, &stored, file, "the header or index");
}

static kbundle_error *read_header(struct reader *reader, struct kb_range *index)
{
    struct kb_range range = reader->parser->bytes;
    struct kb_head head;
    KB_TRY(kb_range_head(range, &head));
    if (head.size < KB_FILE_HEADER_SIZE)
        return kb_damaged(range, range.size, "truncated: the .kb header is cut short");
    uint64_t major = kb_load_le(head.bytes + KB_FILE_MAJOR_OFFSET, 2);
    uint64_t encoding = kb_load_le(head.bytes + KB_FILE_ENCODING_OFFSET, 4);
    uint64_t size = kb_load_le(head.bytes + KB_FILE_SIZE_OFFSET, 8);
    struct kb_unit unit = {KBUNDLE_COMPRESSION_ZSTD,
                           .size = kb_load_le(head.bytes + KB_FILE_INDEX_SIZE_OFFSET, 8)};
    if (major != KB_FILE_MAJOR)
        return kb_unsupported(
            range, KB_FILE_MAJOR_OFFSET,
            ".kb format version %" PRIu64 " is not known to kbundle " KBUNDLE_VERSION, major);
    KB_TRY(kb_slice(range, 0, size, KB_FILE_SIZE_OFFSET, "the .kb file", &reader->file));
    uint64_t stored_size = kb_load_le(head.bytes + KB_FILE_STORED_INDEX_SIZE_OFFSET, 8);
    KB_TRY(kb_slice(reader->file, KB_FILE_HEADER_SIZE, stored_size,
                    KB_FILE_STORED_INDEX_SIZE_OFFSET, "the index", &unit.stored));
    KB_TRY(check_header_digest(reader->file, &head, unit.stored));
    reader->parser->facts.size = size;
    reader->parser->facts.is_later_version =
        kb_load_le(head.bytes + KB_FILE_MINOR_OFFSET, 2) > KB_FILE_MINOR;
    reader->end_of_data = KB_FILE_HEADER_SIZE + unit.stored.size;
    reader->start_of_data = kb_load_le(head.bytes + KB_FILE_DATA_START_OFFSET, 8);
    *index = unit.stored;
    if (reader->start_of_data < reader->end_of_data || reader->start_of_data > size)
        return kb_damaged(range, KB_FILE_DATA_START_OFFSET,
                          "the data cannot start where the header says");
    if (encoding > KB_FILE_ZSTD)
        return kb_unsupported(range, KB_FILE_ENCODING_OFFSET,
                              "the index has the unknown encoding %" PRIu64, encoding);
    if (encoding == KB_FILE_PLAIN ? unit.size != unit.stored.size
                                  : unit.size > KB_FILE_MAX_INDEX_RATIO * unit.stored.size)
        return kb_damaged(range, KB_FILE_INDEX_SIZE_OFFSET,
                          "the index cannot have the size that the header gives");
    if (encoding == KB_FILE_PLAIN)
        return NULL;
    KB_TRY(kb_source_decoded(reader->parser->pool, &unit, index));
    kb_limit_tables(reader->arena, *index);
    return NULL;
}

static kbundle_error *read_blob(struct reader *reader)
{
    struct kb_cursor *index = &reader->index;
    uint64_t offset = kb_u64(index), stored_size = kb_u64(index);
    struct blob blob = {.unit.size = kb_u64(index)};
    uint32_t encoding = kb_u32(index);
    blob.prefix = kb_u32(index);
    struct kb_digest *digest = KB_NEW(reader->arena, struct kb_digest, 1);
    if (!digest)
        return kb_arena_error(reader->arena);
    kb_read(index, digest, sizeof *digest);
    if (encoding == KB_FILE_ZSTD) {
        blob.unit.codec = KBUNDLE_COMPRESSION_ZSTD;
        blob.unit.check = KB_SHA256_OF_STORED;
        kb_read(index, &blob.unit.digest, sizeof blob.unit.digest);
    }
    KB_TRY(kb_cursor_check(index, "a blob's record"));
    blob.is_unknown = encoding > KB_FILE_ZSTD;
    if (!kb_fits(offset, stored_size, reader->file.size - reader->start_of_data))
        return bad_index(reader, "a blob lies outside the file");
    offset += reader->start_of_data;
    if (offset < reader->end_of_data)
        return bad_index(reader, "a blob overlaps the one before it");
    if (encoding == KB_FILE_PLAIN &&
        (blob.prefix || stored_size != blob.unit.size || offset % KB_FILE_ALIGNMENT))
        return bad_index(reader, "a plain blob has a prefix, two sizes or no alignment");
    note_padding(reader, offset);
    reader->end_of_data = offset + stored_size;
    blob.unit.stored = kb_subrange(reader->file, offset, stored_size);
    blob.content.digest = digest;
    return KB_PUSH_UNSHARED(reader->parser->scratch, &reader->blobs, blob) ? NULL
                                                                           : kb_out_of_memory();
}

/* Gives the blob its bytes, after its prefix has got its own. */
static kbundle_error *resolve_blob(struct reader *reader, struct blob *blob)
{
    unsigned depth = 0;
    for (uint32_t prefix = blob->prefix; prefix; prefix = reader->blobs.items[prefix - 1].prefix) {
        if (prefix > reader->blobs.count || ++depth > KB_FILE_MAX_PREFIX_CHAIN)
            return bad_index(reader, "a chain of prefixes is broken or too long");
    }
    if (blob->content.bytes.source)
        return NULL;
    if (blob->prefix) {
        KB_TRY(resolve_blob(reader, &reader->blobs.items[blob->prefix - 1]));
        blob->unit.prefix = reader->blobs.items[blob->prefix - 1].content.bytes;
        blob->is_unknown |= reader->blobs.items[blob->prefix - 1].is_unknown;
    }
    blob->content.bytes = blob->unit.stored;
    if (blob->unit.codec == KBUNDLE_COMPRESSION_NONE)
        return NULL;
    return kb_source_decoded(reader->parser->pool, &blob->unit, &blob->content.bytes);
}

static kbundle_error *read_names(struct reader *reader)
{
    uint64_t size = kb_left(&reader->index);
    const char *text = kb_read_text(&reader->index, reader->arena, size);
    KB_TRY(kb_cursor_check(&reader->index, "a list of names"));
    KB_TRY(kb_arena_check(reader->arena));
    if (size && text[size - 1] != '\0')
        return bad_index(reader, "a list of names does not end in a NUL");
    struct name_list list = {.size = size};
    for (const char *name = text; name < text + size; name += strlen(name) + 1)
        KB_PUSH(reader->arena, &list.names, name);
    return KB_PUSH_UNSHARED(reader->parser->scratch, &reader->name_lists, list)
               ? NULL
               : kb_out_of_memory();
}

static kbundle_error *too_new(const struct reader *reader, const char *what)
{
    return kb_unsupported(reader->index.range, reader->index.position,
                          "this needs a later kbundle: %s is not known to " KBUNDLE_VERSION, what);
}

static kbundle_error *skip_unknown(const struct reader *reader, uint32_t tag)
{
    return tag & KB_TAG_REQUIRED ? too_new(reader, "a required record") : NULL;
}

static kbundle_error *read_property(struct reader *reader, struct kb_property_set *set)
{
    struct kb_cursor *index = &reader->index;
    const char *name = kb_read_string(index, reader->arena);
    uint8_t type = kb_u8(index);
    if (!set || type == 0)
        return bad_index(reader, "a property has no set or no type");
    if (type > KBUNDLE_PROPERTY_STRING)
        return too_new(reader, "a property's type");
    struct kbundle_property property;
    if (type == KBUNDLE_PROPERTY_UINT32) {
        property = kb_uint32_property(name, kb_u32(index));
    } else if (type == KBUNDLE_PROPERTY_STRING) {
        property = kb_string_property(name, kb_read_string(index, reader->arena));
    } else {
        uint64_t bits = kb_u64(index);
        property = kb_bytes_property(
            name, kb_read_text(index, reader->arena, kb_bytes_for_bits(bits)), bits);
    }
    kb_property_put(reader->arena, set, property);
    return NULL;
}

static kbundle_error *read_image_fields(struct reader *reader, kbundle_image *image)
{
    struct kb_cursor *index = &reader->index;
    const char **strings[] = {&image->target, &image->triple, &image->compile_options,
                              &image->link_options};
    struct kb_property_set *set = NULL;
    while (kb_left(index)) {
        uint32_t tag = kb_u32(index);
        uint64_t outer_limit = kb_enter(index, kb_u64(index));
        if (tag >= KB_TAG_TARGET && tag <= KB_TAG_LINK_OPTIONS)
            *strings[tag - KB_TAG_TARGET] = kb_read_string(index, reader->arena);
        else if (tag == KB_TAG_PROPERTY_SET)
            set = kb_properties_open(reader->arena, &image->properties,
                                     kb_read_string(index, reader->arena));
        else
            KB_TRY(tag == KB_TAG_PROPERTY ? read_property(reader, set) : skip_unknown(reader, tag));
        kb_leave(index, outer_limit);
    }
    return kb_cursor_check(index, "an image's record");
}

/* A blob that images share counts towards the stored size of only the first of them. */
static struct kb_content use_blob(struct reader *reader, uint32_t number, uint64_t *stored_size)
{
    struct blob *blob = &reader->blobs.items[number - 1];
    *stored_size = blob->is_used ? 0 : blob->unit.stored.size;
    blob->is_used = true;
    return blob->content;
}

static kbundle_error *read_image(struct reader *reader)
{
    struct kb_cursor *index = &reader->index;
    kbundle_image image = {.container = &kb_kb_file, .has_entry_table = true};
    uint32_t bundle = kb_u32(index);
    image.version = kb_u16(index);
    image.kind = (enum kbundle_kind)kb_u8(index);
    image.format = (enum kbundle_format)kb_u8(index);
    uint32_t flags = kb_u32(index);
    uint32_t payload = kb_u32(index), manifest = kb_u32(index), entries = kb_u32(index);
    KB_TRY(kb_cursor_check(index, "an image's record"));
    if (bundle == reader->bundle_count)
        reader->bundle_count++;
    else if (bundle + (size_t)1 != reader->bundle_count)
        return bad_index(reader, "the bundles are not in order");
    KB_TRY(read_image_fields(reader, &image));
    if (payload == 0 || payload > reader->blobs.count || manifest > reader->blobs.count ||
        entries > reader->name_lists.count || !image.target)
        return bad_index(reader,
                         "an image has no target, or names a blob or list that is not there");
    if (flags || reader->blobs.items[payload - 1].is_unknown ||
        (manifest && reader->blobs.items[manifest - 1].is_unknown))
        return too_new(reader, "an image's flag or encoding");
    /* Later releases may know more kinds and formats. */
    if (!kbundle_kind_name(image.kind))
        image.kind = KBUNDLE_KIND_NONE;
    if (!kbundle_format_name(image.format))
        image.format = KBUNDLE_FORMAT_UNKNOWN;
    image.may_be_anything = image.format == KBUNDLE_FORMAT_UNKNOWN;

    image.id = image.target;
    if (manifest)
        image.manifest = use_blob(reader, manifest, &image.stored_size);
    image.payload = use_blob(reader, payload, &image.stored_size);
    if (entries) {
        const struct name_list *list = &reader->name_lists.items[entries - 1];
        image.entries = list->names;
        /* The list is shared, but is looked through for each image. */
        kb_arena_charge(reader->arena, list->size + list->names.count * sizeof(char *));
    }
    return reader->parser->take(
        reader->parser,
        &(struct kb_entry){image.id, image.payload.bytes, .image = &image, .bundle = bundle});
}

static kbundle_error *read_shared_record(struct reader *reader, uint32_t tag)
{
    if (tag == KB_TAG_BLOB)
        return read_blob(reader);
    if (tag == KB_TAG_NAMES)
        return read_names(reader);
    if (tag == KB_TAG_COMPRESSION_LEVEL)
        reader->parser->facts.level = (unsigned)kb_min(kb_u32(&reader->index), KB_MAX_LEVEL);
    return skip_unknown(reader, tag);
}

static kbundle_error *read_records(struct reader *reader, bool images)
{
    struct kb_cursor *index = &reader->index;
    kb_seek(index, 0);
    while (kb_left(index)) {
        uint32_t tag = kb_u32(index);
        uint64_t outer_limit = kb_enter(index, kb_u64(index));
        uint64_t end = index->limit;
        /* One image that cannot be read does not hide the others. */
        if (images && tag == KB_TAG_IMAGE)
            KB_TRY(reader->parser->report(reader->parser, NULL, read_image(reader)));
        else if (!images && tag != KB_TAG_IMAGE)
            KB_TRY(read_shared_record(reader, tag));
        kb_leave(index, end);
        kb_leave(index, outer_limit);
    }
    return kb_cursor_check(index, "the index");
}

kbundle_error *kb_parse_kb(struct kb_parser *parser)
{
    struct reader reader = {parser, .arena = parser->arena};
    struct kb_range index = {0};
    KB_TRY(read_header(&reader, &index));
    KB_HOLD(held, index);
    kb_cursor_init(&reader.index, index);
    KB_TRY(read_records(&reader, false));
    note_padding(&reader, reader.file.size);
    for (size_t i = 0; i < reader.blobs.count; i++)
        KB_TRY(resolve_blob(&reader, &reader.blobs.items[i]));
    KB_TRY(read_records(&reader, true));
    for (size_t i = 0; i < reader.blobs.count; i++) {
        if (!reader.blobs.items[i].is_used && !reader.blobs.items[i].is_unknown)
            kb_note_spare(parser, reader.blobs.items[i].content);
    }
    return kb_arena_check(reader.arena);
}
