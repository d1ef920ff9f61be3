#include "bytes/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static void add(struct kb_plan *plan, struct kb_piece piece)
{
    if (piece.range.size && KB_PUSH(plan->arena, &plan->pieces, piece))
        plan->size += piece.range.size;
}

struct kb_plan kb_plan_of(struct kb_arena *arena, struct kb_range range)
{
    struct kb_plan plan = {.arena = arena};
    kb_plan_range(&plan, range);
    return plan;
}

void kb_plan_bytes(struct kb_plan *plan, const void *data, size_t size)
{
    add(plan, (struct kb_piece){kb_copy(plan->arena, data, size), {.size = size}});
}

void kb_plan_buffer(struct kb_plan *plan, const struct kb_buffer *buffer)
{
    add(plan, (struct kb_piece){kb_copy_buffer(plan->arena, buffer), {.size = buffer->size}});
}

void kb_plan_u64(struct kb_plan *plan, uint64_t value)
{
    uint8_t bytes[8];
    kb_store_le(bytes, sizeof bytes, value);
    kb_plan_bytes(plan, bytes, sizeof bytes);
}

void kb_plan_range(struct kb_plan *plan, struct kb_range range)
{
    add(plan, (struct kb_piece){.range = range});
}

void kb_plan_zeros(struct kb_plan *plan, uint64_t count)
{
    add(plan, (struct kb_piece){.range.size = count});
}

void kb_plan_align(struct kb_plan *plan, uint64_t alignment)
{
    kb_plan_zeros(plan, kb_align(plan->size, alignment) - plan->size);
}

void kb_plan_append(struct kb_plan *plan, const struct kb_plan *other)
{
    for (size_t i = 0; i < other->pieces.count; i++)
        add(plan, other->pieces.items[i]);
}

static kbundle_error *stream_piece(const struct kb_piece *piece, struct kb_sink sink)
{
    static const char zeros[4096];
    if (piece->data)
        return sink.write(sink.context, piece->data, piece->range.size);
    if (piece->range.source)
        return kb_range_stream(piece->range, sink);
    for (uint64_t done = 0; done < piece->range.size; done += sizeof zeros)
        KB_TRY(sink.write(sink.context, zeros, kb_min(piece->range.size - done, sizeof zeros)));
    return NULL;
}

kbundle_error *kb_plan_stream(const struct kb_plan *plan, struct kb_sink sink)
{
    for (size_t i = 0; i < plan->pieces.count; i++)
        KB_TRY(stream_piece(&plan->pieces.items[i], sink));
    return NULL;
}

/* Gathers small pieces into few system calls. */
struct emitter {
    int fd;
    const char *name;
    size_t pending;
    char buffer[32 * KB_KIB];
};

static kbundle_error *write_now(const struct emitter *emitter, const void *data, size_t size)
{
    int failure = kb_write_all(emitter->fd, data, size);
    return failure ? kb_system_error(emitter->name, "write", failure) : NULL;
}

static kbundle_error *flush(struct emitter *emitter)
{
    size_t size = emitter->pending;
    emitter->pending = 0;
    return write_now(emitter, emitter->buffer, size);
}

static kbundle_error *emit(void *context, const void *data, size_t size)
{
    struct emitter *emitter = context;
    if (size > sizeof emitter->buffer - emitter->pending)
        KB_TRY(flush(emitter));
    if (size > sizeof emitter->buffer)
        return write_now(emitter, data, size);
    memcpy(emitter->buffer + emitter->pending, data, size);
    emitter->pending += size;
    return NULL;
}

/* Lets the kernel copy what it can, and gives the rest. Whatever stops it either does not
 * hinder plain reads and writes, or stops them too, with a better error. */
static struct kb_range copy_in_kernel(struct kb_range range, int fd)
{
    const struct kb_store *store = &range.source->store;
    while (store->in_file && range.size) {
        off_t offset = (off_t)(store->start + range.offset);
        sigset_t before;
        kb_block_write_signals(&before);
        ssize_t count = copy_file_range(store->fd, &offset, fd, NULL, range.size, 0);
        kb_unblock_write_signals(&before, count < 0 ? errno : 0);
        if (count <= 0)
            break;
        range = kb_rest(range, (uint64_t)count);
    }
    return range;
}

/* Leaves a hole for all zeros but the last, which sets the file's size, and gives how many are left
 * to write. Only at the end of a plain file are skipped bytes sure to read as zeros. */
static uint64_t skip_zeros(uint64_t count, int fd)
{
    struct stat status;
    bool is_at_end = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                     !(fcntl(fd, F_GETFL) & O_APPEND) && lseek(fd, 0, SEEK_CUR) == status.st_size;
    return is_at_end && lseek(fd, (off_t)(count - 1), SEEK_CUR) >= 0 ? 1 : count;
}

static kbundle_error *emit_piece(struct emitter *emitter, struct kb_piece piece)
{
    KB_HOLD(held, piece.range);
    if (!piece.data && piece.range.size > sizeof emitter->buffer) {
        KB_TRY(flush(emitter));
        if (piece.range.source)
            piece.range = copy_in_kernel(piece.range, emitter->fd);
        else
            piece.range.size = skip_zeros(piece.range.size, emitter->fd);
    }
    return stream_piece(&piece, (struct kb_sink){emit, emitter});
}

kbundle_error *kb_plan_write(const struct kb_plan *plan, int fd, const char *name)
{
    struct emitter emitter;
    emitter.fd = fd;
    emitter.name = name;
    emitter.pending = 0;
    for (size_t i = 0; i < plan->pieces.count; i++)
        KB_TRY(emit_piece(&emitter, plan->pieces.items[i]));
    return flush(&emitter);
}

kbundle_error *kb_range_write(struct kb_range range, int fd, const char *name)
{
    struct kb_piece piece = {.range = range};
    return kb_plan_write(&(struct kb_plan){.pieces = {&piece, 1, 1}}, fd, name);
}
