#include "object/host.h"

#include "base/sorted.h"
#include "object/coff_host.h"
#include "object/elf_host.h"
#include "object/parts.h"

enum {
    /* Each costs a pass over the file's tables. Compilers make one for each target at most. */
    MAX_LINKED_EDITS = 256
};

static const struct kb_host_type *type_of(const struct kb_head *head)
{
    static const struct kb_host_type *const types[] = {&kb_elf_host_type, &kb_coff_host_type};
    for (size_t i = 0; i < KB_COUNT(types); i++) {
        if (types[i]->starts_like(head))
            return types[i];
    }
    return NULL;
}

bool kb_starts_like_host(const struct kb_head *head)
{
    return type_of(head) != NULL;
}

kbundle_error *kb_is_host(struct kb_range range, const struct kb_head *head, bool *is_host)
{
    const struct kb_host_type *type = type_of(head);
    *is_host = type != NULL;
    return type && type->confirm ? type->confirm(range, head, is_host) : NULL;
}

kbundle_error *kb_host_open(struct kb_host *host, struct kb_range range)
{
    struct kb_head head;
    KB_TRY(kb_range_head(range, &head));
    *host = (struct kb_host){type_of(&head), .range = range};
    return host->type ? host->type->open(host)
                      : kb_damaged(range, 0, "not an object file of a known format");
}

void kb_host_close(struct kb_host *host)
{
    if (host->arena)
        kb_arena_free(host->arena);
    free(host->own);
}

enum kb_name_match kb_match_name(const struct kb_host_section *section, const char *name)
{
    if (kb_equal(section->name, name))
        return KB_SAME_NAME;
    return name && section->type && section->type->match_name
               ? section->type->match_name(section, name)
               : KB_OTHER_NAME;
}

const struct kb_host_section *kb_host_section(const struct kb_host *host, const char *name)
{
    for (size_t i = 0; i < host->sections.count; i++) {
        if (kb_match_name(&host->sections.items[i], name))
            return &host->sections.items[i];
    }
    return NULL;
}

static bool lies_in(struct kb_range bytes, const struct kb_host_section *section)
{
    return kb_fits(bytes.offset - section->bytes.offset, bytes.size, section->bytes.size);
}

const struct kb_host_section *kb_host_section_with(const struct kb_host *host,
                                                   struct kb_range bytes,
                                                   const struct kb_host_section *likely)
{
    if (likely && lies_in(bytes, likely))
        return likely;
    for (size_t i = 0; bytes.size && i < host->sections.count; i++) {
        if (lies_in(bytes, &host->sections.items[i]))
            return &host->sections.items[i];
    }
    return NULL;
}

kbundle_error *kb_host_survey(struct kb_host_edit *edit)
{
    struct kb_host *host = edit->host;
    if (edit->sections.count > MAX_LINKED_EDITS)
        return kb_unsupported(host->range, KBUNDLE_NO_OFFSET,
                              "a linked file with more than %d sections of device code is not "
                              "rewritten",
                              MAX_LINKED_EDITS);
    bool has_new = false;
    for (size_t i = 0; i < edit->sections.count; i++) {
        if (edit->sections.items[i].is_surveyed)
            continue;
        has_new = true;
        KB_TRY(kb_complete_parts(&edit->sections.items[i], host->arena));
    }
    if (has_new)
        KB_TRY(host->type->find_references(edit));
    for (size_t i = 0; i < edit->sections.count; i++)
        edit->sections.items[i].is_surveyed = true;
    return NULL;
}

kbundle_error *kb_host_apply(struct kb_host_edit *edit, struct kb_plan *plan)
{
    KB_TRY(kb_arena_check(edit->host->arena));
    return edit->host->type->apply(edit, plan);
}

kbundle_error *kb_host_map(struct kb_host *host)
{
    if (!host->is_mapped)
        KB_TRY(host->type->map(host));
    host->is_mapped = true;
    return NULL;
}

const struct kb_region *kb_host_region(const struct kb_host *host, uint64_t address)
{
    size_t count = kb_count_up_to(KB_BY(&host->regions, address), address);
    const struct kb_region *region = count ? &host->regions.items[count - 1] : NULL;
    return region && address - region->address <= region->bytes.size ? region : NULL;
}

bool kb_host_bytes_at(const struct kb_host *host, uint64_t address, struct kb_range *bytes)
{
    const struct kb_region *region = kb_host_region(host, address);
    if (region)
        *bytes = kb_rest(region->bytes, address - region->address);
    return region != NULL;
}

static kbundle_error *load_relocations(struct kb_host *host, const kb_addresses *wanted,
                                       kb_pointers *found)
{
    KB_TRY(host->type->read_relocations(host, wanted, found));
    kb_sort_keyed(KB_BY(found, address));
    return kb_arena_check(host->arena);
}

static void apply_relocation(const kb_pointers *relocated, uint64_t address, uint64_t *value)
{
    const struct kb_pointer *pointer = kb_find_key(KB_BY(relocated, address), address);
    if (pointer)
        *value = pointer->value;
}

kbundle_error *kb_host_load_pointers(struct kb_host *host)
{
    if (!host->has_relocated)
        KB_TRY(load_relocations(host, NULL, &host->relocated));
    host->has_relocated = true;
    return NULL;
}

kbundle_error *kb_host_relocate(struct kb_host *host, uint64_t address, uint64_t *value)
{
    KB_TRY(kb_host_load_pointers(host));
    apply_relocation(&host->relocated, address, value);
    return NULL;
}

kbundle_error *kb_host_relocate_few(struct kb_host *host, kb_pointers *pointers)
{
    kb_addresses wanted = {0};
    kb_pointers found = {0};
    for (size_t i = 0; i < pointers->count; i++)
        KB_PUSH(host->arena, &wanted, pointers->items[i].address);
    kb_sort_keyed(KB_BY_VALUE(&wanted));
    if (pointers->count && host->is_linked)
        KB_TRY(load_relocations(host, &wanted, &found));
    for (size_t i = 0; i < pointers->count; i++) {
        struct kb_pointer *pointer = &pointers->items[i];
        if (host->is_linked)
            apply_relocation(&found, pointer->address, &pointer->value);
        else
            KB_TRY(kb_host_relocate(host, pointer->address, &pointer->value));
    }
    return NULL;
}
