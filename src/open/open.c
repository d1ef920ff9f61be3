/*
 * Opening a file finds its images, and reads as little of their payloads as it can. The functions
 * at the end look into a payload when a caller asks.
 */
#include "open/open.h"

#include "bytes/decode.h"
#include "format/walk.h"
#include "payload/payload.h"
#include "unpack/packing.h"

static kbundle_error *add_problem(kbundle_file *file, enum kbundle_code code, const char *cause)
{
    kbundle_error *problem = kb_fail(code, file->range, KBUNDLE_NO_OFFSET, "%s", cause);
    if (KB_PUSH(&file->pool.arena, &file->problems, problem))
        return NULL;
    kbundle_error_free(problem);
    return kb_arena_error(&file->pool.arena);
}

static kbundle_error *find_images(kbundle_file *file)
{
    enum kb_packing packing;
    KB_TRY(kb_packing_of(file->range, &packing));
    file->is_package = packing != KB_NOT_PACKED;
    if (file->is_package)
        return add_problem(file, KBUNDLE_ERROR_UNSUPPORTED,
                           "is a package or a compressed file, which this command does not look "
                           "into; unpack it first");
    KB_TRY(kb_walk_file(file));
    /* The images below this limit would still take long to decode, so none of them is given. */
    KB_TRY(kb_error_in(kb_add_decoded_size(&file->pool, &file->pool.decoded_size, 0),
                       kbundle_file_name(file), NULL));
    if (file->images.count || file->problems.count ||
        !(file->pool.options.flags & KBUNDLE_OPEN_ANY_FILE) ||
        !kb_name_promises_package(kbundle_file_name(file)))
        return NULL;
    return add_problem(
        file, KBUNDLE_ERROR_UNRECOGNIZED,
        "not the kind of package that its name promises, or one that is too old to read");
}

static kbundle_error *read_file(kbundle_file *file)
{
    KB_HOLD(held, file->range);
    KB_TRY(kb_blame_change(find_images(file), file->range));
    if (file->problems.count && !(file->pool.options.flags & KBUNDLE_OPEN_KEEP_GOING))
        return kb_error_copy(file->problems.items[0]);
    return NULL;
}

/* Reads a file that has its source, unless getting that far gave `error`. On failure the file is
 * closed and set to NULL. */
static kbundle_error *finish_opening(kbundle_file **file, kbundle_error *error)
{
    if (!error)
        error = read_file(*file);
    if (error) {
        kbundle_close(*file);
        *file = NULL;
    }
    return error;
}

kbundle_error *kbundle_open_fd(int fd, const char *name, const struct kbundle_open_options *options,
                               kbundle_file **file)
{
    kbundle_error *error = kb_file_new(options, file);
    if (!error)
        error = kb_source_fd(&(*file)->pool, fd, name ? name : "input", &(*file)->range);
    return finish_opening(file, error);
}

kbundle_error *kbundle_open(const char *path, const struct kbundle_open_options *options,
                            kbundle_file **file)
{
    kbundle_error *error = kb_file_new(options, file);
    if (!error && ((*file)->pool.options.flags & KBUNDLE_OPEN_BY_PATH))
        error = kb_source_path(&(*file)->pool, path, KB_NAMED_BY_USER, &(*file)->range);
    else if (!error)
        error = kb_source_open(&(*file)->pool, path, KB_NAMED_BY_USER, &(*file)->range);
    return finish_opening(file, error);
}

kbundle_error *kbundle_open_memory(const void *data, size_t size, const char *name,
                                   const struct kbundle_open_options *options, kbundle_file **file)
{
    kbundle_error *error = kb_file_new(options, file);
    if (!error)
        error = kb_source_memory(&(*file)->pool, name ? name : "memory", size ? data : "", size,
                                 &(*file)->range);
    return finish_opening(file, error);
}

kbundle_error *kb_open_member(struct kb_store *store, const char *name,
                              const struct kbundle_open_options *options, kbundle_file **file)
{
    kbundle_error *error = kb_file_new(options, file);
    if (!error) {
        (*file)->is_in_package = true;
        error = kb_source_store(&(*file)->pool, name, store, &(*file)->range);
    }
    return finish_opening(file, error);
}

kbundle_error *kb_open_again(const kbundle_file *file, unsigned flags, kbundle_file **again)
{
    struct kbundle_open_options options = file->pool.options;
    options.size = sizeof options;
    options.flags = flags;
    kbundle_error *error = kb_file_new(&options, again);
    if (!error) {
        (*again)->range = file->range;
        (*again)->is_in_package = file->is_in_package;
    }
    return finish_opening(again, error);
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
    KB_TRY(kb_check_flags(flags, KBUNDLE_INSPECT_FINGERPRINTS));
    return kb_error_in_image(inspect(image, flags, payload), image);
}
