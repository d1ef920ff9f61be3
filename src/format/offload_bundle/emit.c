/* From entries to the bytes of a bundle, for writing, rewriting and the drop-in bundler alike. */
#include "base/parallel.h"
#include "bytes/decode.h"
#include "bytes/encode.h"
#include "format/offload_bundle/offload_bundle.h"

/* For the windows of all the threads that compress. */
#define COMPRESSION_MEMORY (160 * KB_MIB)

void kb_emit_binary_bundle(const kb_entries *entries, uint64_t alignment, struct kb_plan *plan)
{
    uint64_t start = plan->size, offset = strlen(KB_BUNDLE_MAGIC) + 8;
    for (size_t i = 0; i < entries->count; i++)
        offset += 24 + strlen(entries->items[i].id);
    KB_BUFFER(table);
    kb_append_text(&table, KB_BUNDLE_MAGIC);
    kb_append_le(&table, 8, entries->count);
    for (size_t i = 0; i < entries->count; i++) {
        offset = kb_align(offset, alignment);
        kb_append_le(&table, 8, offset);
        kb_append_le(&table, 8, entries->items[i].content.size);
        kb_append_le(&table, 8, strlen(entries->items[i].id));
        kb_append_text(&table, entries->items[i].id);
        offset += entries->items[i].content.size;
    }
    kb_plan_move_buffer(plan, &table);
    for (size_t i = 0; i < entries->count; i++) {
        uint64_t position = plan->size - start;
        kb_plan_zeros(plan, kb_align(position, alignment) - position);
        kb_plan_range(plan, entries->items[i].content);
    }
}

static void emit_text_mark(struct kb_plan *plan, const char *comment_mark, const char *mark,
                           const char *id)
{
    KB_BUFFER(line);
    kb_append_format(&line, "\n%s%s%s\n", comment_mark, mark, id);
    kb_plan_buffer(plan, &line);
}

void kb_emit_text_bundle(const kb_entries *entries, const char *comment_mark, struct kb_plan *plan)
{
    for (size_t i = 0; i < entries->count; i++) {
        emit_text_mark(plan, comment_mark, KB_TEXT_BUNDLE_START, entries->items[i].id);
        kb_plan_range(plan, entries->items[i].content);
        emit_text_mark(plan, comment_mark, KB_TEXT_BUNDLE_END, entries->items[i].id);
    }
}

/* Version 2 has sizes of 32 bits, and is the one that every ROCm from 6.2 on loads. */
static kbundle_error *choose_version(uint64_t size, unsigned *version)
{
    if (*version == 0)
        *version = size <= UINT32_MAX ? 2 : 3;
    if (*version == 3 || size <= UINT32_MAX)
        return NULL;
    return kb_error(KBUNDLE_ERROR_INVALID,
                    "the bundle has %" PRIu64 " bytes, and compressed bundles of version 2 "
                    "end at 4 GiB",
                    size);
}

static kbundle_error *emit_compressed(const struct kb_frame *frame,
                                      struct kb_bundle_to_compress *bundle)
{
    KB_TRY(choose_version(kb_max(frame->content.size, 24 + frame->stored.size), &bundle->version));
    struct kb_digest digest = kb_hash_end(frame->content_hash);
    size_t width = bundle->version == 3 ? 8 : 4;
    KB_BUFFER(header);
    kb_append_text(&header, KB_COMPRESSED_BUNDLE_MAGIC);
    kb_append_le(&header, 2, bundle->version);
    kb_append_le(&header, 2, 1); /* zstd */
    kb_append_le(&header, width, 8 + 2 * width + KB_CCOB_HASH_SIZE + frame->stored.size);
    kb_append_le(&header, width, frame->content.size);
    kb_append(&header, digest.bytes, KB_CCOB_HASH_SIZE);
    bundle->plan = (struct kb_plan){.arena = bundle->plan.arena};
    kb_plan_buffer(&bundle->plan, &header);
    kb_plan_range(&bundle->plan, frame->stored);
    return kb_arena_check(bundle->plan.arena);
}

/* Each thread keeps a window as large as its bundle, so large bundles get fewer threads. */
static unsigned affordable_threads(uint64_t largest)
{
    uint64_t window = kb_min(largest, UINT64_C(1) << KB_MAX_WINDOW_LOG) + 8 * KB_MIB;
    return (unsigned)kb_min(kb_max(COMPRESSION_MEMORY / window, 1), kb_thread_count(0));
}

kbundle_error *kb_compress_bundles(struct kb_pool *pool, unsigned level, bool is_alone,
                                   struct kb_bundle_to_compress *bundles, size_t count)
{
    KB_ARENA(scratch);
    struct kb_hash *hashes = KB_NEW(&scratch, struct kb_hash, count);
    struct kb_frame *frames = KB_NEW(&scratch, struct kb_frame, count);
    if (!hashes || !frames)
        return kb_arena_error(&scratch);
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        KB_TRY(kb_arena_check(bundles[i].plan.arena));
        kb_hash_begin(&hashes[i], KB_MD5, (struct kb_sink){0});
        frames[i] = (struct kb_frame){bundles[i].plan, .long_distance = true, .is_alone = is_alone,
                                      .content_hash = &hashes[i]};
        largest = kb_max(largest, bundles[i].plan.size);
    }
    unsigned threads = pool->options.threads;
    KB_TRY(kb_compress(pool, frames, count, level,
                       threads || is_alone ? threads : affordable_threads(largest)));
    for (size_t i = 0; i < count; i++)
        KB_TRY(emit_compressed(&frames[i], &bundles[i]));
    return NULL;
}
