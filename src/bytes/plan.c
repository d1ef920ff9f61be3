#include "bytes/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* A list of so many pieces is referred to, where a shorter one would be copied. */
#define MANY_PIECES 64

struct kb_piece {
    enum {
        LITERAL,
        RANGE,
        ZEROS,
        PIECES
    } kind;
    union {
        const char *data;
        struct kb_source *source;
        const struct kb_piece *pieces;
    };
    union {
        uint64_t offset; /* in the source */
        size_t count;    /* of the pieces */
    };
    uint64_t size;
};

/* A plan only grows, so this stays what it is now. */
static struct kb_piece all_of(const struct kb_plan *plan)
{
    return (struct kb_piece){PIECES, .pieces = plan->pieces.items, .count = plan->pieces.count,
                             .size = plan->size};
}

/* A long list that is full becomes the first piece of one twice as long. */
static void make_room(struct kb_plan *plan)
{
    size_t count = plan->pieces.count;
    struct kb_piece *longer = count >= MANY_PIECES && count == plan->pieces.capacity
                                  ? KB_NEW(plan->arena, struct kb_piece, 2 * count)
                                  : NULL;
    if (!longer)
        return;
    longer[0] = all_of(plan);
    plan->pieces.items = longer;
    plan->pieces.count = 1;
    plan->pieces.capacity = 2 * count;
}

static void add(struct kb_plan *plan, struct kb_piece piece)
{
    make_room(plan);
    if (piece.size && KB_PUSH(plan->arena, &plan->pieces, piece))
        plan->size += piece.size;
}

static void add_literal(struct kb_plan *plan, const char *data, size_t size)
{
    add(plan, (struct kb_piece){LITERAL, .data = data, .size = size});
}

static struct kb_piece piece_of(struct kb_range range)
{
    return (struct kb_piece){range.source ? RANGE : ZEROS, .source = range.source,
                             .offset = range.offset, .size = range.size};
}

static struct kb_range range_of(const struct kb_piece *piece)
{
    return (struct kb_range){piece->source, piece->offset, piece->size};
}

struct kb_plan kb_plan_of(struct kb_arena *arena, struct kb_range range)
{
    struct kb_plan plan = {.arena = arena};
    kb_plan_range(&plan, range);
    return plan;
}

void kb_plan_bytes(struct kb_plan *plan, const void *data, size_t size)
{
    /* Most literals are whole words, for which the NUL of kb_copy() would take another. */
    char *copy = size ? kb_alloc(plan->arena, size, 1) : NULL;
    if (copy)
        add_literal(plan, memcpy(copy, data, size), size);
}

void kb_plan_buffer(struct kb_plan *plan, const struct kb_buffer *buffer)
{
    if (buffer->failed)
        plan->arena->failure = KBUNDLE_ERROR_MEMORY;
    kb_plan_bytes(plan, buffer->data, buffer->size);
}

void kb_plan_move_buffer(struct kb_plan *plan, struct kb_buffer *buffer)
{
    size_t size = buffer->size;
    add_literal(plan, kb_move_buffer(plan->arena, buffer), size);
}

void kb_plan_u64(struct kb_plan *plan, uint64_t value)
{
    uint8_t bytes[8];
    kb_store_le(bytes, sizeof bytes, value);
    kb_plan_bytes(plan, bytes, sizeof bytes);
}

void kb_plan_range(struct kb_plan *plan, struct kb_range range)
{
    add(plan, piece_of(range));
}

void kb_plan_zeros(struct kb_plan *plan, uint64_t count)
{
    add(plan, (struct kb_piece){ZEROS, .size = count});
}

void kb_plan_align(struct kb_plan *plan, uint64_t alignment)
{
    kb_plan_zeros(plan, kb_align(plan->size, alignment) - plan->size);
}

void kb_plan_append(struct kb_plan *plan, const struct kb_plan *other)
{
    if (other->pieces.count >= MANY_PIECES && other->arena == plan->arena) {
        add(plan, all_of(other));
        return;
    }
    for (size_t i = 0; i < other->pieces.count; i++)
        add(plan, other->pieces.items[i]);
}

static void copy_piece(struct kb_plan *plan, struct kb_piece piece)
{
    for (size_t i = 0; piece.kind == PIECES && i < piece.count; i++)
        copy_piece(plan, piece.pieces[i]);
    if (piece.kind == LITERAL)
        kb_plan_bytes(plan, piece.data, piece.size);
    else if (piece.kind != PIECES)
        add(plan, piece);
}

void kb_plan_copy(struct kb_plan *plan, const struct kb_plan *other)
{
    copy_piece(plan, all_of(other));
}

static kbundle_error *stream_piece(const struct kb_piece *piece, struct kb_sink sink)
{
    static const char zeros[4096];
    if (piece->kind == LITERAL)
        return sink.write(sink.context, piece->data, piece->size);
    if (piece->kind == RANGE)
        return kb_range_stream(range_of(piece), sink);
    for (size_t i = 0; piece->kind == PIECES && i < piece->count; i++)
        KB_TRY(stream_piece(&piece->pieces[i], sink));
    for (uint64_t done = 0; piece->kind == ZEROS && done < piece->size; done += sizeof zeros)
        KB_TRY(sink.write(sink.context, zeros, kb_min(piece->size - done, sizeof zeros)));
    return NULL;
}

kbundle_error *kb_plan_stream(const struct kb_plan *plan, struct kb_sink sink)
{
    struct kb_piece all = all_of(plan);
    return stream_piece(&all, sink);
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

/* ext4 takes a fifth less time to fill blocks that it has been asked for at once. Other file
 * systems gain nothing, and btrfs would no longer compress them. A failure shows when writing. */
static void reserve_blocks(int fd, uint64_t size)
{
    struct statfs system;
    if (size >= KB_MIB && fstatfs(fd, &system) == 0 && system.f_type == EXT4_SUPER_MAGIC)
        fallocate(fd, FALLOC_FL_KEEP_SIZE, lseek(fd, 0, SEEK_CUR), (off_t)size);
}

/* Lets the kernel copy what it can, and gives the rest. Whatever stops it either does not
 * hinder plain reads and writes, or stops them too, with a better error. */
static struct kb_range copy_in_kernel(struct kb_range range, int fd)
{
    const struct kb_store *store = &range.source->store;
    reserve_blocks(fd, range.size);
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
    if (piece.kind == PIECES) {
        for (size_t i = 0; i < piece.count; i++)
            KB_TRY(emit_piece(emitter, piece.pieces[i]));
        return NULL;
    }
    KB_HOLD(held, piece.kind == RANGE ? range_of(&piece) : (struct kb_range){0});
    if (piece.kind != LITERAL && piece.size > sizeof emitter->buffer) {
        KB_TRY(flush(emitter));
        if (piece.kind == RANGE)
            piece = piece_of(copy_in_kernel(range_of(&piece), emitter->fd));
        else
            piece.size = skip_zeros(piece.size, emitter->fd);
    }
    return stream_piece(&piece, (struct kb_sink){emit, emitter});
}

kbundle_error *kb_plan_write(const struct kb_plan *plan, int fd, const char *name)
{
    struct emitter emitter;
    emitter.fd = fd;
    emitter.name = name;
    emitter.pending = 0;
    KB_TRY(emit_piece(&emitter, all_of(plan)));
    return flush(&emitter);
}

kbundle_error *kb_range_write(struct kb_range range, int fd, const char *name)
{
    struct kb_piece piece = piece_of(range);
    return kb_plan_write(&(struct kb_plan){.pieces = {&piece, 1, 1}}, fd, name);
}
