#include "format/search_host.h"

kbundle_error *kb_search_section(struct kb_host_search *search, size_t number)
{
    struct kb_walk *walk = search->walk;
    const struct kb_host_section *section = &search->host->sections.items[number];
    if (!(walk->file->pool.options.flags & KBUNDLE_OPEN_SCAN) ||
        kb_claims_part_of(search->claims, section->bytes))
        return NULL;
    struct kb_place *place;
    KB_TRY(kb_add_section(walk, search->place, section, &place));
    place->number = number;
    return kb_walk_report(walk, place, kb_walk_scan(walk, place));
}

kbundle_error *kb_search_whole_host(struct kb_host_search *search)
{
    return search->claims->offsets.count ? NULL : kb_walk_scan(search->walk, search->place);
}
