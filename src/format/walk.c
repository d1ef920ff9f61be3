/* Keeps the tree, the problems and the limits of a walk, and takes its first step: telling what
 * kind of file this is. */
#include "format/walk.h"

#include "base/text.h"
#include "bytes/table_limit.h"
#include "object/archive.h"
#include "payload/payload.h"

enum {
    MAX_PROBLEMS = 10000,
};

bool kb_holds_images(const struct kb_head *head)
{
    return kb_format_of_file(head) || kb_starts_archive(head);
}

kbundle_error *kb_add_place(struct kb_walk *walk, const struct kb_place *draft,
                            struct kb_place **added)
{
    struct kb_place *parent = draft->parent;
    const char *location = draft->name ? kb_sprintf(walk->arena, "%s%s%s", parent->location,
                                                    *parent->location ? ":" : "", draft->name)
                                       : parent->location;
    struct kb_place *place = walk->unused_place;
    if (!place)
        place = KB_NEW(walk->arena, struct kb_place, 1);
    if (!place || !location)
        return kb_arena_error(walk->arena);
    walk->unused_place = NULL;
    *place = *draft;
    place->location = location;
    place->name = draft->name ? location + strlen(location) - strlen(draft->name) : NULL;
    place->depth = parent->depth + (place->role != KB_AS_CONTAINER);
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = place;
    *added = parent->last_child = place;
    return NULL;
}

kbundle_error *kb_add_section(struct kb_walk *walk, struct kb_place *parent,
                              const struct kb_host_section *section, struct kb_place **place)
{
    return kb_add_place(walk,
                        &(struct kb_place){parent, .role = KB_AS_SECTION, .range = section->bytes,
                                           .name = section->name,
                                           .use = kb_section_use(section, NULL)},
                        place);
}

kbundle_error *kb_walk_report(struct kb_walk *walk, const struct kb_place *place,
                              kbundle_error *error)
{
    kbundle_file *file = walk->file;
    if (walk->arena->failure) {
        kbundle_error_free(error);
        return kb_arena_error(walk->arena);
    }
    if (!error || walk->is_probing || walk->has_stopped ||
        kbundle_error_code(error) == KBUNDLE_ERROR_MEMORY)
        return error;
    error = kb_error_in(error, kbundle_file_name(file), place->location);
    walk->has_stopped = file->problems.count + 1 == MAX_PROBLEMS;
    if (walk->has_stopped)
        return kb_error_while(error, "giving up after %d faults, the last being", MAX_PROBLEMS);
    if (!KB_PUSH(walk->arena, &file->problems, error)) {
        kbundle_error_free(error);
        return kb_arena_error(walk->arena);
    }
    if (!walk->outer && !file->first_outer_problem)
        file->first_outer_problem = error;
    return NULL;
}

kbundle_error *kb_check_depth(struct kb_walk *walk, const struct kb_place *place)
{
    uint64_t limit = walk->file->pool.options.max_depth;
    if (place->depth <= limit)
        return NULL;
    walk->has_stopped = true;
    return kb_fail(KBUNDLE_ERROR_LIMIT, place->range, 0,
                   "containers are nested deeper than the limit of %" PRIu64 " (max-depth)", limit);
}

kbundle_error *kb_check_image_count(struct kb_walk *walk, uint64_t count)
{
    uint64_t limit = walk->file->pool.options.max_images;
    if (count < limit)
        return NULL;
    walk->has_stopped = true;
    return kb_error(KBUNDLE_ERROR_LIMIT, "more images than the limit of %" PRIu64 " (max-images)",
                    limit);
}

kbundle_error *kb_unexpected_bytes(struct kb_range range, const struct kb_head *head,
                                   enum kbundle_code code, const char *what)
{
    KB_BUFFER(bytes);
    kb_append_hex(&bytes, head->bytes, kb_min(head->size, 8));
    return kb_fail(code, range, code == KBUNDLE_ERROR_UNRECOGNIZED ? KBUNDLE_NO_OFFSET : 0,
                   "%s (%s%s)", what, head->size ? "the bytes are " : "it is empty",
                   kb_buffer_text(&bytes));
}

static kbundle_error *walk_only_container(struct kb_walk *walk, struct kb_place *place,
                                          const struct kb_format *format)
{
    struct kb_parser parser = {.bytes = place->range};
    place->contents = KB_HOLDS_SEQUENCE;
    KB_TRY(kb_walk_container(walk, place, format, &parser));
    uint64_t stray = place->range.size - parser.facts.size;
    return stray ? kb_damaged(place->range, parser.facts.size,
                              "%" PRIu64 " stray byte%s after the end of the %s file", stray,
                              kb_plural(stray), format->ending)
                 : NULL;
}

static kbundle_error *walk_by_type(struct kb_walk *walk, struct kb_place *place)
{
    KB_TRY(kb_check_depth(walk, place));
    KB_HOLD(held, place->range);
    struct kb_head head;
    KB_TRY(kb_range_head(place->range, &head));
    const struct kb_format *format = kb_format_of_file(&head);
    if (format && kb_has_magic_of(format, &head) && !(format->traits & KB_FILLS_FILE))
        return kb_walk_sequence(walk, place);
    if (format)
        return walk_only_container(walk, place, format);
    bool is_host;
    KB_TRY(kb_is_host(place->range, &head, &is_host));
    if (is_host && !kb_is_device_elf(&head))
        return kb_walk_host(walk, place);
    /* This comes before archives, since Intel's code for several GPUs is one. */
    enum kbundle_format payload;
    KB_TRY(kb_payload_identify(place->range, &payload));
    if (payload != KBUNDLE_FORMAT_UNKNOWN)
        return kb_walk_payload(walk, place);
    return kb_starts_archive(&head) ? kb_walk_archive(walk, place)
                                    : kb_walk_unknown_file(walk, place, &head);
}

kbundle_error *kb_walk_any_file(struct kb_walk *walk, struct kb_place *place)
{
    return kb_walk_report(walk, place, walk_by_type(walk, place));
}

/* A release may have many thousands of files whose code takes less time than starting a thread. */
static bool has_little_code(const kbundle_file *file)
{
    uint64_t size = 0;
    for (size_t i = 0; i < file->images.count && size < 16 * KB_KIB; i++)
        size += file->images.items[i]->payload.bytes.size;
    return size && size < 16 * KB_KIB;
}

kbundle_error *kb_walk_file(kbundle_file *file)
{
    struct kb_walk walk = {file, .arena = &file->pool.arena};
    file->root = (struct kb_place){.range = file->range, .location = "", .depth = 1};
    kb_limit_tables(walk.arena, file->range);
    kbundle_error *error = kb_walk_any_file(&walk, &file->root);
    /* Like the other limits, this one is a problem of the file, and the images so far stay. */
    if (walk.arena->failure == KBUNDLE_ERROR_LIMIT) {
        kbundle_error_free(error);
        error = kb_arena_error(walk.arena);
        kb_arena_lift_limit(walk.arena);
    }
    kb_number_images(file);
    if (!file->pool.options.threads && has_little_code(file))
        file->pool.options.threads = 1;
    walk.has_stopped = false;
    return kb_error_in(kb_walk_report(&walk, &file->root, error), kbundle_file_name(file), NULL);
}
