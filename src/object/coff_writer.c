/*
 * Writes the new objects of object_writer.h as COFF, for x86-64 and ARM64. One object serves both
 * Microsoft's kind of link and MinGW's.
 *
 * The start-up code of both calls the functions that the sections .CRT$XC* point to, in the order
 * of their names. The matching list of destructors does not run under MinGW, so atexit() stands in.
 * The functions leave the stack alone, and so need no tables for unwinding.
 */
#include "object/coff_emit.h"
#include "object/object_format.h"

enum {
    X86_RCX = 1,
    TYPE_FUNCTION = 0x20,
    SELECT_ANY = 2,
    MANY_RELOCATIONS = UINT16_MAX,
    READ_ONLY = KB_COFF_DATA | KB_COFF_READ,
};

struct writer {
    const struct kb_object *object;
    struct kb_coff_output *output;
    uint32_t *indexes; /* Each of the object's symbols has this place in the symbol table. */
};

struct symbol {
    const char *name;
    size_t section; /* It counts from 1, and is 0 for a symbol of another file. */
    uint64_t offset;
    char storage, type, auxiliary_count;
};

/* Gives its index. */
static uint32_t put_symbol(struct kb_coff_output *output, struct symbol symbol)
{
    uint32_t index = (uint32_t)(output->symbols.size / KB_COFF_SYMBOL_SIZE);
    char name_and_value[KB_COFF_NAME_SIZE + 4] = {0};
    size_t length = strlen(symbol.name);
    if (length <= KB_COFF_NAME_SIZE) {
        memcpy(name_and_value, symbol.name, length);
    } else {
        kb_store_le(name_and_value + 4, 4, output->strings.size);
        kb_append_string(&output->strings, symbol.name);
    }
    kb_store_le(name_and_value + KB_COFF_NAME_SIZE, 4, symbol.offset);
    kb_coff_put_symbol(output, name_and_value, (int64_t)symbol.section,
                       (char[4]){symbol.type, 0, symbol.storage, symbol.auxiliary_count});
    return index;
}

static uint32_t alignment_flag(uint64_t alignment)
{
    return KB_COFF_ALIGN_1 * (uint32_t)(__builtin_ctzll(alignment) + 1);
}

/* Adds a section, and gives the index of its symbol, whose auxiliary record repeats the sizes. */
static uint32_t put_section(struct writer *writer, const char *name, uint32_t flags,
                            struct kb_plan content, size_t relocation_count)
{
    struct kb_coff_output *output = writer->output;
    size_t stated_count = kb_min(relocation_count, MANY_RELOCATIONS);
    flags |= stated_count == MANY_RELOCATIONS ? KB_COFF_MANY_RELOCATIONS : 0;
    struct kb_coff_new_section section = kb_coff_new_section(output, name, flags, content);
    kb_store_le(section.header + 32, 2, stated_count);
    KB_PUSH(writer->object->arena, &output->sections, section);

    uint32_t index =
        put_symbol(output, (struct symbol){name, output->sections.count, .storage = KB_COFF_STATIC,
                                           .auxiliary_count = 1});
    char record[KB_COFF_SYMBOL_SIZE] = {[14] = flags & KB_COFF_COMDAT ? SELECT_ANY : 0};
    kb_store_le(record, 4, content.size);
    kb_store_le(record + 4, 2, stated_count);
    kb_append(&output->symbols, record, sizeof record);
    return index;
}

static uint32_t add_section(struct writer *writer, const struct kb_object_section *section)
{
    static const struct {
        const char *name;
        uint32_t flags;
    } usual[] = {
        [KB_FOR_CONSTANTS] = {".rdata", READ_ONLY},
        /* Linkers would cut a longer name, or one with a second dot. */
        [KB_FOR_BULK] = {".syclimg", READ_ONLY},
        [KB_FOR_POINTERS] = {".rdata", READ_ONLY},
        [KB_FOR_VARIABLES] = {".data", READ_ONLY | KB_COFF_WRITE},
        [KB_FOR_LINKER] = {"", KB_COFF_REMOVE},
        [KB_FOR_CALLS] = {".text", KB_COFF_CODE | KB_COFF_EXECUTE | KB_COFF_READ},
        /* This name comes before that of any constructor of the user's. */
        [KB_FOR_CONSTRUCTORS] = {".CRT$XCA00001", READ_ONLY},
        [KB_FOR_DESTRUCTORS] = {".CRT$XCA00001", READ_ONLY},
    };
    return put_section(writer, section->name ? section->name : usual[section->purpose].name,
                       usual[section->purpose].flags | alignment_flag(section->alignment),
                       section->content, section->relocations.count);
}

/* COFF's own weak symbols are no definitions, so they would not take the object out of a library.
 * A weak symbol instead gets a section of its own, of which the linker keeps one. */
static uint32_t add_symbol(struct writer *writer, const struct kb_object_symbol *symbol)
{
    struct symbol record = {symbol->name, symbol->section ? symbol->section->index + 1U : 0,
                            symbol->offset, .storage = KB_COFF_EXTERNAL};
    if (symbol->flags & KB_OBJECT_WEAK) {
        struct kb_plan content = {.arena = writer->object->arena};
        kb_plan_zeros(&content, 1);
        put_section(writer, ".rdata", READ_ONLY | KB_COFF_COMDAT | KB_COFF_ALIGN_1, content, 0);
        record.section = writer->output->sections.count;
        record.offset = 0;
    }
    return put_symbol(writer->output, record);
}

static void append_relocation(struct kb_buffer *table, uint64_t offset, uint32_t symbol,
                              uint16_t type)
{
    kb_append_le(table, 4, offset);
    kb_append_le(table, 4, symbol);
    kb_append_le(table, 2, type);
}

/* A pointer to data holds its addend. An instruction may have too few bits for one, so its target
 * gets a symbol. So does a function, or Control Flow Guard would not let it be called. */
static void add_relocation(struct writer *writer, const struct kb_object_relocation *relocation,
                           struct kb_buffer *content, struct kb_buffer *table)
{
    const struct kb_object *object = writer->object;
    const uint16_t types[] = {
        [KB_RELOCATE_POINTER] = kb_coff_pointer_type(writer->output->machine),
        [KB_RELOCATE_X86_ADDRESS] = KB_COFF_X86_64_REL32,
        [KB_RELOCATE_X86_JUMP] = KB_COFF_X86_64_REL32,
        [KB_RELOCATE_ARM_PAGE] = KB_COFF_ARM64_PAGEBASE_REL21,
        [KB_RELOCATE_ARM_PAGE_OFFSET] = KB_COFF_ARM64_PAGEOFFSET_12A,
        [KB_RELOCATE_ARM_JUMP] = KB_COFF_ARM64_BRANCH26,
    };
    uint32_t symbol = writer->indexes[relocation->symbol];
    if (relocation->symbol < object->sections.count) {
        bool is_function = object->sections.items[relocation->symbol]->purpose == KB_FOR_CALLS;
        if (relocation->kind == KB_RELOCATE_POINTER && !is_function)
            kb_patch_le(content, relocation->offset, 8, relocation->addend);
        else
            symbol = put_symbol(writer->output,
                                (struct symbol){".Llabel", relocation->symbol + 1,
                                                relocation->addend, KB_COFF_STATIC,
                                                .type = is_function ? TYPE_FUNCTION : 0});
    }
    append_relocation(table, relocation->offset, symbol, types[relocation->kind]);
}

static kbundle_error *append_piece(void *buffer, const void *data, size_t size)
{
    kb_append(buffer, data, size);
    return NULL;
}

static kbundle_error *add_relocations(struct writer *writer,
                                      const struct kb_object_section *section)
{
    KB_BUFFER(content);
    KB_BUFFER(table);
    size_t count = section->relocations.count;
    KB_TRY(kb_plan_stream(&section->content, (struct kb_sink){append_piece, &content}));
    if (count >= MANY_RELOCATIONS)
        append_relocation(&table, count + 1, 0, 0);
    for (size_t i = 0; i < count; i++)
        add_relocation(writer, &section->relocations.items[i], &content, &table);
    struct kb_coff_new_section *written = &writer->output->sections.items[section->index];
    written->content = (struct kb_plan){.arena = writer->object->arena};
    kb_plan_buffer(&written->content, &content);
    kb_plan_buffer(&written->relocations, &table);
    return NULL;
}

static kbundle_error *finish(const struct kb_object *object, struct kb_plan *plan)
{
    KB_COFF_OUTPUT(output);
    output.machine = object->is_aarch64 ? KB_COFF_ARM64 : KB_COFF_X86_64;
    size_t section_count = object->sections.count;
    struct writer writer = {object, &output,
                            KB_NEW(object->arena, uint32_t, section_count + object->symbols.count)};
    if (!writer.indexes)
        return kb_arena_error(object->arena);
    for (size_t i = 0; i < section_count; i++)
        writer.indexes[i] = add_section(&writer, object->sections.items[i]);
    for (size_t i = 0; i < object->symbols.count; i++) {
        const struct kb_object_symbol *symbol = &object->symbols.items[i];
        if (!symbol->section && symbol->flags & KB_OBJECT_WEAK)
            return kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                            "this object cannot be written as COFF, since no linker for Windows "
                            "defines %s",
                            symbol->name);
        writer.indexes[section_count + i] = add_symbol(&writer, symbol);
    }
    KB_TRY(kb_arena_check(object->arena));
    for (size_t i = 0; i < section_count; i++) {
        if (object->sections.items[i]->relocations.count)
            KB_TRY(add_relocations(&writer, object->sections.items[i]));
    }
    KB_TRY(kb_arena_check(object->arena));
    return kb_coff_emit(&output, plan);
}

const struct kb_object_format kb_coff_object_format = {
    .finish = finish,
    .x86_argument = X86_RCX,
};
