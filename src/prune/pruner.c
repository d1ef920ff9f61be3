#include "prune/pruner.h"

#include "bytes/encode.h"
#include "prune/sequence.h"

#define SPOOL_NAME "a temporary file"
#define SPOOL_MEMORY (4 * KB_MIB)

kbundle_error *kb_pruner_init(struct kb_pruner *pruner, const kbundle_file *file,
                              const struct kbundle_prune_options *options)
{
    *pruner = (struct kb_pruner){file, *options, .arena = &pruner->pool.arena};
    struct kbundle_open_options limits = file->pool.options;
    limits.size = sizeof limits;
    KB_TRY(kb_pool_init(&pruner->pool, &limits));
    struct kb_range spool;
    KB_TRY(kb_source_store(&pruner->pool, SPOOL_NAME,
                           &(struct kb_store){.memory_limit = SPOOL_MEMORY}, &spool));
    pruner->spool = spool.source;
    return NULL;
}

void kb_pruner_free(struct kb_pruner *pruner)
{
    if (pruner->file)
        kb_pool_free(&pruner->pool);
}

unsigned kb_prune_level(const struct kb_pruner *pruner)
{
    return pruner->options.compression_level ? pruner->options.compression_level : KB_DEFAULT_LEVEL;
}

void kb_prune_warn(const struct kb_pruner *pruner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kb_vwarn(pruner->options.warn, pruner->options.warn_context, kbundle_file_name(pruner->file),
             format, arguments);
    va_end(arguments);
}

struct kb_pruned kb_fated(const struct kb_pruner *pruner, enum kb_fate fate)
{
    return (struct kb_pruned){fate, {.arena = pruner->arena}};
}

struct kb_pruned kb_unchanged(const struct kb_pruner *pruner, struct kb_range bytes)
{
    struct kb_pruned pruned = kb_fated(pruner, KB_UNCHANGED);
    kb_plan_range(&pruned.plan, bytes);
    return pruned;
}

kbundle_error *kb_spool(struct kb_pruner *pruner, const struct kb_plan *plan,
                        struct kb_range *bytes)
{
    KB_TRY(kb_arena_check(plan->arena));
    struct kb_source *spool = pruner->spool;
    struct kb_sink sink = kb_store_sink(&spool->store);
    if (spool->store.in_file) {
        KB_TRY(kb_plan_stream(plan, sink));
    } else {
        /* The plan may read from the spool, whose memory moves as it grows. */
        KB_CLEANUP(kb_store_free) struct kb_store copy = {.memory_limit = SPOOL_MEMORY};
        KB_TRY(kb_plan_stream(plan, kb_store_sink(&copy)));
        KB_TRY(kb_store_stream(&copy, SPOOL_NAME, 0, copy.size, sink));
    }
    *bytes = (struct kb_range){spool, spool->size, plan->size};
    spool->size += plan->size;
    return NULL;
}

struct kb_images kb_take(struct kb_images *images, size_t count)
{
    struct kb_images taken = {images->items, count};
    if (count)
        *images = (struct kb_images){images->items + count, images->count - count};
    return taken;
}

static bool is_stored_in(struct kb_range part, struct kb_range whole)
{
    for (const struct kb_unit *unit; part.source != whole.source; part = unit->stored) {
        unit = kb_unit_of(part);
        if (!unit)
            return false;
    }
    return kb_fits(part.offset - whole.offset, part.size, whole.size);
}

struct kb_images kb_take_stored_in(struct kb_images *images, struct kb_range bytes)
{
    size_t count = 0;
    while (count < images->count && is_stored_in(images->items[count]->payload.bytes, bytes))
        count++;
    return kb_take(images, count);
}

struct kb_images kb_take_entry(struct kb_images *images, struct kb_range content)
{
    struct kb_images rest = *images, inside = kb_take_stored_in(&rest, content);
    while (content.size && inside.count && !inside.items[inside.count - 1]->payload.bytes.size)
        inside.count--;
    return kb_take(images, content.size ? inside.count : kb_min(inside.count, 1));
}

static bool keeps_any(const struct kb_pruner *pruner, struct kb_images images)
{
    for (size_t i = 0; i < images.count; i++) {
        if (pruner->is_kept[images.items[i]->index])
            return true;
    }
    return false;
}

kbundle_error *kb_prune_entry(struct kb_pruner *pruner, struct kb_images images,
                              struct kb_range *content, enum kb_fate *fate)
{
    *fate = images.count && !keeps_any(pruner, images) ? KB_GONE : KB_UNCHANGED;
    if (!images.count || *fate == KB_GONE)
        return NULL;
    struct kb_range first = images.items[0]->payload.bytes;
    if (first.source == content->source && first.size == content->size)
        return kb_strip_debug(pruner, images.items[0], content, fate);
    struct kb_head head;
    KB_TRY(kb_range_head(*content, &head));
    if (!kb_starts_container(&head))
        return kb_leave_images(pruner, images, "it shares a wrapper with other code");
    struct kb_sequence sequence;
    KB_TRY(kb_prune_sequence(pruner, *content, images, KB_BUNDLE_ALIGNMENT, &sequence));
    *fate = sequence.pruned.fate;
    return *fate == KB_CHANGED ? kb_spool(pruner, &sequence.pruned.plan, content) : NULL;
}

kbundle_error *kb_leave_images(struct kb_pruner *pruner, struct kb_images images,
                               const char *reason)
{
    for (size_t i = 0; i < images.count; i++) {
        const kbundle_image *image = images.items[i];
        const char *action = !pruner->is_kept[image->index]                ? "dropped"
                             : !kb_needs_recoding(pruner, image)           ? NULL
                             : kb_is_asked(pruner, KBUNDLE_PRUNE_COMPRESS) ? "compressed"
                                                                           : "decompressed";
        struct kb_range payload;
        enum kb_fate fate = KB_UNCHANGED;
        if (!action)
            KB_TRY(kb_strip_debug(pruner, image, &payload, &fate));
        if (action || fate == KB_CHANGED)
            return kb_error_in_image(kb_error(KBUNDLE_ERROR_UNSUPPORTED, "cannot be %s: %s",
                                              action ? action : "stripped", reason),
                                     image);
    }
    return NULL;
}

kbundle_error *kb_leave_rest(struct kb_pruner *pruner, struct kb_images images)
{
    return kb_leave_images(pruner, images, "it lies in no place that is meant for device code");
}
