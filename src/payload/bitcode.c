/*
 * Bitcode is LLVM's intermediate code in binary form. Device code stays in this form until its
 * device link, or until a runtime compiles it.
 *
 * A file has one or more modules, each an identification block and a module block, and then a
 * string table with their names. Function bodies are skipped by their length.
 */
#include "payload/bitcode.h"

#include "base/sorted.h"
#include "bytes/table_limit.h"
#include "payload/extent.h"

enum {
    BLOCK_MODULE = 8,
    BLOCK_ATTRIBUTE_LISTS = 9,
    BLOCK_ATTRIBUTE_GROUPS = 10,
    BLOCK_CONSTANTS = 11,
    BLOCK_FUNCTION = 12,
    BLOCK_IDENTIFICATION = 13,
    BLOCK_VALUE_NAMES = 14,
    BLOCK_METADATA = 15,
    BLOCK_STRING_TABLE = 23,
    BLOCK_SYMBOL_TABLE = 25,
};

enum {
    MODULE_VERSION = 1,
    MODULE_TRIPLE = 2,
    MODULE_SECTION_NAME = 5,
    MODULE_VARIABLE = 7,
    MODULE_FUNCTION = 8,
    MODULE_OLD_ALIAS = 9,
    MODULE_ALIAS = 14,
    MODULE_SOURCE = 16,
    MODULE_IFUNC = 18,
};

enum {
    IDENTIFICATION_PRODUCER = 1,
    ATTRIBUTE_LIST = 2,
    ATTRIBUTE_GROUP = 3,
    CONSTANT_SET_TYPE = 1,
    CONSTANT_BYTES = 8,
    CONSTANT_BYTES_AND_NUL = 9,
    NAME_OF_VALUE = 1,
    NAME_OF_FUNCTION = 3,
};

enum {
    MAX_RANGE_LENGTH = 41, /* two 64-bit numbers and a comma */
    SHARED_ADDRESS_SPACE = 3,
};

struct attribute_group {
    uint64_t id;
    struct kb_bitcode_attributes attributes;
};

/* The value of a variable that names its section. */
struct sectioned_constant {
    uint64_t value_id;
    const char *section;
};

struct reader {
    struct kb_bitstream stream;
    struct kb_arena *arena;
    kbundle_payload *payload;
    KB_VECTOR(struct kb_bitcode_module) modules;
    size_t described; /* how many modules have got their names from a string table */
    const char *producer;
};

/* What is needed only while one module block is read. */
struct module_reader {
    struct reader *reader;
    struct kb_bitstream *stream;
    struct kb_arena *arena;
    struct kb_bitcode_module module;
    kb_names sections;
    KB_VECTOR(struct attribute_group) groups;
    KB_VECTOR(struct sectioned_constant) sectioned;
    size_t next_body; /* bodies come in the order of their functions */
};

static void read_string_attribute(struct module_reader *m, struct kb_bitcode_attributes *attributes)
{
    const char *key = kb_operand_text(m->stream, m->arena);
    const char *value = kb_operand_text(m->stream, m->arena);
    if (kb_equal(key, "target-cpu"))
        attributes->processor = value;
    else if (kb_equal(key, "target-features"))
        attributes->features = value;
    else if (kb_equal(key, "amdgpu-flat-work-group-size") && strlen(value) <= MAX_RANGE_LENGTH)
        attributes->workgroup_size = value;
    else if (kb_equal(key, "sycl-optlevel"))
        attributes->optimization_level = value;
}

/* An attribute is a number (forms 0 and 5), two numbers (1 and 6), a string (3) or two strings (4).
 * None carries its length, so any other form ends the group. */
static void read_attribute_group(struct module_reader *m)
{
    uint64_t header[2], form, ignored[2];
    kb_read_operands(m->stream, header, 2);
    struct attribute_group group = {.id = header[0]};
    bool is_of_function = header[1] == UINT32_MAX;
    while (is_of_function && kb_next_operand(m->stream, &form) && form <= 6 && form != 2) {
        if (form == 4)
            read_string_attribute(m, &group.attributes);
        else if (form == 3)
            kb_operand_text(m->stream, m->arena);
        else
            kb_read_operands(m->stream, ignored, form == 1 || form == 6 ? 2 : 1);
    }
    if (is_of_function)
        KB_PUSH(m->arena, &m->groups, group);
}

static void read_attribute_lists(struct module_reader *m, struct kb_bit_block *block)
{
    /* A sound module has one such block. The charge stops a file that repeats it to waste time. */
    if (kb_arena_charge(m->arena, m->groups.count * sizeof *m->groups.items))
        kb_sort_keyed(KB_BY(&m->groups, id));
    while (kb_next_record(m->stream, block)) {
        struct kb_bitcode_attributes attributes = {0};
        for (uint64_t id; m->stream->code == ATTRIBUTE_LIST && kb_next_operand(m->stream, &id);) {
            const struct attribute_group *group = kb_find_key(KB_BY(&m->groups, id), id);
            if (group)
                attributes = group->attributes;
        }
        KB_PUSH(m->arena, &m->module.attribute_lists, attributes);
    }
}

static void read_global(struct module_reader *m)
{
    uint64_t code = m->stream->code, name[2] = {0}, operands[8];
    if (m->module.version >= 2)
        kb_read_operands(m->stream, name, 2);
    if (kb_read_operands(m->stream, operands, KB_COUNT(operands)) < 3)
        kb_bitstream_fail(m->stream, "the record of a global is too short");
    struct kb_bitcode_global global = {name[0], name[1], .linkage = operands[3],
                                       .is_defined = true};
    if (code == MODULE_FUNCTION) {
        global.is_function = true;
        global.convention = operands[1];
        global.is_defined = !operands[2];
        global.attribute_list = operands[4];
        global.visibility = operands[7];
    } else if (code == MODULE_VARIABLE) {
        global.is_defined = operands[2] != 0;
        global.is_in_shared_memory = operands[1] >> 2 == SHARED_ADDRESS_SPACE;
        global.visibility = operands[6];
        if (global.is_defined && operands[5] - 1 < m->sections.count)
            KB_PUSH(
                m->arena, &m->sectioned,
                (struct sectioned_constant){operands[2] - 1, m->sections.items[operands[5] - 1]});
    } else if (code == MODULE_OLD_ALIAS) {
        global.linkage = operands[2];
    } else {
        global.visibility = operands[4];
    }
    KB_PUSH(m->arena, &m->module.globals, global);
}

static void read_module_record(struct module_reader *m)
{
    switch (m->stream->code) {
    case MODULE_VERSION:
        kb_next_operand(m->stream, &m->module.version);
        break;
    case MODULE_TRIPLE:
        m->module.triple = kb_operand_text(m->stream, m->arena);
        break;
    case MODULE_SOURCE:
        m->module.source = kb_operand_text(m->stream, m->arena);
        break;
    case MODULE_SECTION_NAME:
        KB_PUSH(m->arena, &m->sections, kb_operand_text(m->stream, m->arena));
        break;
    case MODULE_VARIABLE:
    case MODULE_FUNCTION:
    case MODULE_OLD_ALIAS:
    case MODULE_ALIAS:
    case MODULE_IFUNC:
        read_global(m);
        break;
    default:
        break;
    }
}

static kbundle_error *read_embedded(struct module_reader *m, const char *section)
{
    kbundle_payload *payload = m->reader->payload;
    struct kb_store *store = &payload->embedded_bytes;
    store->memory_limit = 4 * KB_MIB;
    uint64_t start = store->size, value;
    char chunk[16 * KB_KIB];
    for (size_t size = sizeof chunk; size == sizeof chunk;) {
        for (size = 0; size < sizeof chunk && kb_next_operand(m->stream, &value); size++)
            chunk[size] = (char)value;
        KB_TRY(kb_store_append(store, chunk, size));
    }
    KB_TRY(kb_store_append(store, "", m->stream->code == CONSTANT_BYTES_AND_NUL));
    KB_PUSH(
        &payload->arena, &payload->embedded,
        (struct kb_embedded){kb_copy_string(&payload->arena, section), start, store->size - start});
    return NULL;
}

/* Values are numbered in order: first the globals, and then the constants. */
static kbundle_error *read_constants(struct module_reader *m, struct kb_bit_block *block)
{
    if (kb_arena_charge(m->arena, m->sectioned.count * sizeof *m->sectioned.items))
        kb_sort_keyed(KB_BY(&m->sectioned, value_id));
    uint64_t value_id = m->module.globals.count;
    while (kb_next_record(m->stream, block)) {
        uint64_t code = m->stream->code;
        if (code == CONSTANT_SET_TYPE)
            continue;
        const struct sectioned_constant *sectioned =
            kb_find_key(KB_BY(&m->sectioned, value_id), value_id);
        if (sectioned && (code == CONSTANT_BYTES || code == CONSTANT_BYTES_AND_NUL))
            KB_TRY(read_embedded(m, sectioned->section));
        value_id++;
    }
    return NULL;
}

/* Before module version 2, which CUDA's libdevice still predates, names are inside the module. */
static void read_value_names(struct module_reader *m, struct kb_bit_block *block)
{
    while (kb_next_record(m->stream, block)) {
        uint64_t code = m->stream->code, operands[2];
        if (code != NAME_OF_VALUE && code != NAME_OF_FUNCTION)
            continue;
        kb_read_operands(m->stream, operands, code == NAME_OF_FUNCTION ? 2 : 1);
        if (operands[0] < m->module.globals.count)
            m->module.globals.items[operands[0]].name =
                kb_operand_text(m->stream, &m->reader->payload->arena);
    }
}

static struct kb_bitcode_global *next_defined_function(struct module_reader *m)
{
    while (m->next_body < m->module.globals.count) {
        struct kb_bitcode_global *global = &m->module.globals.items[m->next_body++];
        if (global->is_function && global->is_defined)
            return global;
    }
    return NULL;
}

static kbundle_error *read_module_part(struct module_reader *m, struct kb_bit_block *block)
{
    kbundle_payload *payload = m->reader->payload;
    enum kb_purpose purpose = KB_METADATA;
    if (block->id == BLOCK_ATTRIBUTE_GROUPS) {
        while (kb_next_record(m->stream, block)) {
            if (m->stream->code == ATTRIBUTE_GROUP)
                read_attribute_group(m);
        }
    } else if (block->id == BLOCK_ATTRIBUTE_LISTS) {
        read_attribute_lists(m, block);
    } else if (block->id == BLOCK_METADATA) {
        KB_TRY(kb_read_metadata(m->stream, block, &m->module.metadata));
        purpose = m->module.metadata.has_debug_info ? KB_DEBUG : KB_METADATA;
    } else if (block->id == BLOCK_CONSTANTS) {
        if ((payload->flags & KB_INSPECT_EMBEDDED) && m->sectioned.count)
            KB_TRY(read_constants(m, block));
        purpose = KB_DATA;
    } else if (block->id == BLOCK_VALUE_NAMES) {
        if (m->module.version < 2)
            read_value_names(m, block);
        purpose = KB_SYMBOLS;
    } else if (block->id == BLOCK_FUNCTION) {
        struct kb_bitcode_global *function = next_defined_function(m);
        if (function)
            function->code_size = block->end - block->start;
        else
            kb_bitstream_fail(m->stream, "there are more bodies than functions");
        purpose = KB_CODE;
    }
    payload->bytes_for[purpose] += block->end - block->start;
    kb_bitstream_skip(m->stream, block);
    return NULL;
}

static kbundle_error *read_module(struct reader *reader, struct kb_bit_block *block)
{
    struct module_reader m = {reader, &reader->stream, reader->arena,
                              .module.producer = reader->producer};
    memset(reader->stream.shared, 0, sizeof reader->stream.shared);
    struct kb_bit_block child;
    for (enum kb_item item; (item = kb_bitstream_next(m.stream, block, &child)) != KB_ITEM_END;) {
        if (item == KB_ITEM_RECORD)
            read_module_record(&m);
        else
            KB_TRY(read_module_part(&m, &child));
    }
    if (next_defined_function(&m))
        kb_bitstream_fail(m.stream, "a function has no body");
    KB_PUSH(reader->arena, &reader->modules, m.module);
    return NULL;
}

static kbundle_error *describe_modules(struct reader *reader, struct kb_range strings)
{
    KB_TRY(kb_bitstream_check(&reader->stream));
    struct kb_cursor names;
    kb_cursor_init(&names, strings);
    for (; reader->described < reader->modules.count; reader->described++) {
        struct kb_bitcode_module *module = &reader->modules.items[reader->described];
        struct kb_range range = reader->stream.cursor.range;
        if (module->version >= 2 && !strings.source)
            return kb_damaged(range, range.size, "truncated: the bitcode has no string table");
        for (size_t i = 0; module->version >= 2 && i < module->globals.count; i++) {
            struct kb_bitcode_global *global = &module->globals.items[i];
            kb_seek(&names, global->name_offset);
            global->name = kb_read_text(&names, &reader->payload->arena, global->name_size);
        }
        KB_TRY(kb_cursor_check(&names, "the bitcode's string table"));
        kb_bitcode_describe(module, reader->payload);
    }
    return NULL;
}

static kbundle_error *read_top_level_block(struct reader *reader, struct kb_bit_block *block)
{
    struct kb_bitstream *stream = &reader->stream;
    if (block->id == BLOCK_MODULE)
        return read_module(reader, block);
    bool is_table = block->id == BLOCK_STRING_TABLE || block->id == BLOCK_SYMBOL_TABLE;
    reader->payload->bytes_for[is_table ? KB_SYMBOLS : KB_METADATA] += block->end - block->start;
    while (kb_next_record(stream, block)) {
        if (block->id == BLOCK_IDENTIFICATION && stream->code == IDENTIFICATION_PRODUCER)
            reader->producer = kb_operand_text(stream, reader->arena);
        if (block->id == BLOCK_STRING_TABLE)
            KB_TRY(describe_modules(reader, kb_record_blob(stream)));
    }
    return NULL;
}

/* Apple's targets put a header in front: magic, version, offset, size and CPU type. */
static kbundle_error *unwrap(kbundle_payload *payload, struct kb_range *range)
{
    struct kb_head head;
    KB_TRY(kb_range_head(*range, &head));
    if (!KB_HEAD_IS(&head, "\xde\xc0\x17\x0b"))
        return NULL;
    struct kb_range whole = *range;
    uint64_t offset = kb_load_le(head.bytes + 8, 4), size = kb_load_le(head.bytes + 12, 4);
    KB_TRY(kb_slice(whole, offset, size, 8, "the wrapped bitcode", range));
    return kb_check_end(payload, whole, offset + size);
}

kbundle_error *kb_read_bitcode(kbundle_payload *payload, struct kb_range range)
{
    KB_TRY(unwrap(payload, &range));
    KB_ARENA(scratch);
    struct reader reader = {.payload = payload, .arena = &scratch};
    struct kb_cursor *cursor = &reader.stream.cursor;
    kb_limit_tables(&scratch, range);
    kb_bitstream_init(&reader.stream, range, &scratch);
    if (kb_u32(cursor) != kb_load_le(KB_BITCODE_MAGIC, 4))
        return kb_damaged(range, 0, "truncated or damaged: the bitcode has no magic number");

    struct kb_bit_block top = {.end = range.size, .width = 2}, block;
    for (;;) {
        /* Only zeros, or less than LLVM would take for a block, may follow the last block. */
        uint64_t position = cursor->position;
        kb_skip_zeros(cursor);
        if (kb_left(cursor) == 0 || range.size - position <= 8) {
            KB_TRY(kb_check_end(payload, range, position));
            break;
        }
        kb_seek(cursor, position);
        if (kb_bitstream_next(&reader.stream, &top, &block) != KB_ITEM_BLOCK) {
            kb_bitstream_fail(&reader.stream, "something other than a block is at the top level");
            break;
        }
        KB_TRY(read_top_level_block(&reader, &block));
    }
    KB_TRY(describe_modules(&reader, (struct kb_range){0}));
    if (reader.modules.count == 0)
        return kb_damaged(range, range.size, "truncated: the bitcode holds no module");
    return NULL;
}

/* At the top level, a block starts with a word that has 1 in two bits, its ID in eight and a width
 * in four. The next word counts the words that follow. */
kbundle_error *kb_measure_bitcode(struct kb_range rest, struct kb_extent *extent)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, rest);
    kb_skip(&cursor, strlen(KB_BITCODE_MAGIC));
    for (;;) {
        uint32_t first = kb_u32(&cursor), id = first >> 2 & 0xff;
        bool is_known = id == BLOCK_IDENTIFICATION || id == BLOCK_MODULE ||
                        id == BLOCK_STRING_TABLE || id == BLOCK_SYMBOL_TABLE;
        if ((first & 3) != 1 || !is_known || first >> 14 || !(first >> 10))
            break;
        kb_skip(&cursor, 4 * (uint64_t)kb_u32(&cursor));
        if (!cursor.failed)
            extent->size = cursor.position;
    }
    return kb_forgive_input(kb_cursor_check(&cursor, "the data"), NULL);
}
