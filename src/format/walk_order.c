/* The last step of a walk, which puts its images in order. Scripts know images by their numbers, so
 * those that only a search finds come last: the others have the same numbers with or without it. */
#include "format/walk.h"

void kb_number_last(struct kb_walk *walk, size_t first, struct kb_last_bundle before)
{
    for (size_t i = first; i < walk->file->images.count; i++)
        walk->file->images.items[i]->is_numbered_last = true;
    walk->last_bundle = before;
}

static void move_to_end(kbundle_file *file)
{
    KB_ARENA(scratch);
    KB_VECTOR(kbundle_image *) last = {0};
    size_t count = 0;
    for (size_t i = 0; i < file->images.count; i++) {
        kbundle_image *image = file->images.items[i];
        if (image->is_numbered_last)
            KB_PUSH(&scratch, &last, image);
        else
            file->images.items[count++] = image;
    }
    for (size_t i = 0; i < last.count; i++)
        file->images.items[count++] = last.items[i];
    kb_arena_inherit_failure(&file->pool.arena, &scratch);
}

static void renumber(kbundle_file *file)
{
    size_t old_bundle = SIZE_MAX;
    file->bundle_count = 0;
    for (size_t i = 0; i < file->images.count; i++) {
        kbundle_image *image = file->images.items[i];
        file->bundle_count += image->bundle != old_bundle;
        old_bundle = image->bundle;
        image->index = i;
        image->bundle = file->bundle_count - 1;
    }
}

/* A place whose images are neighbours points into the file's list. A member of an archive that also
 * has embedded code needs a list of its own. */
static void add_to_place(kbundle_file *file, struct kb_place *place, size_t index)
{
    const kbundle_image *const *all = kb_file_images(file);
    struct kb_images *images = &place->images;
    if (!images->count)
        images->items = all + index;
    if (!place->own_images.count && images->items + images->count == all + index) {
        images->count++;
        return;
    }
    for (size_t i = place->own_images.count; i < images->count; i++)
        KB_PUSH(&file->pool.arena, &place->own_images, images->items[i]);
    if (KB_PUSH(&file->pool.arena, &place->own_images, all[index]))
        *images = (struct kb_images){place->own_images.items, place->own_images.count};
}

void kb_number_images(kbundle_file *file)
{
    /* The limit is for what the input describes, and all of that has been read. */
    kb_arena_lift_limit(&file->pool.arena);
    move_to_end(file);
    renumber(file);
    for (size_t i = 0; i < file->images.count; i++) {
        for (struct kb_place *place = file->images.items[i]->place; place; place = place->parent)
            add_to_place(file, place, i);
    }
}
