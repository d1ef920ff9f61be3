/*
 * Version 1 of DPC++'s SYCLBIN, which is the payload of an offload binary.
 *
 *   header | abstract modules | IR modules | native images | property texts | padding | payloads
 *
 * An abstract module has the properties that its IR modules and native images share.
 */
#include "bytes/cursor.h"
#include "format/offload_binary/offload_binary.h"
#include "model/property_text.h"
#include "model/target.h"

enum {
    HEADER_SIZE = 56,
    ROW_SIZE = 32,
};

struct reader {
    const struct kb_node *node;
    struct kb_cursor cursor;
    struct kb_range texts, payloads;
};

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

kbundle_error *kb_syclbin_read_metadata(const struct kb_node *node, struct kb_range text,
                                        kbundle_image *image)
{
    struct kb_arena *arena = node->walk->arena;
    KB_TRY(parse_text(arena, text, &image->properties));
    const struct kb_property_set *kernels =
        kb_properties_set(&image->properties, "SYCL/kernel names");
    for (size_t i = 0; kernels && i < kernels->properties.count; i++)
        KB_PUSH(arena, &image->entries, kernels->properties.items[i].name);
    image->has_entry_table = kernels != NULL;
    return NULL;
}

static kbundle_error *read_part(struct reader *reader, struct kb_range table, const char *what,
                                struct kb_range *part)
{
    uint64_t offset = kb_u64(&reader->cursor), size = kb_u64(&reader->cursor);
    KB_TRY(kb_cursor_check(&reader->cursor, "a SYCLBIN table"));
    return kb_slice(table, offset, size, 0, what, part);
}

static kbundle_error *add_module(struct reader *reader, uint64_t row, const char *set,
                                 kbundle_image image)
{
    struct kb_arena *arena = reader->node->walk->arena;
    struct kb_range text;
    struct kb_properties own = {0};
    kb_seek(&reader->cursor, HEADER_SIZE + row * ROW_SIZE);
    KB_TRY(read_part(reader, reader->texts, "a module's metadata", &text));
    KB_TRY(read_part(reader, reader->payloads, "a module", &image.payload.bytes));
    KB_TRY(parse_text(arena, text, &own));
    const char *processor = kb_properties_text(&own, set, "arch");
    image.id = kb_properties_text(&own, set, "target");
    if (image.id)
        kb_split_triple(arena, image.id, true, &image.triple, &image.target);
    if (processor && *processor && !kb_equal(processor, "generic"))
        image.target = kb_target_canonical(arena, processor);
    return kb_add_image(reader->node, &image);
}

/* `counts` is that of abstract modules, IR modules and native images. */
static kbundle_error *read_abstract_module(struct reader *reader, uint64_t index,
                                           const uint64_t counts[3])
{
    static const char *const sets[] = {"SYCLBIN/ir module metadata",
                                       "SYCLBIN/native device code image metadata"};
    kbundle_image image = {.bundle = reader->node->object_key,
                           .container = KBUNDLE_CONTAINER_SYCLBIN,
                           .kind = KBUNDLE_KIND_SYCL};
    struct kb_range text;
    uint64_t place = HEADER_SIZE + index * ROW_SIZE, first_row = counts[0];
    kb_seek(&reader->cursor, place);
    KB_TRY(read_part(reader, reader->texts, "a module's metadata", &text));
    KB_TRY(kb_syclbin_read_metadata(reader->node, text, &image));
    for (size_t part = 0; part < KB_COUNT(sets); first_row += counts[++part]) {
        kb_seek(&reader->cursor, place + 16 + 8 * part);
        uint64_t count = kb_u32(&reader->cursor), first = kb_u32(&reader->cursor);
        if (!kb_fits(first, count, counts[part + 1]))
            return kb_damaged(reader->cursor.range, place,
                              "a SYCLBIN module has parts that are not there");
        for (uint64_t i = 0; i < count; i++)
            KB_TRY(add_module(reader, first_row + first + i, sets[part], image));
    }
    return NULL;
}

kbundle_error *kb_read_syclbin(const struct kb_node *node, uint64_t *length)
{
    struct reader reader = {.node = node};
    struct kb_cursor *cursor = &reader.cursor;
    kb_cursor_init(cursor, node->range);
    kb_skip(cursor, strlen(KB_SYCLBIN_MAGIC));
    uint64_t version = kb_u32(cursor), counts[3], texts = HEADER_SIZE;
    for (size_t i = 0; i < KB_COUNT(counts); i++) {
        counts[i] = kb_u32(cursor);
        texts += counts[i] * ROW_SIZE;
    }
    kb_skip(cursor, 4);
    uint64_t texts_size = kb_u64(cursor), payloads_size = kb_u64(cursor);
    KB_TRY(kb_cursor_check(cursor, "the SYCLBIN header"));
    if (version != 1)
        return kb_unsupported(node->range, 4, "a SYCLBIN of version %" PRIu64 " is not known",
                              version);
    KB_TRY(kb_slice(node->range, texts, texts_size, 24, "the SYCLBIN metadata", &reader.texts));
    uint64_t payloads = kb_min(kb_align(texts + texts_size, 8), node->range.size);
    KB_TRY(
        kb_slice(node->range, payloads, payloads_size, 32, "the SYCLBIN code", &reader.payloads));
    *length = payloads + payloads_size;
    for (uint64_t i = 0; i < counts[0]; i++)
        KB_TRY(read_abstract_module(&reader, i, counts));
    return NULL;
}
