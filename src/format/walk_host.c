/* Host objects, programs and libraries: the tables and sections that hold device code. */
#include "base/sorted.h"
#include "format/lto.h"
#include "format/search_host.h"
#include "format/walk.h"
#include "payload/marks.h"
#include "payload/payload.h"

struct visit {
    struct kb_walk *walk;
    struct kb_place *place;
    struct kb_host *host;
    struct kb_claims claims;
    struct kb_host_search search;
    const struct kb_format *absent; /* Its containers were taken out of the file. */
};

static kbundle_error *absent(const struct kb_place *place, const char *reason)
{
    return kb_fail(KBUNDLE_ERROR_ABSENT, place->range, KBUNDLE_NO_OFFSET,
                   "the device code is not in this file: %s", reason);
}

/* The rest of such a section is text, so every magic number in it starts a container. */
static kbundle_error *walk_shared_section(struct kb_walk *walk, struct kb_place *section,
                                          const struct kb_format *format)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->range);
    while (kb_find(&cursor, format->magics[0], strlen(format->magics[0]))) {
        struct kb_parser parser = {kb_rest(section->range, cursor.position), .nearby = &cursor};
        KB_TRY(kb_walk_report(walk, section, kb_walk_container(walk, section, format, &parser)));
        kb_skip(&cursor, kb_max(parser.facts.size, 1));
    }
    return kb_cursor_check(&cursor, "the section");
}

/* `shared_by` is NULL, or the format whose containers share the section with other things. */
static kbundle_error *walk_container_section(struct visit *visit, struct kb_place *section,
                                             const struct kb_format *shared_by)
{
    struct kb_head head;
    KB_TRY(kb_range_head(section->range, &head));
    /* Upstream LLVM keeps the payloads of SYCL descriptors bare in such a section. */
    if (!kb_format_by_magic(&head) && kb_claims_part_of(&visit->claims, section->range))
        return NULL;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->range);
    kb_skip_zeros(&cursor);
    KB_TRY(kb_cursor_check(&cursor, "the section"));
    if (section->range.size && !kb_left(&cursor))
        return kb_damaged(section->range, 0, "the section holds only zeros");
    return shared_by ? walk_shared_section(visit->walk, section, shared_by)
                     : kb_walk_sequence(visit->walk, section);
}

static kbundle_error *walk_section(struct visit *visit, size_t number)
{
    struct kb_walk *walk = visit->walk;
    const struct kb_host_section *section = &visit->host->sections.items[number];
    const struct kb_format *format;
    const struct kb_section_use *use = kb_section_use(section, &format);
    if (use && (use->kind == KB_SECTION_OF_ENTRY || format == visit->absent))
        return NULL;
    bool is_left_out = section->is_left_out && use && use->kind != KB_SECTION_OF_SYMBOLS;
    if (!kb_holds_containers(use) && !is_left_out)
        return kb_search_section(&visit->search, number);
    struct kb_place *place;
    KB_TRY(kb_add_section(walk, visit->place, section, &place));
    place->number = number;
    bool is_shared = kb_match_name(section, use->name) == KB_SHARED_NAME;
    return kb_walk_report(
        walk, place,
        is_left_out ? absent(place, "the section has no bytes, as in a separate debug file")
                    : walk_container_section(visit, place, is_shared ? format : NULL));
}

/* A slot that leads to no container is left to verify. */
static kbundle_error *walk_merged_section(struct visit *visit, size_t number,
                                          const struct kb_format *format,
                                          const kb_addresses *offsets)
{
    struct kb_walk *walk = visit->walk;
    const struct kb_host_section *section = &visit->host->sections.items[number];
    struct kb_place *place = NULL;
    uint64_t end = 0;
    for (size_t i = kb_count_up_to(KB_BY_VALUE(offsets), section->bytes.offset - 1);
         i < offsets->count && offsets->items[i] - section->bytes.offset < section->bytes.size;
         i++) {
        struct kb_parser parser = {
            .bytes = kb_rest(section->bytes, offsets->items[i] - section->bytes.offset)};
        struct kb_head head;
        KB_TRY(kb_range_head(parser.bytes, &head));
        if (parser.bytes.offset < end || !kb_has_magic_of(format, &head))
            continue;
        if (!place)
            KB_TRY(kb_add_section(walk, visit->place, section, &place));
        place->number = number;
        place->use = format->sections;
        KB_TRY(kb_walk_report(walk, place, kb_walk_container(walk, place, format, &parser)));
        end = parser.bytes.offset + kb_max(parser.facts.size, 1);
    }
    return NULL;
}

/* A linker that merges the section of containers into another leaves only the slots as a guide. */
static kbundle_error *walk_merged_containers(struct visit *visit, const struct kb_format *format)
{
    struct kb_host *host = visit->host;
    kb_addresses offsets = {0};
    if (host->has_loose_sections && visit->place->has_slots && format != visit->absent)
        KB_TRY(kb_follow_slots(format, host, false, &offsets));
    for (size_t i = 0; offsets.count && i < host->sections.count; i++) {
        if (!kb_section_use(&host->sections.items[i], NULL))
            KB_TRY(walk_merged_section(visit, i, format, &offsets));
    }
    return NULL;
}

/* Following the slots is left to verify, since it may mean loading the relocations. */
static kbundle_error *note_slots(struct visit *visit, const struct kb_format *format)
{
    const struct kb_host_section *slots = kb_host_section(visit->host, format->slot_section);
    if (!slots)
        return NULL;
    const char *reason = NULL, *name = NULL;
    if (format->why_absent)
        KB_TRY(format->why_absent(visit->host, slots->bytes, &reason, &name));
    if (!reason) {
        visit->place->has_slots = visit->host->is_64_bit_le;
        return NULL;
    }
    visit->absent = format;
    visit->place->name_in_archive = kb_copy_string(visit->walk->arena, name);
    return kb_walk_report(visit->walk, visit->place, absent(visit->place, reason));
}

/* Device code is found by the names of sections, so without them a file would seem to have none. */
static kbundle_error *check_section_names(const struct kb_host *host)
{
    bool has_any_name = host->sections.count == 0;
    for (size_t i = 0; i < host->sections.count; i++) {
        const struct kb_host_section *section = &host->sections.items[i];
        /* Packers of DLLs leave some sections unnamed. The slots still lead to the code there. */
        if (!*section->name && section->is_data && section->bytes.size && !host->has_loose_sections)
            return kb_damaged(section->bytes, 0,
                              "a section has lost its name, so any device code in it is hidden");
        has_any_name |= *section->name != '\0';
    }
    return has_any_name ? NULL
                        : kb_damaged(host->range, KBUNDLE_NO_OFFSET,
                                     "no section has a name, so any device code is hidden");
}

/* Code for the CPU that exports OpenMP's kernels is itself an image. */
static kbundle_error *check_is_image(struct kb_host *host, bool *is_image)
{
    kb_host_symbols symbols = {0};
    KB_TRY(host->is_linked ? host->type->read_dynamic_symbols(host, &symbols)
                           : host->type->read_symbols(host, &symbols));
    for (size_t i = 0; i < symbols.count; i++) {
        const struct kb_host_symbol *symbol = &symbols.items[i];
        *is_image |=
            symbol->is_defined && !symbol->is_local && kb_after(symbol->name, KB_OPENMP_KERNEL);
    }
    return NULL;
}

static kbundle_error *walk_host_without_containers(struct kb_walk *walk, struct kb_place *place,
                                                   struct kb_host *host)
{
    bool is_image = false;
    /* The symbols of all the members of an archive would take too long to read. */
    if (!place->parent && !place->first_child && host->is_64_bit_le)
        KB_TRY(kb_forgive_input(check_is_image(host, &is_image), NULL));
    if (!is_image)
        return kb_refuse_slim_lto(host);
    place->is_linked = place->has_sections = false;
    place->contents = KB_HOLDS_PAYLOAD;
    KB_PAYLOAD(payload);
    KB_TRY(kb_payload_read(place->range, KB_INSPECT_NAMES_ONLY, &payload));
    return kb_add_bare_image(walk, place, place->range, payload);
}

kbundle_error *kb_walk_host(struct kb_walk *walk, struct kb_place *place)
{
    KB_HOST(host);
    KB_TRY(kb_host_open(&host, place->range));
    place->contents = KB_HOLDS_HOST;
    place->is_linked = host.is_linked;
    place->has_sections = host.sections.count != 0;
    const kbundle_file *file = walk->file;
    size_t found_before = file->images.count + file->problems.count;
    KB_TRY(kb_walk_report(walk, place, check_section_names(&host)));
    struct visit visit = {walk, place, .host = &host,
                          .search = {walk, place, &host, .claims = &visit.claims}};
    KB_EACH_FORMAT (format) {
        struct kb_parser parser = {place->range, .host = &host, .claims = &visit.claims};
        if (format->is_in_hosts)
            KB_TRY(kb_walk_report(walk, place, kb_walk_container(walk, place, format, &parser)));
    }
    KB_EACH_FORMAT (format) {
        KB_TRY(note_slots(&visit, format));
        KB_TRY(walk_merged_containers(&visit, format));
    }
    for (size_t i = 0; i < host.sections.count; i++)
        KB_TRY(walk_section(&visit, i));
    /* Without a section table, only a search can tell whether there are containers. */
    KB_TRY(host.sections.count ? kb_search_appended_data(&visit.search)
                               : kb_search_whole_host(&visit.search));
    if (file->images.count + file->problems.count == found_before)
        KB_TRY(kb_walk_report(walk, place, walk_host_without_containers(walk, place, &host)));
    return NULL;
}
