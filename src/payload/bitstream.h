/*
 * The bitstream is the encoding under LLVM's bitcode: nested blocks of records, packed without
 * regard to byte boundaries. A record is a code and a list of numbers, its operands. To save bits,
 * a stream defines abbreviations, each of which gives the layout of a kind of record.
 *
 * Operands are read one at a time and never stored, because one record can hold a whole embedded
 * file. Failure is sticky, as with the cursor underneath.
 */
#ifndef KB_PAYLOAD_BITSTREAM_H
#define KB_PAYLOAD_BITSTREAM_H

#include "bytes/cursor.h"

struct kb_abbreviation;

struct kb_bit_block {
    uint64_t id;
    uint64_t start, end; /* in bytes */
    unsigned width;      /* of abbreviation IDs */
    size_t inherited;    /* how many abbreviations come from BLOCKINFO */
    KB_VECTOR(const struct kb_abbreviation *) abbreviations;
};

enum kb_item {
    KB_ITEM_END, /* of the block, or after a failure */
    KB_ITEM_BLOCK,
    KB_ITEM_RECORD,
};

struct kb_bitstream {
    struct kb_cursor cursor;
    struct kb_arena *arena;
    uint64_t pending; /* bits that were fetched and not yet taken */
    unsigned pending_count;
    const char *fault;
    uint64_t fault_offset;
    /* The abbreviations that the BLOCKINFO block defines for all blocks of an ID. */
    KB_VECTOR(const struct kb_abbreviation *) shared[32];

    /* The current record. Without an abbreviation it is like an array of vbr6. */
    uint64_t code;
    const struct kb_abbreviation *abbreviation;
    size_t next_operand;
    uint64_t elements_left;
    struct kb_range blob; /* once its operands have run out */
};

void kb_bitstream_init(struct kb_bitstream *stream, struct kb_range range, struct kb_arena *arena);
void kb_bitstream_fail(struct kb_bitstream *stream, const char *fault);
KB_MUST_CHECK kbundle_error *kb_bitstream_check(const struct kb_bitstream *stream);

/* Reads a number in chunks of `width` bits, where the top bit of each says that more follow. */
uint64_t kb_vbr(struct kb_bitstream *stream, unsigned width);

/* Moves to the next item of `block`. A sub-block is described in `child`, and must then be read
 * to its end or skipped. BLOCKINFO and abbreviations are dealt with on the way. */
enum kb_item kb_bitstream_next(struct kb_bitstream *stream, struct kb_bit_block *block,
                               struct kb_bit_block *child);
void kb_bitstream_skip(struct kb_bitstream *stream, const struct kb_bit_block *block);
/* Moves to the next record of `block`, past any sub-blocks. */
bool kb_next_record(struct kb_bitstream *stream, struct kb_bit_block *block);

/* Gives false, and 0, when the record has no more. */
bool kb_next_operand(struct kb_bitstream *stream, uint64_t *value);
/* Fills `values`, with zeros beyond the record's end. Gives how many were there. */
size_t kb_read_operands(struct kb_bitstream *stream, uint64_t *values, size_t count);
/* Operands as characters, up to a zero or the record's end. Gives "" if the arena fails. */
const char *kb_operand_text(struct kb_bitstream *stream, struct kb_arena *arena);
struct kb_range kb_record_blob(struct kb_bitstream *stream);

#endif
