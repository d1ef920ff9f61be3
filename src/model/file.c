#include "model/file.h"

kbundle_error *kb_file_new(const struct kbundle_open_options *options, kbundle_file **file)
{
    *file = malloc(sizeof **file);
    if (!*file)
        return kb_out_of_memory();
    **file = (kbundle_file){.views_lock = PTHREAD_MUTEX_INITIALIZER};
    return kb_pool_init(&(*file)->pool, options);
}

struct kb_images kb_take_bundle(struct kb_images *images)
{
    struct kb_images bundle = {images->items, kb_bundle_end(images->items, images->count, 0)};
    *images = (struct kb_images){images->items + bundle.count, images->count - bundle.count};
    return bundle;
}

size_t kb_bundle_end(const kbundle_image *const *images, size_t count, size_t first)
{
    size_t end = first;
    while (end < count && images[end]->bundle == images[first]->bundle)
        end++;
    return end;
}

size_t kb_count_registered(struct kb_images images)
{
    size_t count = 0;
    for (size_t i = 0; i < images.count; i++)
        count += !images.items[i]->is_embedded;
    return count;
}

kbundle_error *kb_check_one_file(const kbundle_image *const *images, size_t count)
{
    bool is_sound = count != 0;
    for (size_t i = 1; i < count; i++)
        is_sound &= images[i]->file == images[0]->file && images[i]->index > images[i - 1]->index;
    return is_sound
               ? NULL
               : kb_error(KBUNDLE_ERROR_INVALID, "expected images of one file, in index order");
}

void kbundle_close(kbundle_file *file)
{
    if (!file)
        return;
    kb_file_close_views(file);
    for (size_t i = 0; i < file->problems.count; i++)
        kbundle_error_free(file->problems.items[i]);
    pthread_mutex_destroy(&file->views_lock);
    kb_pool_free(&file->pool);
    free(file);
}

const char *kbundle_file_name(const kbundle_file *file)
{
    return file->range.source->name;
}

uint64_t kbundle_file_size(const kbundle_file *file)
{
    return file->range.size;
}

size_t kbundle_file_bundle_count(const kbundle_file *file)
{
    return file->bundle_count;
}

size_t kbundle_file_image_count(const kbundle_file *file)
{
    return file->images.count;
}

size_t kbundle_file_problem_count(const kbundle_file *file)
{
    return file->problems.count;
}

const kbundle_image *kbundle_file_image(const kbundle_file *file, size_t index)
{
    return index < file->images.count ? file->images.items[index] : NULL;
}

const kbundle_error *kbundle_file_problem(const kbundle_file *file, size_t index)
{
    return index < file->problems.count ? file->problems.items[index] : NULL;
}
