/* From the edits of images to the entries of their container. */
#include "bytes/spool.h"
#include "format/rewrite/rewrite.h"

void kb_edited_entries_free(struct kb_edited_entries *entries)
{
    kb_arena_free(&entries->arena);
}

const struct kb_place *kb_outermost_entry(const kbundle_image *image,
                                          const struct kb_place *container)
{
    const struct kb_place *entry = NULL;
    for (const struct kb_place *place = image->place; place != container; place = place->parent)
        entry = place->role == KB_AS_ENTRY ? place : entry;
    return entry;
}

static bool keeps_any(const struct kb_rewriter *rewriter, struct kb_images images)
{
    for (size_t i = 0; i < images.count; i++) {
        if (kb_is_kept(rewriter, images.items[i]))
            return true;
    }
    return false;
}

static kbundle_error *edit_containers(struct kb_rewriter *rewriter, const struct kb_place *place,
                                      struct kb_edited_entry *entry)
{
    entry->content = place->range;
    entry->holds_containers = place->contents == KB_HOLDS_SEQUENCE;
    if (!keeps_any(rewriter, place->images)) {
        entry->fate = KB_GONE;
        return NULL;
    }
    if (!entry->holds_containers)
        return kb_refuse_edits(rewriter, place->images, "it shares a wrapper with other code");
    struct kb_rewrite result = kb_unchanged(rewriter, place);
    KB_TRY(kb_rewrite_sequence(rewriter, KB_PAGE_ALIGNMENT, &result, &(kb_moved_parts){0}));
    entry->fate = result.fate;
    return result.fate == KB_CHANGED ? kb_spool_plan(&rewriter->pool, &result.plan, &entry->content)
                                     : NULL;
}

/* The entries of the container of another file that the last addition came from. */
struct origin {
    const struct kb_place *container;
    kb_entries entries;
};

static kbundle_error *add_entry(struct kb_rewriter *rewriter, const struct kb_addition *addition,
                                struct origin *origin, struct kb_edited_entries *entries)
{
    struct kb_edited_entry entry = {.stored.id = addition->id,
                                    .fate = KB_CHANGED,
                                    .content = addition->input.image.payload.bytes,
                                    .input = &addition->input,
                                    .addition = addition};
    const struct kb_place *from = addition->origin;
    /* An entry in a host's section has nothing but its ID. */
    if (from && !from->format->is_in_hosts) {
        if (origin->container != from) {
            KB_HOLD(held, from->range);
            struct kb_parser parser = {from->range, &rewriter->pool, .arena = &entries->arena};
            *origin = (struct origin){.container = from};
            KB_TRY(kb_parse_entries(from->format, &parser, &origin->entries));
        }
        if (addition->entry_number >= origin->entries.count)
            return kb_fail(KBUNDLE_ERROR_IO, from->range, KBUNDLE_NO_OFFSET,
                           "the file changed while it was being read");
        entry.stored = origin->entries.items[addition->entry_number];
    }
    entries->has_changed = true;
    KB_PUSH(&entries->arena, &entries->list, entry);
    return kb_arena_check(&entries->arena);
}

static kbundle_error *add_entries(struct kb_rewriter *rewriter, const struct kb_place *container,
                                  struct kb_edited_entries *entries)
{
    struct origin origin = {0};
    for (size_t i = 0; i < container->images.count; i++) {
        const struct kb_edit *edit = &rewriter->edits[container->images.items[i]->index];
        for (size_t j = 0; j < edit->added.count; j++) {
            if (edit->added.items[j].container == container)
                KB_TRY(add_entry(rewriter, &edit->added.items[j], &origin, entries));
        }
    }
    return NULL;
}

/* Contents are taken from the tree and not from this parse, so that nothing is decoded twice. */
kbundle_error *kb_edit_entries(struct kb_rewriter *rewriter, const struct kb_rewrite *container,
                               struct kb_edited_entries *entries)
{
    const struct kb_place *place = container->place;
    struct kb_claims unused = {0};
    struct kb_parser parser = {place->range, &rewriter->pool, &entries->arena,
                               .host = container->host_edit ? container->host_edit->host : NULL,
                               .claims = &unused};
    kb_entries stored = {0};
    KB_TRY(kb_parse_entries(place->format, &parser, &stored));
    for (size_t i = 0; i < stored.count; i++)
        KB_PUSH(&entries->arena, &entries->list,
                (struct kb_edited_entry){stored.items[i], .content = stored.items[i].content});
    KB_TRY(kb_arena_check(&entries->arena));

    for (size_t i = 0; i < place->images.count;) {
        const kbundle_image *image = place->images.items[i];
        const struct kb_place *nested = kb_outermost_entry(image, place);
        size_t number = nested ? nested->number : image->entry_number;
        if (number >= entries->list.count)
            return kb_error(KBUNDLE_ERROR_IO, "the file changed while it was being read");
        struct kb_edited_entry *entry = &entries->list.items[number];
        entry->images = nested ? nested->images : (struct kb_images){&place->images.items[i], 1};
        if (nested) {
            KB_TRY(edit_containers(rewriter, nested, entry));
        } else {
            entry->fate = kb_edit_payload(rewriter, image, &entry->content);
            entry->input = rewriter->edits[image->index].input;
        }
        entries->has_changed |= entry->fate != KB_UNCHANGED;
        i += entry->images.count;
    }
    return add_entries(rewriter, place, entries);
}
