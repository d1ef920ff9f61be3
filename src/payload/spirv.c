/*
 * SPIR-V is Khronos's portable code, which the drivers of OpenCL, SYCL and Vulkan compile when they
 * load it.
 *
 * A module is five header words and then instructions, each starting with a word that holds its
 * length and opcode. An instruction names its result with a number, the ID. Names and decorations
 * come before the IDs that they are about.
 *
 * There is no total length and no end mark, so a cut between two instructions shows only as an
 * open function, or as an ID that something needs and nothing defines.
 */
#include "payload/spirv.h"

#include "bytes/cursor.h"
#include "bytes/table_limit.h"

enum {
    MAGIC = 0x07230203,
    CAPABILITY_LINKAGE = 5,
    DECORATION_SPEC_ID = 1,
    DECORATION_BUILT_IN = 11,
    DECORATION_PARAMETER_ATTRIBUTE = 38,
    DECORATION_LINKAGE = 41,
    BUILT_IN_WORKGROUP_SIZE = 25,
    ATTRIBUTE_BY_VALUE = 2,
};

struct reader {
    struct kb_spirv module;
    kbundle_payload *payload;
    struct kb_cursor cursor;
    bool is_swapped, wants_constants, has_linkage;
    uint32_t bound, last_opcode;
    unsigned memory_models;
    uint64_t instruction;         /* the offset of the current one */
    struct kb_spirv_id *function; /* the one that has begun and not ended */
    struct kb_spirv_id ignored;   /* takes what is said of IDs that do not matter */
    const char *fault;
};

static uint32_t word(struct reader *reader)
{
    uint32_t value = kb_u32(&reader->cursor);
    return reader->is_swapped ? __builtin_bswap32(value) : value;
}

static uint32_t optional_word(struct reader *reader)
{
    return kb_left(&reader->cursor) ? word(reader) : 0;
}

/* Strings go to the payload's arena, since many of them end up in its description. */
static const char *string(struct reader *reader)
{
    uint64_t start = reader->cursor.position;
    size_t words = 1;
    for (uint32_t w; w = word(reader), (w & 0xff) && (w & 0xff00) && (w & 0xff0000) && (w >> 24);)
        words++;
    char *text = kb_alloc(&reader->payload->arena, words, 4);
    if (!text)
        return "";
    kb_seek(&reader->cursor, start);
    for (size_t i = 0; i < words; i++)
        kb_store_le(text + 4 * i, 4, word(reader));
    return text;
}

struct kb_spirv_id *kb_spirv_find(const struct kb_spirv *module, uint32_t id)
{
    size_t index = kb_map_get(&module->by_id, &id, sizeof id);
    return index < module->ids.count ? module->ids.items[index] : NULL;
}

/* Reads an ID and gives what is known of it. An entry for that is made only if it is `wanted`. */
static struct kb_spirv_id *read_id(struct reader *reader, bool wanted)
{
    struct kb_spirv *module = &reader->module;
    uint32_t id = word(reader);
    if (id == 0 || id >= reader->bound)
        reader->fault = "an ID is outside the bound that the header gives";
    struct kb_spirv_id *known = kb_spirv_find(module, id);
    if (known)
        return known;
    known = wanted ? KB_NEW(&module->arena, struct kb_spirv_id, 1) : NULL;
    if (!known || !KB_PUSH(&module->arena, &module->ids, known)) {
        reader->ignored = (struct kb_spirv_id){0};
        return &reader->ignored;
    }
    known->id = id;
    known->first_mention = reader->instruction;
    kb_map_intern(&module->arena, &module->by_id, &known->id, sizeof id, module->ids.count - 1);
    return known;
}

static struct kb_spirv_id *read_needed_id(struct reader *reader)
{
    struct kb_spirv_id *known = read_id(reader, true);
    known->is_needed = true;
    return known;
}

static struct kb_spirv_id *define(struct reader *reader, uint32_t opcode, bool has_type,
                                  bool wanted)
{
    uint32_t type = has_type ? word(reader) : 0;
    struct kb_spirv_id *known = read_id(reader, wanted);
    known->opcode = opcode;
    known->type = type;
    for (size_t i = 0; i < KB_COUNT(known->operands); i++)
        known->operands[i] = optional_word(reader);
    return known;
}

static void read_decoration(struct reader *reader)
{
    uint64_t start = reader->cursor.position;
    kb_skip(&reader->cursor, 4);
    uint32_t decoration = word(reader), operand = optional_word(reader);
    kb_seek(&reader->cursor, start);
    if (decoration == DECORATION_LINKAGE) {
        struct kb_spirv_id *target = read_needed_id(reader);
        kb_skip(&reader->cursor, 4);
        target->linkage_name = string(reader);
        target->linkage = word(reader);
    } else if (decoration == DECORATION_SPEC_ID) {
        struct kb_spirv_id *target = read_id(reader, true);
        target->has_spec_id = reader->payload->has_spec_constants = true;
        target->spec_id = operand;
    } else if (decoration == DECORATION_BUILT_IN && operand == BUILT_IN_WORKGROUP_SIZE) {
        reader->module.workgroup_size = read_id(reader, true);
        reader->wants_constants = true;
    } else if (decoration == DECORATION_PARAMETER_ATTRIBUTE && operand == ATTRIBUTE_BY_VALUE) {
        read_id(reader, kb_wants_arguments(reader->payload))->is_by_value = true;
    }
}

static void read_execution_mode(struct reader *reader, uint32_t opcode)
{
    struct kb_spirv_id *function = read_needed_id(reader);
    struct kb_spirv_execution_mode mode = {.mode = word(reader)};
    for (size_t i = 0; i < KB_COUNT(mode.operands); i++)
        mode.operands[i] = optional_word(reader);
    KB_PUSH(&reader->module.arena, &function->modes, mode);
    if (opcode == OP_EXECUTION_MODE_ID)
        reader->wants_constants = true;
}

static void read_instruction_set(struct reader *reader)
{
    struct kb_spirv *module = &reader->module;
    struct kb_spirv_id *set = read_id(reader, true);
    const char *name = string(reader);
    set->is_debug_set = strstr(name, "DebugInfo") || kb_equal(name, "SPIRV.debug");
    module->has_debug_info |= set->is_debug_set;
    KB_PUSH(&module->arena, &module->instruction_sets, name);
}

/* Reads the instructions that come before the types, and gives what their bytes are for. */
static enum kb_purpose read_preamble(struct reader *reader, uint32_t opcode)
{
    struct kb_spirv *module = &reader->module;
    bool wants_arguments = kb_wants_arguments(reader->payload);
    switch (opcode) {
    case OP_CAPABILITY: {
        uint32_t capability = word(reader);
        reader->has_linkage |= capability == CAPABILITY_LINKAGE;
        KB_PUSH(&module->arena, &module->capabilities, capability);
        break;
    }
    case OP_EXTENSION:
        KB_PUSH(&module->arena, &module->extensions, string(reader));
        break;
    case OP_EXT_INST_IMPORT:
        read_instruction_set(reader);
        break;
    case OP_MEMORY_MODEL:
        reader->memory_models++;
        module->addressing = word(reader);
        module->memory_model = word(reader);
        break;
    case OP_ENTRY_POINT: {
        struct kb_spirv_entry_point entry = {.model = word(reader)};
        entry.function = read_needed_id(reader);
        entry.name = string(reader);
        KB_PUSH(&module->arena, &module->entry_points, entry);
        break;
    }
    case OP_EXECUTION_MODE:
    case OP_EXECUTION_MODE_ID:
        read_execution_mode(reader, opcode);
        break;
    case OP_SOURCE:
        module->language = word(reader);
        module->language_version = word(reader);
        return KB_DEBUG;
    case OP_STRING:
        kb_skip(&reader->cursor, 4);
        if (wants_arguments && optional_word(reader) == kb_load_le("kern", 4)) {
            kb_seek(&reader->cursor, reader->instruction + 8);
            KB_PUSH(&module->arena, &module->argument_types, string(reader));
        }
        return KB_DEBUG;
    case OP_NAME: {
        struct kb_spirv_id *target = read_id(reader, wants_arguments);
        if (wants_arguments)
            target->name = string(reader);
        return KB_SYMBOLS;
    }
    case OP_DECORATE:
        read_decoration(reader);
        break;
    case OP_GROUP_DECORATE:
        for (bool by_value = read_id(reader, false)->is_by_value; kb_left(&reader->cursor);)
            read_id(reader, by_value)->is_by_value |= by_value;
        break;
    default:
        break;
    }
    return KB_METADATA;
}

static void read_function_part(struct reader *reader, uint32_t opcode)
{
    struct kb_spirv_id *function = reader->function;
    if ((opcode == OP_FUNCTION) == (function != NULL)) {
        reader->fault = "a function does not begin or end properly";
    } else if (opcode == OP_FUNCTION) {
        reader->function = define(reader, opcode, true, true);
    } else if (opcode == OP_FUNCTION_END) {
        reader->function = NULL;
    } else if (opcode == OP_LABEL) {
        function->has_body = true;
    } else if (opcode == OP_FUNCTION_CALL) {
        kb_skip(&reader->cursor, 8);
        read_needed_id(reader);
    } else if (kb_wants_arguments(reader->payload) && function->is_needed) {
        struct kb_spirv_id *parameter = define(reader, opcode, true, true);
        KB_PUSH(&reader->module.arena, &function->parameters, parameter);
    }
}

static enum kb_purpose read_instruction(struct reader *reader, uint32_t opcode)
{
    if ((opcode >= OP_FUNCTION && opcode <= OP_FUNCTION_CALL) || opcode == OP_LABEL) {
        read_function_part(reader, opcode);
        return KB_CODE;
    }
    if (opcode == OP_LINE) {
        reader->module.has_debug_info = true;
        return KB_DEBUG;
    }
    if (opcode == OP_EXT_INST) {
        kb_skip(&reader->cursor, 8);
        if (read_id(reader, false)->is_debug_set)
            return KB_DEBUG;
    }
    if (reader->function)
        return KB_CODE;
    if ((opcode >= OP_TYPE_VOID && opcode <= OP_TYPE_PIPE) || opcode == OP_TYPE_UNTYPED_POINTER) {
        define(reader, opcode, false, true);
        return KB_METADATA;
    }
    if ((opcode >= OP_CONSTANT_TRUE && opcode <= OP_SPEC_CONSTANT_OP) || opcode == OP_VARIABLE ||
        opcode == OP_UNTYPED_VARIABLE) {
        define(reader, opcode, true, reader->wants_constants);
        return KB_DATA;
    }
    return read_preamble(reader, opcode);
}

static kbundle_error *read_header(struct reader *reader)
{
    struct kb_range range = reader->cursor.range;
    reader->is_swapped = kb_u32(&reader->cursor) != MAGIC;
    reader->module.version = word(reader);
    reader->module.generator = word(reader);
    reader->bound = word(reader);
    uint32_t reserved = word(reader);
    KB_TRY(kb_cursor_check(&reader->cursor, "the SPIR-V header"));
    if (range.size % 4)
        return kb_damaged(range, range.size, "truncated: the SPIR-V module ends inside a word");
    if ((reader->module.version & 0xffff00ff) != 0x00010000 || reserved != 0)
        return kb_damaged(range, 4, "the SPIR-V header has a bad version or reserved word");
    return NULL;
}

static kbundle_error *read_instructions(struct reader *reader)
{
    struct kb_cursor *cursor = &reader->cursor;
    while (kb_left(cursor) && !reader->module.arena.failure) {
        reader->instruction = cursor->position;
        uint32_t first = word(reader);
        uint64_t size = 4 * (uint64_t)(first >> 16);
        if (size == 0 && !cursor->failed)
            return kb_damaged(cursor->range, reader->instruction,
                              "a SPIR-V instruction has a length of zero");
        if (first == MAGIC)
            return kb_damaged(cursor->range, reader->instruction,
                              "a second SPIR-V module follows the first");
        reader->last_opcode = first & 0xffff;
        uint64_t outer_limit = kb_enter(cursor, size - 4);
        struct kb_spirv_id *function = reader->function;
        enum kb_purpose purpose = read_instruction(reader, reader->last_opcode);
        kb_leave(cursor, outer_limit);
        KB_TRY(kb_cursor_check(cursor, "a SPIR-V instruction"));
        if (reader->fault)
            return kb_damaged(cursor->range, reader->instruction, "bad SPIR-V: %s", reader->fault);
        reader->payload->bytes_for[purpose] += size;
        if (purpose == KB_CODE && (function || reader->function))
            (function ? function : reader->function)->code_size += size;
    }
    return kb_error_in_range(kb_arena_check(&reader->module.arena), cursor->range, 0);
}

static kbundle_error *check_complete(const struct reader *reader)
{
    const struct kb_spirv *module = &reader->module;
    struct kb_range range = reader->cursor.range;
    if (reader->function)
        return kb_damaged(range, range.size, "truncated: the SPIR-V module ends inside a function");
    if (reader->memory_models != 1)
        return kb_damaged(range, range.size,
                          "truncated or damaged: the SPIR-V module has %u memory "
                          "models",
                          reader->memory_models);
    /* Entry points come right after the memory model. A module that goes on without any was
     * compiled from a source without kernels. */
    if (reader->last_opcode == OP_MEMORY_MODEL && !reader->has_linkage)
        return kb_damaged(range, range.size,
                          "truncated or damaged: the SPIR-V module has no entry point");
    for (size_t i = 0; i < module->entry_points.count; i++) {
        const struct kb_spirv_entry_point *entry = &module->entry_points.items[i];
        if (!entry->function->has_body)
            return kb_damaged(range, entry->function->first_mention,
                              "truncated or damaged: the SPIR-V entry point '%s' has no code",
                              entry->name);
    }
    for (size_t i = 0; i < module->ids.count; i++) {
        const struct kb_spirv_id *known = module->ids.items[i];
        if (known->is_needed && !known->opcode)
            return kb_damaged(range, known->first_mention,
                              "truncated or damaged: SPIR-V ID %" PRIu32 " is used but not defined",
                              known->id);
    }
    return NULL;
}

static void reader_free(struct reader *reader)
{
    kb_arena_free(&reader->module.arena);
}

kbundle_error *kb_read_spirv(kbundle_payload *payload, struct kb_range range)
{
    KB_CLEANUP(reader_free) struct reader reader = {.payload = payload};
    kb_limit_tables(&reader.module.arena, range);
    kb_cursor_init(&reader.cursor, range);
    KB_TRY(read_header(&reader));
    KB_TRY(read_instructions(&reader));
    KB_TRY(check_complete(&reader));
    kb_spirv_describe(&reader.module, payload);
    return kb_arena_check(&reader.module.arena);
}
