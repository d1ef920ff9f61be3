#include "report/sizes.h"

#include <stdio.h>

#include "base/parallel.h"
#include "model/file.h"
#include "report/bundle_names.h"
#include "report/shares.h"

/* The work on one file. */
struct job {
    struct kb_sizes *sizes;
    struct kb_images images;
    struct kb_arena scratch;
    /* These have an element for each image. */
    struct kb_likeness *likenesses;
    enum kbundle_format *formats;
    kbundle_error **problems;
    pthread_mutex_t lock; /* guards `sizes` */
};

static void job_free(struct job *job)
{
    for (size_t i = 0; job->problems && i < job->images.count; i++)
        kbundle_error_free(job->problems[i]);
    kb_arena_free(&job->scratch);
    pthread_mutex_destroy(&job->lock);
}

void kb_sizes_free(struct kb_sizes *sizes)
{
    for (size_t i = 0; i < sizes->problems.count; i++)
        kbundle_error_free(sizes->problems.items[i]);
    kb_arena_free(&sizes->duplicates.arena);
    kb_arena_free(&sizes->arena);
}

static bool looks_inside(const struct kb_sizes *sizes)
{
    uint64_t by = sizes->options.grouping;
    return by == KBUNDLE_BY_KERNEL || by == KBUNDLE_BY_TEMPLATE || by == KBUNDLE_BY_CONTENT;
}

/* Passes a NULL row through, as a failed arena gives. */
static struct kb_size_row *part_of(struct job *job, struct kb_size_row *row, const char *key)
{
    kb_arena_inherit_failure(&job->sizes->arena, &job->scratch);
    return row ? kb_size_part(&job->sizes->arena, row, key) : NULL;
}

/* Two files may have one name, so a key has the file's number. */
static struct kb_size_row *row_in_file(struct job *job, const kbundle_image *image, size_t number)
{
    char key[64];
    snprintf(key, sizeof key, "%zu %zu", job->sizes->file_count, number);
    struct kb_size_row *row = part_of(job, &job->sizes->total, key);
    if (row && !row->file)
        row->name = row->file = kb_copy_string(&job->sizes->arena, kbundle_file_name(image->file));
    return row;
}

/* Rows of parts of payloads ------------------------------------------------------------------- */

static bool is_new_in_row(struct kb_sizes *sizes, const struct kb_size_row *row, bool is_target,
                          const char *name)
{
    size_t number = kb_map_find(&sizes->names, name);
    if (number == KB_MISSING)
        number = kb_map_add(&sizes->arena, &sizes->names, kb_copy_string(&sizes->arena, name),
                            sizes->names.count);
    const uint64_t pair[] = {(uintptr_t)row, 2 * number + is_target};
    if (kb_map_get(&sizes->pairs, pair, sizeof pair) != KB_MISSING)
        return false;
    const char *key = kb_copy(&sizes->arena, pair, sizeof pair);
    if (key)
        kb_map_intern(&sizes->arena, &sizes->pairs, key, sizeof pair, 0);
    return true;
}

static void add_share(struct kb_size_row *row, const struct kb_share *share)
{
    if (row) {
        row->size += share->size;
        row->stored_size += share->stored_size;
    }
}

static void add_shares(struct job *job, const char *target, const struct kb_shares *shares)
{
    struct kb_sizes *sizes = job->sizes;
    for (size_t i = 0; i < shares->list.count; i++) {
        const struct kb_share *share = &shares->list.items[i];
        struct kb_size_row *row = part_of(job, &sizes->total, share->name);
        add_share(row, share);
        if (share->part && (share->size || share->stored_size))
            add_share(part_of(job, row, share->part), share);
        if (!row || !share->kernel)
            continue;
        row->copies++;
        row->targets += is_new_in_row(sizes, row, true, target);
        if (sizes->options.grouping == KBUNDLE_BY_KERNEL)
            row->kernels = 1;
        else
            row->kernels += is_new_in_row(sizes, row, false, share->kernel);
    }
}

static kbundle_error *look_inside(struct job *job, const kbundle_image *image,
                                  const kbundle_payload *payload)
{
    KB_SHARES(shares);
    /* A cubin and PTX for one GPU count as two targets. */
    const char *target =
        kb_sprintf(&shares.arena, "%u %s", payload ? payload->format : 0, image->target);
    KB_TRY(kb_share_out(image, payload, &job->sizes->options, &shares));
    pthread_mutex_lock(&job->lock);
    add_shares(job, target, &shares);
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

static kbundle_error *read_image(void *context, size_t index)
{
    struct job *job = context;
    const kbundle_image *image = job->images.items[index];
    KB_PAYLOAD(payload);
    job->formats[index] = image->format;
    kbundle_error *error =
        kb_take_likeness(&job->sizes->duplicates, job->images, index, &job->likenesses[index]);
    if (!error && job->sizes->options.grouping == KBUNDLE_BY_FORMAT)
        error = kbundle_image_identify(image, &job->formats[index]);
    if (!error && looks_inside(job->sizes))
        error = kbundle_image_inspect(image, 0, &payload);
    if (error && !kb_error_is_in_input(error))
        return error;
    job->problems[index] = error;
    return looks_inside(job->sizes) ? look_inside(job, image, payload) : NULL;
}

/* Rows of whole images ------------------------------------------------------------------------ */

static const char *unlinked_section(const kbundle_image *image)
{
    const struct kb_place *section = kb_enclosing(image->place, KB_AS_SECTION);
    const struct kb_section_use *use = section ? section->use : NULL;
    return use && use->kind == KB_SECTION_OF_UNLINKED ? use->name : NULL;
}

static struct kb_size_row *add_image(struct kb_size_row *row, const struct job *job, size_t index)
{
    const kbundle_image *image = job->images.items[index];
    if (row) {
        row->size += image->payload.bytes.size;
        row->stored_size += image->stored_size;
        row->duplicate_size += job->likenesses[index].is_duplicate ? image->payload.bytes.size : 0;
        row->images++;
    }
    return row;
}

static const char *format_name(const struct job *job, size_t index)
{
    return job->formats[index] ? kbundle_format_name(job->formats[index]) : "unstated";
}

static void add_by_format(struct job *job, const char *name, size_t index)
{
    const char *format = format_name(job, index);
    const char *section = unlinked_section(job->images.items[index]);
    const char *key = section ? kb_sprintf(&job->scratch, "%s %s", format, section) : format;
    struct kb_size_row *row = add_image(part_of(job, &job->sizes->total, name), job, index);
    struct kb_size_row *part = add_image(part_of(job, row, key), job, index);
    if (part) {
        part->name = format;
        part->unlinked_section = section;
    }
}

static void add_by_bundle(struct job *job, size_t index)
{
    const kbundle_image *image = job->images.items[index];
    struct kb_size_row *row = add_image(row_in_file(job, image, image->bundle), job, index);
    if (!row || row->images > 1)
        return;
    const char *member = kb_member_name(image);
    row->name = kb_sprintf(&job->sizes->arena, "%zu%s%s", image->bundle, member ? " " : "",
                           member ? member : "");
    row->unlinked_section = unlinked_section(image);
}

static void add_by_file(struct job *job, size_t index)
{
    const kbundle_image *image = job->images.items[index];
    struct kb_size_row *row = add_image(row_in_file(job, image, 0), job, index);
    if (row)
        row->file_size = kbundle_file_size(image->file);
}

static void add_whole(struct job *job, size_t index)
{
    struct kb_sizes *sizes = job->sizes;
    const kbundle_image *image = job->images.items[index];
    add_image(&sizes->total, job, index);
    sizes->unlinked_size += unlinked_section(image) ? image->stored_size : 0;
    if (sizes->options.grouping == KBUNDLE_BY_FILE)
        add_by_file(job, index);
    else if (sizes->options.grouping == KBUNDLE_BY_BUNDLE)
        add_by_bundle(job, index);
    else if (sizes->options.grouping == KBUNDLE_BY_TARGET)
        add_by_format(job, image->target, index);
    else if (sizes->options.grouping == KBUNDLE_BY_FORMAT)
        add_by_format(job, format_name(job, index), index);
    if (job->problems[index] && KB_PUSH(&sizes->arena, &sizes->problems, job->problems[index]))
        job->problems[index] = NULL;
}

/* The first image of each bundle does this for all. */
static kbundle_error *name_bundle(void *context, size_t index)
{
    struct job *job = context;
    struct kb_images rest = {job->images.items + index, job->images.count - index};
    const kbundle_image *first = rest.items[0];
    if (index && job->images.items[index - 1]->bundle == first->bundle)
        return NULL;
    KB_ARENA(arena);
    struct kb_bundle_names names;
    KB_TRY(kb_name_bundle(kb_take_bundle(&rest), &arena, &names));
    pthread_mutex_lock(&job->lock);
    struct kb_size_row *row = row_in_file(job, first, first->bundle);
    if (row) {
        row->source = kb_copy_string(&job->sizes->arena, names.source);
        row->largest_kernel = kb_copy_string(&job->sizes->arena, names.largest_kernel);
        row->function = kb_copy_string(&job->sizes->arena, names.function);
    }
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

kbundle_error *kb_sizes_add(struct kb_sizes *sizes, struct kb_images images)
{
    if (!images.count)
        return NULL;
    KB_CLEANUP(job_free) struct job job = {sizes, images, .lock = PTHREAD_MUTEX_INITIALIZER};
    job.likenesses = KB_NEW(&job.scratch, struct kb_likeness, images.count);
    job.formats = KB_NEW(&job.scratch, enum kbundle_format, images.count);
    job.problems = KB_NEW(&job.scratch, kbundle_error *, images.count);
    if (!job.likenesses || !job.formats || !job.problems)
        return kb_arena_error(&job.scratch);
    unsigned threads = images.items[0]->file->pool.options.threads;
    sizes->file_count++;
    kb_expect_duplicates(&job.scratch, images, job.likenesses);
    KB_TRY(kb_parallel_for(images.count, threads, read_image, &job));
    kb_mark_duplicates(&sizes->duplicates, &job.scratch, images, job.likenesses);
    for (size_t i = 0; i < images.count; i++)
        add_whole(&job, i);
    if (sizes->options.grouping == KBUNDLE_BY_BUNDLE)
        KB_TRY(kb_parallel_for(images.count, threads, name_bundle, &job));
    KB_TRY(kb_arena_check(&job.scratch));
    KB_TRY(kb_arena_check(&sizes->duplicates.arena));
    return kb_arena_check(&sizes->arena);
}
