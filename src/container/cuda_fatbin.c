/*
 * NVIDIA's fatbin: magic, u16 version, u16 header size, u64 size of the entries that follow.
 * Each entry is a header of at least 64 bytes and a payload that is padded to 8. NVIDIA does not
 * publish the layout; it is as CUDA 13's tools and libraries have it.
 */
#include "container/walk.h"
#include "io/cursor.h"
#include "io/decode.h"

enum {
    HEADER_SIZE = 16,
    LEAST_ENTRY_HEADER_SIZE = 64,
    KIND_PTX = 1,
    KIND_CUBIN = 2,
    KIND_NVVM = 8,
    FLAG_64_BIT = 0x1,
    FLAG_OLD_COMPRESSION = 0x1000,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_OPAQUE = 0x10000,
    FLAG_SUFFIX_A = 0x100000,
    FLAG_SUFFIX_F = 0x200000,
};

struct entry {
    uint64_t start, header_size, stored_size, decoded_size, flags, key;
    uint32_t kind, compressed_size, options, architecture, name, name_size;
};

static struct entry read_entry_header(struct kb_cursor *cursor)
{
    struct entry entry = {.start = cursor->position};
    entry.kind = kb_u16(cursor);
    kb_skip(cursor, 2);
    entry.header_size = kb_u32(cursor);
    entry.stored_size = kb_u64(cursor);
    entry.compressed_size = kb_u32(cursor);
    entry.options = kb_u32(cursor);
    kb_skip(cursor, 4);
    entry.architecture = kb_u32(cursor);
    entry.name = kb_u32(cursor);
    entry.name_size = kb_u32(cursor);
    entry.flags = kb_u64(cursor);
    entry.key = kb_u64(cursor);
    entry.decoded_size = kb_u64(cursor);
    return entry;
}

static kbundle_error *read_header_text(struct kb_cursor *cursor, const struct entry *entry,
                                       uint64_t offset, uint64_t size, struct kb_arena *arena,
                                       const char **text)
{
    if (!kb_fits(offset, size, entry->header_size))
        return kb_damaged(cursor->range, entry->start, "a string lies outside its fatbin entry");
    kb_seek(cursor, entry->start + offset);
    *text = kb_read_text(cursor, arena, size);
    return kb_cursor_check(cursor, "a fatbin entry");
}

static kbundle_error *read_strings(struct kb_cursor *cursor, const struct entry *entry,
                                   struct kb_arena *arena, kbundle_image *image)
{
    if (entry->name_size) {
        const char *name = NULL;
        KB_TRY(read_header_text(cursor, entry, entry->name, entry->name_size, arena, &name));
        kb_property_put(arena, kb_properties_open(arena, &image->properties, "CUDA/fatbin"),
                        kb_string_property("identifier", name));
    }
    /* For a cubin, this field leads to binary data. */
    if (!entry->options || (entry->kind != KIND_PTX && entry->kind != KIND_NVVM))
        return NULL;
    if (!kb_fits(entry->options, 8, entry->header_size))
        return kb_damaged(cursor->range, entry->start,
                          "the options lie outside their fatbin entry");
    kb_seek(cursor, entry->start + entry->options);
    uint64_t offset = kb_u32(cursor), size = kb_u32(cursor);
    return size ? read_header_text(cursor, entry, offset, size, arena, &image->compile_options)
                : NULL;
}

/* Leaves the one NUL that PTX also has when it is compressed. */
static kbundle_error *drop_padding(struct kb_range *text)
{
    uint8_t tail[8];
    size_t size = kb_min(text->size, sizeof tail);
    KB_TRY(kb_range_read(*text, text->size - size, tail, size));
    for (; size > 1 && !tail[size - 1] && !tail[size - 2]; size--)
        text->size--;
    return NULL;
}

static kbundle_error *find_payload(const struct kb_node *node, const struct entry *entry,
                                   kbundle_image *image)
{
    struct kb_range *payload = &image->payload.bytes;
    image->is_opaque = (entry->flags & (FLAG_OPAQUE | FLAG_OLD_COMPRESSION)) || entry->key;
    if (image->is_opaque)
        return NULL;
    if (!(entry->flags & (FLAG_ZSTD | FLAG_LZ4)))
        return entry->kind == KIND_PTX ? drop_padding(payload) : NULL;
    struct kb_unit unit = {entry->flags & FLAG_ZSTD ? KBUNDLE_COMPRESSION_ZSTD
                                                    : KBUNDLE_COMPRESSION_LZ4,
                           .size = entry->decoded_size};
    KB_TRY(kb_slice(*payload, 0, entry->compressed_size, 0, "the compressed code", &unit.stored));
    return kb_source_decoded(node->walk->pool, &unit, payload);
}

static kbundle_error *add_entry(const struct kb_node *node, struct kb_cursor *cursor,
                                const struct entry *entry, size_t bundle)
{
    struct kb_arena *arena = node->walk->arena;
    const char *suffix = entry->flags & FLAG_SUFFIX_A   ? "a"
                         : entry->flags & FLAG_SUFFIX_F ? "f"
                                                        : "";
    kbundle_image image = {
        .bundle = bundle,
        .container = KBUNDLE_CONTAINER_CUDA_FATBIN,
        .kind = KBUNDLE_KIND_CUDA,
        .triple = entry->flags & FLAG_64_BIT ? "nvptx64-nvidia-cuda" : "nvptx-nvidia-cuda",
        .target = kb_format(arena, "sm_%" PRIu32 "%s", entry->architecture, suffix),
        .payload.bytes =
            kb_part(cursor->range, entry->start + entry->header_size, entry->stored_size),
    };
    KB_TRY(read_strings(cursor, entry, arena, &image));
    KB_TRY(find_payload(node, entry, &image));
    /* The ID is what nvcc's -code option calls it. */
    if (entry->kind == KIND_CUBIN) {
        image.id = image.target;
        image.format = KBUNDLE_FORMAT_CUBIN;
    } else if (entry->kind == KIND_PTX || entry->kind == KIND_NVVM) {
        image.id = kb_format(arena, "%s_%" PRIu32 "%s", entry->kind == KIND_PTX ? "compute" : "lto",
                             entry->architecture, suffix);
        image.format = KBUNDLE_FORMAT_PTX;
    } else {
        image.id = kb_format(arena, "kind%" PRIu32 "_%" PRIu32 "%s", entry->kind,
                             entry->architecture, suffix);
    }
    image.may_be_anything =
        image.is_opaque || (entry->kind != KIND_CUBIN && entry->kind != KIND_PTX);
    if (image.may_be_anything)
        image.format = KBUNDLE_FORMAT_UNKNOWN;
    return kb_add_image(node, &image);
}

kbundle_error *kb_read_cuda_fatbin(const struct kb_node *node, uint64_t *length)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, node->range);
    kb_skip(&cursor, 4);
    unsigned version = kb_u16(&cursor), header_size = kb_u16(&cursor);
    uint64_t size = kb_u64(&cursor);
    KB_TRY(kb_cursor_check(&cursor, "the fatbin header"));
    if (version != 1 || header_size != HEADER_SIZE)
        return kb_unsupported(node->range, 4,
                              "a fatbin of version %u with a header of %u bytes is not known",
                              version, header_size);
    /* Of a truncated fatbin, the entries before the cut are still good. */
    bool is_whole = size <= kb_left(&cursor);
    kb_enter(&cursor, kb_min(size, kb_left(&cursor)));
    size_t bundle = kb_new_bundle(node);
    while (kb_left(&cursor)) {
        struct entry entry = read_entry_header(&cursor);
        KB_TRY(kb_cursor_check(&cursor, "a fatbin entry"));
        uint64_t room = cursor.limit - entry.start;
        if (entry.header_size < LEAST_ENTRY_HEADER_SIZE ||
            !kb_fits(entry.header_size, entry.stored_size, room))
            return kb_damaged(node->range, entry.start,
                              "truncated or damaged: a fatbin entry has a header of %" PRIu64
                              " bytes and a payload of %" PRIu64 ", and %" PRIu64 " are left",
                              entry.header_size, entry.stored_size, room);
        KB_TRY(kb_walk_report(node, add_entry(node, &cursor, &entry, bundle)));
        kb_seek(&cursor, entry.start + entry.header_size + entry.stored_size);
    }
    if (!is_whole)
        return kb_damaged(node->range, 8,
                          "truncated: the fatbin should have %" PRIu64 " bytes of entries", size);
    *length = HEADER_SIZE + size;
    return NULL;
}
