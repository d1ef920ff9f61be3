/* Opening a file, and looking into its payloads. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "container/walk.h"
#include "payload/payload.h"

static kbundle_error *begin(const struct kbundle_open_options *options, kbundle_file **file)
{
    *file = malloc(sizeof **file);
    if (!*file)
        return kb_out_of_memory();
    **file = (kbundle_file){.views_lock = PTHREAD_MUTEX_INITIALIZER};
    return kb_pool_init(&(*file)->pool, options);
}

static kbundle_error *walk(kbundle_file *file)
{
    KB_TRY(kb_walk_file(file));
    if (file->problems.count && !(file->pool.options.flags & KBUNDLE_OPEN_KEEP_GOING))
        return kb_error_copy(file->problems.items[0]);
    return NULL;
}

/* `error` is from finding the bytes. */
static kbundle_error *finish(kbundle_error *error, kbundle_file **file)
{
    if (!error)
        error = walk(*file);
    if (error) {
        kbundle_close(*file);
        *file = NULL;
    }
    return error;
}

kbundle_error *kbundle_open_fd(int fd, const char *name, const struct kbundle_open_options *options,
                               kbundle_file **file)
{
    kbundle_error *error = begin(options, file);
    if (!error)
        error = kb_source_fd(&(*file)->pool, fd, name ? name : "input", &(*file)->range);
    return finish(error, file);
}

kbundle_error *kbundle_open(const char *path, const struct kbundle_open_options *options,
                            kbundle_file **file)
{
    *file = NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return kb_system_error(path, "open", errno);
    kbundle_error *error = kbundle_open_fd(fd, path, options, file);
    close(fd);
    return error;
}

kbundle_error *kbundle_open_memory(const void *data, size_t size, const char *name,
                                   const struct kbundle_open_options *options, kbundle_file **file)
{
    kbundle_error *error = begin(options, file);
    if (!error)
        error =
            kb_source_memory(&(*file)->pool, name ? name : "memory", data, size, &(*file)->range);
    return finish(error, file);
}

kbundle_error *kbundle_image_identify(const kbundle_image *image, enum kbundle_format *format)
{
    *format = image->format;
    if (*format != KBUNDLE_FORMAT_UNSTATED)
        return NULL;
    return kb_error_in_image(kb_payload_identify(image->payload.bytes, format), image);
}

static kbundle_error *inspect(const kbundle_image *image, unsigned flags, kbundle_payload **payload)
{
    KB_HOLD(held, image->payload.bytes);
    KB_TRY(kb_content_check(&image->payload, "the payload"));
    return kb_payload_read(image->payload.bytes, flags, payload);
}

kbundle_error *kbundle_image_inspect(const kbundle_image *image, unsigned flags,
                                     kbundle_payload **payload)
{
    *payload = NULL;
    KB_TRY(kb_check_flags(flags, KBUNDLE_INSPECT_ARGUMENTS));
    return kb_error_in_image(inspect(image, flags, payload), image);
}
