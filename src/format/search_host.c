#include "format/search_host.h"

#include "base/sorted.h"
#include "bytes/decode.h"
#include "format/search.h"

struct stretch {
    uint64_t start, end; /* These are offsets in the host's source. */
};

struct kb_host_index {
    KB_VECTOR(struct stretch) known; /* These have the images that the host's tables lead to. */
    kb_host_symbols symbols;         /* Of those at one address, the most telling is the last. */
    bool has_symbols;
};

static bool lies_in_container_of(const kbundle_image *image, const struct kb_place *host)
{
    const struct kb_place *place = image->place;
    while (place && place->parent != host)
        place = place->parent;
    return place && place->role == KB_AS_CONTAINER;
}

/* Gives the bytes of the host in which the image is stored. */
static struct kb_range stored_bytes(const kbundle_image *image, const struct kb_place *host)
{
    struct kb_range bytes = image->payload.bytes;
    for (const struct kb_place *place = image->place; place != host; place = place->parent)
        bytes = place->role == KB_AS_ENTRY ? place->range : bytes;
    const struct kb_unit *unit = kb_unit_of(bytes);
    return unit && bytes.source != host->range.source ? unit->stored : bytes;
}

static kbundle_error *make_index(struct kb_host_search *search)
{
    struct kb_arena *arena = search->host->arena;
    const kbundle_file *file = search->walk->file;
    if (search->index)
        return NULL;
    search->index = KB_NEW(arena, struct kb_host_index, 1);
    if (!search->index)
        return kb_arena_error(arena);
    /* The host's images are the last of the file so far. */
    for (size_t i = file->images.count; i--;) {
        const kbundle_image *image = file->images.items[i];
        if (kb_enclosing(image->place, search->place->role) != search->place)
            break;
        struct kb_range bytes = stored_bytes(image, search->place);
        if (lies_in_container_of(image, search->place))
            KB_PUSH(arena, &search->index->known,
                    (struct stretch){bytes.offset, bytes.offset + bytes.size});
    }
    /* Slots may have led to containers in a section that is searched as well. */
    KB_EACH_PLACE (section, search->place) {
        KB_EACH_PLACE (container, section) {
            struct kb_range bytes = container->range;
            if (kb_holds_containers(section->use))
                KB_PUSH(arena, &search->index->known,
                        (struct stretch){bytes.offset, bytes.offset + bytes.size});
        }
    }
    kb_sort_keyed(KB_BY(&search->index->known, start));
    return kb_arena_check(arena);
}

static kbundle_error *find_known_end(void *context, uint64_t offset, uint64_t *end)
{
    struct kb_host_search *search = context;
    KB_TRY(make_index(search));
    size_t count = kb_count_up_to(KB_BY(&search->index->known, start), offset);
    if (count && offset < search->index->known.items[count - 1].end)
        *end = search->index->known.items[count - 1].end;
    return NULL;
}

/* Assemblers and linkers mark sections, and the ends of things, with symbols that have no size. */
static bool names_data(const struct kb_host_symbol *symbol)
{
    const char *name = symbol->name;
    bool is_mark = *name == '.' || *name == '$' || kb_ends_with(name, "_end") ||
                   kb_ends_with(name, "_END__") || kb_equal(name, "_edata") ||
                   kb_equal(name, "__bss_start");
    return symbol->address && *name && (symbol->size || !is_mark);
}

static int by_address(const void *a, const void *b)
{
    const struct kb_host_symbol *x = a, *y = b;
    if (x->address != y->address)
        return kb_compare(x->address, y->address);
    return x->size != y->size ? kb_compare(x->size, y->size) : strcmp(y->name, x->name);
}

/* Symbols only add names, so a host whose tables of them are damaged has none. */
static kbundle_error *read_symbols(struct kb_host *host, kb_host_symbols *symbols)
{
    KB_TRY(kb_forgive_damage(host->type->read_symbols(host, symbols)));
    if (host->is_linked)
        KB_TRY(kb_forgive_damage(host->type->read_dynamic_symbols(host, symbols)));
    size_t count = 0;
    for (size_t i = 0; i < symbols->count; i++) {
        if (names_data(&symbols->items[i]))
            symbols->items[count++] = symbols->items[i];
    }
    symbols->count = count;
    kb_sort(symbols->items, count, sizeof *symbols->items, by_address);
    return NULL;
}

static kbundle_error *find_name(void *context, const struct kb_host_section *section,
                                uint64_t offset, const char **name)
{
    struct kb_host_search *search = context;
    KB_TRY(make_index(search));
    struct kb_host_index *index = search->index;
    if (!index->has_symbols) {
        index->has_symbols = true;
        KB_TRY(read_symbols(search->host, &index->symbols));
    }
    uint64_t address = section->address + offset - section->bytes.offset;
    size_t count = kb_count_up_to(KB_BY(&index->symbols, address), address);
    const struct kb_host_symbol *symbol = count ? &index->symbols.items[count - 1] : NULL;
    if (symbol && section->address && address - symbol->address < kb_max(symbol->size, 1))
        *name = symbol->name;
    return NULL;
}

kbundle_error *kb_search_section(struct kb_host_search *search, size_t number)
{
    const kbundle_file *file = search->walk->file;
    const struct kb_host_section *section = &search->host->sections.items[number];
    bool takes_any_section = file->pool.options.flags & KBUNDLE_OPEN_SCAN;
    if (!takes_any_section && !(section->is_data && kb_is_searched(file)))
        return NULL;
    return kb_search(&(struct kb_search){
        search->walk,
        search->place,
        section,
        number,
        .takes_payloads = true,
        .numbers_containers_in_place =
            takes_any_section && !kb_claims_part_of(search->claims, section->bytes),
        .find_known_end = find_known_end,
        .find_name = find_name,
        .context = search,
    });
}

kbundle_error *kb_search_whole_host(struct kb_host_search *search)
{
    bool is_wanted = kb_is_searched(search->walk->file);
    bool has_tables = search->claims->offsets.count;
    if (has_tables && !is_wanted)
        return NULL;
    return kb_search(&(struct kb_search){
        search->walk,
        search->place,
        .takes_payloads = is_wanted,
        .has_registered_containers = !has_tables,
        .numbers_containers_in_place = !has_tables,
        .find_known_end = find_known_end,
        .context = search,
    });
}

kbundle_error *kb_search_appended_data(const struct kb_host_search *search)
{
    uint64_t start = search->host->appended_offset;
    if (!start || !kb_is_searched(search->walk->file))
        return NULL;
    return kb_search(
        &(struct kb_search){search->walk, search->place, .start = start, .takes_payloads = true});
}
