/*
 * A metadata block is a graph of strings, values and nodes, which refer to each other by ID. IDs
 * are not stored, but count from 0 through the block: one record defines all the strings, a few
 * define nothing, and every other defines one. Named lists come last, and lead into the graph.
 */
#include "payload/bitcode_metadata.h"

#include "base/sorted.h"
#include "bytes/table_limit.h"

enum {
    CODE_VALUE = 2,
    CODE_NODE = 3,
    CODE_NAME = 4,
    CODE_KIND = 6,
    CODE_NAMED_LIST = 10,
    CODE_STRINGS = 35,
    CODE_GLOBAL_ATTACHMENT = 36,
    CODE_INDEX_OFFSET = 38,
    CODE_INDEX = 39,
};

/* The operands are a string's offset and size, a value's type and ID, or a node's first few. */
struct item {
    uint64_t id, code, operands[5];
};

/* Debug information, which is nearly all of a large block, is counted but not kept. */
struct table {
    struct kb_bitstream *stream;
    struct kb_arena *arena;
    uint64_t next_id;
    KB_VECTOR(struct item) items; /* in order of ID */
};

static const struct item *find(const struct table *table, uint64_t id, uint64_t code)
{
    const struct item *item = kb_find_key(KB_BY(&table->items, id), id);
    return item && item->code == code ? item : NULL;
}

/* The blob holds the lengths as a bitstream of their own, and then the characters. */
static kbundle_error *read_strings(struct table *table)
{
    uint64_t header[2];
    kb_read_operands(table->stream, header, 2);
    struct kb_range blob = kb_record_blob(table->stream);
    uint64_t count = header[0], offset = header[1];
    if (offset > blob.size || count / 2 > offset) {
        kb_bitstream_fail(table->stream, "the metadata strings have a bad header");
        return NULL;
    }
    struct kb_bitstream lengths;
    kb_bitstream_init(&lengths, kb_subrange(blob, 0, offset), table->arena);
    for (; count && !lengths.cursor.failed; count--, table->next_id++) {
        uint64_t size = kb_vbr(&lengths, 6);
        if (!kb_fits(offset, size, blob.size))
            kb_bitstream_fail(&lengths, "a metadata string lies outside its table");
        uint64_t start = blob.offset - table->stream->cursor.range.offset + offset;
        if (size <= 256)
            KB_PUSH(table->arena, &table->items,
                    (struct item){table->next_id, CODE_STRINGS, {start, size}});
        offset += size;
    }
    return kb_bitstream_check(&lengths);
}

/* A reference is an ID plus one. Gives "" unless it leads to a short string. */
static kbundle_error *string_at(const struct table *table, uint64_t reference, char text[257])
{
    const struct item *item = find(table, reference - 1, CODE_STRINGS);
    size_t size = item ? item->operands[1] : 0;
    text[size] = '\0';
    return item ? kb_range_read(table->stream->cursor.range, item->operands[0], text, size) : NULL;
}

/* An annotation is {function, key, value, key, value...}. */
static kbundle_error *read_annotation(const struct table *table, const struct item *node,
                                      struct kb_metadata *metadata)
{
    const struct item *function = find(table, node->operands[0] - 1, CODE_VALUE);
    for (size_t key = 1; function && key < KB_COUNT(node->operands); key += 2) {
        char text[257];
        KB_TRY(string_at(table, node->operands[key], text));
        if (kb_equal(text, "kernel"))
            KB_PUSH(table->stream->arena, &metadata->kernels, function->operands[1]);
    }
    return NULL;
}

static kbundle_error *read_named_list(const struct table *table, const char *name,
                                      struct kb_metadata *metadata)
{
    metadata->has_debug_info |= kb_equal(name, "llvm.dbg.cu");
    for (uint64_t id; kb_next_operand(table->stream, &id);) {
        const struct item *node = find(table, id, CODE_NODE);
        if (node && kb_equal(name, "nvvm.annotations"))
            KB_TRY(read_annotation(table, node, metadata));
        if (node && kb_equal(name, "llvm.ident") && !metadata->compiler) {
            char text[257];
            KB_TRY(string_at(table, node->operands[0], text));
            metadata->compiler = *text ? kb_copy_string(table->stream->arena, text) : NULL;
        }
    }
    return NULL;
}

kbundle_error *kb_read_metadata(struct kb_bitstream *stream, struct kb_bit_block *block,
                                struct kb_metadata *metadata)
{
    KB_ARENA(scratch);
    struct table table = {.stream = stream, .arena = &scratch};
    kb_limit_tables(&scratch,
                    kb_subrange(stream->cursor.range, block->start, block->end - block->start));
    const char *name = "";
    while (kb_next_record(stream, block)) {
        struct item item = {.id = table.next_id, .code = stream->code};
        switch (stream->code) {
        case CODE_STRINGS:
            KB_TRY(read_strings(&table));
            break;
        case CODE_NAME:
            name = kb_operand_text(stream, &scratch);
            break;
        case CODE_NAMED_LIST:
            KB_TRY(read_named_list(&table, name, metadata));
            break;
        case CODE_KIND:
        case CODE_GLOBAL_ATTACHMENT:
        case CODE_INDEX_OFFSET:
        case CODE_INDEX:
            break;
        case CODE_VALUE:
        case CODE_NODE:
            kb_read_operands(stream, item.operands, KB_COUNT(item.operands));
            KB_PUSH(&scratch, &table.items, item);
            table.next_id++;
            break;
        default:
            table.next_id++;
        }
    }
    return kb_error_in_range(kb_arena_check(&scratch), stream->cursor.range, block->start);
}
