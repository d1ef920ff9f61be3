#include "format/parser.h"

#include "base/sorted.h"

bool kb_claims_part_of(const struct kb_claims *claims, struct kb_range range)
{
    size_t end = kb_count_up_to(KB_BY_VALUE(&claims->offsets), range.offset + range.size - 1);
    return range.size && end && claims->offsets.items[end - 1] >= range.offset;
}

void kb_note_spare(struct kb_parser *parser, struct kb_content spare)
{
    if (spare.bytes.size || spare.digest)
        KB_PUSH_UNSHARED(parser->arena, &parser->facts.spares, spare);
}

struct collector {
    struct kb_parser parser;
    kb_entries *entries;
};

static kbundle_error *collect(struct kb_parser *parser, const struct kb_entry *entry)
{
    struct kb_entry copy = *entry;
    if (entry->image)
        copy.image = (void *)kb_copy(parser->arena, entry->image, sizeof *entry->image);
    KB_PUSH(parser->arena, ((struct collector *)parser)->entries, copy);
    return kb_arena_check(parser->arena);
}

static kbundle_error *give_up(struct kb_parser *parser, const struct kb_host_section *section,
                              kbundle_error *error)
{
    (void)parser;
    return kb_error_in(error, NULL, section ? section->name : NULL);
}

kbundle_error *kb_parse_entries(const struct kb_format *format, struct kb_parser *parser,
                                kb_entries *entries)
{
    KB_HOLD(held, parser->bytes);
    struct collector collector = {*parser, entries};
    collector.parser.scratch = parser->arena;
    collector.parser.take = collect;
    collector.parser.report = give_up;
    KB_TRY(format->parse(&collector.parser));
    parser->facts = collector.parser.facts;
    return kb_arena_check(parser->arena);
}
