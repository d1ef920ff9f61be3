/* An image's bytes, which leave the library only after their hashes have been checked. */
#include "bytes/plan.h"
#include "model/file.h"

struct kb_image_views {
    struct kb_view payload, manifest;
    size_t users;
};

kbundle_error *kb_content_sha256(const struct kb_content *content, const char *what,
                                 struct kb_digest *digest)
{
    KB_TRY(kb_range_sha256(content->bytes, digest));
    return content->digest ? kb_digest_check(digest, content->digest, content->bytes, what) : NULL;
}

kbundle_error *kb_content_check(const struct kb_content *content, const char *what)
{
    return content->digest ? kb_range_check(content->bytes, content->digest, what) : NULL;
}

kbundle_error *kb_error_in_image(kbundle_error *error, const kbundle_image *image)
{
    if (!error)
        return NULL;
    KB_BUFFER(text);
    const char *location = image->place->location;
    kb_append_format(&text, "%s%simage %zu (%s)", location, *location ? ": " : "", image->index,
                     image->target);
    return kb_error_in(error, kbundle_file_name(image->file), kb_buffer_text(&text));
}

static kbundle_error *open_checked(struct kb_view *view, const struct kb_content *content,
                                   const char *what)
{
    KB_HOLD(held, content->bytes);
    KB_TRY(kb_content_check(content, what));
    kbundle_error *error = kb_view_open(view, content->bytes);
    if (error)
        kb_view_close(view);
    return error;
}

/* Gives the bytes of the image's view, and counts one more user. If the image has no view yet, it
 * takes over `offer`. The result is NULL if that is not open either, or if memory runs out. */
static const char *keep_view(const kbundle_image *image, bool of_manifest, struct kb_view *offer)
{
    kbundle_file *file = image->file;
    const char *data = NULL;
    pthread_mutex_lock(&file->views_lock);
    if (!file->views)
        file->views = calloc(file->images.count, sizeof *file->views);
    if (file->views) {
        struct kb_image_views *views = &file->views[image->index];
        struct kb_view *view = of_manifest ? &views->manifest : &views->payload;
        if (!view->data) {
            *view = *offer;
            *offer = (struct kb_view){0};
        }
        data = view->data;
        views->users += data != NULL;
    }
    pthread_mutex_unlock(&file->views_lock);
    return data;
}

static kbundle_error *get_bytes(const kbundle_image *image, bool of_manifest, const void **data,
                                size_t *size)
{
    const struct kb_content *content = of_manifest ? &image->manifest : &image->payload;
    KB_CLEANUP(kb_view_close) struct kb_view view = {0};
    *size = 0;
    *data = keep_view(image, of_manifest, &view);
    if (!*data) {
        /* This happens outside the lock, so that threads can decode different images at once. */
        const char *what = of_manifest ? "the manifest" : "the payload";
        KB_TRY(kb_error_in_image(open_checked(&view, content, what), image));
        *data = keep_view(image, of_manifest, &view);
    }
    if (!*data)
        return kb_out_of_memory();
    *size = content->bytes.size;
    return NULL;
}

kbundle_error *kbundle_image_data(const kbundle_image *image, const void **data, size_t *size)
{
    return get_bytes(image, false, data, size);
}

kbundle_error *kbundle_image_manifest(const kbundle_image *image, const void **data, size_t *size)
{
    return get_bytes(image, true, data, size);
}

static void close_views(struct kb_image_views *views)
{
    kb_view_close(&views->payload);
    kb_view_close(&views->manifest);
}

void kb_file_close_views(kbundle_file *file)
{
    for (size_t i = 0; file->views && i < file->images.count; i++) {
        if (file->views[i].users)
            close_views(&file->views[i]);
    }
    free(file->views);
}

void kbundle_image_release(const kbundle_image *image)
{
    if (!image)
        return;
    kbundle_file *file = image->file;
    pthread_mutex_lock(&file->views_lock);
    struct kb_image_views *views = file->views ? &file->views[image->index] : NULL;
    if (views && views->users && --views->users == 0)
        close_views(views);
    pthread_mutex_unlock(&file->views_lock);
}

kbundle_error *kbundle_image_sha256(const kbundle_image *image, uint8_t digest[KBUNDLE_SHA256_SIZE])
{
    struct kb_digest found;
    KB_TRY(kb_error_in_image(kb_content_sha256(&image->payload, "the payload", &found), image));
    memcpy(digest, found.bytes, sizeof found.bytes);
    return NULL;
}

kbundle_error *kbundle_image_write(const kbundle_image *image, int fd)
{
    KB_CLEANUP(kb_release) struct kb_source *held = NULL;
    KB_TRY(kb_error_in_image(kb_hold(image->payload.bytes, &held), image));
    KB_TRY(kb_error_in_image(kb_content_check(&image->payload, "the payload"), image));
    return kb_range_write(image->payload.bytes, fd, "output");
}
