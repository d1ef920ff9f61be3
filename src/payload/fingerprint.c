#include "payload/fingerprint.h"

#include "base/sorted.h"
#include "base/text.h"
#include "bytes/cursor.h"
#include "bytes/hash.h"
#include "bytes/table_limit.h"

void kb_add_ingredient(kbundle_payload *payload, struct kb_ingredient ingredient)
{
    if (kb_wants_fingerprints(payload) && (ingredient.size || ingredient.text))
        KB_PUSH(&payload->arena, &payload->ingredients, ingredient);
}

/* A section such as .text.NAME or .nv.constant2.NAME belongs to the kernel of that name, but
 * .nv.global.init does not belong to a kernel named init. */
static const char *owner_of(kbundle_payload *payload, const struct kb_section *section)
{
    static const char *const kinds[] = {".text.", ".nv.info.", ".nv.constant"};
    const char *dot = strrchr(section->name, '.');
    bool is_owned = false;
    for (size_t i = 0; i < KB_COUNT(kinds); i++) {
        const char *kind = strstr(section->name, kinds[i]);
        is_owned |= kind && dot >= kind + strlen(kinds[i]) - 1;
    }
    is_owned = is_owned && kb_set_has(&payload->kernel_names, dot + 1);
    return is_owned ? kb_copy_string(&payload->arena, dot + 1) : NULL;
}

/* The tables of the loader only say where things are, which changes with every other kernel. */
static bool holds_code_or_data(const struct kb_section *section)
{
    uint32_t type = section->header.sh_type;
    return (section->header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) &&
           (type == SHT_PROGBITS || (type >= SHT_LOPROC && type <= SHT_HIPROC));
}

/* The linker pads AMDGPU functions with zeros, and the assembler with s_nop or s_code_end. */
static bool is_padding(uint32_t word)
{
    return word == 0 || word == 0xbf800000 || word == 0xbf9f0000;
}

/* Adds bytes that lie between kernels. Their padding is left out, since it follows from the size of
 * the kernel before. */
static kbundle_error *add_gap(kbundle_payload *payload, struct kb_elf *elf,
                              const struct kb_section *section, struct kb_ingredient gap)
{
    if (elf->header.e_machine == EM_AMDGPU && (section->header.sh_flags & SHF_EXECINSTR) &&
        gap.size % 4 == 0) {
        struct kb_cursor cursor;
        kb_cursor_init(&cursor, kb_subrange(elf->range, gap.offset, gap.size));
        uint64_t start = gap.size, end = 0;
        while (kb_left(&cursor)) {
            if (is_padding(kb_u32(&cursor)))
                continue;
            start = kb_min(start, cursor.position - 4);
            end = cursor.position;
        }
        KB_TRY(kb_cursor_check(&cursor, "the code"));
        gap.offset += start;
        gap.size = end ? end - start : 0;
    }
    kb_add_ingredient(payload, gap);
    return NULL;
}

/* `taken` has the ingredients that the reader has added, in the order of their offsets. */
static kbundle_error *add_section(kbundle_payload *payload, struct kb_elf *elf,
                                  const struct kb_section *section, const kb_ingredients *taken)
{
    const char *owner = owner_of(payload, section);
    uint64_t at = section->header.sh_offset, end = at + section->bytes.size;
    size_t next = at ? kb_count_up_to(KB_BY(taken, offset), at - 1) : 0;
    for (; at < end && kb_arena_charge(&elf->arena, sizeof *taken->items); next++) {
        struct kb_ingredient ingredient =
            next < taken->count ? taken->items[next] : (struct kb_ingredient){.offset = end};
        if (ingredient.offset > at)
            KB_TRY(add_gap(
                payload, elf, section,
                (struct kb_ingredient){owner, at, .size = kb_min(ingredient.offset, end) - at}));
        at = kb_max(at, ingredient.offset + ingredient.size);
    }
    return kb_arena_check(&elf->arena);
}

/* Until code is linked or loaded, only a relocation tells a call of one function from that of
 * another. It is added as text, because the index of its symbol changes with every other symbol. */
static kbundle_error *add_relocations(kbundle_payload *payload, struct kb_elf *elf,
                                      const struct kb_section *section,
                                      const struct kb_elf_symbol *symbols, size_t symbol_count)
{
    const char *owner = owner_of(payload, section);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->bytes);
    while (kb_left(&cursor) && !payload->arena.failure) {
        uint64_t offset = kb_u64(&cursor), info = kb_u64(&cursor);
        uint64_t addend = section->header.sh_type == SHT_RELA ? kb_u64(&cursor) : 0;
        struct kb_elf_symbol symbol = {.name = ""};
        if (ELF64_R_SYM(info) < symbol_count)
            symbol = symbols[ELF64_R_SYM(info)];
        const char *text =
            kb_sprintf(&payload->arena, "%" PRIx64 " %" PRIx64 " %s %s %" PRIx64 " %" PRIx64,
                       offset, ELF64_R_TYPE(info), symbol.name, elf->sections[symbol.section].name,
                       symbol.value, addend);
        kb_add_ingredient(payload, (struct kb_ingredient){owner, .text = text});
    }
    return kb_cursor_check(&cursor, "a relocation");
}

static bool relocates_code_or_data(const struct kb_elf *elf, const struct kb_section *section)
{
    const GElf_Shdr *header = &section->header;
    return (header->sh_type == SHT_REL || header->sh_type == SHT_RELA) &&
           header->sh_link < elf->section_count && header->sh_info < elf->section_count &&
           (header->sh_info == 0 || holds_code_or_data(&elf->sections[header->sh_info]));
}

kbundle_error *kb_add_elf_ingredients(kbundle_payload *payload, struct kb_elf *elf)
{
    if (!kb_wants_fingerprints(payload))
        return NULL;
    if (elf->section_count == 0)
        kb_add_ingredient(payload, (struct kb_ingredient){.size = elf->range.size});
    kb_ingredients taken = {0};
    for (size_t i = 0; i < payload->ingredients.count; i++)
        KB_PUSH(&elf->arena, &taken, payload->ingredients.items[i]);
    kb_sort_keyed(KB_BY(&taken, offset));
    struct kb_elf_symbol *symbols = NULL;
    size_t symbol_count = 0, table = 0;
    for (size_t i = 1; i < elf->section_count; i++) {
        const struct kb_section *section = &elf->sections[i];
        /* A cubin's attributes, such as a kernel's cluster size, are not loaded but matter too. */
        if (holds_code_or_data(section) || kb_after(section->name, ".nv.info."))
            KB_TRY(add_section(payload, elf, section, &taken));
        if (!relocates_code_or_data(elf, section))
            continue;
        if (section->header.sh_link && section->header.sh_link != table) {
            table = section->header.sh_link;
            KB_TRY(kb_elf_symbols(elf, &elf->sections[table], &symbols, &symbol_count));
        }
        KB_TRY(add_relocations(payload, elf, section, symbols, symbol_count));
    }
    return NULL;
}

/* Makes `digest` that of itself and then the ingredient. */
static kbundle_error *fold(struct kb_digest *digest, struct kb_ingredient ingredient,
                           struct kb_range range)
{
    struct kb_hash hash;
    struct kb_sink sink = kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, digest, sizeof *digest);
    if (ingredient.text)
        kb_hash_update(&hash, ingredient.text, strlen(ingredient.text));
    KB_TRY(kb_range_stream(kb_subrange(range, ingredient.offset, ingredient.size), sink));
    *digest = kb_hash_end(&hash);
    return NULL;
}

kbundle_error *kb_put_fingerprints(kbundle_payload *payload, struct kb_range range)
{
    struct kb_arena *arena = &payload->arena;
    if (payload->ingredients.count == 0)
        kb_add_ingredient(payload, (struct kb_ingredient){.size = range.size});
    struct kb_digest shared = {0};
    for (size_t i = 0; i < payload->ingredients.count; i++) {
        struct kb_ingredient ingredient = payload->ingredients.items[i];
        KB_TRY(
            kb_charge_for_reading(arena, kb_subrange(range, ingredient.offset, ingredient.size)));
        if (!ingredient.kernel)
            KB_TRY(fold(&shared, ingredient, range));
    }
    struct kb_map by_name = {0};
    KB_VECTOR(struct kb_digest) digests = {0};
    KB_EACH_CHILD (kernel, payload->kernels) {
        kb_map_add(arena, &by_name, kb_get_string(kernel, "name"), digests.count);
        KB_PUSH(arena, &digests, shared);
    }
    KB_TRY(kb_arena_check(arena));
    for (size_t i = 0; i < payload->ingredients.count; i++) {
        size_t index = kb_map_find(&by_name, payload->ingredients.items[i].kernel);
        if (index < digests.count)
            KB_TRY(fold(&digests.items[index], payload->ingredients.items[i], range));
    }
    kbundle_value *kernel = kb_first_child(payload->kernels);
    for (size_t i = 0; i < digests.count; i++, kernel = kernel->next) {
        KB_BUFFER(hex);
        kb_append_hex(&hex, &digests.items[i], sizeof digests.items[i]);
        kb_put_string(kernel, "fingerprint", kb_copy_buffer(arena, &hex));
    }
    return kb_arena_check(arena);
}
