/* Containers: one by itself, several back to back, and what may be one. */
#include "format/walk.h"

/* The memory of an image that is taken back is lost. It counts several times against the limit, so
 * that crafted containers which fail only at their end are refused before they fill the memory. */
#define DISCARDED_IMAGE_COST (4 * KB_KIB)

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

static struct kb_bundle_key bundle_of(const struct visit *visit, const struct kb_entry *entry)
{
    const struct kb_place *owner = visit->container;
    bool spans_object =
        (owner->format->traits & KB_SPANS_OBJECT) && !visit->walk->finds_embedded_code;
    while (spans_object && owner->role != KB_AS_MEMBER && owner->role != KB_AS_FILE)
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
    return kb_add_image(visit->walk, place, bundle_of(visit, entry), is_at_hand, &image);
}

static kbundle_error *report_damage(struct kb_parser *parser, const struct kb_host_section *section,
                                    kbundle_error *error)
{
    struct visit *visit = (struct visit *)parser;
    bool has_place = section && section == visit->section;
    return kb_walk_report(visit->walk, has_place ? visit->in_section : visit->container, error);
}

void kb_take_back_place(struct kb_walk *walk, struct kb_place *parent, struct kb_place *previous)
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
    container->is_empty_bundle = container->facts.is_bundle && !walk->is_probing && !walk->outer;
    file->empty_bundle_count += container->is_empty_bundle;
    /* A format that has no magic is tried on every host, and mostly finds nothing. */
    if (!container->facts.size)
        kb_take_back_place(walk, parent, previous);
    return error;
}

kbundle_error *kb_probe_container(struct kb_walk *walk, struct kb_place *parent,
                                  const struct kb_format *format, struct kb_parser *parser,
                                  uint64_t *reach)
{
    kbundle_file *file = walk->file;
    struct kb_last_bundle last_bundle = walk->last_bundle;
    struct kb_place *previous = parent->last_child;
    size_t images = file->images.count;
    walk->is_probing = true;
    kbundle_error *error = kb_walk_container(walk, parent, format, parser);
    walk->is_probing = false;
    if (error ? walk->has_stopped : file->images.count > images)
        return error;
    uint64_t fault = error ? kbundle_error_offset(error) - parser->bytes.offset : 0;
    *reach = kb_max(parser->facts.size, fault <= parser->bytes.size ? fault : 0);
    kb_take_back_place(walk, parent, previous);
    walk->last_bundle = last_bundle;
    kb_arena_charge(walk->arena, (file->images.count - images) * DISCARDED_IMAGE_COST);
    file->images.count = images;
    parser->facts.size = 0;
    return kb_forgive_damage(error);
}

/* Moves the cursor to the next magic of a container, or to the end. */
static kbundle_error *find_next_container(struct kb_walk *walk, struct kb_cursor *cursor)
{
    const struct kb_magics *magics;
    KB_TRY(kb_walk_magics(walk, &magics));
    for (kb_skip(cursor, 1); kb_find_magic(cursor, magics, cursor->limit); kb_skip(cursor, 1)) {
        struct kb_head head;
        kb_peek_head(cursor, &head);
        if (kb_format_by_magic(&head))
            return NULL;
    }
    kb_seek(cursor, cursor->limit);
    return NULL;
}

/* Steps by each container's own size. Only after damage has lost the way does it search. */
kbundle_error *kb_walk_sequence(struct kb_walk *walk, struct kb_place *place)
{
    KB_TRY(kb_check_depth(walk, place));
    place->contents = KB_HOLDS_SEQUENCE;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, place->range);
    for (kb_skip_zeros(&cursor); kb_left(&cursor); kb_skip_zeros(&cursor)) {
        struct kb_parser parser = {kb_rest(place->range, cursor.position), .nearby = &cursor};
        struct kb_head head;
        kb_peek_head(&cursor, &head);
        if (!head.size)
            break;
        const struct kb_format *format = kb_format_by_magic(&head);
        KB_TRY(kb_walk_report(walk, place,
                              format
                                  ? kb_walk_container(walk, place, format, &parser)
                                  : kb_unexpected_bytes(parser.bytes, &head, KBUNDLE_ERROR_DAMAGED,
                                                        "a container should start here")));
        if (parser.facts.size)
            kb_skip(&cursor, parser.facts.size);
        else
            KB_TRY(find_next_container(walk, &cursor));
    }
    return kb_cursor_check(&cursor, "the section");
}
