/* Containers: one by itself, several back to back, and those that only a search finds. */
#include "format/walk.h"

/* The parse of one container, whose entries become images as they come. */
struct visit {
    struct kb_parser parser;
    struct kb_walk *walk;
    struct kb_place *container;
    size_t entry_count;
    /* Neighbouring entries in one section share its place. */
    const struct kb_host_section *section;
    struct kb_place *in_section;
};

static kbundle_error *find_place(struct visit *visit, const struct kb_host_section *section,
                                 struct kb_place **place)
{
    if (section && section != visit->section) {
        KB_TRY(kb_add_section(visit->walk, visit->container, section, &visit->in_section));
        visit->section = section;
    }
    *place = section ? visit->in_section : visit->container;
    return NULL;
}

static struct kb_bundle_key bundle_of(const struct kb_place *container,
                                      const struct kb_entry *entry)
{
    const struct kb_place *owner = container;
    while ((container->format->traits & KB_SPANS_OBJECT) && owner->role != KB_AS_MEMBER &&
           owner->role != KB_AS_FILE)
        owner = owner->parent;
    return (struct kb_bundle_key){owner, entry->bundle};
}

static kbundle_error *take_entry(struct kb_parser *parser, const struct kb_entry *entry)
{
    struct visit *visit = (struct visit *)parser;
    const struct kb_format *format = visit->container->format;
    size_t number = visit->entry_count++;
    if (entry->has_no_code)
        return NULL;
    kbundle_image image = entry->image ? *entry->image
                                       : (kbundle_image){.container = format,
                                                         .id = entry->id,
                                                         .payload.bytes = entry->content};
    image.entry_number = number;
    image.may_be_anything |= entry->may_be_anything;
    if (format->describe)
        KB_TRY(format->describe(entry, parser->arena, &image));
    struct kb_place *place;
    KB_TRY(find_place(visit, entry->section, &place));
    /* Listing must be quick, so compressed content is looked into only if the format asks. */
    bool is_at_hand = !entry->content.size || entry->content.source == parser->bytes.source ||
                      entry->is_worth_decoding;
    return kb_add_image(visit->walk, place, bundle_of(visit->container, entry), is_at_hand, &image);
}

static kbundle_error *report_damage(struct kb_parser *parser, const struct kb_host_section *section,
                                    kbundle_error *error)
{
    struct visit *visit = (struct visit *)parser;
    bool has_place = section && section == visit->section;
    return kb_walk_report(visit->walk, has_place ? visit->in_section : visit->container, error);
}

/* Takes back the place that was added to `parent` after `previous`, if there is one. */
static void take_back(struct kb_walk *walk, struct kb_place *parent, struct kb_place *previous)
{
    if (parent->last_child != previous)
        walk->unused_place = parent->last_child;
    parent->last_child = previous;
    *(previous ? &previous->next : &parent->first_child) = NULL;
}

kbundle_error *kb_walk_container(struct kb_walk *walk, struct kb_place *parent,
                                 const struct kb_format *format, struct kb_parser *parser)
{
    KB_ARENA(scratch);
    kbundle_file *file = walk->file;
    size_t images = file->images.count;
    struct kb_place *previous = parent->last_child, *container;
    KB_TRY(kb_add_place(walk,
                        &(struct kb_place){parent, .role = KB_AS_CONTAINER, .range = parser->bytes,
                                           .format = format},
                        &container));
    struct visit visit = {*parser, walk, .container = container};
    visit.parser.pool = &file->pool;
    visit.parser.arena = walk->arena;
    visit.parser.scratch = &scratch;
    visit.parser.take = take_entry;
    visit.parser.report = report_damage;
    kbundle_error *error = format->parse(&visit.parser);
    kb_arena_inherit_failure(walk->arena, &scratch);
    parser->facts = container->facts = visit.parser.facts;
    container->range.size = container->facts.size;

    if (file->images.count > images)
        return error;
    file->empty_bundle_count += container->facts.is_bundle && !walk->is_probing && !walk->outer;
    /* A format that has no magic is tried on every host, and mostly finds nothing. */
    if (!container->facts.size)
        take_back(walk, parent, previous);
    return error;
}

/* Keeps the container only if all of it is sound. Else its size stays 0. */
static kbundle_error *probe(struct kb_walk *walk, struct kb_place *parent,
                            const struct kb_format *format, struct kb_parser *parser)
{
    kbundle_file *file = walk->file;
    struct kb_walk before = *walk;
    struct kb_place *previous = parent->last_child;
    size_t images = file->images.count, bundles = file->bundle_count;
    walk->is_probing = true;
    kbundle_error *error = kb_walk_container(walk, parent, format, parser);
    walk->is_probing = before.is_probing;
    if (!kb_error_is_in_input(error) || walk->has_stopped || walk->arena->failure)
        return error;
    kbundle_error_free(error);
    take_back(walk, parent, previous);
    walk->last_bundle = before.last_bundle;
    file->images.count = images;
    file->bundle_count = bundles;
    parser->facts.size = 0;
    return NULL;
}

/* Where each magic occurs next, so that no byte is searched twice for the same one. */
struct search {
    struct kb_cursor *cursor;
    uint64_t next[KB_FORMAT_COUNT][KB_COUNT(kb_no_container.magics)];
};

/* Moves the cursor to the first magic from `position` on, or to the end. */
static const struct kb_format *find_magic(struct search *search, uint64_t position)
{
    const struct kb_format *found = NULL;
    uint64_t first = search->cursor->limit;
    for (size_t i = 0; i < KB_FORMAT_COUNT; i++) {
        for (size_t j = 0; j < KB_COUNT(search->next[i]) && kb_formats[i]->magics[j]; j++) {
            const char *magic = kb_formats[i]->magics[j];
            uint64_t *next = &search->next[i][j];
            if (*next <= position) {
                kb_seek(search->cursor, position);
                kb_find(search->cursor, magic, strlen(magic));
                *next = search->cursor->position;
            }
            found = *next < first ? kb_formats[i] : found;
            first = kb_min(first, *next);
        }
    }
    kb_seek(search->cursor, first);
    return kb_left(search->cursor) ? found : NULL;
}

kbundle_error *kb_walk_scan(struct kb_walk *walk, struct kb_place *place)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, place->range);
    struct search search = {.cursor = &cursor};
    uint64_t position = 0;
    for (const struct kb_format *format; (format = find_magic(&search, position));) {
        struct kb_parser parser = {.bytes = kb_rest(place->range, cursor.position)};
        KB_TRY(probe(walk, place, format, &parser));
        position = cursor.position + kb_max(parser.facts.size, 1);
    }
    return kb_cursor_check(&cursor, "the section");
}

/* Steps by each container's own size. Only after damage has lost the way does it search. */
kbundle_error *kb_walk_sequence(struct kb_walk *walk, struct kb_place *place)
{
    KB_TRY(kb_check_depth(walk, place));
    place->contents = KB_HOLDS_SEQUENCE;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, place->range);
    struct search search = {.cursor = &cursor};
    for (kb_skip_zeros(&cursor); kb_left(&cursor); kb_skip_zeros(&cursor)) {
        struct kb_parser parser = {kb_rest(place->range, cursor.position), .nearby = &cursor};
        struct kb_head head = {.size = kb_min(parser.bytes.size, sizeof head.bytes - 1)};
        const uint8_t *bytes;
        if (!kb_peek(&cursor, head.size, &bytes))
            break;
        memcpy(head.bytes, bytes, head.size);
        const struct kb_format *format = kb_format_by_magic(&head);
        KB_TRY(kb_walk_report(walk, place,
                              format
                                  ? kb_walk_container(walk, place, format, &parser)
                                  : kb_unexpected_bytes(parser.bytes, &head, KBUNDLE_ERROR_DAMAGED,
                                                        "a container should start here")));
        if (parser.facts.size)
            kb_skip(&cursor, parser.facts.size);
        else
            find_magic(&search, cursor.position + 1);
    }
    return kb_cursor_check(&cursor, "the section");
}
