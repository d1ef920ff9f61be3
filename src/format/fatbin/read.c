/* Parses a fatbin and describes its entries. fatbin.h has the layout. */
#include "bytes/decode.h"
#include "format/fatbin/fatbin.h"
#include "model/device.h"

/* Reads the header at the cursor, and checks that the entry ends before the cursor's limit. */
static kbundle_error *read_header(struct kb_cursor *cursor, struct kb_fatbin_entry *entry)
{
    uint64_t start = cursor->position, room = kb_left(cursor);
    kb_read(cursor, entry->fixed, sizeof entry->fixed);
    KB_TRY(kb_cursor_check(cursor, "a fatbin entry"));
    uint64_t header_size = kb_fatbin_get(entry->fixed, KB_FATBIN_ENTRY_HEADER_SIZE);
    uint64_t stored_size = kb_fatbin_get(entry->fixed, KB_FATBIN_STORED_SIZE);
    if (header_size < KB_FATBIN_ENTRY_SIZE || !kb_fits(header_size, stored_size, room))
        return kb_damaged(cursor->range, start,
                          "truncated or damaged: a fatbin entry has a header of %" PRIu64
                          " bytes and a payload of %" PRIu64 ", and %" PRIu64 " are left",
                          header_size, stored_size, room);
    entry->header = kb_subrange(cursor->range, start, header_size);
    entry->stored = kb_subrange(cursor->range, start + header_size, stored_size);
    return NULL;
}

/* Moves to `size` bytes at `offset` in the entry's header, or gives false if it has none such. */
static bool seek_in_header(struct kb_cursor *cursor, const struct kb_fatbin_entry *entry,
                           uint64_t offset, uint64_t size)
{
    if (!kb_fits(offset, size, entry->header.size))
        return false;
    kb_seek(cursor, entry->header.offset - cursor->range.offset + offset);
    return true;
}

/* Leaves `*text` alone if the size is 0. */
static kbundle_error *read_text(struct kb_cursor *cursor, const struct kb_fatbin_entry *entry,
                                uint64_t offset, uint64_t size, struct kb_arena *arena,
                                const char **text)
{
    if (!size)
        return NULL;
    if (!seek_in_header(cursor, entry, offset, size))
        return kb_damaged(entry->header, 0, "a string lies outside its fatbin entry");
    *text = kb_read_text(cursor, arena, size);
    return kb_cursor_check(cursor, "a fatbin entry");
}

static kbundle_error *read_strings(struct kb_cursor *cursor, struct kb_fatbin_entry *entry,
                                   struct kb_arena *arena)
{
    KB_TRY(read_text(cursor, entry, kb_fatbin_get(entry->fixed, KB_FATBIN_NAME),
                     kb_fatbin_get(entry->fixed, KB_FATBIN_NAME_SIZE), arena, &entry->name));
    /* For a cubin, this field leads to binary data. */
    uint64_t options = kb_fatbin_get(entry->fixed, KB_FATBIN_OPTIONS);
    uint64_t kind = kb_fatbin_get(entry->fixed, KB_FATBIN_KIND);
    if (!options || (kind != KB_FATBIN_PTX && kind != KB_FATBIN_NVVM))
        return NULL;
    if (!seek_in_header(cursor, entry, options, 8))
        return kb_damaged(entry->header, 0, "the options lie outside their fatbin entry");
    uint64_t offset = kb_u32(cursor), size = kb_u32(cursor);
    return read_text(cursor, entry, offset, size, arena, &entry->options);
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

static kbundle_error *find_payload(struct kb_pool *pool, struct kb_fatbin_entry *entry,
                                   struct kb_range *payload)
{
    uint64_t flags = kb_fatbin_get(entry->fixed, KB_FATBIN_FLAGS);
    *payload = entry->stored;
    if (kb_fatbin_is_opaque(entry->fixed))
        return NULL;
    if (!(flags & (KB_FATBIN_ZSTD | KB_FATBIN_LZ4)))
        return kb_fatbin_get(entry->fixed, KB_FATBIN_KIND) == KB_FATBIN_PTX ? drop_padding(payload)
                                                                            : NULL;
    struct kb_unit unit = {flags & KB_FATBIN_ZSTD ? KBUNDLE_COMPRESSION_ZSTD
                                                  : KBUNDLE_COMPRESSION_LZ4,
                           .size = kb_fatbin_get(entry->fixed, KB_FATBIN_DECODED_SIZE)};
    KB_TRY(kb_slice(*payload, 0, kb_fatbin_get(entry->fixed, KB_FATBIN_COMPRESSED_SIZE), 0,
                    "the compressed code", &unit.stored));
    return kb_source_decoded(pool, &unit, payload);
}

static kbundle_error *take_entry(struct kb_parser *parser, struct kb_cursor *cursor,
                                 struct kb_fatbin_entry *details)
{
    struct kb_entry entry = {.details = details};
    KB_TRY(read_strings(cursor, details, parser->arena));
    KB_TRY(find_payload(parser->pool, details, &entry.content));
    return parser->take(parser, &entry);
}

static kbundle_error *parse(struct kb_parser *parser)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, parser->bytes);
    kb_cursor_inherit(&cursor, parser->nearby);
    kb_skip(&cursor, 4);
    unsigned version = kb_u16(&cursor), header_size = kb_u16(&cursor);
    uint64_t size = kb_u64(&cursor);
    KB_TRY(kb_cursor_check(&cursor, "the fatbin header"));
    if (version != KB_FATBIN_VERSION || header_size != KB_FATBIN_HEADER_SIZE)
        return kb_unsupported(parser->bytes, 4,
                              "a fatbin of version %u with a header of %u bytes is not known",
                              version, header_size);
    /* Of a truncated fatbin, the entries before the cut are still good. */
    bool is_whole = size <= kb_left(&cursor);
    kb_enter(&cursor, kb_min(size, kb_left(&cursor)));
    while (kb_left(&cursor)) {
        struct kb_fatbin_entry *entry = KB_NEW(parser->scratch, struct kb_fatbin_entry, 1);
        if (!entry)
            return kb_arena_error(parser->scratch);
        KB_TRY(read_header(&cursor, entry));
        KB_TRY(parser->report(parser, NULL, take_entry(parser, &cursor, entry)));
        kb_seek(&cursor, entry->stored.offset + entry->stored.size - parser->bytes.offset);
    }
    if (!is_whole)
        return kb_damaged(parser->bytes, 8,
                          "truncated: the fatbin should have %" PRIu64 " bytes of entries", size);
    parser->facts.is_bundle = true;
    parser->facts.size = KB_FATBIN_HEADER_SIZE + size;
    return NULL;
}

static enum kb_stage stage_of(uint64_t kind)
{
    switch (kind) {
    case KB_FATBIN_CUBIN:
        return KB_STAGE_MACHINE;
    case KB_FATBIN_PTX:
        return KB_STAGE_PORTABLE;
    case KB_FATBIN_NVVM:
    case KB_FATBIN_TILE_IR:
        return KB_STAGE_LINK_INPUT;
    default:
        return KB_STAGE_UNKNOWN; /* With `fatbinary --concat`, one entry holds several cubins. */
    }
}

static const char *code_name(struct kb_arena *arena, const char *prefix, const uint8_t *fixed)
{
    uint64_t flags = kb_fatbin_get(fixed, KB_FATBIN_FLAGS);
    const char *suffix = flags & KB_FATBIN_SUFFIX_A ? "a" : flags & KB_FATBIN_SUFFIX_F ? "f" : "";
    return kb_sprintf(arena, "%s_%" PRIu64 "%s", prefix,
                      kb_fatbin_get(fixed, KB_FATBIN_ARCHITECTURE), suffix);
}

const char *kb_fatbin_id(struct kb_arena *arena, const uint8_t *fixed)
{
    uint64_t kind = kb_fatbin_get(fixed, KB_FATBIN_KIND);
    const char *prefix = kind == KB_FATBIN_CUBIN  ? "sm"
                         : kind == KB_FATBIN_PTX  ? "compute"
                         : kind == KB_FATBIN_NVVM ? "lto"
                                                  : kb_sprintf(arena, "kind%" PRIu64, kind);
    return prefix ? code_name(arena, prefix, fixed) : NULL;
}

static kbundle_error *describe(const struct kb_entry *stored, struct kb_arena *arena,
                               kbundle_image *image)
{
    const struct kb_fatbin_entry *entry = stored->details;
    uint64_t flags = kb_fatbin_get(entry->fixed, KB_FATBIN_FLAGS),
             kind = kb_fatbin_get(entry->fixed, KB_FATBIN_KIND);
    image->kind = KBUNDLE_KIND_CUDA;
    image->triple = flags & KB_FATBIN_64_BIT ? "nvptx64-nvidia-cuda" : "nvptx-nvidia-cuda";
    image->target = code_name(arena, "sm", entry->fixed);
    image->id = kind == KB_FATBIN_CUBIN ? image->target : kb_fatbin_id(arena, entry->fixed);
    KB_TRY(kb_arena_check(arena));
    image->stage = stage_of(kind);
    image->is_opaque = kb_fatbin_is_opaque(entry->fixed);
    image->may_be_anything = image->is_opaque || (kind != KB_FATBIN_CUBIN && kind != KB_FATBIN_PTX);
    image->format = image->may_be_anything    ? KBUNDLE_FORMAT_UNKNOWN
                    : kind == KB_FATBIN_CUBIN ? KBUNDLE_FORMAT_CUBIN
                                              : KBUNDLE_FORMAT_PTX;
    if (kind == KB_FATBIN_PTX)
        image->ptx_version =
            (uint16_t)KB_VERSION(kb_fatbin_get(entry->fixed, KB_FATBIN_CODE_MAJOR),
                                 kb_fatbin_get(entry->fixed, KB_FATBIN_CODE_MINOR) & 0xff);
    image->compile_options = entry->options;
    image->source = entry->name;
    if (entry->name)
        kb_property_put(arena, kb_properties_open(arena, &image->properties, KB_FATBIN_SET),
                        kb_string_property(KB_FATBIN_IDENTIFIER, entry->name));
    return NULL;
}

static void limit_use(const kbundle_image *image, struct kb_use_limits *limits)
{
    const struct kb_unit *unit = kb_unit_of(image->payload.bytes);
    /* An outer container that is compressed as a whole is not the driver's to decode. */
    if (kb_fatbin_form(image) && unit->stored.source == image->place->range.source)
        limits->cuda_driver = KB_VERSION(12, 4);
}

const struct kb_format kb_fatbin = {
    .id = KBUNDLE_CONTAINER_CUDA_FATBIN,
    .name = "cuda-fatbin",
    .ending = ".fatbin",
    .traits = KB_IS_PACKED | KB_CAN_COMPRESS | KB_ID_NAMES_TARGET | KB_KEEPS_LINK_INPUTS |
              KB_IGNORES_BLANKS,
    .magics = {KB_FATBIN_MAGIC},
    .sections = {{".nv_fatbin", .kind = KB_SECTION_OF_REGISTERED},
                 {"__nv_relfatbin", .kind = KB_SECTION_OF_UNLINKED}},
    .parse = parse,
    .describe = describe,
    .write = kb_write_fatbin,
    .kind = KBUNDLE_KIND_CUDA,
    .fields = KB_FIELD_COMPILE_OPTIONS | KB_FIELD_PROPERTIES | KB_FIELD_FORMAT,
    .alignment = KB_FATBIN_ALIGNMENT,
    .rewrite = kb_rewrite_fatbin,
    .limit_use = limit_use,
    .runtime = "CUDA",
    .slot_section = ".nvFatBinSegment",
    .slot_magic = 0x466243b1,
    .compressed_form = kb_fatbin_form,
    .link_slot_version = 2,
};
