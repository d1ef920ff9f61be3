#include "bytes/cursor.h"

void kb_cursor_init(struct kb_cursor *cursor, struct kb_range range)
{
    memset(cursor, 0, offsetof(struct kb_cursor, buffer));
    cursor->range = range;
    cursor->limit = range.size;
    cursor->window = cursor->buffer;
    if (range.size && range.source->store.data) {
        cursor->window = (const uint8_t *)range.source->store.data + range.offset;
        cursor->window_size = range.size;
    }
}

void kb_cursor_inherit(struct kb_cursor *cursor, const struct kb_cursor *other)
{
    if (!other || other->range.source != cursor->range.source || cursor->window_size)
        return;
    uint64_t in_window = cursor->range.offset - other->range.offset - other->window_start;
    if (in_window >= other->window_size)
        return;
    uint64_t shared = kb_min(other->window_size - in_window, cursor->range.size);
    cursor->window_size = kb_min(shared, KB_MAX_PEEK);
    memcpy(cursor->buffer, other->window + in_window, cursor->window_size);
}

static void fail(struct kb_cursor *cursor, int io_failure)
{
    if (!cursor->failed) {
        cursor->failed = true;
        cursor->io_failure = io_failure;
        cursor->failed_at = cursor->position;
    }
    cursor->limit = cursor->position;
}

kbundle_error *kb_cursor_check(const struct kb_cursor *cursor, const char *what)
{
    if (!cursor->failed)
        return NULL;
    if (cursor->io_failure)
        return kb_system_error(cursor->range.source->name, "read", cursor->io_failure);
    return kb_damaged(cursor->range, cursor->failed_at, "truncated or damaged: %s is cut short",
                      what);
}

void kb_seek(struct kb_cursor *cursor, uint64_t position)
{
    if (cursor->failed || position > cursor->limit)
        fail(cursor, 0);
    else
        cursor->position = position;
}

/* Fails the cursor unless `size` more bytes are left. */
static bool require(struct kb_cursor *cursor, uint64_t size)
{
    if (size > kb_left(cursor))
        fail(cursor, 0);
    return !cursor->failed;
}

void kb_skip(struct kb_cursor *cursor, uint64_t size)
{
    if (require(cursor, size))
        cursor->position += size;
}

uint64_t kb_enter(struct kb_cursor *cursor, uint64_t size)
{
    uint64_t outer_limit = cursor->limit;
    if (require(cursor, size))
        cursor->limit = cursor->position + size;
    return outer_limit;
}

void kb_leave(struct kb_cursor *cursor, uint64_t outer_limit)
{
    if (!cursor->failed) {
        cursor->position = cursor->limit;
        cursor->limit = outer_limit;
    }
}

static bool read_from_source(struct kb_cursor *cursor, void *out, size_t size)
{
    int failure = kb_store_read(&cursor->range.source->store,
                                cursor->range.offset + cursor->position, out, size);
    if (failure)
        fail(cursor, failure);
    return !failure;
}

/* The window is small after a jump, which often wants just one header. It doubles with each refill
 * while the parser reads straight on. */
size_t kb_peek(struct kb_cursor *cursor, size_t needed, const uint8_t **bytes)
{
    uint64_t in_window = cursor->position - cursor->window_start;
    *bytes = cursor->buffer;
    if (needed > kb_left(cursor))
        return 0;
    if (!kb_fits(in_window, needed, cursor->window_size)) {
        bool reading_on = in_window <= 2 * cursor->window_size;
        uint64_t size =
            kb_max(reading_on ? 2 * cursor->window_size : 0, kb_max(needed, KB_MAX_PEEK));
        size = kb_min(kb_min(size, sizeof cursor->buffer), cursor->range.size - cursor->position);
        cursor->window_size = 0;
        if (!read_from_source(cursor, cursor->buffer, size))
            return 0;
        cursor->window_start = cursor->position;
        cursor->window_size = size;
        in_window = 0;
    }
    *bytes = cursor->window + in_window;
    return kb_min(cursor->window_size - in_window, kb_left(cursor));
}

void kb_peek_head(struct kb_cursor *cursor, struct kb_head *head)
{
    const uint8_t *bytes;
    size_t size = kb_min(kb_left(cursor), sizeof head->bytes - 1);
    *head = (struct kb_head){.size = kb_peek(cursor, size, &bytes) ? size : 0};
    memcpy(head->bytes, bytes, head->size);
}

void kb_read(struct kb_cursor *cursor, void *out, size_t size)
{
    const uint8_t *bytes;
    if (size == 0)
        return;
    if (require(cursor, size) && size > sizeof cursor->buffer)
        read_from_source(cursor, out, size);
    else if (kb_peek(cursor, size, &bytes))
        memcpy(out, bytes, size);
    if (cursor->failed)
        memset(out, 0, size);
    else
        cursor->position += size;
}

uint64_t kb_be(struct kb_cursor *cursor, size_t size)
{
    return size ? __builtin_bswap64(kb_le(cursor, size)) >> (64 - 8 * size) : 0;
}

const char *kb_read_text(struct kb_cursor *cursor, struct kb_arena *arena, uint64_t size)
{
    char *text = require(cursor, size) ? kb_alloc(arena, size + 1, 1) : NULL;
    if (!text) {
        kb_skip(cursor, size);
        return "";
    }
    kb_read(cursor, text, size);
    return text;
}

const char *kb_read_string(struct kb_cursor *cursor, struct kb_arena *arena)
{
    uint64_t start = cursor->position;
    bool ends = kb_find(cursor, "", 1);
    uint64_t size = cursor->position - start;
    kb_seek(cursor, start);
    if (!ends)
        fail(cursor, 0);
    const char *text = kb_read_text(cursor, arena, size);
    kb_skip(cursor, 1);
    return text;
}

void kb_skip_zeros(struct kb_cursor *cursor)
{
    const uint8_t *bytes;
    for (size_t size; (size = kb_peek(cursor, 1, &bytes)) != 0;) {
        size_t zeros = 0;
        while (zeros + 8 <= size && kb_load_le(bytes + zeros, 8) == 0)
            zeros += 8;
        while (zeros < size && bytes[zeros] == 0)
            zeros++;
        cursor->position += zeros;
        if (zeros < size)
            return;
    }
}

bool kb_find(struct kb_cursor *cursor, const void *pattern, size_t size)
{
    const uint8_t *bytes;
    for (size_t visible; (visible = kb_peek(cursor, size, &bytes)) != 0;) {
        const uint8_t *found = memmem(bytes, visible, pattern, size);
        cursor->position += found ? (size_t)(found - bytes) : visible - size + 1;
        if (found)
            return true;
    }
    cursor->position = cursor->limit;
    return false;
}
