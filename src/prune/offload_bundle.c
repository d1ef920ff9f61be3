/* Offload bundles: binary, text, and either of them compressed. Entries keep their IDs, their
 * order and their alignment, and the host's always stays. */
#include <unistd.h>

#include "base/parallel.h"
#include "prune/sequence.h"

#define MAX_ENTRY_ALIGNMENT (64 * KB_KIB)
/* For the windows of all the threads that compress. */
#define COMPRESSION_MEMORY (160 * KB_MIB)

struct bundle {
    struct kb_range plain;
    unsigned ccob_version; /* 0 if it is not compressed */
    KB_VECTOR(struct kb_bundle_entry) entries;
    bool has_changed, has_containers;
};

/* The images' own source, if there are any, so that they can be found in it. */
static kbundle_error *find_plain(struct kb_pruner *pruner, struct kb_range bytes,
                                 struct kb_images images, struct bundle *bundle)
{
    struct kb_head head;
    KB_TRY(kb_range_head(bytes, &head));
    bundle->plain = bytes;
    if (!KB_HEAD_IS(&head, KB_COMPRESSED_BUNDLE_MAGIC))
        return NULL;
    struct kb_node node = {&(struct kb_walk){.pool = &pruner->pool}, .range = bytes};
    struct kb_unit unit;
    uint64_t length;
    KB_TRY(kb_read_compressed_header(&node, &unit, &length));
    bundle->ccob_version = node.ccob_version;
    if (!images.count)
        return kb_source_decoded(&pruner->pool, &unit, &bundle->plain);
    struct kb_range part = images.items[0]->payload.bytes;
    for (; part.source != bytes.source; part = kb_unit_of(part)->stored)
        bundle->plain = kb_whole(part.source);
    return NULL;
}

static kbundle_error *prune_entries(struct kb_pruner *pruner, struct kb_images images,
                                    const struct kb_stored *stored, struct bundle *bundle)
{
    for (size_t i = 0; i < stored->bundle_entries.count; i++) {
        struct kb_bundle_entry entry = stored->bundle_entries.items[i];
        entry.content.source = bundle->plain.source;
        bool has_images = entry.content.size || !kb_after(entry.id, "host-");
        struct kb_images own =
            has_images ? kb_take_entry(&images, entry.content) : kb_take(&images, 0);
        bundle->has_containers |= own.count && !kb_equal(own.items[0]->id, entry.id);
        enum kb_fate fate;
        KB_TRY(kb_prune_entry(pruner, own, &entry.content, &fate));
        bundle->has_changed |= fate != KB_UNCHANGED;
        if (fate != KB_GONE)
            KB_PUSH(pruner->arena, &bundle->entries, entry);
    }
    return kb_leave_rest(pruner, images);
}

static kbundle_error *plan_plain(const struct bundle *bundle, const struct kb_stored *stored,
                                 struct kb_plan *plan)
{
    if (!bundle->has_changed) {
        kb_plan_range(plan, bundle->plain);
        return NULL;
    }
    struct kb_head head;
    KB_TRY(kb_range_head(bundle->plain, &head));
    if (kb_is_text_bundle(&head)) {
        kb_plan_text_bundle(bundle->entries.items, bundle->entries.count,
                            kb_text_bundle_mark(&head), plan);
        return NULL;
    }
    uint64_t offsets = 0;
    for (size_t i = 0; i < stored->bundle_entries.count; i++)
        offsets |= stored->bundle_entries.items[i].content.offset - bundle->plain.offset;
    kb_plan_binary_bundle(bundle->entries.items, bundle->entries.count,
                          kb_common_alignment(offsets, MAX_ENTRY_ALIGNMENT), plan);
    return NULL;
}

kbundle_error *kb_prune_offload_bundle(struct kb_pruner *pruner, struct kb_container *container,
                                       struct kb_images images, const struct kb_stored *stored)
{
    struct bundle bundle = {0};
    KB_TRY(find_plain(pruner, container->bytes, images, &bundle));
    KB_TRY(prune_entries(pruner, images, stored, &bundle));
    KB_TRY(kb_arena_check(pruner->arena));

    /* No reader looks for containers inside a compressed bundle. */
    unsigned old = bundle.ccob_version, asked = pruner->options.ccob_version;
    bool compresses = old ? !kb_is_asked(pruner, KBUNDLE_PRUNE_DECOMPRESS)
                          : kb_is_asked(pruner, KBUNDLE_PRUNE_COMPRESS) && !bundle.has_containers;
    bool tries_new_level = compresses && pruner->options.compression_level;
    bool has_new_form = compresses != (old != 0) || (compresses && asked && asked != old) ||
                        (tries_new_level && old == 1);
    if (!bundle.has_changed && !has_new_form && !tries_new_level) {
        pruner->has_ccob[old] = true;
        return NULL;
    }
    container->pruned = kb_fated(pruner, KB_CHANGED);
    KB_TRY(plan_plain(&bundle, stored, &container->pruned.plan));
    if (!container->pruned.plan.size)
        container->pruned.fate = KB_GONE;
    else if (!bundle.has_changed && !has_new_form)
        container->pruned.fate = KB_UNCHANGED;
    container->is_to_be_compressed = compresses && container->pruned.fate != KB_GONE;
    container->ccob_version = asked ? asked : old == 3 ? 3 : 0;
    return NULL;
}

struct job {
    struct kb_pruner *pruner;
    struct kb_sequence *sequence;
    pthread_mutex_t lock;
    struct kb_store finished; /* in the order in which they finish, which no output shows */
    struct kb_range *places;  /* in there, by container */
};

static void job_free(struct job *job)
{
    pthread_mutex_destroy(&job->lock);
    kb_store_free(&job->finished);
}

static kbundle_error *compress_one(void *context, size_t index)
{
    struct job *job = context;
    struct kb_container *container = &job->sequence->containers.items[index];
    if (!container->is_to_be_compressed)
        return NULL;
    KB_CLEANUP(kb_pool_free) struct kb_pool pool;
    KB_TRY(kb_pool_init(&pool, &job->pruner->pool.options));
    struct kb_plan plan = {.arena = &pool.arena};
    kb_plan_append(&plan, &container->pruned.plan);
    KB_TRY(kb_compress_bundle(&pool, kb_prune_level(job->pruner), false, &container->ccob_version,
                              &plan));

    pthread_mutex_lock(&job->lock);
    job->places[index] = (struct kb_range){NULL, job->finished.size, plan.size};
    kbundle_error *error = kb_plan_stream(&plan, kb_store_sink(&job->finished));
    pthread_mutex_unlock(&job->lock);
    return error;
}

/* Each thread keeps a window as large as its bundle, so large bundles get fewer threads. */
static unsigned thread_count(const struct kb_pruner *pruner, uint64_t largest)
{
    uint64_t window = kb_min(largest, UINT64_C(1) << KB_MAX_WINDOW_LOG) + 8 * KB_MIB;
    uint64_t affordable = kb_max(COMPRESSION_MEMORY / window, 1);
    unsigned asked = pruner->pool.options.threads;
    bool is_ample = affordable >= kb_min((uint64_t)sysconf(_SC_NPROCESSORS_ONLN), 8);
    return asked || is_ample ? asked : (unsigned)affordable;
}

/* A bundle that only had a new level tried on it stays as it was, unless that made it smaller. */
static kbundle_error *take_result(struct kb_pruner *pruner, struct kb_container *container,
                                  struct kb_range compressed)
{
    if (container->pruned.fate == KB_UNCHANGED && compressed.size >= container->bytes.size) {
        container->pruned = kb_unchanged(pruner, container->bytes);
    } else {
        struct kb_pruned result = kb_unchanged(pruner, compressed);
        KB_TRY(kb_spool(pruner, &result.plan, &compressed));
        container->pruned = kb_fated(pruner, KB_CHANGED);
        kb_plan_range(&container->pruned.plan, compressed);
    }
    pruner->has_ccob[container->ccob_version] = true;
    return NULL;
}

kbundle_error *kb_compress_bundles(struct kb_pruner *pruner, struct kb_sequence *sequence)
{
    struct kb_container *containers = sequence->containers.items;
    size_t count = sequence->containers.count;
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++)
        largest =
            kb_max(largest, containers[i].is_to_be_compressed ? containers[i].pruned.plan.size : 0);
    if (!largest)
        return NULL;
    KB_CLEANUP(job_free)
    struct job job = {pruner,
                      sequence,
                      PTHREAD_MUTEX_INITIALIZER,
                      {.memory_limit = 2 * KB_MIB},
                      KB_NEW(pruner->arena, struct kb_range, count)};
    if (!job.places)
        return kb_arena_error(pruner->arena);
    KB_TRY(kb_parallel_for(count, thread_count(pruner, largest), compress_one, &job));
    struct kb_source finished = {
        .name = pruner->spool->name, .size = job.finished.size, .store = job.finished};
    for (size_t i = 0; i < count; i++) {
        job.places[i].source = &finished;
        if (containers[i].is_to_be_compressed)
            KB_TRY(take_result(pruner, &containers[i], job.places[i]));
    }
    return NULL;
}
