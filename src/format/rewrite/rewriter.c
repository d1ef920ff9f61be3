/* The state of a rewrite, and what its edits ask of each image. */
#include "bytes/decode.h"
#include "bytes/encode.h"
#include "format/rewrite/rewrite.h"

kbundle_error *kb_rewriter_init(struct kb_rewriter *rewriter, const kbundle_file *file)
{
    *rewriter = (struct kb_rewriter){file, .arena = &rewriter->pool.arena};
    struct kbundle_open_options limits = file->pool.options;
    limits.size = sizeof limits;
    KB_TRY(kb_pool_init(&rewriter->pool, &limits));
    rewriter->edits = KB_NEW(rewriter->arena, struct kb_edit, file->images.count);
    return kb_arena_check(rewriter->arena);
}

void kb_rewriter_free(struct kb_rewriter *rewriter)
{
    if (rewriter->file)
        kb_pool_free(&rewriter->pool);
}

void kb_rewriter_warn(const struct kb_rewriter *rewriter, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kb_vwarn(rewriter->warn, rewriter->warn_context, kbundle_file_name(rewriter->file), format,
             arguments);
    va_end(arguments);
}

unsigned kb_rewrite_level(const struct kb_rewriter *rewriter)
{
    return rewriter->recoding.level ? rewriter->recoding.level : KB_DEFAULT_LEVEL;
}

void kb_note_form(struct kb_rewriter *rewriter, struct kb_compressed_form form)
{
    for (size_t i = 0; i < rewriter->forms.count; i++) {
        if (kb_equal(rewriter->forms.items[i].name, form.name))
            return;
    }
    KB_PUSH(rewriter->arena, &rewriter->forms, form);
}

struct kb_write kb_rewriter_write(struct kb_rewriter *rewriter)
{
    return (struct kb_write){
        &rewriter->pool, rewriter->arena,
        .options = {.warn = rewriter->warn, .warn_context = rewriter->warn_context}};
}

struct kb_rewrite kb_unchanged(const struct kb_rewriter *rewriter, const struct kb_place *place)
{
    return (struct kb_rewrite){place, .plan = kb_plan_of(rewriter->arena, place->range)};
}

struct kb_plan *kb_start_anew(struct kb_rewrite *rewrite, enum kb_fate fate)
{
    rewrite->fate = fate;
    rewrite->plan = (struct kb_plan){.arena = rewrite->plan.arena};
    return &rewrite->plan;
}

bool kb_can_be_compressed(const kbundle_image *image)
{
    const struct kb_format *format = image->container;
    return (format->traits & KB_CAN_COMPRESS) &&
           !(format->must_stay_plain && format->must_stay_plain(image));
}

bool kb_needs_recoding(const struct kb_rewriter *rewriter, const kbundle_image *image)
{
    if (image->is_opaque)
        return false;
    if (kb_unit_of(image->payload.bytes))
        return rewriter->recoding.decompresses;
    return rewriter->recoding.compresses && kb_can_be_compressed(image);
}

enum kb_fate kb_edit_payload(const struct kb_rewriter *rewriter, const kbundle_image *image,
                             struct kb_range *content)
{
    const struct kb_edit *edit = &rewriter->edits[image->index];
    *content = edit->action == KB_EDIT_REPLACE ? edit->payload : image->payload.bytes;
    return edit->action == KB_EDIT_REPLACE ? KB_CHANGED
           : edit->action == KB_EDIT_DROP  ? KB_GONE
                                           : KB_UNCHANGED;
}

/* NULL if the image stays as it is. */
static const char *what_happens_to(const struct kb_rewriter *rewriter, const kbundle_image *image)
{
    if (!kb_is_kept(rewriter, image))
        return "dropped";
    if (kb_needs_recoding(rewriter, image))
        return rewriter->recoding.compresses ? "compressed" : "decompressed";
    return rewriter->edits[image->index].verb;
}

kbundle_error *kb_refuse_edits(const struct kb_rewriter *rewriter, struct kb_images images,
                               const char *reason)
{
    for (size_t i = 0; i < images.count; i++) {
        const char *verb = what_happens_to(rewriter, images.items[i]);
        if (verb)
            return kb_error_in_image(
                kb_error(KBUNDLE_ERROR_UNSUPPORTED, "cannot be %s: %s", verb, reason),
                images.items[i]);
    }
    return NULL;
}

kbundle_error *kb_leave_frozen(struct kb_rewriter *rewriter, struct kb_images images)
{
    if (rewriter->is_patching)
        return kb_refuse_edits(rewriter, images, KB_IS_FROZEN);
    for (size_t i = 0; i < images.count; i++) {
        rewriter->frozen_count += what_happens_to(rewriter, images.items[i]) != NULL;
        rewriter->edits[images.items[i]->index] = (struct kb_edit){.action = KB_EDIT_KEEP};
    }
    return NULL;
}
