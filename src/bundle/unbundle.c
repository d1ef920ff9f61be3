/*
 * Unbundling writes each payload to a file for other tools to read, and a spec that rebuilds them.
 *
 * Threads write a batch of nameless files, and the calling thread then names them. Naming needs
 * signals blocked, which works only while no other thread is there to receive them.
 */
#include <errno.h>
#include <unistd.h>

#include "base/parallel.h"
#include "base/text.h"
#include "bundle/spec_write.h"
#include "bytes/output.h"
#include "bytes/plan.h"
#include "model/file.h"
#include "payload/payload.h"

enum {
    BATCH_SIZE = 32,
    /* With these, the longest name of a file stays below 255 bytes. */
    MAX_PART = 60,
    MAX_IMAGE_NAME = 90,
};

/* One image on its way to its files. */
struct task {
    const kbundle_image *image;
    const char *directory;
    enum kbundle_format format;
    uint64_t trailing_zeros;
    struct kb_output payload, manifest;
    kbundle_error *damage;
};

struct job {
    struct kbundle_unbundle_options options;
    struct kb_arena arena;
    const char *spec; /* its path */
    struct task batch[BATCH_SIZE];
    KB_VECTOR(struct kb_extracted) extracted;
};

static void clear_batch(struct job *job)
{
    for (struct task *task = job->batch; task < job->batch + BATCH_SIZE; task++) {
        kb_output_close(&task->payload);
        kb_output_close(&task->manifest);
        kbundle_error_free(task->damage);
        *task = (struct task){0};
    }
}

static void job_free(struct job *job)
{
    clear_batch(job);
    kb_arena_free(&job->arena);
}

/* Text from the input is reduced to what is harmless in a file name and in a shell. */
static void append_name_part(struct kb_buffer *name, const char *text, size_t most)
{
    kb_append_text(name, "-");
    for (size_t i = 0; text[i] && i < most; i++) {
        bool is_safe = kb_is_word(text[i]) || text[i] == '+' || text[i] == '-';
        kb_append(name, is_safe ? text + i : "_", 1);
    }
}

static int digits_of(size_t count)
{
    int digits = 1;
    for (size_t last = count - 1; last >= 10; last /= 10)
        digits++;
    return digits;
}

/* The index makes the name unique, and makes the files sort as they are listed. */
static void append_name(struct kb_buffer *name, const kbundle_image *image, const char *extension)
{
    const kbundle_file *file = image->file;
    kb_append_format(name, "%0*zu", digits_of(file->images.count), image->index);
    if (kb_member_name(image))
        append_name_part(name, kb_base_name(kb_member_name(image)), MAX_PART);
    else if (file->bundle_count > 1 && !image->name)
        kb_append_format(name, "-bundle%0*zu", digits_of(file->bundle_count), image->bundle);
    append_name_part(name, image->target, MAX_PART);
    if (image->name)
        append_name_part(name, image->name, MAX_IMAGE_NAME);
    else if (image->entries.count == 1)
        append_name_part(name, image->entries.items[0], MAX_PART);
    kb_append_text(name, extension);
}

static kbundle_error *write_file(struct kb_output *file, const struct kb_buffer *path,
                                 struct kb_range bytes)
{
    if (path->failed)
        return kb_out_of_memory();
    KB_TRY(kb_output_open(file, path->data, KB_REPLACE));
    return kb_range_write(bytes, file->fd, file->name);
}

/* A fatbin ends PTX with a NUL and may pad it with more, but ptxas refuses a file that has any. */
static kbundle_error *trim_ptx(struct kb_range *ptx)
{
    char tail[KB_MAX_TRAILING_ZEROS];
    size_t size = kb_min(ptx->size, sizeof tail);
    KB_TRY(kb_range_read(*ptx, ptx->size - size, tail, size));
    while (size && !tail[--size])
        ptx->size--;
    return NULL;
}

static kbundle_error *extract(struct task *task)
{
    const kbundle_image *image = task->image;
    KB_HOLD(held, image->payload.bytes);
    KB_HOLD(held_manifest, image->manifest.bytes);
    KB_TRY(kb_content_check(&image->payload, "the payload"));
    KB_TRY(kb_content_check(&image->manifest, "the manifest"));
    KB_TRY(kbundle_image_identify(image, &task->format));
    struct kb_head head;
    KB_TRY(kb_range_head(image->payload.bytes, &head));
    bool is_text = task->format == KBUNDLE_FORMAT_UNKNOWN && !image->is_opaque && head.size &&
                   strlen(head.bytes) == head.size;
    KB_BUFFER(path);
    kb_append_text(&path, task->directory);
    append_name(&path, image, is_text ? ".txt" : kb_payload_extension(task->format));
    struct kb_range bytes = image->payload.bytes;
    if (task->format == KBUNDLE_FORMAT_PTX)
        KB_TRY(trim_ptx(&bytes));
    task->trailing_zeros = image->payload.bytes.size - bytes.size;
    KB_TRY(write_file(&task->payload, &path, bytes));
    if (image->manifest.bytes.size == 0)
        return NULL;
    kb_append_text(&path, ".manifest");
    return write_file(&task->manifest, &path, image->manifest.bytes);
}

static kbundle_error *run_task(void *batch, size_t index)
{
    struct task *task = (struct task *)batch + index;
    kbundle_error *error = extract(task);
    if (!kb_error_is_in_input(error))
        return error;
    task->damage = kb_error_in_image(error, task->image);
    return NULL;
}

static kbundle_error *commit_file(struct job *job, struct kb_output *file, const char **name)
{
    if (!file->is_open)
        return NULL;
    *name = kb_copy_string(&job->arena, kb_base_name(file->name));
    return kb_output_commit(file);
}

static kbundle_error *commit_task(struct job *job, struct task *task)
{
    if (!task->damage) {
        /* If the run stops halfway, an old spec would rebuild a mixture of old and new files. */
        if (job->extracted.count == 0 && unlink(job->spec) != 0 && errno != ENOENT)
            return kb_system_error(job->spec, "replace", errno);
        struct kb_extracted extracted = {task->image, task->format,
                                         .trailing_zeros = task->trailing_zeros};
        KB_TRY(commit_file(job, &task->payload, &extracted.name));
        KB_TRY(commit_file(job, &task->manifest, &extracted.manifest_name));
        KB_PUSH(&job->arena, &job->extracted, extracted);
    }
    if (job->options.done)
        job->options.done(job->options.done_context, task->image,
                          task->damage ? NULL : task->payload.name, task->damage);
    return kb_arena_check(&job->arena);
}

/* Large images come in small batches, so that the caller hears of progress. Each image of a batch
 * takes up to four descriptors, for its two files and their decoded bytes. Half are kept free. */
static size_t batch_size(const kbundle_image *const *images, size_t count)
{
    size_t size = 0, most = kb_min(BATCH_SIZE, kb_max(1, (uint64_t)sysconf(_SC_OPEN_MAX) / 8));
    for (uint64_t bytes = 0; size < kb_min(count, most) && bytes < 256 * KB_MIB; size++)
        bytes += images[size]->payload.bytes.size;
    return size;
}

static kbundle_error *unbundle_batch(struct job *job, const kbundle_image *const *images,
                                     size_t count, const char *directory)
{
    clear_batch(job);
    for (size_t i = 0; i < count; i++)
        job->batch[i] = (struct task){.image = images[i], .directory = directory};
    KB_TRY(kb_parallel_for(count, images[0]->file->pool.options.threads, run_task, job->batch));
    for (size_t i = 0; i < count; i++)
        KB_TRY(commit_task(job, &job->batch[i]));
    return NULL;
}

kbundle_error *kbundle_unbundle(const kbundle_image *const *images, size_t count,
                                const char *directory,
                                const struct kbundle_unbundle_options *options)
{
    KB_CLEANUP(job_free) struct job job = {0};
    KB_TRY(kb_copy_options(&job.options, sizeof job.options, options));
    KB_TRY(kb_check_one_file(images, count));
    const char *slash = kb_ends_with(directory, "/") ? "" : "/";
    const char *prefix = kb_sprintf(&job.arena, "%s%s", directory, slash);
    job.spec = kb_sprintf(&job.arena, "%s%sbundle.json", directory, slash);
    KB_TRY(kb_arena_check(&job.arena));
    KB_TRY(kb_make_directory(directory));
    for (size_t first = 0, size; first < count; first += size) {
        size = batch_size(images + first, count - first);
        KB_TRY(unbundle_batch(&job, images + first, size, prefix));
    }
    if (job.extracted.count)
        KB_TRY(kb_write_spec(job.spec, job.extracted.items, job.extracted.count));
    if (job.extracted.count == count)
        return NULL;
    return kb_error_in(kb_error(KBUNDLE_ERROR_DAMAGED, "%zu of %zu images could not be taken out",
                                count - job.extracted.count, count),
                       kbundle_file_name(images[0]->file), NULL);
}
