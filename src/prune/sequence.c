#include "prune/sequence.h"

#include "format/fatbin/fatbin.h"
#include "format/kb/layout.h"

/* A second reading of one container, for its length and its entries as they are stored. */
struct reading {
    kbundle_file file;
    struct kb_stored stored;
};

static void reading_free(struct reading *reading)
{
    kb_pool_free(&reading->file.pool);
}

/* Shortens `bytes` to the container at their start. A text bundle takes them all. */
static kbundle_error *read_again(const struct kb_pruner *pruner, const struct kb_head *head,
                                 struct kb_range *bytes, struct reading *reading)
{
    kbundle_file *file = &reading->file;
    file->range = *bytes;
    KB_TRY(kb_pool_init(&file->pool, &pruner->pool.options));
    struct kb_walk walk = {file, &file->pool, &file->pool.arena, .is_probing = true,
                           .stored = &reading->stored};
    struct kb_node node = {&walk, *bytes, "", .depth = 1};
    KB_TRY(kb_is_text_bundle(head) ? kb_read_text_bundle(&node)
                                   : kb_read_container(&node, &bytes->size));
    return kb_arena_check(walk.arena);
}

static kb_container_pruner *pruner_for(const struct kb_head *head)
{
    return KB_HEAD_IS(head, KB_FILE_MAGIC)             ? kb_prune_kb
           : KB_HEAD_IS(head, KB_OFFLOAD_BINARY_MAGIC) ? kb_prune_offload_binary
           : KB_HEAD_IS(head, KB_FATBIN_MAGIC)         ? kb_prune_cuda_fatbin
           : KB_HEAD_IS(head, KB_SYCLBIN_MAGIC)        ? kb_prune_syclbin
                                                       : kb_prune_offload_bundle;
}

static kbundle_error *prune_container(struct kb_pruner *pruner, struct kb_container *container,
                                      struct kb_images *images)
{
    struct kb_head head;
    KB_TRY(kb_range_head(container->bytes, &head));
    KB_CLEANUP(reading_free) struct reading reading = {.file.pool.lock = PTHREAD_MUTEX_INITIALIZER};
    KB_TRY(read_again(pruner, &head, &container->bytes, &reading));
    container->pruned = kb_unchanged(pruner, container->bytes);
    struct kb_images own = kb_take_stored_in(images, container->bytes);
    return kb_error_in(pruner_for(&head)(pruner, container, own, &reading.stored),
                       kbundle_file_name(pruner->file), own.count ? own.items[0]->location : NULL);
}

/* Nothing follows the last container: LLVM takes padding after a compressed bundle for damage. */
static void put_together(const struct kb_pruner *pruner, uint64_t alignment,
                         struct kb_sequence *sequence)
{
    uint64_t offsets = 0;
    bool has_changed = false;
    for (size_t i = 0; i < sequence->containers.count; i++) {
        const struct kb_container *container = &sequence->containers.items[i];
        offsets |= container->is_packed ? 0 : container->old_offset;
        has_changed |= container->pruned.fate != KB_UNCHANGED;
    }
    if (!has_changed)
        return;
    alignment = kb_common_alignment(offsets, alignment);
    struct kb_pruned all = kb_fated(pruner, KB_GONE);
    for (size_t i = 0; i < sequence->containers.count; i++) {
        struct kb_container *container = &sequence->containers.items[i];
        if (container->pruned.fate != KB_GONE) {
            all.fate = KB_CHANGED;
            kb_plan_align(&all.plan, container->is_packed ? 8 : alignment);
        }
        container->new_offset = all.plan.size;
        kb_plan_append(&all.plan, &container->pruned.plan);
    }
    sequence->pruned = all;
}

kbundle_error *kb_prune_sequence(struct kb_pruner *pruner, struct kb_range bytes,
                                 struct kb_images images, uint64_t alignment,
                                 struct kb_sequence *sequence)
{
    *sequence = (struct kb_sequence){.pruned = kb_unchanged(pruner, bytes)};
    KB_HOLD(held, bytes);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, bytes);
    for (kb_skip_zeros(&cursor); kb_left(&cursor); kb_skip_zeros(&cursor)) {
        struct kb_container container = {cursor.position, .bytes = kb_rest(bytes, cursor.position)};
        KB_TRY(prune_container(pruner, &container, &images));
        KB_PUSH(pruner->arena, &sequence->containers, container);
        kb_skip(&cursor, container.bytes.size);
    }
    KB_TRY(kb_cursor_check(&cursor, "the section"));
    KB_TRY(kb_leave_rest(pruner, images));
    KB_TRY(kb_arena_check(pruner->arena));
    KB_TRY(kb_compress_bundles(pruner, sequence));
    put_together(pruner, alignment, sequence);
    return kb_arena_check(pruner->arena);
}
