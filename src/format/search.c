#include "format/search.h"

#include "bytes/table_limit.h"
#include "payload/extent.h"

/* Trying a magic may read this much in vain without counting against the limit. */
#define FREE_REACH (4 * KB_KIB)
/* So far beyond a find, one thread looks for the next. Then all threads mark a stretch. */
#define NEAR (256 * KB_KIB)
#define STRETCH (32 * KB_MIB)

struct pass {
    const struct kb_search *search;
    struct kb_walk *walk;
    const struct kb_magics *magics;
    struct kb_range range;
    struct kb_place *place; /* A section has none until its first magic. */
    struct kb_cursor cursor;
    /* These are the ends of the last find, and of the last one that may hold no other. */
    uint64_t last_end, resume_at;
};

kbundle_error *kb_walk_magics(struct kb_walk *walk, const struct kb_magics **magics)
{
    if (!walk->magics && (walk->magics = KB_NEW(walk->arena, struct kb_magics, 1)) != NULL) {
        KB_EACH_FORMAT (format) {
            for (size_t i = 0; i < KB_COUNT(format->magics) && format->magics[i]; i++)
                kb_magics_add(walk->arena, walk->magics, format->magics[i]);
        }
        kb_add_payload_magics(walk->arena, walk->magics);
    }
    *magics = walk->magics;
    return kb_arena_check(walk->arena);
}

/* Crafted magics could all lead into one long stretch, and make the search quadratic. */
static kbundle_error *charge_for_miss(const struct pass *pass, uint64_t offset, uint64_t reach)
{
    reach = kb_min(reach, pass->range.size - offset);
    return reach <= FREE_REACH
               ? NULL
               : kb_charge_for_reading(pass->walk->arena, kb_subrange(pass->range, offset, reach));
}

/* Both of these leave `*found` empty if there is nothing at `offset`. */
static kbundle_error *try_container(struct pass *pass, const struct kb_format *format,
                                    uint64_t offset, struct kb_range *found)
{
    struct kb_parser parser = {kb_rest(pass->range, offset), .nearby = &pass->cursor};
    uint64_t reach = 0;
    KB_TRY(kb_probe_container(pass->walk, pass->place, format, &parser, &reach));
    *found = kb_subrange(pass->range, offset, parser.facts.size);
    return found->size ? NULL : charge_for_miss(pass, offset, reach);
}

static kbundle_error *try_payload(struct pass *pass, const struct kb_head *head, uint64_t offset,
                                  struct kb_range *found)
{
    KB_PAYLOAD(payload);
    struct kb_range bytes;
    uint64_t wasted;
    KB_TRY(kb_find_payload(kb_rest(pass->range, pass->last_end), offset - pass->last_end, head,
                           &payload, &bytes, &wasted));
    KB_TRY(charge_for_miss(pass, offset, wasted));
    if (!payload)
        return NULL;
    *found = bytes;
    return kb_add_bare_image(pass->walk, pass->place, bytes, payload);
}

static kbundle_error *make_place(struct pass *pass)
{
    const struct kb_search *search = pass->search;
    if (pass->place)
        return NULL;
    KB_TRY(kb_add_section(pass->walk, search->place, search->section, &pass->place));
    pass->place->number = search->section_number;
    return NULL;
}

/* Names the images from `first` on, which were found in the same bytes. */
static kbundle_error *name_images(const struct pass *pass, size_t first, struct kb_range bytes)
{
    const struct kb_search *search = pass->search;
    kbundle_file *file = pass->walk->file;
    const char *name = NULL;
    if (search->find_name)
        KB_TRY(search->find_name(search->context, search->section, bytes.offset, &name));
    name = kb_copy_string(pass->walk->arena, name);
    for (size_t i = first; i < file->images.count; i++) {
        if (!file->images.items[i]->name)
            file->images.items[i]->name = name;
    }
    return NULL;
}

/* Tries the magic at the cursor. */
static kbundle_error *try_magic(struct pass *pass)
{
    const struct kb_search *search = pass->search;
    struct kb_walk *walk = pass->walk;
    uint64_t offset = pass->cursor.position, known_end = 0;
    struct kb_head head;
    kb_peek_head(&pass->cursor, &head);
    const struct kb_format *format = kb_format_by_magic(&head);
    if (!format && (!search->takes_payloads || offset < pass->last_end))
        return NULL;
    if (search->find_known_end)
        KB_TRY(search->find_known_end(search->context, pass->range.offset + offset, &known_end));
    if (known_end) {
        pass->last_end = pass->resume_at = kb_min(known_end - pass->range.offset, pass->range.size);
        return NULL;
    }

    KB_TRY(make_place(pass));
    size_t first = walk->file->images.count;
    struct kb_last_bundle before = walk->last_bundle;
    struct kb_range found = {0};
    walk->finds_embedded_code = !format || !search->has_registered_containers;
    kbundle_error *error = format ? try_container(pass, format, offset, &found)
                                  : try_payload(pass, &head, offset, &found);
    walk->finds_embedded_code = false;
    if (!format || !search->numbers_containers_in_place)
        kb_number_last(walk, first, before);
    KB_TRY(kb_walk_report(walk, pass->place, error));
    if (!found.size)
        return NULL;
    uint64_t end = found.offset + found.size - pass->range.offset;
    pass->last_end = kb_max(pass->last_end, end);
    /* A container that lies inside a payload had a number too. */
    if (format || !search->numbers_containers_in_place)
        pass->resume_at = end;
    return name_images(pass, first, found);
}

static kbundle_error *try_magics(struct pass *pass, uint64_t start, uint64_t end)
{
    struct kb_cursor *cursor = &pass->cursor;
    kb_seek(cursor, kb_max(start, pass->resume_at));
    while (kb_find_magic(cursor, pass->magics, end)) {
        KB_TRY(try_magic(pass));
        kb_seek(cursor, kb_max(cursor->position + 1, pass->resume_at));
    }
    return kb_cursor_check(cursor, "the data");
}

static kbundle_error *try_with_threads(struct pass *pass, uint64_t start, uint64_t end)
{
    bool marks[STRETCH / KB_MAGIC_BLOCK] = {0};
    KB_TRY(kb_mark_magics(kb_rest(pass->range, start), end - start, pass->magics,
                          pass->walk->file->pool.options.threads, marks));
    for (uint64_t at = start; at < end; at += KB_MAGIC_BLOCK) {
        if (marks[(at - start) / KB_MAGIC_BLOCK])
            KB_TRY(try_magics(pass, at, kb_min(at + KB_MAGIC_BLOCK, end)));
    }
    return NULL;
}

kbundle_error *kb_search(const struct kb_search *search)
{
    struct kb_walk *walk = search->walk;
    struct pass pass = {search, walk, .place = search->section ? NULL : search->place,
                        .range = search->section ? search->section->bytes : search->place->range};
    struct kb_place *previous = search->place->last_child;
    size_t images = walk->file->images.count;
    KB_TRY(kb_walk_magics(walk, &pass.magics));
    kb_cursor_init(&pass.cursor, pass.range);
    pass.last_end = search->start;
    for (uint64_t start = search->start, end; start < pass.range.size;
         start = kb_max(end, pass.resume_at)) {
        bool is_near = start < pass.last_end + NEAR;
        end = kb_min(is_near ? pass.last_end + NEAR : start + STRETCH, pass.range.size);
        KB_TRY(is_near ? try_magics(&pass, start, end) : try_with_threads(&pass, start, end));
    }
    if (walk->file->images.count == images)
        kb_take_back_place(walk, search->place, previous);
    return NULL;
}
