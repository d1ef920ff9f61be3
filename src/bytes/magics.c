#include "bytes/magics.h"

#include "base/parallel.h"

enum {
    STRIDE = KB_MAGIC_SIZE - 1,
    GROUP_SIZE = 16 * STRIDE, /* The pairs of so many bytes are looked up without a branch. */
};

#define PIECE_SIZE (16 * KB_MAGIC_BLOCK) /* What is read at a time stays in the cache. */
#define TASK_SIZE (16 * PIECE_SIZE)

static size_t pair_at(const void *bytes)
{
    return kb_load_le(bytes, 2) & 0x7fff;
}

void kb_magics_add(struct kb_arena *arena, struct kb_magics *magics, const char *magic)
{
    KB_PUSH(arena, &magics->list, (uint32_t)kb_load_le(magic, KB_MAGIC_SIZE));
    for (size_t i = 0; i < STRIDE; i++)
        magics->has_pair[pair_at(magic + i)] = true;
}

static bool is_magic(const struct kb_magics *magics, const uint8_t *bytes)
{
    bool is_listed = false;
    for (size_t i = 0; i < magics->list.count; i++)
        is_listed |= magics->list.items[i] == kb_load_le(bytes, KB_MAGIC_SIZE);
    return is_listed;
}

/* A magic that starts at one of three neighbouring bytes has the pair that starts at the last. */
static bool may_start_within_stride(const struct kb_magics *magics, const uint8_t *bytes)
{
    return magics->has_pair[pair_at(bytes + STRIDE - 1)];
}

static bool may_start_within_group(const struct kb_magics *magics, const uint8_t *bytes)
{
    bool may = false;
#pragma GCC unroll 16
    for (size_t i = 0; i < GROUP_SIZE; i += STRIDE)
        may |= may_start_within_stride(magics, bytes + i);
    return may;
}

/* Gives the first offset below `end` at which a magic starts, or else `end`. There must be room for
 * a magic at each of those offsets. */
static size_t find_in_memory(const struct kb_magics *magics, const uint8_t *bytes, size_t end)
{
    for (size_t at = 0; at < end;) {
        while (at + GROUP_SIZE <= end && !may_start_within_group(magics, bytes + at))
            at += GROUP_SIZE;
        for (size_t last = kb_min(at + GROUP_SIZE, end); at < last; at += STRIDE) {
            if (!may_start_within_stride(magics, bytes + at))
                continue;
            for (size_t i = at; i < kb_min(at + STRIDE, end); i++) {
                if (is_magic(magics, bytes + i))
                    return i;
            }
        }
    }
    return end;
}

bool kb_find_magic(struct kb_cursor *cursor, const struct kb_magics *magics, uint64_t end)
{
    const uint8_t *bytes;
    for (size_t visible;
         cursor->position < end && (visible = kb_peek(cursor, KB_MAGIC_SIZE, &bytes)) != 0;) {
        size_t starts = kb_min(visible - (KB_MAGIC_SIZE - 1), end - cursor->position);
        size_t found = find_in_memory(magics, bytes, starts);
        cursor->position += found;
        if (found < starts)
            return true;
    }
    return false;
}

struct marking {
    struct kb_range range;
    uint64_t end; /* Each offset below this has room for a magic. */
    const struct kb_magics *magics;
    bool *marks;
};

static kbundle_error *mark_part(void *context, size_t index)
{
    const struct marking *job = context;
    uint64_t end = kb_min((index + 1) * TASK_SIZE, job->end);
    KB_ARENA(scratch);
    uint8_t *piece = kb_alloc(&scratch, PIECE_SIZE + KB_MAGIC_SIZE, 1);
    if (!piece)
        return kb_arena_error(&scratch);
    for (uint64_t start = index * TASK_SIZE; start < end; start += PIECE_SIZE) {
        size_t starts = kb_min(end - start, PIECE_SIZE);
        KB_TRY(kb_range_read(job->range, start, piece, starts + KB_MAGIC_SIZE - 1));
        for (size_t at = 0; (at += find_in_memory(job->magics, piece + at, starts - at)) < starts;
             at = kb_min(kb_align(at + 1, KB_MAGIC_BLOCK), starts))
            job->marks[(start + at) / KB_MAGIC_BLOCK] = true;
    }
    return NULL;
}

kbundle_error *kb_mark_magics(struct kb_range range, uint64_t end, const struct kb_magics *magics,
                              unsigned threads, bool *marks)
{
    struct marking job = {range, .magics = magics};
    job.end = kb_min(end, range.size - kb_min(range.size, KB_MAGIC_SIZE - 1));
    job.marks = marks;
    return kb_parallel_for(kb_align(job.end, TASK_SIZE) / TASK_SIZE, threads, mark_part, &job);
}
