/*
 * kbundle_size() tells where a file's bytes go: it divides the decoded payloads among targets,
 * bundles, kernels or sorts of content. Every byte is in exactly one row, so the rows add up.
 * parts.c does the same for the bytes of the whole file.
 */
#include "base/kernel_name.h"
#include "base/parallel.h"
#include "base/result.h"
#include "base/text.h"
#include "payload/payload.h"
#include "report/parts.h"

struct row {
    const char *name;
    uint64_t size, stored_size, duplicate_size, images;
};

struct job {
    const kbundle_file *file;
    const kbundle_image *const *images;
    size_t count;
    struct kbundle_size_options options;
    kbundle_error **problems; /* for each image */
    struct kb_arena arena;
    bool *may_repeat; /* only payloads of equal size can be equal, so only those are hashed */
    struct kb_digest *digests;
    pthread_mutex_t lock; /* guards the arena and the rows */
    KB_VECTOR(struct row) rows;
    struct kb_map rows_by_name;
};

static void job_free(struct job *job)
{
    for (size_t i = 0; job->problems && i < job->count; i++)
        kbundle_error_free(job->problems[i]);
    kb_arena_free(&job->arena);
    pthread_mutex_destroy(&job->lock);
}

static void add_to_row(struct job *job, struct row share)
{
    size_t index = kb_map_find(&job->rows_by_name, share.name);
    if (index == KB_MISSING) {
        struct row row = {.name = kb_copy_string(&job->arena, share.name)};
        index = kb_map_add(&job->arena, &job->rows_by_name, row.name, job->rows.count);
        KB_PUSH(&job->arena, &job->rows, row);
    }
    if (job->arena.failure)
        return;
    struct row *row = &job->rows.items[index];
    row->size += share.size;
    row->stored_size += share.stored_size;
    row->duplicate_size += share.duplicate_size;
    row->images++;
}

/* Moves bytes from what is `left` of a payload to a row. Kernels or sections may overlap, so it
 * never takes more than is left. */
static void allot(struct job *job, const char *name, uint64_t size, uint64_t *left)
{
    size = kb_min(size, *left);
    *left -= size;
    add_to_row(job, (struct row){name, .size = size});
}

static void divide(struct job *job, const kbundle_payload *payload, uint64_t left)
{
    static const char *const purposes[KB_PURPOSE_COUNT] = {"code", "debug", "metadata", "symbols",
                                                           "data"};
    if (job->options.grouping == KBUNDLE_BY_KERNEL) {
        KB_EACH_CHILD (kernel, payload->kernels) {
            const char *name = kb_get_string(kernel, "name");
            bool matches = false;
            kbundle_error_free(
                kb_match_kernel(name, job->options.kernels, job->options.kernel_count, &matches));
            if (matches)
                allot(job, name, kb_get_unsigned(kernel, "code_size"), &left);
        }
        allot(job, "(everything else)", left, &left);
        return;
    }
    for (size_t i = 0; i < KB_PURPOSE_COUNT; i++)
        allot(job, purposes[i], payload->bytes_for[i], &left);
    allot(job, "other", left, &left);
}

static bool looks_inside(const struct job *job)
{
    return job->options.grouping == KBUNDLE_BY_KERNEL ||
           job->options.grouping == KBUNDLE_BY_CONTENT;
}

static kbundle_error *measure_image(void *context, size_t index)
{
    struct job *job = context;
    const kbundle_image *image = job->images[index];
    KB_PAYLOAD(payload);
    kbundle_error *error = NULL;
    if (job->may_repeat[index] && image->payload.digest)
        job->digests[index] = *image->payload.digest;
    else if (job->may_repeat[index])
        error = kbundle_image_sha256(image, job->digests[index].bytes);
    job->may_repeat[index] &= !error;
    if (!error && looks_inside(job))
        error = kbundle_image_inspect(image, 0, &payload);
    if (error && !kb_error_is_in_input(error))
        return error;
    job->problems[index] = error;

    uint64_t size = image->payload.bytes.size;
    pthread_mutex_lock(&job->lock);
    if (payload)
        divide(job, payload, size);
    else if (looks_inside(job))
        allot(job, "(unreadable)", size, &size);
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

static kbundle_error *measure_images(struct job *job)
{
    job->may_repeat = KB_NEW(&job->arena, bool, job->count);
    job->digests = KB_NEW(&job->arena, struct kb_digest, job->count);
    job->problems = KB_NEW(&job->arena, kbundle_error *, job->count);
    if (!job->may_repeat || !job->digests || !job->problems)
        return kb_arena_error(&job->arena);
    struct kb_map sizes = {0};
    for (size_t i = 0; i < job->count; i++) {
        const uint64_t *size = &job->images[i]->payload.bytes.size;
        size_t first = kb_map_intern(&job->arena, &sizes, size, sizeof *size, i);
        if (first != i)
            job->may_repeat[first] = job->may_repeat[i] = true;
    }
    return kb_parallel_for(job->count, job->file->pool.options.threads, measure_image, job);
}

static struct row add_up_images(struct job *job)
{
    struct row total = {.images = job->count};
    struct kb_map seen = {0};
    for (size_t i = 0; i < job->count; i++) {
        const kbundle_image *image = job->images[i];
        struct row share = {image->target, image->payload.bytes.size,
                            .stored_size = image->stored_size};
        if (job->may_repeat[i] &&
            kb_map_intern(&job->arena, &seen, &job->digests[i], sizeof job->digests[i], i) != i)
            share.duplicate_size = share.size;
        const char *member = kb_member_name(image);
        if (job->options.grouping == KBUNDLE_BY_BUNDLE)
            share.name = kb_sprintf(&job->arena, "%zu%s%s", image->bundle, member ? " " : "",
                                    member ? member : "");
        if (!looks_inside(job))
            add_to_row(job, share);
        total.size += share.size;
        total.stored_size += share.stored_size;
        total.duplicate_size += share.duplicate_size;
    }
    return total;
}

static int largest_first(const void *a, const void *b)
{
    const struct row *x = a, *y = b;
    return x->size != y->size ? kb_compare(y->size, x->size) : strcmp(x->name, y->name);
}

static void put_costs(kbundle_value *map, const struct row *row)
{
    kb_put_unsigned(map, "stored_size", row->stored_size);
    kb_put_unsigned(map, "duplicate_size", row->duplicate_size);
    kb_put_unsigned(map, "images", row->images);
}

static kbundle_error *measure(struct job *job, kbundle_result *result)
{
    KB_TRY(measure_images(job));
    struct row total = add_up_images(job);
    KB_TRY(kb_arena_check(&job->arena));
    kb_sort(job->rows.items, job->rows.count, sizeof *job->rows.items, largest_first);
    kb_put_unsigned(result->root, "file_size", kbundle_file_size(job->file));
    kb_put_unsigned(result->root, "total", total.size);
    put_costs(result->root, &total);
    kbundle_value *problems = kb_put_list(result->root, "problems");
    for (size_t i = 0; i < job->count; i++) {
        if (job->problems[i])
            kb_put_string(problems, NULL,
                          kb_copy_string(&result->arena, kbundle_error_message(job->problems[i])));
    }
    kbundle_value *rows = kb_put_list(result->root, "rows");
    for (size_t i = 0; i < job->rows.count; i++) {
        const struct row *row = &job->rows.items[i];
        kbundle_value *map = kb_put_map(rows, NULL);
        kb_put_string(map, "name", kb_copy_string(&result->arena, row->name));
        kb_put_unsigned(map, "size", row->size);
        if (!looks_inside(job))
            put_costs(map, row);
    }
    return kb_error_in(kb_put_parts(result, job->file, total.stored_size),
                       kbundle_file_name(job->file), NULL);
}

kbundle_error *kbundle_size_file(const kbundle_file *file, const kbundle_image *const *images,
                                 size_t count, const struct kbundle_size_options *options,
                                 kbundle_result **result)
{
    *result = NULL;
    KB_CLEANUP(job_free) struct job job = {file, images, count, .lock = PTHREAD_MUTEX_INITIALIZER};
    KB_TRY(kb_copy_options(&job.options, sizeof job.options, options));
    if (count)
        KB_TRY(kb_check_one_file(images, count));
    if (count && images[0]->file != file)
        return kb_error(KBUNDLE_ERROR_INVALID, "the images are of another file");
    if (job.options.grouping > KBUNDLE_BY_CONTENT)
        return kb_error(KBUNDLE_ERROR_INVALID, "unknown grouping %" PRIu64, job.options.grouping);
    KB_TRY(kb_result_new(result));
    return kb_result_finish(result, measure(&job, *result));
}

kbundle_error *kbundle_size(const kbundle_image *const *images, size_t count,
                            const struct kbundle_size_options *options, kbundle_result **result)
{
    *result = NULL;
    KB_TRY(kb_check_one_file(images, count));
    return kbundle_size_file(images[0]->file, images, count, options, result);
}
