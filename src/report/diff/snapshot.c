#include "report/diff/snapshot.h"

#include "base/parallel.h"
#include "bytes/table_limit.h"
#include "model/annotations.h"
#include "open/member.h"
#include "open/release.h"
#include "payload/payload.h"
#include "report/diff/packed.h"
#include "report/diff/record.h"
#include "report/diff/stable_names.h"

/* A per-GPU file has work for only one thread, so small files stay open until there are several. */
enum {
    BATCH_FILES = 32,
    BATCH_BYTES = 16 * KB_MIB,
};

struct batch {
    struct kb_snapshot *snapshot;
    struct kb_arena arena;
    struct kb_kept_release *release;
    KB_VECTOR(const kbundle_image *) images; /* These are the last ones of the release. */
    kbundle_file *files[BATCH_FILES];
    size_t file_count;
    uint64_t size;
};

void kb_snapshot_free(struct kb_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->damages.count; i++)
        kbundle_error_free(snapshot->damages.items[i]);
    kb_arena_free(&snapshot->arena);
    pthread_mutex_destroy(&snapshot->lock);
}

/* Without `data`, as from a buffer that has failed, the arena fails too. */
static const void *keep(struct kb_snapshot *snapshot, const void *data, size_t size)
{
    struct kb_arena *arena = &snapshot->arena;
    pthread_mutex_lock(&snapshot->lock);
    if (!data)
        arena->failure = KBUNDLE_ERROR_MEMORY;
    const void *copy = data ? kb_map_key(&snapshot->by_bytes, data, size) : NULL;
    if (!copy) {
        copy = kb_copy(arena, data, size);
        kb_map_intern(arena, &snapshot->by_bytes, copy, size, 0);
    }
    pthread_mutex_unlock(&snapshot->lock);
    return copy;
}

const void *kb_keep_buffer(struct kb_snapshot *snapshot, const struct kb_buffer *bytes)
{
    return keep(snapshot, bytes->failed ? NULL : kb_buffer_text(bytes), bytes->size);
}

const char *kb_keep_string(struct kb_snapshot *snapshot, const char *text)
{
    return text ? keep(snapshot, text, strlen(text)) : NULL;
}

static const char *keep_value(struct kb_snapshot *snapshot, const kbundle_value *value,
                              const char *const *omitted, const char *name, struct kb_arena *budget)
{
    if (!value)
        return NULL;
    KB_BUFFER(bytes);
    kb_pack(&bytes, value, omitted, name, budget);
    return kb_keep_buffer(snapshot, &bytes);
}

/* PTX spells out names, so the text of a kernel with a hash in its name is hashed without it. */
static kbundle_error *digest_stable_text(struct kb_range code, struct kb_arena *budget,
                                         struct kb_digest *digest)
{
    KB_ARENA(scratch);
    KB_BUFFER(stable);
    char *text;
    scratch.limit = budget->limit;
    KB_TRY(kb_range_load(code, &scratch, &text));
    kb_append_stable_symbol(&stable, text);
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, kb_buffer_text(&stable), stable.size);
    *digest = kb_hash_end(&hash);
    return stable.failed ? kb_out_of_memory() : NULL;
}

static kbundle_error *keep_kernel(struct kb_snapshot *snapshot, kbundle_payload *payload,
                                  struct kb_range bytes, const kbundle_value *fields,
                                  struct kb_kept_kernel *kernel)
{
    /* A kernel has not changed just because its code has moved. */
    static const char *const omitted[] = {"name", "code_offset", "args", NULL};
    struct kb_arena *budget = &payload->arena;
    const char *name = kb_get_string(fields, "name");
    const kbundle_value *offset = kbundle_value_get(fields, "code_offset");
    KB_BUFFER(stable);
    kb_append_stable_symbol(&stable, name);
    *kernel = (struct kb_kept_kernel){
        .name = kb_keep_string(snapshot, name),
        .stable_name = kb_keep_buffer(snapshot, &stable),
        .fields = keep_value(snapshot, fields, omitted, name, budget),
        .arguments = keep_value(snapshot, kbundle_value_get(fields, "args"), NULL, name, budget),
        .code_size = kb_get_unsigned(fields, "code_size"),
    };
    kernel->has_code =
        offset && kb_fits(kbundle_value_unsigned(offset), kernel->code_size, bytes.size);
    if (!kernel->has_code)
        return NULL;
    struct kb_range code = kb_subrange(bytes, kbundle_value_unsigned(offset), kernel->code_size);
    KB_TRY(kb_charge_for_reading(budget, code));
    return payload->format == KBUNDLE_FORMAT_PTX && kernel->name != kernel->stable_name
               ? digest_stable_text(code, budget, &kernel->code)
               : kb_range_sha256(code, &kernel->code);
}

static kbundle_error *parse_payload(struct kb_snapshot *snapshot, struct kb_range bytes,
                                    struct kb_kept_payload *kept)
{
    KB_PAYLOAD(payload);
    KB_TRY(kb_payload_read(bytes, snapshot->inspect_flags, &payload));
    size_t count = kbundle_value_count(payload->kernels);
    pthread_mutex_lock(&snapshot->lock);
    struct kb_kept_kernel *kernel = KB_NEW(&snapshot->arena, struct kb_kept_kernel, count);
    kbundle_error *error = kb_arena_check(&snapshot->arena);
    pthread_mutex_unlock(&snapshot->lock);
    KB_TRY(error);
    kept->kernels = kernel;
    KB_EACH_CHILD (fields, payload->kernels)
        KB_TRY(keep_kernel(snapshot, payload, bytes, fields, kernel++));
    kept->details = keep_value(snapshot, payload->details, NULL, NULL, &payload->arena);
    KB_TRY(kb_arena_check(&payload->arena));
    kept->format = payload->format;
    kept->kernel_count = count;
    return NULL;
}

static const struct kb_kept_payload *find_payload(struct kb_snapshot *snapshot,
                                                  const struct kb_digest *digest)
{
    pthread_mutex_lock(&snapshot->lock);
    const void *payload = kb_map_key(&snapshot->by_digest, digest, sizeof *digest);
    pthread_mutex_unlock(&snapshot->lock);
    return payload;
}

/* Takes over the payload's damage. That names one image, so no other image gets to share it. */
static kbundle_error *add_payload(struct kb_snapshot *snapshot, const struct kb_kept_payload *made,
                                  const struct kb_kept_payload **kept)
{
    struct kb_arena *arena = &snapshot->arena;
    pthread_mutex_lock(&snapshot->lock);
    struct kb_kept_payload *payload = KB_NEW(arena, struct kb_kept_payload, 1);
    if (payload)
        *payload = *made;
    if (!made->damage)
        kb_map_intern(arena, &snapshot->by_digest, payload, sizeof payload->digest, 0);
    else if (!KB_PUSH(arena, &snapshot->damages, made->damage))
        kbundle_error_free(made->damage);
    kbundle_error *error = kb_arena_check(arena);
    pthread_mutex_unlock(&snapshot->lock);
    *kept = payload;
    return error;
}

static kbundle_error *keep_payload(struct kb_snapshot *snapshot, const kbundle_image *image,
                                   const struct kb_kept_payload **kept)
{
    struct kb_range bytes = image->payload.bytes;
    struct kb_kept_payload made = {.size = bytes.size, .format = image->format};
    KB_HOLD(held, bytes);
    KB_TRY(kb_content_sha256(&image->payload, "the payload", &made.digest));
    *kept = find_payload(snapshot, &made.digest);
    if (*kept)
        return NULL;
    made.damage = kb_error_in_image(parse_payload(snapshot, bytes, &made), image);
    if (made.damage && !kb_error_is_in_input(made.damage))
        return made.damage;
    return add_payload(snapshot, &made, kept);
}

static kbundle_error *keep_image(struct kb_snapshot *snapshot, const kbundle_image *image,
                                 struct kb_kept_image *kept)
{
    KB_ARENA(scratch);
    const kbundle_value *record;
    KB_TRY(keep_payload(snapshot, image, &kept->payload));
    KB_TRY(kb_describe_record(image, &scratch, &record));
    struct kb_variety variety = {kb_keep_string(snapshot, image->target), kept->payload->format};
    kept->variety = keep(snapshot, &variety, sizeof variety);
    struct kb_kept_heading heading = {
        .name = kb_keep_string(snapshot, image->name),
        .stored_name = kb_keep_string(snapshot, kb_stored_name(image)),
        .triple = kb_keep_string(snapshot, image->triple),
        .member = kb_keep_string(snapshot, kb_member_name(image)),
        .version = image->version,
        .kind = (uint8_t)image->kind,
        .can_have_name = image->container->fields & KB_FIELD_NAME,
        .can_have_kind = image->container->id != KBUNDLE_CONTAINER_BARE,
        .has_entry_table = image->has_entry_table,
    };
    kept->heading = keep(snapshot, &heading, sizeof heading);
    kept->record = keep_value(snapshot, record, NULL, NULL, &scratch);
    kept->stored_size = image->stored_size;
    kept->index = image->index;
    kept->bundle_number = image->bundle;
    return kb_arena_check(&scratch);
}

static kbundle_error *run_task(void *context, size_t index)
{
    const struct batch *batch = context;
    const kbundle_image *image = batch->images.items[index];
    size_t first = batch->release->images.count - batch->images.count;
    return kb_error_in_image(
        keep_image(batch->snapshot, image, batch->release->images.items[first + index]), image);
}

static void empty_batch(struct batch *batch)
{
    while (batch->file_count)
        kbundle_close(batch->files[--batch->file_count]);
    kb_arena_free(&batch->arena);
    *batch = (struct batch){.snapshot = batch->snapshot, .release = batch->release};
}

static kbundle_error *run_batch(struct batch *batch)
{
    KB_TRY(kb_arena_check(&batch->arena));
    if (batch->images.count == 0)
        return NULL;
    const kbundle_file *file = batch->images.items[0]->file;
    KB_TRY(kb_parallel_for(batch->images.count, file->pool.options.threads, run_task, batch));
    KB_TRY(kb_error_in(kb_arena_check(&batch->snapshot->arena), kbundle_file_name(file), NULL));
    empty_batch(batch);
    return NULL;
}

static kbundle_error *add_file(struct batch *batch, struct kb_images images, const char *path,
                               bool was_found)
{
    struct kb_arena *arena = &batch->snapshot->arena;
    struct kb_kept_release *release = batch->release;
    const kbundle_file *opened = images.items[0]->file;
    kb_limit_tables(arena, opened->range);
    struct kb_kept_file file = {
        release->images.count, release->images.count + images.count,
        .name = kb_copy_string(batch->snapshot->result, kbundle_file_name(opened)),
        .path = kb_keep_string(batch->snapshot, path), .was_found = was_found};
    struct kb_kept_image *kept = KB_NEW(arena, struct kb_kept_image, images.count);
    for (; kept && images.count; file.bundle_count++) {
        struct kb_images bundle = kb_take_bundle(&images);
        size_t first = release->images.count;
        for (size_t i = 0; i < bundle.count; i++, kept++) {
            kept->bundle = release->bundles.count;
            KB_PUSH(arena, &release->images, kept);
            KB_PUSH(&batch->arena, &batch->images, bundle.items[i]);
        }
        KB_PUSH(arena, &release->bundles,
                (struct kb_kept_bundle){first, first + bundle.count, release->files.count});
    }
    KB_PUSH(arena, &release->files, file);
    return kb_error_in(kb_arena_check(arena), kbundle_file_name(opened), NULL);
}

kbundle_error *kb_snapshot_images(struct kb_snapshot *snapshot, enum kb_side side,
                                  struct kb_images images)
{
    if (images.count == 0)
        return NULL;
    KB_TRY(kb_check_one_file(images.items, images.count));
    KB_CLEANUP(empty_batch) struct batch batch = {snapshot, .release = &snapshot->sides[side]};
    KB_TRY(add_file(&batch, images, "", false));
    return run_batch(&batch);
}

/* Whoever names k.hsaco.gz means the file in it, whatever that is called. */
static bool counts_as_found(struct kb_arena *arena, const kbundle_release *release,
                            const struct kbundle_member *member)
{
    KB_BUFFER(content);
    if (release->package && release->package_is_named)
        kb_name_member(member->origin, "", &content);
    if (content.failed)
        arena->failure = KBUNDLE_ERROR_MEMORY;
    return member->was_found && !kb_equal(kbundle_file_name(member->file), content.data);
}

kbundle_error *kb_snapshot_release(struct kb_snapshot *snapshot, enum kb_side side,
                                   kbundle_release *release)
{
    KB_TRY(kb_check_unread(release));
    KB_CLEANUP(empty_batch) struct batch batch = {snapshot, .release = &snapshot->sides[side]};
    for (;;) {
        const struct kbundle_member *member;
        KB_TRY(kbundle_release_next(release, &member));
        if (!member)
            return run_batch(&batch);
        /* A directory may have debug files, but a file that is named must have its code. */
        if (release->totals.failures ||
            (member->file && !member->was_found && member->file->problems.count))
            return kb_error_in(kb_error(KBUNDLE_ERROR_DAMAGED,
                                        "nothing is compared, since what is not read would look "
                                        "as if it had been removed"),
                               member->origin, NULL);
        if (member->image_count == 0)
            continue;
        KB_TRY(add_file(&batch, (struct kb_images){member->images, member->image_count},
                        member->path, counts_as_found(&snapshot->arena, release, member)));
        batch.size += kbundle_file_size(member->file);
        batch.files[batch.file_count++] = kbundle_release_keep_file(release);
        if (batch.file_count == BATCH_FILES || batch.size >= BATCH_BYTES)
            KB_TRY(run_batch(&batch));
    }
}
