/* Containers that hold nothing but their images' records are written anew from the images. */
#include "bytes/decode.h"
#include "format/rewrite/rewrite.h"
#include "format/table.h"
#include "payload/payload.h"

/* The writer hashes what it is given, which would make damaged bytes look sound. */
static kbundle_error *check_and_identify(kbundle_image *image)
{
    KB_TRY(kb_content_check(&image->payload, "the payload"));
    KB_TRY(kb_content_check(&image->manifest, "the manifest"));
    return image->format == KBUNDLE_FORMAT_UNSTATED
               ? kb_payload_identify(image->payload.bytes, &image->format)
               : NULL;
}

static size_t count_with_additions(const struct kb_rewriter *rewriter, struct kb_images images)
{
    size_t count = images.count;
    for (size_t i = 0; i < images.count; i++)
        count += rewriter->edits[images.items[i]->index].added.count;
    return count;
}

/* Fills in the inputs and the level, and sets `*has_changed` if they differ from what is there. */
static kbundle_error *collect(struct kb_rewriter *rewriter, const struct kb_place *container,
                              struct kb_write *write, bool *has_changed)
{
    size_t count = count_with_additions(rewriter, container->images);
    *has_changed = write->gains_images = count != container->images.count;
    write->inputs = KB_NEW(rewriter->arena, struct kb_input, count);
    if (!write->inputs)
        return kb_arena_error(rewriter->arena);
    bool compresses = rewriter->recoding.compresses;
    const kbundle_image *last = NULL;
    for (size_t i = 0, bundle = 0; i < container->images.count; i++) {
        const kbundle_image *old = container->images.items[i];
        const struct kb_edit *edit = &rewriter->edits[old->index];
        struct kb_range payload;
        enum kb_fate fate = kb_edit_payload(rewriter, old, &payload);
        *has_changed |= fate != KB_UNCHANGED || kb_needs_recoding(rewriter, old);
        if (fate == KB_GONE)
            continue;
        kbundle_image *image = &write->inputs[write->count++].image;
        *image = edit->input ? edit->input->image : *old;
        KB_TRY(kb_error_in_image(check_and_identify(image), old));
        bundle += last && last->bundle != old->bundle;
        image->bundle = bundle;
        image->payload.bytes = payload;
        last = old;
        compresses |= kb_unit_of(old->payload.bytes) != NULL;
        for (size_t j = 0; j < edit->added.count; j++) {
            write->inputs[write->count] = edit->added.items[j].input;
            write->inputs[write->count++].image.bundle = bundle;
        }
    }
    bool keeps_level = container->facts.level && !rewriter->recoding.level;
    if (compresses && !rewriter->recoding.decompresses)
        write->level = keeps_level ? container->facts.level : kb_rewrite_level(rewriter);
    return NULL;
}

static kbundle_error *read_symbols(struct kb_write *write)
{
    for (struct kb_input *input = write->inputs; input < write->inputs + write->count; input++) {
        KB_PAYLOAD(payload);
        KB_TRY(kb_payload_read(input->image.payload.bytes, KB_INSPECT_NAMES_ONLY, &payload));
        input->symbols = kb_keep_symbols(write->arena, &input->image, payload);
    }
    return kb_arena_check(write->arena);
}

/* A container that only has a new level tried on it stays as it is, unless it gets smaller. */
kbundle_error *kb_rebuild(struct kb_rewriter *rewriter, struct kb_rewrite *container,
                          struct kbundle_write_options options)
{
    struct kb_write write = {&rewriter->pool, rewriter->arena, options,
                             .format = container->place->format};
    bool has_changed = false;
    if (options.container)
        KB_TRY(kb_format_to_write(&options, NULL, &write.format));
    KB_TRY(collect(rewriter, container->place, &write, &has_changed));
    if (!has_changed && (!rewriter->recoding.level || !write.count))
        return NULL;
    struct kb_plan plan = {.arena = rewriter->arena};
    if (write.format->traits & KB_COMPLETES_HOST)
        KB_TRY(read_symbols(&write));
    if (write.count)
        KB_TRY(write.format->write(&write, &plan));
    if (has_changed || plan.size < container->plan.size)
        *kb_start_anew(container, write.count ? KB_CHANGED : KB_GONE) = plan;
    return NULL;
}
