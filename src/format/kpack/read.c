/* Reads a kpack archive. It has no checksums, so damage shows only where its parts disagree. */
#include "bytes/decode.h"
#include "bytes/table_limit.h"
#include "format/kpack/kpack.h"
#include "model/target.h"
#include "text/msgpack.h"

enum {
    VERSION = 1,
    VERSION_OFFSET = 4,
    INDEX_POINTER_OFFSET = 8,
    HEADER_SIZE = 16,
    ENTRY_DEPTH = 3, /* An entry's map lies in those of the index, the toc and a name. */
};

struct payload {
    struct kb_range stored, content;
    bool is_used;
};

struct archive {
    struct kb_parser *parser;
    struct kb_arena *arena; /* For the index, and all else that ends with the parse. */
    struct kb_range data;   /* It lies between the header and the index. */
    struct kb_range index;
    uint64_t taken; /* This much of the data is accounted for. */
    bool is_compressed;
    KB_VECTOR(struct payload) payloads; /* By their "ordinal". */
    struct kb_map *listed;
};

#define bad_index(archive, ...) \
    kb_error_while(kb_damaged((archive)->index, 0, __VA_ARGS__), "bad kpack index")

static kbundle_error *get(const struct archive *archive, const kbundle_value *map, const char *key,
                          enum kbundle_value_type type, const kbundle_value **value)
{
    *value = kbundle_value_get(map, key);
    if (kbundle_value_type(*value) == type)
        return NULL;
    return bad_index(archive, "'%s' is %s", key, *value ? "of the wrong type" : "missing");
}

static kbundle_error *get_number(const struct archive *archive, const kbundle_value *map,
                                 const char *key, uint64_t *number)
{
    const kbundle_value *value;
    *number = kb_get_unsigned(map, key);
    return get(archive, map, key, KBUNDLE_VALUE_UNSIGNED, &value);
}

static kbundle_error *read_header(struct archive *archive)
{
    struct kb_range bytes = archive->parser->bytes;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, bytes);
    kb_skip(&cursor, VERSION_OFFSET);
    uint32_t version = kb_u32(&cursor);
    uint64_t offset = kb_u64(&cursor);
    KB_TRY(kb_cursor_check(&cursor, "the kpack header"));
    if (version != VERSION)
        return kb_unsupported(bytes, VERSION_OFFSET,
                              "a kpack archive of version %" PRIu32 " is not known", version);
    if (offset < HEADER_SIZE || offset >= bytes.size)
        return kb_damaged(bytes, INDEX_POINTER_OFFSET,
                          "the kpack index should start at byte %" PRIu64 ", %s", offset,
                          offset < HEADER_SIZE ? "inside the header" : "but the file ends before");
    archive->data = kb_subrange(bytes, HEADER_SIZE, offset - HEADER_SIZE);
    archive->index = kb_rest(bytes, offset);
    return NULL;
}

/* An entry may have "metadata" of any size, which no runtime reads. */
static const char *skip_metadata(const void *context, const char *key, unsigned depth)
{
    (void)context;
    return depth == ENTRY_DEPTH && kb_equal(key, "metadata") ? NULL : key;
}

static kbundle_error *read_index(struct archive *archive, kbundle_value **index)
{
    /* After damage to its offset, the index might take in gigabytes of payloads. */
    struct kb_head head;
    KB_TRY(kb_range_head(archive->index, &head));
    if (!kb_starts_msgpack_map(&head))
        return bad_index(archive, "it is no MessagePack map");
    kb_limit_tables(archive->arena, archive->index);
    KB_TRY(kb_msgpack_read(archive->index,
                           (struct kb_msgpack_options){"kpack index", .choose_key = skip_metadata},
                           archive->arena, index));
    uint64_t version;
    KB_TRY(get_number(archive, *index, "format_version", &version));
    return version == VERSION ? NULL : bad_index(archive, "its version is not the header's");
}

/* Takes the next stretch of the data, which `map` locates. What it skips is padding. */
static kbundle_error *take_data(struct archive *archive, const kbundle_value *map,
                                const char *offset_key, const char *size_key,
                                struct kb_range *bytes)
{
    uint64_t offset, size;
    KB_TRY(get_number(archive, map, offset_key, &offset));
    KB_TRY(get_number(archive, map, size_key, &size));
    if (offset < HEADER_SIZE + archive->taken ||
        !kb_fits(offset - HEADER_SIZE, size, archive->data.size))
        return bad_index(
            archive, "the %" PRIu64 " bytes at %" PRIu64 " overlap others, or lie outside the data",
            size, offset);
    offset -= HEADER_SIZE;
    struct kb_range padding = kb_subrange(archive->data, archive->taken, offset - archive->taken);
    kb_note_spare(archive->parser, (struct kb_content){.bytes = padding});
    *bytes = kb_subrange(archive->data, offset, size);
    archive->taken = offset + size;
    return NULL;
}

static kbundle_error *find_blobs(struct archive *archive, const kbundle_value *index)
{
    const kbundle_value *blobs;
    KB_TRY(get(archive, index, "blobs", KBUNDLE_VALUE_LIST, &blobs));
    KB_EACH_CHILD (blob, blobs) {
        struct payload payload = {0};
        KB_TRY(take_data(archive, blob, "offset", "size", &payload.stored));
        KB_PUSH(archive->arena, &archive->payloads, payload);
    }
    return NULL;
}

/* The frames come after a u32 that counts them, and each after a u32 with its length. */
static kbundle_error *find_frames(struct archive *archive, const kbundle_value *index)
{
    struct kb_range frames = {0};
    KB_TRY(take_data(archive, index, "zstd_offset", "zstd_size", &frames));
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, frames);
    for (uint32_t count = kb_u32(&cursor); count; count--) {
        uint32_t size = kb_u32(&cursor);
        struct payload payload = {.stored = kb_subrange(frames, cursor.position, size)};
        kb_skip(&cursor, size);
        KB_TRY(kb_cursor_check(&cursor, "a frame of the kpack archive"));
        if (!KB_PUSH(archive->arena, &archive->payloads, payload))
            return kb_arena_error(archive->arena);
    }
    KB_TRY(kb_cursor_check(&cursor, "the count of the kpack archive's frames"));
    return kb_left(&cursor) ? kb_damaged(frames, cursor.position,
                                         "stray bytes follow the kpack archive's last frame")
                            : NULL;
}

static kbundle_error *find_payloads(struct archive *archive, const kbundle_value *index)
{
    const kbundle_value *scheme;
    KB_TRY(get(archive, index, "compression_scheme", KBUNDLE_VALUE_STRING, &scheme));
    archive->is_compressed = kb_equal(scheme->string, "zstd-per-kernel");
    if (!archive->is_compressed && !kb_equal(scheme->string, "none"))
        return kb_unsupported(archive->index, 0, "kpack's compression scheme '%s' is not known",
                              scheme->string);
    KB_TRY(archive->is_compressed ? find_frames(archive, index) : find_blobs(archive, index));
    kb_note_spare(archive->parser,
                  (struct kb_content){.bytes = kb_rest(archive->data, archive->taken)});
    return kb_arena_check(archive->arena);
}

static kbundle_error *read_listed_targets(struct archive *archive, const kbundle_value *index)
{
    struct kb_arena *arena = archive->parser->arena;
    const kbundle_value *list;
    KB_TRY(get(archive, index, "gfx_arches", KBUNDLE_VALUE_LIST, &list));
    archive->listed = KB_NEW(arena, struct kb_map, 1);
    if (!archive->listed)
        return kb_arena_error(arena);
    KB_EACH_CHILD (target, list) {
        if (target->type != KBUNDLE_VALUE_STRING)
            return bad_index(archive, "'gfx_arches' has an element that is no string");
        kb_set_add(arena, archive->listed, kb_copy_string(arena, target->string));
    }
    return kb_arena_check(arena);
}

/* Entries may share a payload. The first of them then bears its cost. */
static kbundle_error *find_content(struct archive *archive, const kbundle_value *entry,
                                   kbundle_image *image)
{
    uint64_t ordinal, size;
    KB_TRY(get_number(archive, entry, "ordinal", &ordinal));
    KB_TRY(get_number(archive, entry, "original_size", &size));
    if (ordinal >= archive->payloads.count)
        return bad_index(archive, "there is no payload %" PRIu64, ordinal);
    struct payload *payload = &archive->payloads.items[ordinal];
    if (!payload->is_used) {
        payload->is_used = true;
        payload->content = payload->stored;
        image->stored_size = payload->stored.size;
        struct kb_unit unit = {KBUNDLE_COMPRESSION_ZSTD, .stored = payload->stored, .size = size};
        if (archive->is_compressed)
            KB_TRY(kb_source_decoded(archive->parser->pool, &unit, &payload->content));
    }
    if (payload->content.size != size)
        return bad_index(archive, "payload %" PRIu64 " has %" PRIu64 " bytes, and not %" PRIu64,
                         ordinal, payload->content.size, size);
    image->payload.bytes = payload->content;
    return kb_charge_for_reading(archive->parser->arena, payload->content);
}

static kbundle_error *take_entry(struct archive *archive, const char *name, size_t bundle,
                                 const kbundle_value *entry)
{
    struct kb_arena *arena = archive->parser->arena;
    size_t name_size = strlen(name) + 1;
    struct kb_kpack_label *label = kb_alloc(arena, 1, sizeof *label + name_size);
    const char *target = kb_copy_string(arena, entry->key);
    if (!label || !target)
        return kb_arena_error(arena);
    *label = (struct kb_kpack_label){archive->listed, target};
    memcpy(label->name, name, name_size);
    kbundle_image image = {
        .container = &kb_kpack,
        .id = label->name,
        .name = label->name,
        .kind = KBUNDLE_KIND_HIP,
        .triple = kb_triple_of_target(target),
        .target = kb_target_canonical(arena, target),
    };
    /* kpack calls every payload "hsaco", even the SPIR-V of the target amdgcnspirv. */
    if (kb_label_parse(NULL, target).family == KB_FAMILY_AMDGPU)
        image.format = KBUNDLE_FORMAT_AMDGPU;
    kbundle_error *error = find_content(archive, entry, &image);
    if (error)
        return kb_error_while(error, "%s for %s", name, target);
    struct kb_entry taken = {image.id, image.payload.bytes, .image = &image, .bundle = bundle};
    return archive->parser->take(archive->parser, &taken);
}

static kbundle_error *take_bundle(struct archive *archive, const kbundle_value *entries,
                                  size_t bundle)
{
    if (entries->type != KBUNDLE_VALUE_MAP)
        return bad_index(archive, "'%s' is of the wrong type", entries->key);
    struct kb_map targets = {0};
    KB_EACH_CHILD (entry, entries) {
        bool is_new = kb_set_add(archive->arena, &targets, entry->key);
        KB_TRY(kb_arena_check(archive->arena));
        if (!is_new)
            return bad_index(archive, "'%s' has %s twice", entries->key, entry->key);
        KB_TRY(take_entry(archive, entries->key, bundle, entry));
    }
    return NULL;
}

static kbundle_error *read_toc(struct archive *archive, const kbundle_value *index)
{
    const kbundle_value *toc;
    KB_TRY(get(archive, index, "toc", KBUNDLE_VALUE_MAP, &toc));
    struct kb_map names = {0};
    KB_EACH_CHILD (entries, toc) {
        bool is_new = kb_set_add(archive->arena, &names, entries->key);
        KB_TRY(kb_arena_check(archive->arena));
        if (!is_new)
            return bad_index(archive, "'%s' is in the toc twice", entries->key);
        KB_TRY(take_bundle(archive, entries, names.count - 1));
    }
    for (size_t i = 0; i < archive->payloads.count; i++) {
        if (!archive->payloads.items[i].is_used)
            return bad_index(archive, "no entry leads to payload %zu", i);
    }
    return NULL;
}

kbundle_error *kb_parse_kpack(struct kb_parser *parser)
{
    KB_ARENA(arena);
    struct archive archive = {parser, .arena = &arena};
    kbundle_value *index = NULL;
    KB_TRY(read_header(&archive));
    parser->facts.size = parser->bytes.size;
    KB_TRY(read_index(&archive, &index));
    KB_TRY(find_payloads(&archive, index));
    KB_TRY(read_listed_targets(&archive, index));
    return read_toc(&archive, index);
}
