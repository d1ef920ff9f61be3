/*
 * The cursor through which all binary parsing goes: bounds-checked and alignment-free.
 *
 * It reads a range through a small window, so a parser's memory does not grow with its input.
 * Failure is sticky and keeps its offset: after it, reads give zeros and nothing is left. So a
 * parser reads a whole header and tests once. The range's source must be held.
 */
#ifndef KB_BYTES_CURSOR_H
#define KB_BYTES_CURSOR_H

#include "bytes/source.h"

#define KB_MAX_PEEK 1024

struct kb_cursor {
    struct kb_range range;
    uint64_t position;
    uint64_t limit; /* the end of the range, or of the record being read */
    bool failed;
    int io_failure; /* an errno, or 0 if the bytes ran out */
    uint64_t failed_at;
    const uint8_t *window; /* `buffer`, or the whole range if that is in memory */
    uint64_t window_start, window_size;
    uint8_t buffer[16 * KB_KIB];
};

void kb_cursor_init(struct kb_cursor *cursor, struct kb_range range);

/* Saves a new cursor its first system call if `other`, which may be NULL, has just read the bytes
 * at its start. */
void kb_cursor_inherit(struct kb_cursor *cursor, const struct kb_cursor *other);

/* NULL if all is well so far; else an error that says `what` is cut short. */
KB_MUST_CHECK kbundle_error *kb_cursor_check(const struct kb_cursor *cursor, const char *what);

static inline uint64_t kb_left(const struct kb_cursor *cursor)
{
    return cursor->limit - cursor->position;
}

void kb_seek(struct kb_cursor *cursor, uint64_t position);
void kb_skip(struct kb_cursor *cursor, uint64_t size);
/* Confines the cursor to the next `size` bytes. Gives what kb_leave() needs, which moves past
 * those bytes, however many were read. */
uint64_t kb_enter(struct kb_cursor *cursor, uint64_t size);
void kb_leave(struct kb_cursor *cursor, uint64_t outer_limit);

void kb_read(struct kb_cursor *cursor, void *out, size_t size);

/* Shows the bytes at the position without moving, and gives how many: at least `needed`, which is
 * at most KB_MAX_PEEK, or else 0. */
size_t kb_peek(struct kb_cursor *cursor, size_t needed, const uint8_t **bytes);

/* Copies the bytes at the position without moving. */
void kb_peek_head(struct kb_cursor *cursor, struct kb_head *head);

/* A little-endian number of at most 8 bytes. */
static inline uint64_t kb_le(struct kb_cursor *cursor, size_t size)
{
    uint64_t in_window = cursor->position - cursor->window_start;
    if (size <= kb_left(cursor) && kb_fits(in_window, size, cursor->window_size)) {
        cursor->position += size;
        return kb_load_le(cursor->window + in_window, size);
    }
    uint8_t bytes[8];
    kb_read(cursor, bytes, size);
    return kb_load_le(bytes, size);
}

static inline uint8_t kb_u8(struct kb_cursor *cursor)
{
    return (uint8_t)kb_le(cursor, 1);
}

static inline uint16_t kb_u16(struct kb_cursor *cursor)
{
    return (uint16_t)kb_le(cursor, 2);
}

static inline uint32_t kb_u32(struct kb_cursor *cursor)
{
    return (uint32_t)kb_le(cursor, 4);
}

static inline uint64_t kb_u64(struct kb_cursor *cursor)
{
    return kb_le(cursor, 8);
}

/* A big-endian number of at most 8 bytes. */
uint64_t kb_be(struct kb_cursor *cursor, size_t size);

/* These copy into an arena and add a NUL. They give "" if the cursor or the arena fails. */
const char *kb_read_text(struct kb_cursor *cursor, struct kb_arena *arena, uint64_t size);
const char *kb_read_string(struct kb_cursor *cursor, struct kb_arena *arena); /* up to a NUL */

/* Moves past zero bytes. */
void kb_skip_zeros(struct kb_cursor *cursor);
/* Moves to the next occurrence of a short `pattern`; without one, to the limit. */
bool kb_find(struct kb_cursor *cursor, const void *pattern, size_t size);

#endif
