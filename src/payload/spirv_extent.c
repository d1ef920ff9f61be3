/*
 * Where a SPIR-V module ends. Its declarations come first and its functions last, and between two
 * functions only line numbers and extended instructions may stand. So anything else after a
 * function is no longer the module. One without functions ends where its declarations do.
 */
#include "payload/extent.h"
#include "payload/spirv.h"

enum {
    HEADER_WORDS = 5,
};

struct instruction {
    uint32_t opcode, words;
};

struct walk {
    struct kb_cursor cursor;
    bool is_swapped;
};

static uint32_t word(struct walk *walk)
{
    uint32_t value = kb_u32(&walk->cursor);
    return walk->is_swapped ? __builtin_bswap32(value) : value;
}

/* Moves past an instruction, or gives false at what cannot be one, such as the next module. */
static bool next(struct walk *walk, struct instruction *instruction)
{
    uint32_t first = word(walk);
    *instruction = (struct instruction){first & 0xffff, first >> 16};
    if (!instruction->words || first == kb_load_le(KB_SPIRV_MAGIC, 4) ||
        first == kb_load_le(KB_SWAPPED_SPIRV_MAGIC, 4))
        return false;
    kb_skip(&walk->cursor, 4 * (uint64_t)(instruction->words - 1));
    return !walk->cursor.failed;
}

/* These are the instructions that a module without functions may have. */
static bool is_declaration(uint32_t opcode)
{
    return opcode <= OP_SPEC_CONSTANT_OP || opcode == OP_VARIABLE ||
           (opcode >= OP_DECORATE && opcode <= OP_GROUP_MEMBER_DECORATE) || opcode == OP_NO_LINE ||
           (opcode >= OP_MODULE_PROCESSED && opcode <= OP_DECORATE_ID) ||
           opcode == OP_TYPE_UNTYPED_POINTER || opcode == OP_UNTYPED_VARIABLE ||
           opcode == OP_DECORATE_STRING || opcode == OP_MEMBER_DECORATE_STRING;
}

static bool begins_function(struct instruction instruction)
{
    return instruction.opcode == OP_FUNCTION && instruction.words == 5;
}

/* Moves into the first function, if there is one. */
static bool pass_declarations(struct walk *walk, uint64_t *end)
{
    bool is_known = true;
    for (struct instruction instruction; next(walk, &instruction);) {
        if (begins_function(instruction))
            return true;
        is_known &= instruction.opcode && is_declaration(instruction.opcode);
        if (is_known)
            *end = walk->cursor.position;
    }
    return false;
}

/* Gives false if a function does not end. */
static bool pass_functions(struct walk *walk, uint64_t *end)
{
    bool is_inside = true;
    for (struct instruction instruction; next(walk, &instruction);) {
        bool is_line = (instruction.opcode == OP_LINE && instruction.words == 4) ||
                       (instruction.opcode == OP_NO_LINE && instruction.words == 1);
        /* Outside a function, such an instruction is debug information with a few operands. */
        bool is_extended =
            instruction.opcode == OP_EXT_INST && instruction.words >= 5 && instruction.words <= 256;
        if (is_inside ? instruction.opcode == OP_FUNCTION_END : is_extended) {
            is_inside = false;
            *end = walk->cursor.position;
        } else if (begins_function(instruction)) {
            is_inside = true;
        } else if (!is_inside && !is_line) {
            break;
        }
    }
    return !is_inside;
}

kbundle_error *kb_measure_spirv(struct kb_range rest, struct kb_extent *extent)
{
    struct walk walk;
    struct instruction first;
    kb_cursor_init(&walk.cursor, rest);
    walk.is_swapped = kb_u32(&walk.cursor) != kb_load_le(KB_SPIRV_MAGIC, 4);
    bool has_version = (word(&walk) & 0xffff00ff) == 0x00010000;
    kb_seek(&walk.cursor, 4 * (uint64_t)HEADER_WORDS);
    if (has_version && next(&walk, &first) && first.opcode == OP_CAPABILITY && first.words == 2) {
        uint64_t end = walk.cursor.position;
        if (!pass_declarations(&walk, &end) || pass_functions(&walk, &end))
            extent->size = end;
        extent->reach = walk.cursor.position;
    }
    return kb_forgive_input(kb_cursor_check(&walk.cursor, "the data"), NULL);
}
