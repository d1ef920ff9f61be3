#include "payload/bitstream.h"

#include "base/buffer.h"

enum {
    END_BLOCK,
    ENTER_BLOCK,
    DEFINE_ABBREVIATION,
    PLAIN_RECORD,
    FIRST_ABBREVIATION,
};

enum encoding {
    LITERAL,
    FIXED,
    VBR,
    ARRAY,
    CHAR6,
    BLOB,
};

enum {
    BLOCKINFO_BLOCK = 0,
    BLOCKINFO_SELECT = 1,
    /* Literals take no bits, so without a cap a small file could take very long. */
    MAX_OPERANDS = 256,
};

struct operand {
    enum encoding encoding;
    uint64_t value; /* the literal, or the width */
};

struct kb_abbreviation {
    size_t count;
    struct operand operands[];
};

void kb_bitstream_init(struct kb_bitstream *stream, struct kb_range range, struct kb_arena *arena)
{
    *stream = (struct kb_bitstream){.arena = arena};
    kb_cursor_init(&stream->cursor, range);
}

static bool has_failed(const struct kb_bitstream *stream)
{
    return stream->fault || stream->cursor.failed || stream->arena->failure;
}

void kb_bitstream_fail(struct kb_bitstream *stream, const char *fault)
{
    if (!has_failed(stream)) {
        stream->fault = fault;
        stream->fault_offset = stream->cursor.position;
    }
}

kbundle_error *kb_bitstream_check(const struct kb_bitstream *stream)
{
    if (stream->fault)
        return kb_damaged(stream->cursor.range, stream->fault_offset, "bad bitcode: %s",
                          stream->fault);
    KB_TRY(kb_cursor_check(&stream->cursor, "the bitcode"));
    return kb_error_in_range(kb_arena_check(stream->arena), stream->cursor.range, 0);
}

static uint64_t fixed(struct kb_bitstream *stream, unsigned width)
{
    if (stream->pending_count < width) {
        stream->pending |= (uint64_t)kb_u32(&stream->cursor) << stream->pending_count;
        stream->pending_count += 32;
    }
    uint64_t value = stream->pending & ((UINT64_C(1) << width) - 1);
    stream->pending >>= width;
    stream->pending_count -= width;
    return value;
}

uint64_t kb_vbr(struct kb_bitstream *stream, unsigned width)
{
    uint64_t value = 0, more = UINT64_C(1) << (width - 1);
    for (unsigned shift = 0; shift < 64; shift += width - 1) {
        uint64_t chunk = fixed(stream, width);
        value |= (chunk & (more - 1)) << shift;
        if (!(chunk & more))
            return value;
    }
    kb_bitstream_fail(stream, "a number has more than 64 bits");
    return 0;
}

/* Words are fetched only when needed, so the pending bits are the rest of the current one. */
static void align(struct kb_bitstream *stream)
{
    stream->pending = 0;
    stream->pending_count = 0;
}

static uint64_t read_count(struct kb_bitstream *stream)
{
    uint64_t count = kb_vbr(stream, 6);
    if (count / 8 <= kb_left(&stream->cursor) + 4)
        return count;
    kb_bitstream_fail(stream, "a record is longer than the file");
    return 0;
}

static uint64_t read_scalar(struct kb_bitstream *stream, struct operand operand)
{
    static const char characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    switch (operand.encoding) {
    case FIXED:
        return fixed(stream, (unsigned)operand.value);
    case VBR:
        return kb_vbr(stream, (unsigned)operand.value);
    case CHAR6:
        return (uint64_t)characters[fixed(stream, 6)];
    default:
        return operand.value;
    }
}

static void read_blob(struct kb_bitstream *stream)
{
    uint64_t size = read_count(stream), start = stream->cursor.position;
    align(stream);
    kb_skip(&stream->cursor, kb_align(size, 4));
    if (!has_failed(stream))
        stream->blob = kb_subrange(stream->cursor.range, start, size);
}

bool kb_next_operand(struct kb_bitstream *stream, uint64_t *value)
{
    const struct kb_abbreviation *abbreviation = stream->abbreviation;
    *value = 0;
    while (!has_failed(stream)) {
        if (stream->elements_left) {
            stream->elements_left--;
            *value = abbreviation
                         ? read_scalar(stream, abbreviation->operands[abbreviation->count - 1])
                         : kb_vbr(stream, 6);
            return true;
        }
        if (!abbreviation || stream->next_operand >= abbreviation->count)
            break;
        struct operand operand = abbreviation->operands[stream->next_operand++];
        if (operand.encoding == ARRAY) {
            stream->elements_left = read_count(stream);
            stream->next_operand = abbreviation->count;
        } else if (operand.encoding == BLOB) {
            read_blob(stream);
        } else {
            *value = read_scalar(stream, operand);
            return true;
        }
    }
    return false;
}

size_t kb_read_operands(struct kb_bitstream *stream, uint64_t *values, size_t count)
{
    size_t present = 0;
    for (size_t i = 0; i < count; i++)
        present += kb_next_operand(stream, &values[i]);
    return present;
}

const char *kb_operand_text(struct kb_bitstream *stream, struct kb_arena *arena)
{
    KB_BUFFER(text);
    for (uint64_t character; kb_next_operand(stream, &character) && character;)
        kb_append_le(&text, 1, character);
    const char *copy = kb_copy_buffer(arena, &text);
    return copy ? copy : "";
}

struct kb_range kb_record_blob(struct kb_bitstream *stream)
{
    for (uint64_t ignored; kb_next_operand(stream, &ignored);)
        continue;
    return stream->blob;
}

static struct operand define_operand(struct kb_bitstream *stream)
{
    if (fixed(stream, 1))
        return (struct operand){LITERAL, kb_vbr(stream, 8)};
    uint64_t encoding = fixed(stream, 3);
    bool has_width = encoding == FIXED || encoding == VBR;
    uint64_t width = has_width ? kb_vbr(stream, 5) : 0;
    if (encoding == LITERAL || encoding > BLOB || width > 32 || (encoding == VBR && width == 1))
        kb_bitstream_fail(stream, "an abbreviation has a bad encoding");
    else if (!has_width || width)
        return (struct operand){(enum encoding)encoding, width};
    return (struct operand){LITERAL, 0};
}

static const struct kb_abbreviation *define_abbreviation(struct kb_bitstream *stream)
{
    uint64_t count = kb_vbr(stream, 5);
    if (count == 0 || count > MAX_OPERANDS) {
        kb_bitstream_fail(stream, "an abbreviation has a bad length");
        return NULL;
    }
    struct kb_abbreviation *abbreviation =
        kb_alloc(stream->arena, 1, sizeof *abbreviation + count * sizeof(struct operand));
    if (!abbreviation)
        return NULL;
    abbreviation->count = count;
    for (size_t i = 0; i < count; i++) {
        abbreviation->operands[i] = define_operand(stream);
        enum encoding encoding = abbreviation->operands[i].encoding;
        bool is_element = i && abbreviation->operands[i - 1].encoding == ARRAY;
        if ((encoding == ARRAY && i + 2 != count) ||
            (is_element && (encoding == LITERAL || encoding == BLOB)))
            kb_bitstream_fail(stream, "an abbreviation has a bad array");
    }
    return abbreviation;
}

static void enter_block(struct kb_bitstream *stream, const struct kb_bit_block *parent,
                        struct kb_bit_block *child)
{
    *child = (struct kb_bit_block){.id = kb_vbr(stream, 8)};
    uint64_t width = kb_vbr(stream, 4);
    align(stream);
    uint64_t size = 4 * (uint64_t)kb_u32(&stream->cursor);
    child->start = stream->cursor.position;
    child->end = child->start + size;
    child->width = (unsigned)width;
    child->inherited = child->id < KB_COUNT(stream->shared) ? stream->shared[child->id].count : 0;
    if (width == 0 || width > 32)
        kb_bitstream_fail(stream, "a block has a bad abbreviation width");
    if (child->end > parent->end)
        kb_bitstream_fail(stream, "truncated, or a block is longer than what holds it");
}

static void begin_record(struct kb_bitstream *stream, const struct kb_bit_block *block, uint64_t id)
{
    stream->abbreviation = NULL;
    stream->blob = (struct kb_range){0};
    stream->next_operand = 0;
    if (id == PLAIN_RECORD) {
        stream->code = kb_vbr(stream, 6);
        stream->elements_left = read_count(stream);
        return;
    }
    id -= FIRST_ABBREVIATION;
    if (id < block->inherited)
        stream->abbreviation = stream->shared[block->id].items[id];
    else if (id - block->inherited < block->abbreviations.count)
        stream->abbreviation = block->abbreviations.items[id - block->inherited];
    else
        kb_bitstream_fail(stream, "a record uses an abbreviation that is not defined");
    kb_next_operand(stream, &stream->code);
}

/* Gives the next abbreviation ID, after whatever is left of the current record. */
static uint64_t next_id(struct kb_bitstream *stream, const struct kb_bit_block *block)
{
    kb_record_blob(stream);
    uint64_t id = has_failed(stream) ? END_BLOCK : fixed(stream, block->width);
    if (id == END_BLOCK)
        align(stream);
    if (id == END_BLOCK ? stream->cursor.position != block->end
                        : stream->cursor.position > block->end)
        kb_bitstream_fail(stream, "a block does not end where its length says");
    return has_failed(stream) ? END_BLOCK : id;
}

static void read_blockinfo(struct kb_bitstream *stream, const struct kb_bit_block *block)
{
    uint64_t selected = UINT64_MAX;
    for (uint64_t id; (id = next_id(stream, block)) != END_BLOCK;) {
        if (id == DEFINE_ABBREVIATION) {
            const struct kb_abbreviation *abbreviation = define_abbreviation(stream);
            if (selected < KB_COUNT(stream->shared))
                KB_PUSH(stream->arena, &stream->shared[selected], abbreviation);
        } else if (id == PLAIN_RECORD) {
            begin_record(stream, block, id);
            if (stream->code == BLOCKINFO_SELECT)
                kb_next_operand(stream, &selected);
        } else {
            kb_bitstream_fail(stream, "BLOCKINFO holds something other than definitions");
        }
    }
}

enum kb_item kb_bitstream_next(struct kb_bitstream *stream, struct kb_bit_block *block,
                               struct kb_bit_block *child)
{
    for (uint64_t id; (id = next_id(stream, block)) != END_BLOCK;) {
        if (id == DEFINE_ABBREVIATION) {
            const struct kb_abbreviation *abbreviation = define_abbreviation(stream);
            KB_PUSH(stream->arena, &block->abbreviations, abbreviation);
        } else if (id != ENTER_BLOCK) {
            begin_record(stream, block, id);
            return KB_ITEM_RECORD;
        } else {
            enter_block(stream, block, child);
            if (child->id != BLOCKINFO_BLOCK)
                return has_failed(stream) ? KB_ITEM_END : KB_ITEM_BLOCK;
            read_blockinfo(stream, child);
        }
    }
    return KB_ITEM_END;
}

void kb_bitstream_skip(struct kb_bitstream *stream, const struct kb_bit_block *block)
{
    kb_seek(&stream->cursor, block->end);
}

bool kb_next_record(struct kb_bitstream *stream, struct kb_bit_block *block)
{
    struct kb_bit_block child;
    enum kb_item item;
    while ((item = kb_bitstream_next(stream, block, &child)) == KB_ITEM_BLOCK)
        kb_bitstream_skip(stream, &child);
    return item == KB_ITEM_RECORD;
}
