#include "format/fatbin/fatbin.h"

#include "bytes/decode.h"

static struct kb_fatbin_entry read_entry_fields(struct kb_cursor *cursor)
{
    struct kb_fatbin_entry entry = {.start = cursor->position};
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

kbundle_error *kb_read_fatbin_entry(struct kb_cursor *cursor, struct kb_fatbin_entry *entry)
{
    *entry = read_entry_fields(cursor);
    KB_TRY(kb_cursor_check(cursor, "a fatbin entry"));
    uint64_t room = cursor->limit - entry->start;
    if (entry->header_size < KB_FATBIN_ENTRY_SIZE ||
        !kb_fits(entry->header_size, entry->stored_size, room))
        return kb_damaged(cursor->range, entry->start,
                          "truncated or damaged: a fatbin entry has a header of %" PRIu64
                          " bytes and a payload of %" PRIu64 ", and %" PRIu64 " are left",
                          entry->header_size, entry->stored_size, room);
    return NULL;
}

static kbundle_error *read_header_text(struct kb_cursor *cursor,
                                       const struct kb_fatbin_entry *entry, uint64_t offset,
                                       uint64_t size, struct kb_arena *arena, const char **text)
{
    if (!kb_fits(offset, size, entry->header_size))
        return kb_damaged(cursor->range, entry->start, "a string lies outside its fatbin entry");
    kb_seek(cursor, entry->start + offset);
    *text = kb_read_text(cursor, arena, size);
    return kb_cursor_check(cursor, "a fatbin entry");
}

static kbundle_error *read_strings(struct kb_cursor *cursor, const struct kb_fatbin_entry *entry,
                                   struct kb_arena *arena, kbundle_image *image)
{
    if (entry->name_size) {
        const char *name = NULL;
        KB_TRY(read_header_text(cursor, entry, entry->name, entry->name_size, arena, &name));
        kb_property_put(arena, kb_properties_open(arena, &image->properties, "CUDA/fatbin"),
                        kb_string_property("identifier", name));
    }
    /* For a cubin, this field leads to binary data. */
    if (!entry->options || (entry->kind != KB_FATBIN_PTX && entry->kind != KB_FATBIN_NVVM))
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

static kbundle_error *find_payload(const struct kb_node *node, const struct kb_fatbin_entry *entry,
                                   kbundle_image *image)
{
    struct kb_range *payload = &image->payload.bytes;
    image->is_opaque =
        (entry->flags & (KB_FATBIN_OPAQUE | KB_FATBIN_OLD_COMPRESSION)) || entry->key;
    if (image->is_opaque)
        return NULL;
    if (!(entry->flags & (KB_FATBIN_ZSTD | KB_FATBIN_LZ4)))
        return entry->kind == KB_FATBIN_PTX ? drop_padding(payload) : NULL;
    struct kb_unit unit = {entry->flags & KB_FATBIN_ZSTD ? KBUNDLE_COMPRESSION_ZSTD
                                                         : KBUNDLE_COMPRESSION_LZ4,
                           .size = entry->decoded_size};
    KB_TRY(kb_slice(*payload, 0, entry->compressed_size, 0, "the compressed code", &unit.stored));
    return kb_source_decoded(node->walk->pool, &unit, payload);
}

static kbundle_error *add_entry(const struct kb_node *node, struct kb_cursor *cursor,
                                const struct kb_fatbin_entry *entry, size_t bundle)
{
    struct kb_arena *arena = node->walk->arena;
    const char *suffix = entry->flags & KB_FATBIN_SUFFIX_A   ? "a"
                         : entry->flags & KB_FATBIN_SUFFIX_F ? "f"
                                                             : "";
    kbundle_image image = {
        .bundle = bundle,
        .container = KBUNDLE_CONTAINER_CUDA_FATBIN,
        .kind = KBUNDLE_KIND_CUDA,
        .triple = entry->flags & KB_FATBIN_64_BIT ? "nvptx64-nvidia-cuda" : "nvptx-nvidia-cuda",
        .target = kb_sprintf(arena, "sm_%" PRIu32 "%s", entry->architecture, suffix),
        .payload.bytes =
            kb_subrange(cursor->range, entry->start + entry->header_size, entry->stored_size),
    };
    KB_TRY(read_strings(cursor, entry, arena, &image));
    KB_TRY(find_payload(node, entry, &image));
    /* The ID is what nvcc's -code option calls it. */
    if (entry->kind == KB_FATBIN_CUBIN) {
        image.id = image.target;
        image.format = KBUNDLE_FORMAT_CUBIN;
    } else if (entry->kind == KB_FATBIN_PTX || entry->kind == KB_FATBIN_NVVM) {
        image.id =
            kb_sprintf(arena, "%s_%" PRIu32 "%s", entry->kind == KB_FATBIN_PTX ? "compute" : "lto",
                       entry->architecture, suffix);
        image.format = KBUNDLE_FORMAT_PTX;
    } else {
        image.id = kb_sprintf(arena, "kind%" PRIu32 "_%" PRIu32 "%s", entry->kind,
                              entry->architecture, suffix);
    }
    image.may_be_anything =
        image.is_opaque || (entry->kind != KB_FATBIN_CUBIN && entry->kind != KB_FATBIN_PTX);
    if (image.may_be_anything)
        image.format = KBUNDLE_FORMAT_UNKNOWN;
    return kb_add_image(node, &image);
}

kbundle_error *kb_read_cuda_fatbin(const struct kb_node *node, uint64_t *length)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, node->range);
    kb_cursor_inherit(&cursor, node->nearby);
    kb_skip(&cursor, 4);
    unsigned version = kb_u16(&cursor), header_size = kb_u16(&cursor);
    uint64_t size = kb_u64(&cursor);
    KB_TRY(kb_cursor_check(&cursor, "the fatbin header"));
    if (version != 1 || header_size != KB_FATBIN_HEADER_SIZE)
        return kb_unsupported(node->range, 4,
                              "a fatbin of version %u with a header of %u bytes is not known",
                              version, header_size);
    /* Of a truncated fatbin, the entries before the cut are still good. */
    bool is_whole = size <= kb_left(&cursor);
    kb_enter(&cursor, kb_min(size, kb_left(&cursor)));
    size_t bundle = kb_new_bundle(node), images = node->walk->file->images.count;
    while (kb_left(&cursor)) {
        struct kb_fatbin_entry entry;
        KB_TRY(kb_read_fatbin_entry(&cursor, &entry));
        KB_TRY(kb_walk_report(node, add_entry(node, &cursor, &entry, bundle)));
        kb_seek(&cursor, entry.start + entry.header_size + entry.stored_size);
    }
    if (!is_whole)
        return kb_damaged(node->range, 8,
                          "truncated: the fatbin should have %" PRIu64 " bytes of entries", size);
    kb_note_if_empty(node, images);
    *length = KB_FATBIN_HEADER_SIZE + size;
    return NULL;
}
