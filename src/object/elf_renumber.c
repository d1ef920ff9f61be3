/*
 * Removing or sorting sections changes their indexes, and removing symbols changes those of others.
 *
 *   section indexes   sh_link; sh_info of relocations; symbols, with SHT_SYMTAB_SHNDX; groups
 *   symbol indexes    relocations; sh_info of groups and of the symbol table; .llvm_addrsig
 */
#include "object/elf_edit.h"

#define REMOVED UINT32_MAX

enum {
    SECTION_TYPE_ADDRSIG = 0x6fff4c03,
};

struct index_map {
    const char *what;
    const uint32_t *new_index; /* for each old one; or REMOVED */
    size_t count;
};

struct numbering {
    struct kb_elf_edit *edit;
    struct kb_elf *elf;
    struct index_map sections, symbols;
    size_t symbol_table; /* its old index, if it has lost symbols; else 0 */
};

/* Loads what a section holds by now, which may be a replacement. */
static kbundle_error *load(struct numbering *numbering, size_t index, Elf_Type type,
                           void *address_of_records, size_t *count)
{
    const struct kb_edited_section *section = &numbering->edit->sections.items[index];
    struct kb_elf *elf = numbering->elf;
    if (!section->is_replaced)
        return kb_elf_table(elf, elf->sections[index].bytes, type, address_of_records, count);
    KB_CLEANUP(kb_store_free) struct kb_store store = {.memory_limit = UINT64_MAX};
    KB_TRY(kb_plan_stream(&section->content, kb_store_sink(&store)));
    struct kb_source source = {.name = elf->range.source->name, .size = store.size, .store = store};
    return kb_elf_table(elf, kb_whole(&source), type, address_of_records, count);
}

static void store(struct numbering *numbering, size_t index, Elf_Type type, void *records,
                  size_t count)
{
    struct kb_plan table = {.arena = numbering->edit->arena};
    kb_plan_elf_table(&table, numbering->elf->header.e_ident[EI_DATA], type, records, count);
    kb_elf_replace(numbering->edit, &numbering->elf->sections[index], &table);
}

/* Brings an index up to date. `user` is the section that holds it. */
static kbundle_error *follow(const struct index_map *map, const struct kb_section *user,
                             uint32_t *index)
{
    if (*index >= map->count || map->new_index[*index] == REMOVED)
        return kb_unsupported(user->bytes, KBUNDLE_NO_OFFSET,
                              "the section %s refers to a %s that is removed or does not exist",
                              user->name, map->what);
    *index = map->new_index[*index];
    return NULL;
}

static bool info_is_section(const GElf_Shdr *header)
{
    return header->sh_type == SHT_RELA || header->sh_type == SHT_REL ||
           header->sh_type == KB_SECTION_TYPE_CREL || (header->sh_flags & SHF_INFO_LINK);
}

static bool is_removed(const struct numbering *numbering, uint32_t index)
{
    return index < numbering->elf->section_count &&
           numbering->edit->sections.items[index].is_removed;
}

/* A group is a word of flags, and the indexes of its sections. */
static kbundle_error *remove_dependents(struct numbering *numbering)
{
    struct kb_edited_section *sections = numbering->edit->sections.items;
    for (size_t i = 1; i < numbering->elf->section_count; i++) {
        if (info_is_section(&sections[i].header))
            sections[i].is_removed |= is_removed(numbering, sections[i].header.sh_info);
    }
    for (size_t i = 1; i < numbering->elf->section_count; i++) {
        if (sections[i].header.sh_type != SHT_GROUP)
            continue;
        const Elf64_Word *words;
        size_t count, gone = 0;
        KB_TRY(load(numbering, i, ELF_T_WORD, &words, &count));
        for (size_t j = 1; j < count; j++)
            gone += is_removed(numbering, words[j]);
        sections[i].is_removed |= gone && gone == count - 1;
    }
    return NULL;
}

static kbundle_error *renumber_group(struct numbering *numbering, size_t index)
{
    Elf64_Word *words;
    size_t count;
    KB_TRY(load(numbering, index, ELF_T_WORD, &words, &count));
    size_t kept = kb_min(count, 1);
    for (size_t i = 1; i < count; i++) {
        if (is_removed(numbering, words[i]))
            continue;
        words[kept] = words[i];
        KB_TRY(follow(&numbering->sections, &numbering->elf->sections[index], &words[kept++]));
    }
    store(numbering, index, ELF_T_WORD, words, kept);
    return NULL;
}

/* A table that needs no change is left alone, since it may be loaded. */
static kbundle_error *renumber_symbols(struct numbering *numbering, size_t index)
{
    struct kb_elf *elf = numbering->elf;
    GElf_Shdr *header = &numbering->edit->sections.items[index].header;
    const struct kb_section *large = kb_elf_section_of_type(elf, SHT_SYMTAB_SHNDX);
    Elf64_Sym *symbols;
    Elf64_Word *words = NULL;
    size_t count, word_count = 0;
    KB_TRY(load(numbering, index, ELF_T_SYM, &symbols, &count));
    if (large && large->header.sh_link == index)
        KB_TRY(load(numbering, (size_t)(large - elf->sections), ELF_T_WORD, &words, &word_count));
    if (words && word_count != count)
        return kb_damaged(large->bytes, 0, "%s does not match its symbol table", large->name);
    uint32_t *new_index = KB_NEW(&elf->arena, uint32_t, count);
    if (!new_index)
        return kb_arena_error(&elf->arena);

    uint32_t kept = 0, locals = 0;
    bool has_moved = false;
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym symbol = symbols[i];
        bool is_large = symbol.st_shndx == SHN_XINDEX && words;
        uint32_t old = is_large ? words[i] : symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : 0;
        new_index[i] = is_removed(numbering, old) ? REMOVED : kept;
        if (new_index[i] == REMOVED)
            continue;
        uint32_t section = old;
        KB_TRY(follow(&numbering->sections, &elf->sections[index], &section));
        has_moved |= section != old;
        if (old)
            symbol.st_shndx = section < SHN_LORESERVE ? (uint16_t)section : SHN_XINDEX;
        if (words)
            words[kept] = section < SHN_LORESERVE ? 0 : section;
        symbols[kept++] = symbol;
        locals += i < header->sh_info;
    }
    if (kept < count) {
        numbering->symbols = (struct index_map){"symbol", new_index, count};
        numbering->symbol_table = index;
        header->sh_info = locals;
    } else if (!has_moved) {
        return NULL;
    }
    store(numbering, index, ELF_T_SYM, symbols, kept);
    if (words)
        store(numbering, (size_t)(large - elf->sections), ELF_T_WORD, words, kept);
    return NULL;
}

/* Either kind of relocation is made of 64-bit words, the second of which has the symbol. */
static kbundle_error *renumber_relocations(struct numbering *numbering, size_t index, size_t stride)
{
    Elf64_Xword *words;
    size_t count;
    KB_TRY(load(numbering, index, ELF_T_XWORD, &words, &count));
    for (size_t i = 1; i < count; i += stride) {
        uint32_t symbol = (uint32_t)ELF64_R_SYM(words[i]);
        KB_TRY(follow(&numbering->symbols, &numbering->elf->sections[index], &symbol));
        words[i] = ELF64_R_INFO(symbol, ELF64_R_TYPE(words[i]));
    }
    store(numbering, index, ELF_T_XWORD, words, count);
    return NULL;
}

/* The symbols whose address matters, as ULEB128 numbers. */
static kbundle_error *renumber_addrsig(struct numbering *numbering, size_t index)
{
    uint8_t *bytes;
    size_t count, kept = 0;
    KB_TRY(load(numbering, index, ELF_T_BYTE, &bytes, &count));
    for (size_t i = 0; i < count;) {
        uint64_t old = 0;
        for (unsigned shift = 0, more = 1; more && i < count && shift < 64; shift += 7) {
            old |= (uint64_t)(bytes[i] & 0x7f) << shift;
            more = bytes[i++] >> 7;
        }
        if (old >= numbering->symbols.count || numbering->symbols.new_index[old] == REMOVED)
            continue;
        /* No index grows, so this never overtakes what is still to be read. */
        uint32_t rest = numbering->symbols.new_index[old];
        for (; rest >= 0x80; rest >>= 7)
            bytes[kept++] = (uint8_t)(rest | 0x80);
        bytes[kept++] = (uint8_t)rest;
    }
    store(numbering, index, ELF_T_BYTE, bytes, kept);
    return NULL;
}

static kbundle_error *renumber_symbol_user(struct numbering *numbering, size_t index)
{
    struct kb_edited_section *section = &numbering->edit->sections.items[index];
    switch (section->header.sh_type) {
    case SHT_REL:
        return renumber_relocations(numbering, index, 2);
    case SHT_RELA:
        return renumber_relocations(numbering, index, 3);
    case SHT_GROUP:
        return follow(&numbering->symbols, &numbering->elf->sections[index],
                      &section->header.sh_info);
    case SECTION_TYPE_ADDRSIG:
        return renumber_addrsig(numbering, index);
    case SHT_SYMTAB_SHNDX:
        return NULL;
    default:
        return kb_unsupported(numbering->elf->range, KBUNDLE_NO_OFFSET,
                              "symbols cannot be removed, since the section %s, of type %#" PRIx32
                              ", refers to them in a way that is not known",
                              section->name, section->header.sh_type);
    }
}

static kbundle_error *renumber_section(struct numbering *numbering, size_t index)
{
    GElf_Shdr *header = &numbering->edit->sections.items[index].header;
    if (numbering->symbol_table && header->sh_link == numbering->symbol_table)
        KB_TRY(renumber_symbol_user(numbering, index));
    if (header->sh_type == SHT_GROUP)
        KB_TRY(renumber_group(numbering, index));
    if (info_is_section(header))
        KB_TRY(follow(&numbering->sections, &numbering->elf->sections[index], &header->sh_info));
    return follow(&numbering->sections, &numbering->elf->sections[index], &header->sh_link);
}

kbundle_error *kb_elf_renumber(struct kb_elf_edit *edit, const uint32_t *new_index,
                               uint32_t *names_index)
{
    struct kb_elf *elf = edit->elf;
    const struct kb_edited_section *sections = edit->sections.items;
    struct numbering numbering = {edit, elf,
                                  .sections = {"section", new_index, elf->section_count}};
    for (size_t i = 1; i < elf->section_count; i++) {
        uint32_t type = sections[i].header.sh_type;
        if (!sections[i].is_removed && (type == SHT_SYMTAB || type == SHT_DYNSYM))
            KB_TRY(renumber_symbols(&numbering, i));
    }
    for (size_t i = 1; i < elf->section_count; i++) {
        if (!sections[i].is_removed)
            KB_TRY(renumber_section(&numbering, i));
    }
    return follow(&numbering.sections, &elf->sections[0], names_index);
}

kbundle_error *kb_elf_close_gaps(struct kb_elf_edit *edit, uint32_t *names_index)
{
    struct kb_elf *elf = edit->elf;
    const struct kb_edited_section *sections = edit->sections.items;
    bool has_gaps = false;
    for (size_t i = 0; i < elf->section_count; i++)
        has_gaps |= sections[i].is_removed;
    if (!has_gaps)
        return NULL;
    uint32_t *new_index = KB_NEW(&elf->arena, uint32_t, elf->section_count);
    if (!new_index)
        return kb_arena_error(&elf->arena);
    KB_TRY(remove_dependents(&(struct numbering){.edit = edit, .elf = elf}));
    for (uint32_t i = 0, kept = 0; i < elf->section_count; i++)
        new_index[i] = sections[i].is_removed ? REMOVED : kept++;
    return kb_elf_renumber(edit, new_index, names_index);
}
