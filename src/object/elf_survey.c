/*
 * What refers to the parts of a linked file, other than their slots. Compilers give each container
 * a local symbol that only its slot names, and that habit is what makes it safe to move them. This
 * is the second line of defence: it looks through relocations, symbols and code for exceptions.
 *
 * Relocations and symbols are certain, so one that leads inside a part freezes it. In large files
 * some bytes of code seem to lead inside every part, so there only a part's start counts.
 */
#include "base/sorted.h"
#include "object/address_search.h"
#include "object/elf_host.h"
#include "object/elf_relr.h"
#include "object/parts.h"

enum section_use {
    HAS_NO_PARTS,
    HAS_ONLY_PARTS,
    HAS_OTHER_DATA_TOO,
};

struct watched_part {
    uint64_t address, size; /* with its padding */
    struct kb_moved_part *part;
};

struct survey {
    struct kb_host *host;
    struct kb_elf *elf;
    KB_VECTOR(struct watched_part) parts; /* in order of address */
    kb_addresses slots;                   /* in order */
    enum section_use *uses;               /* by the index of an ELF section */
};

static const struct watched_part *part_with(const struct survey *survey, uint64_t address)
{
    size_t count = kb_count_up_to(KB_BY(&survey->parts, address), address);
    const struct watched_part *watched = count ? &survey->parts.items[count - 1] : NULL;
    return watched && address - watched->address < watched->size ? watched : NULL;
}

static void restrict_part(const struct watched_part *watched, enum kb_mobility mobility)
{
    if (watched && watched->part->mobility < mobility)
        watched->part->mobility = mobility;
}

/* `at_start` is what the reference means for a part if it leads to its start. */
static void note_reference(const struct survey *survey, uint64_t value, enum kb_mobility at_start)
{
    const struct watched_part *watched = part_with(survey, value);
    restrict_part(watched, watched && value == watched->address ? at_start : KB_FROZEN);
}

static bool is_slot(const struct survey *survey, uint64_t address)
{
    return kb_find_key(KB_BY_VALUE(&survey->slots), address) != NULL;
}

static void note_pointer(const struct survey *survey, struct kb_pointer pointer)
{
    if (part_with(survey, pointer.value) && !is_slot(survey, pointer.address))
        note_reference(survey, pointer.value, KB_PINNED);
}

/* The loader writes there, or the edit does. */
static void note_written(const struct survey *survey, uint64_t address)
{
    restrict_part(part_with(survey, address), KB_FROZEN);
}

static void note_likely_pointer(void *context, struct kb_pointer pointer)
{
    const struct survey *survey = context;
    if (kb_find_key(KB_BY(&survey->parts, address), pointer.value))
        note_pointer(survey, pointer);
}

static kbundle_error *survey_symbols(const struct survey *survey, uint32_t table_type)
{
    const struct kb_elf_symbols *symbols;
    KB_TRY(kb_elf_edited_symbols(survey->host, table_type, &symbols));
    for (size_t i = 0; i < symbols->count; i++) {
        const struct kb_elf_symbol *symbol = &symbols->items[i];
        if (!survey->uses[symbol->section] || symbol->type == STT_SECTION)
            continue;
        const struct watched_part *first = part_with(survey, symbol->value);
        /* Linkers may fill the padding, and assemblers then mark it as data. */
        if (first && symbol->value - first->address < first->part->old_size)
            note_reference(survey, symbol->value,
                           table_type == SHT_DYNSYM ? KB_EXPORTED : KB_MOVABLE);
        uint64_t end = symbol->value + symbol->size;
        const struct watched_part *last = symbol->size ? part_with(survey, end - 1) : NULL;
        if (last && end - last->address < last->part->old_size)
            restrict_part(last, KB_FROZEN);
    }
    return NULL;
}

/* The host knows the values of plain pointers. Any other relocation can reach a part only by name.
 */
static kbundle_error *survey_relocations(const struct survey *survey)
{
    struct kb_host *host = survey->host;
    const struct kb_elf_symbols *symbols;
    KB_TRY(kb_elf_edited_symbols(host, SHT_DYNSYM, &symbols));
    KB_TRY(kb_host_load_pointers(host));
    for (size_t i = 0; i < host->relocated.count; i++)
        note_pointer(survey, host->relocated.items[i]);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, kb_elf_host(host)->dynamic_relocations);
    while (kb_left(&cursor)) {
        uint64_t address = kb_u64(&cursor), index = ELF64_R_SYM(kb_u64(&cursor));
        kb_skip(&cursor, 8);
        note_written(survey, address);
        if (index < symbols->count && survey->uses[symbols->items[index].section])
            note_pointer(survey, (struct kb_pointer){address, symbols->items[index].value});
    }
    return kb_cursor_check(&cursor, "a relocation");
}

/* These pointers have their values in the file. */
static kbundle_error *survey_relr(const struct survey *survey)
{
    struct kb_relr_reader relr;
    struct kb_cursor file;
    kb_relr_begin(&relr, survey->elf);
    kb_cursor_init(&file, survey->elf->range);
    for (uint64_t address; kb_relr_next(&relr, &address);) {
        struct kb_range bytes;
        if (!kb_host_bytes_at(survey->host, address, &bytes) || bytes.size < 8)
            continue;
        kb_seek(&file, bytes.offset - file.range.offset);
        note_written(survey, address);
        note_pointer(survey, (struct kb_pointer){address, kb_u64(&file)});
    }
    KB_TRY(kb_cursor_check(&file, "a pointer"));
    return kb_cursor_check(&relr.table, "a relocation");
}

static kbundle_error *survey_code(struct survey *survey)
{
    const struct kb_host *host = survey->host;
    const struct kb_host_section *table = kb_host_section(host, ".got.plt");
    table = table ? table : kb_host_section(host, ".got");
    struct kb_address_search search = {
        .lowest = survey->parts.items[0].address,
        .highest = survey->parts.items[survey->parts.count - 1].address,
        .architecture = host->architecture,
        .has_fixed_addresses = survey->elf->header.e_type == ET_EXEC,
        .offset_table = table ? table->address : 0,
        .found = note_likely_pointer,
        .context = survey,
    };
    uint64_t total = 0;
    for (size_t i = 0; i < host->sections.count; i++) {
        const struct kb_host_section *section = &host->sections.items[i];
        /* Sections that overlap would each be searched, without a bound. */
        total += section->bytes.size;
        if (total > host->range.size)
            return kb_damaged(host->range, survey->elf->header.e_shoff, "the sections overlap");
        if (survey->uses[i + 1] != HAS_ONLY_PARTS)
            KB_TRY(kb_search_addresses(&search, section));
    }
    return NULL;
}

static void watch_section(struct survey *survey, const struct kb_section_edit *edit)
{
    struct kb_arena *arena = survey->host->arena;
    survey->uses[kb_elf_section_of(survey->host, edit->section) - survey->elf->sections] =
        edit->may_split ? HAS_OTHER_DATA_TOO : HAS_ONLY_PARTS;
    for (size_t i = 0; !edit->is_surveyed && i < edit->parts.count; i++) {
        struct kb_moved_part *part = &edit->parts.items[i];
        KB_PUSH(arena, &survey->parts,
                (struct watched_part){edit->section->address + part->old_offset,
                                      kb_end_of_padding(edit, part) - part->old_offset, part});
    }
    for (size_t i = 0; i < edit->slots.count; i++)
        KB_PUSH(arena, &survey->slots, edit->slots.items[i].pointer.address);
}

kbundle_error *kb_elf_find_references(struct kb_host_edit *edit)
{
    struct kb_host *host = edit->host;
    struct kb_elf *elf = &kb_elf_host(host)->elf;
    struct survey survey = {host, elf,
                            .uses = KB_NEW(host->arena, enum section_use, elf->section_count)};
    if (!survey.uses)
        return kb_arena_error(host->arena);
    for (size_t i = 0; i < edit->sections.count; i++)
        watch_section(&survey, &edit->sections.items[i]);
    if (!survey.parts.count || host->arena->failure)
        return kb_arena_check(host->arena);
    kb_sort_keyed(KB_BY(&survey.parts, address));
    kb_sort_keyed(KB_BY_VALUE(&survey.slots));
    for (size_t i = 0; i < survey.slots.count; i++)
        note_written(&survey, survey.slots.items[i]);
    KB_TRY(kb_host_map(host));
    KB_TRY(survey_symbols(&survey, SHT_SYMTAB));
    KB_TRY(survey_symbols(&survey, SHT_DYNSYM));
    KB_TRY(survey_relocations(&survey));
    KB_TRY(survey_relr(&survey));
    return survey_code(&survey);
}
