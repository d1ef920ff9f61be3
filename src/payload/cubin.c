/*
 * A cubin is machine code for one NVIDIA architecture: what ptxas makes of PTX, and the driver
 * loads. NVIDIA does not publish the format.
 *
 * It is an ELF file with its SM number in e_flags. Kernels are function symbols with a mark in
 * st_other. A kernel's attributes are in the section .nv.info.NAME, and in .nv.info, where they
 * start with the index of its symbol.
 */
#include "bytes/cursor.h"
#include "payload/elf_code.h"

enum {
    NEW_ABI_VERSION = 8,
    OLD_ABI_SUFFIX_A = 0x800,
    NEW_ABI_SUFFIX_A = 0x8,
    SYMBOL_IS_KERNEL = 0x10,
    FORMAT_WITH_DATA = 4,
    COMPAT_SUFFIX_A = 0x09,
    INFO_MAX_BLOCK_SIZE = 0x05,
    INFO_REQUIRED_BLOCK_SIZE = 0x10,
    INFO_FRAME_SIZE = 0x11,
    INFO_MIN_STACK_SIZE = 0x12,
    INFO_PARAMETER = 0x17,
    INFO_PARAMETER_BYTES = 0x19,
    INFO_REGISTERS = 0x2f,
    INFO_LARGE_PARAMETER = 0x45,
    NOTE_TOOLKIT = 2000,
};

/* An attribute has a 16-bit value, kept in words[0], or data, of which three words are kept. */
struct attribute {
    uint8_t name;
    uint64_t words[3];
};

typedef KB_VECTOR(struct attribute) attributes;

struct reader {
    kbundle_payload *payload;
    struct kb_elf *elf;
    struct kb_map sections_by_name;
};

static const struct kb_section *section_of(struct reader *reader, const char *prefix,
                                           const char *kernel)
{
    const char *name = kb_sprintf(&reader->elf->arena, "%s%s", prefix, kernel);
    size_t index = kb_map_find(&reader->sections_by_name, name);
    return index == KB_MISSING ? NULL : &reader->elf->sections[index];
}

static kbundle_error *read_attributes(struct reader *reader, const struct kb_section *section,
                                      attributes *list)
{
    *list = (attributes){0};
    if (!section)
        return NULL;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->bytes);
    while (kb_left(&cursor)) {
        uint8_t format = kb_u8(&cursor);
        struct attribute attribute = {.name = kb_u8(&cursor)};
        attribute.words[0] = kb_u16(&cursor);
        if (format == FORMAT_WITH_DATA) {
            uint64_t outer_limit = kb_enter(&cursor, attribute.words[0]);
            for (size_t i = 0; i < KB_COUNT(attribute.words); i++)
                attribute.words[i] = kb_left(&cursor) >= 4 ? kb_u32(&cursor) : 0;
            kb_leave(&cursor, outer_limit);
        }
        KB_PUSH(&reader->elf->arena, list, attribute);
    }
    return kb_cursor_check(&cursor, "an attribute of the cubin");
}

static kbundle_error *read_target(struct reader *reader)
{
    const GElf_Ehdr *header = &reader->elf->header;
    bool is_new = header->e_ident[EI_ABIVERSION] >= NEW_ABI_VERSION;
    bool has_suffix = header->e_flags & (is_new ? NEW_ABI_SUFFIX_A : OLD_ABI_SUFFIX_A);
    attributes compat;
    KB_TRY(read_attributes(reader, section_of(reader, ".nv.compat", ""), &compat));
    for (size_t i = 0; i < compat.count; i++)
        has_suffix |= compat.items[i].name == COMPAT_SUFFIX_A && compat.items[i].words[0] == 1;
    kbundle_payload *payload = reader->payload;
    payload->triple = "nvptx64-nvidia-cuda";
    payload->target = kb_sprintf(&payload->arena, "sm_%" PRIu32 "%s",
                                 header->e_flags >> (is_new ? 8 : 0) & 0xff, has_suffix ? "a" : "");
    payload->is_unlinked = header->e_type == ET_REL;
    payload->nvidia.is_debug_build = section_of(reader, ".debug_info", "");
    kb_put_unsigned(payload->details, "abi_version", header->e_ident[EI_ABIVERSION]);
    kb_put_boolean(payload->details, "relocatable", payload->is_unlinked);
    return kb_arena_check(&payload->arena);
}

/* This note says what made the cubin. It has six words and then strings, and the last four words
 * are the offsets of the tool's name, version, build and options. */
static kbundle_error *read_toolkit_note(struct reader *reader)
{
    const struct kb_section *section = section_of(reader, ".note.nv.tkinfo", "");
    if (!section)
        return NULL;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->bytes);
    uint64_t owner_size = kb_u32(&cursor);
    kb_skip(&cursor, 4);
    if (kb_u32(&cursor) != NOTE_TOOLKIT)
        return NULL;
    uint64_t start = 12 + kb_align(owner_size, 4);
    const char *strings[4];
    for (size_t i = 0; i < KB_COUNT(strings); i++) {
        kb_seek(&cursor, start + 8 + 4 * i);
        kb_seek(&cursor, start + 24 + kb_u32(&cursor));
        strings[i] = kb_read_string(&cursor, &reader->payload->arena);
    }
    /* The layout is not published, so a note that does not fit it is not damage. */
    if (cursor.failed)
        return cursor.io_failure ? kb_cursor_check(&cursor, "a note") : NULL;
    kbundle_value *details = reader->payload->details;
    if (!kbundle_value_get(details, "producer"))
        kb_put_string(details, "producer",
                      kb_sprintf(&reader->payload->arena, "%s, %s", strings[0], strings[1]));
    kb_put_string(details, "options", strings[3]);
    /* Nothing else in a cubin shows the suffix f. */
    const char *family = kb_sprintf(&reader->elf->arena, "-arch %sf", reader->payload->target);
    reader->payload->nvidia.is_for_family = family && strings[3] && strstr(strings[3], family);
    return NULL;
}

static void put_arguments(kbundle_value *kernel, const attributes *list)
{
    kbundle_value *arguments = kb_put_list(kernel, "args");
    for (size_t i = list->count; i--;) { /* they are stored last first */
        const struct attribute *parameter = &list->items[i];
        bool is_large = parameter->name == INFO_LARGE_PARAMETER;
        if (parameter->name != INFO_PARAMETER && !is_large)
            continue;
        kbundle_value *argument = kb_put_map(arguments, NULL);
        kb_put_unsigned(argument, "offset", parameter->words[1] >> 16);
        kb_put_unsigned(argument, "size",
                        is_large ? parameter->words[2] & 0xffff : parameter->words[2] >> 18);
    }
}

static kbundle_error *describe_kernel(struct reader *reader, const struct kb_elf_symbol *symbol,
                                      kbundle_value *kernel)
{
    const struct kb_section *shared = section_of(reader, ".nv.shared.", symbol->name);
    kb_elf_code_put_extent(reader->payload, reader->elf, symbol, 0, kernel);
    kb_put_unsigned(kernel, "group_segment_fixed_size", shared ? shared->header.sh_size : 0);
    attributes list;
    const struct kb_section *info = section_of(reader, ".nv.info.", symbol->name);
    if (!info)
        return NULL;
    KB_TRY(read_attributes(reader, info, &list));
    for (size_t i = 0; i < list.count; i++) {
        const struct attribute *attribute = &list.items[i];
        const uint64_t *words = attribute->words;
        if (attribute->name == INFO_PARAMETER_BYTES)
            kb_put_default(kernel, "kernarg_segment_size", words[0]);
        else if (attribute->name == INFO_MAX_BLOCK_SIZE)
            kb_put_default(kernel, "max_flat_workgroup_size", words[0] * words[1] * words[2]);
        else if (attribute->name == INFO_REQUIRED_BLOCK_SIZE)
            kb_put_triplet(kb_put_once(kernel, "attrs", KBUNDLE_VALUE_MAP), "reqd_workgroup_size",
                           words);
    }
    kb_put_default(kernel, "kernarg_segment_size", 0);
    if (kb_wants_arguments(reader->payload))
        put_arguments(kernel, &list);
    return NULL;
}

/* A kernel's section also has the functions that it calls. If they recurse, ptxas leaves them out
 * of the stack's size, so a size below that of one of their frames is not the true one. */
static kbundle_error *put_resources(struct reader *reader, const struct kb_elf_symbol *symbols,
                                    kbundle_value *const *kernels, size_t count)
{
    attributes list;
    KB_TRY(read_attributes(reader, section_of(reader, ".nv.info", ""), &list));
    uint64_t *largest_frames = KB_NEW(&reader->elf->arena, uint64_t, reader->elf->section_count);
    KB_TRY(kb_arena_check(&reader->elf->arena));
    for (size_t i = 0; i < list.count; i++) {
        const uint64_t *words = list.items[i].words;
        if (list.items[i].name == INFO_FRAME_SIZE && words[0] < count) {
            uint64_t *largest = &largest_frames[symbols[words[0]].section];
            *largest = kb_max(*largest, words[1]);
        }
    }
    for (size_t i = 0; i < list.count; i++) {
        const uint64_t *words = list.items[i].words;
        if (words[0] >= count)
            continue;
        if (list.items[i].name == INFO_REGISTERS)
            kb_put_default(kernels[words[0]], "vgpr_count", words[1]);
        else if (list.items[i].name == INFO_MIN_STACK_SIZE && words[1] != UINT32_MAX &&
                 words[1] >= largest_frames[symbols[words[0]].section])
            kb_put_default(kernels[words[0]], "private_segment_fixed_size", words[1]);
    }
    return NULL;
}

static kbundle_error *read_kernels(struct reader *reader)
{
    struct kb_elf *elf = reader->elf;
    kbundle_payload *payload = reader->payload;
    struct kb_elf_symbol *symbols;
    size_t count;
    KB_TRY(kb_elf_symbols(elf, kb_elf_section_of_type(elf, SHT_SYMTAB), &symbols, &count));
    kbundle_value **kernels = KB_NEW(&elf->arena, kbundle_value *, count);
    if (!kernels)
        return kb_arena_error(&elf->arena);
    for (size_t i = 0; i < count; i++) {
        if (symbols[i].type == STT_FUNC && symbols[i].is_defined &&
            (symbols[i].other & SYMBOL_IS_KERNEL))
            kernels[i] = kb_add_kernel(payload, kb_copy_string(&payload->arena, symbols[i].name));
        if (kernels[i])
            KB_TRY(describe_kernel(reader, &symbols[i], kernels[i]));
    }
    KB_TRY(put_resources(reader, symbols, kernels, count));
    for (size_t i = 0; i < count; i++) {
        kb_elf_code_add_symbol(payload, &symbols[i]);
        /* The symbols that ptxas defines of its own accord have no size. */
        payload->has_definitions |= symbols[i].is_defined && symbols[i].size;
    }
    payload->names_are_known = true;
    return kb_add_elf_ingredients(payload, elf);
}

kbundle_error *kb_read_cubin(kbundle_payload *payload, struct kb_range range)
{
    KB_ELF(elf);
    struct reader reader = {.payload = payload, .elf = &elf};
    KB_TRY(kb_elf_code_open(&elf, range, payload));
    for (size_t i = 0; i < elf.section_count; i++)
        kb_map_add(&elf.arena, &reader.sections_by_name, elf.sections[i].name, i);
    KB_TRY(read_target(&reader));
    KB_TRY(read_toolkit_note(&reader));
    if (kb_elf_is_64_lsb(&elf))
        KB_TRY(read_kernels(&reader));
    return kb_arena_check(&elf.arena);
}
