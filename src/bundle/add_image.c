/* An image of an open file becomes a draft, so that it can be linked or written in another form.
 * Few such drafts are ever changed, so the record is copied only when it is needed. */
#include "bundle/builder.h"
#include "model/file.h"

/* The members of a thin archive are files of their own. */
static kbundle_error *depend_on_members(kbundle_builder *builder, const kbundle_file *file)
{
    for (const struct kb_source *source = file->pool.sources; source; source = source->next) {
        if (source->load && !source->decoded && source != file->range.source)
            KB_TRY(kbundle_builder_add_dependency(builder, source->name));
    }
    return NULL;
}

static void copy_record(struct kb_arena *arena, const kbundle_image *from, kbundle_image *to)
{
    *to = (kbundle_image){
        .name = from->name,
        .version = from->version,
        .sycl_record = from->sycl_record,
        .kind = from->kind,
        .triple = from->triple,
        .target = from->target,
        .compile_options = *kbundle_image_compile_options(from) ? from->compile_options : NULL,
        .link_options = *kbundle_image_link_options(from) ? from->link_options : NULL,
        .entries = {from->entries.items, from->entries.count, from->entries.count},
        .has_entry_table = from->has_entry_table,
        .payload = from->payload,
        .manifest = from->manifest,
        .compilation = from->compilation,
        .coherence = from->coherence,
    };
    for (size_t i = 0; i < from->properties.sets.count; i++) {
        const struct kb_property_set *set = &from->properties.sets.items[i];
        struct kb_property_set *copy = kb_is_user_set(set->name)
                                           ? kb_properties_open(arena, &to->properties, set->name)
                                           : NULL;
        for (size_t j = 0; j < set->properties.count; j++)
            kb_property_put(arena, copy, set->properties.items[j]);
    }
}

kbundle_image kb_draft_image(struct kb_arena *arena, const kbundle_draft *draft)
{
    kbundle_image image;
    if (draft->record) {
        image = *draft->record;
    } else {
        copy_record(arena, draft->origin, &image);
        image.format = draft->origin_format;
    }
    image.bundle = draft->bundle;
    return image;
}

kbundle_error *kb_draft_edit(kbundle_draft *draft)
{
    struct kb_arena *arena = &draft->builder->pool.arena;
    if (draft->record)
        return NULL;
    kbundle_image *record = KB_NEW(arena, kbundle_image, 1);
    if (!record)
        return kb_arena_error(arena);
    *record = kb_draft_image(arena, draft);
    draft->record = record;
    return kb_arena_check(arena);
}

kbundle_error *kbundle_builder_add_image(kbundle_builder *builder, const kbundle_image *image,
                                         kbundle_draft **draft)
{
    size_t count = builder->drafts.count;
    const kbundle_image *previous = count ? builder->drafts.items[count - 1]->origin : NULL;
    if (!previous || previous->file != image->file)
        KB_TRY(depend_on_members(builder, image->file));
    /* A record that cannot be read would silently go missing. */
    KB_TRY(kb_error_in_image(kb_annotations_check(image), image));
    enum kbundle_format format = image->format;
    if (image->may_be_anything)
        KB_TRY(kbundle_image_identify(image, &format));

    kbundle_draft *added;
    KB_TRY(kb_builder_add(builder, image->payload.bytes, image, &added));
    added->origin_format = format;
    added->has_kind = image->container->id != KBUNDLE_CONTAINER_BARE;
    if (draft)
        *draft = added;
    return kb_arena_check(&builder->pool.arena);
}
