/*
 * Giving a linked file further data with pointers in it. The data becomes a section in the new
 * segment. Unless the file has a fixed address, the loader must relocate each of its pointers, so
 * the table of relocations grows too, and mostly has to move there as well.
 */
#include "base/sorted.h"
#include "object/elf_layout.h"
#include "object/elf_relr.h"

enum {
    ALIGNMENT = 16,
    INFO = offsetof(Elf64_Rela, r_info),
    ADDEND = offsetof(Elf64_Rela, r_addend),
};

static bool needs_relocations(const struct kb_layout *layout)
{
    return layout->elf->header.e_type == ET_DYN;
}

/* Gives the offset in the extension of an old byte that goes there, or else UINT64_MAX. */
static uint64_t adopted_offset(const struct kb_host_extension *extension, uint64_t address)
{
    return kb_follow_moves(&extension->adopted, address, UINT64_MAX);
}

/* RELR's table cannot grow, so the adopted pointers that it has get ordinary relocations. */
static kbundle_error *list_new_relocations(struct kb_layout *layout)
{
    const struct kb_host_extension *extension = &layout->edit->extension;
    struct kb_arena *arena = &layout->elf->arena;
    kb_addresses *offsets = &layout->extension.new_relocations;
    for (size_t i = 0; i < extension->pointers.count; i++)
        KB_PUSH(arena, offsets, extension->pointers.items[i].address);
    struct kb_relr_reader relr;
    kb_relr_begin(&relr, layout->elf);
    for (uint64_t address; kb_relr_next(&relr, &address);) {
        uint64_t offset = adopted_offset(extension, address);
        if (offset != UINT64_MAX && offset % 8 == 0)
            KB_PUSH(arena, offsets, offset);
    }
    return kb_cursor_check(&relr.table, "a relocation");
}

/* Has a section become one part of that size, whose content comes later. Gives the edit's index. */
static size_t add_edit(struct kb_host_edit *edit, const struct kb_host_section *section,
                       uint64_t size)
{
    struct kb_section_edit change = {section, .is_surveyed = true};
    KB_PUSH(edit->host->arena, &change.parts,
            (struct kb_moved_part){0, section->bytes.size, 1, KB_MOVABLE, KB_CHANGED,
                                   .content.size = size});
    KB_PUSH(edit->host->arena, &edit->sections, change);
    return edit->sections.count - 1;
}

static kbundle_error *grow_relocations(struct kb_layout *layout)
{
    struct kb_host *host = layout->edit->host;
    struct kb_range table = kb_elf_host(host)->dynamic_relocations;
    const struct kb_host_section *section =
        table.size ? kb_host_section_with(host, table, NULL) : NULL;
    if (!section || section->bytes.size != table.size || section->elf_type != SHT_RELA ||
        !kb_elf_relative_type(layout->elf))
        return kb_unsupported(host->range, KBUNDLE_NO_OFFSET,
                              "this linked file has no table of relocations that could grow; "
                              "change the objects");
    KB_TRY(list_new_relocations(layout));
    uint64_t more = layout->extension.new_relocations.count * sizeof(Elf64_Rela);
    layout->extension.relocations_edit = add_edit(layout->edit, section, table.size + more);
    return NULL;
}

kbundle_error *kb_add_extension(struct kb_layout *layout)
{
    struct kb_host_edit *edit = layout->edit;
    struct kb_host *host = edit->host;
    struct kb_elf *elf = layout->elf;
    const struct kb_host_extension *extension = &edit->extension;
    kb_sort_keyed(KB_BY(&extension->adopted, from));
    kb_sort_keyed(KB_BY(&extension->redirected, address));
    KB_TRY(kb_reserve_sections(edit, 1));
    struct kb_range pointer;
    const struct kb_host_section *model =
        kb_host_bytes_at(host, extension->redirected.items->address, &pointer) && pointer.size
            ? kb_host_section_with(host, kb_subrange(pointer, 0, 1), NULL)
            : NULL;
    if (!model || elf->section_count + 1 >= SHN_LORESERVE)
        return kb_unsupported(host->range, KBUNDLE_NO_OFFSET,
                              "this linked file cannot be given another section");
    if (needs_relocations(layout))
        KB_TRY(grow_relocations(layout));

    /* It takes the name of the section that leads to it, and so needs no new string. */
    const GElf_Shdr *like = &kb_elf_section_of(host, model)->header;
    uint64_t writable = needs_relocations(layout) ? SHF_WRITE : like->sh_flags & SHF_WRITE;
    struct kb_range nothing = kb_subrange(host->range, 0, 0);
    elf->sections[elf->section_count++] = (struct kb_section){
        .header = {like->sh_name, SHT_PROGBITS, SHF_ALLOC | writable, .sh_addralign = ALIGNMENT},
        .name = model->name,
        .bytes = nothing};
    struct kb_host_section *section = &host->sections.items[host->sections.count++];
    *section = (struct kb_host_section){model->name, model->type, nothing, .alignment = ALIGNMENT};
    layout->extension.edit =
        add_edit(edit, section, extension->tables.size + extension->constants.size);
    return kb_arena_check(host->arena);
}

/* Filling it in ------------------------------------------------------------------------------- */

struct filler {
    const struct kb_layout *layout;
    const struct kb_host_extension *extension;
    struct kb_splices *splices;
    uint64_t address; /* of the extension */
    uint8_t *tables;
};

static kbundle_error *copy_to(void *context, const void *data, size_t size)
{
    uint8_t **next = context;
    memcpy(*next, data, size);
    *next += size;
    return NULL;
}

/* Reads old bytes as the rest of the edit has changed them. */
static kbundle_error *take_bytes(const struct filler *filler, struct kb_range bytes, uint8_t *into)
{
    struct kb_range file = filler->layout->elf->range;
    struct kb_plan plan = {.arena = filler->splices->arena};
    KB_TRY(kb_take_spliced(&plan, file, filler->splices, bytes.offset - file.offset, bytes.size));
    return kb_plan_stream(&plan, (struct kb_sink){.write = copy_to, .context = &into});
}

/* An adopted record leaves zeros, so that it no longer refers to anything. */
static kbundle_error *fill_tables(const struct filler *filler, struct kb_splices *more)
{
    const struct kb_host_extension *extension = filler->extension;
    const struct kb_host *host = filler->layout->edit->host;
    uint64_t offset = 0;
    uint8_t *next = filler->tables;
    KB_TRY(
        kb_plan_stream(&extension->tables, (struct kb_sink){.write = copy_to, .context = &next}));
    for (size_t i = 0; i < extension->pointers.count; i++) {
        struct kb_pointer pointer = extension->pointers.items[i];
        kb_store_le(filler->tables + pointer.address, 8, filler->address + pointer.value);
    }
    for (size_t i = 0; i < extension->adopted.count; i++) {
        const struct kb_record_move *move = &extension->adopted.items[i];
        struct kb_plan zeros = {.arena = more->arena};
        KB_TRY(kb_record_offset(host, move->from, move->size, &offset));
        KB_TRY(take_bytes(filler, kb_subrange(host->range, offset, move->size),
                          filler->tables + move->to));
        kb_plan_zeros(&zeros, move->size);
        kb_splice(more, offset, move->size, &zeros);
    }
    for (size_t i = 0; i < extension->redirected.count; i++) {
        struct kb_pointer pointer = extension->redirected.items[i];
        KB_TRY(kb_record_offset(host, pointer.address, 8, &offset));
        kb_splice_u64(more, offset, filler->address + pointer.value);
    }
    return NULL;
}

static void relocate(const struct filler *filler, uint8_t *relocation, struct kb_pointer pointer)
{
    kb_store_le(relocation, 8, pointer.address);
    kb_store_le(relocation + INFO, 8, kb_elf_relative_type(filler->layout->elf));
    kb_store_le(relocation + ADDEND, 8, pointer.value);
}

static void bring_up_to_date(const struct filler *filler, uint8_t *relocation)
{
    uint64_t address = kb_load_le(relocation, 8);
    uint64_t offset = adopted_offset(filler->extension, address);
    const struct kb_pointer *redirected =
        kb_find_key(KB_BY(&filler->extension->redirected, address), address);
    if (offset != UINT64_MAX)
        kb_store_le(relocation, 8, filler->address + offset);
    else if (redirected)
        relocate(filler, relocation,
                 (struct kb_pointer){address, filler->address + redirected->value});
}

static kbundle_error *point_to_relocations(struct kb_elf *elf, const GElf_Shdr *table,
                                           struct kb_splices *more)
{
    const struct kb_section *dynamic = kb_elf_section_of_type(elf, SHT_DYNAMIC);
    const Elf64_Dyn *entries = NULL;
    size_t count = 0;
    if (dynamic)
        KB_TRY(kb_elf_table(elf, dynamic->bytes, ELF_T_DYN, &entries, &count));
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        if (entries[i].d_tag == DT_RELA || entries[i].d_tag == DT_RELASZ)
            kb_splice_u64(
                more, dynamic->header.sh_offset + i * sizeof *entries + offsetof(Elf64_Dyn, d_un),
                entries[i].d_tag == DT_RELA ? table->sh_addr : table->sh_size);
    }
    return NULL;
}

/* New relocations come last, since DT_RELACOUNT tells of those at the start. */
static kbundle_error *fill_relocations(const struct filler *filler, struct kb_splices *more)
{
    const struct kb_layout *layout = filler->layout;
    const struct kb_section_edit *edit =
        &layout->edit->sections.items[layout->extension.relocations_edit];
    struct kb_plan *content = &edit->parts.items->content;
    uint64_t size = content->size;
    uint8_t *table = KB_NEW(&layout->elf->arena, uint8_t, size), *next = table;
    if (!table)
        return kb_arena_error(&layout->elf->arena);
    KB_TRY(take_bytes(filler, edit->section->bytes, table));
    for (; next < table + edit->section->bytes.size; next += sizeof(Elf64_Rela))
        bring_up_to_date(filler, next);
    const kb_addresses *offsets = &layout->extension.new_relocations;
    for (size_t i = 0; i < offsets->count; i++, next += sizeof(Elf64_Rela))
        relocate(filler, next,
                 (struct kb_pointer){filler->address + offsets->items[i],
                                     kb_load_le(filler->tables + offsets->items[i], 8)});
    *content = (struct kb_plan){.arena = more->arena};
    kb_plan_bytes(content, table, size);
    return point_to_relocations(layout->elf, &kb_laid_out(layout, edit->section)->header, more);
}

kbundle_error *kb_fill_extension(const struct kb_layout *layout, struct kb_splices *splices)
{
    const struct kb_host_extension *extension = &layout->edit->extension;
    const struct kb_section_edit *edit = &layout->edit->sections.items[layout->extension.edit];
    struct filler filler = {layout, extension, splices,
                            kb_laid_out(layout, edit->section)->header.sh_addr,
                            KB_NEW(&layout->elf->arena, uint8_t, extension->tables.size)};
    if (!filler.tables)
        return kb_arena_error(&layout->elf->arena);
    /* Taking bytes needs the splices in order, so the new ones wait here. */
    struct kb_splices more = {.arena = splices->arena};
    kb_sort_keyed(KB_BY(&splices->list, offset));
    KB_TRY(fill_tables(&filler, &more));
    if (needs_relocations(layout))
        KB_TRY(fill_relocations(&filler, &more));
    for (size_t i = 0; i < more.list.count; i++)
        KB_PUSH(splices->arena, &splices->list, more.list.items[i]);
    struct kb_plan *content = &edit->parts.items->content;
    *content = (struct kb_plan){.arena = splices->arena};
    kb_plan_bytes(content, filler.tables, extension->tables.size);
    kb_plan_append(content, &extension->constants);
    return kb_arena_check(splices->arena);
}
