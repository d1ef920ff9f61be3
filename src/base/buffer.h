/* A growing run of bytes. Failure is sticky: append everything, then test `failed` once. */
#ifndef KB_BASE_BUFFER_H
#define KB_BASE_BUFFER_H

#include <stdarg.h>

#include "base/common.h"

struct kb_buffer {
    char *data; /* NULL, or followed by a NUL that `size` does not count */
    size_t size, capacity;
    bool failed;
};

/* Declares a buffer that is freed when its scope ends. */
#define KB_BUFFER(name) KB_CLEANUP(kb_buffer_free) struct kb_buffer name = {0}

void kb_buffer_free(struct kb_buffer *buffer);
void kb_buffer_clear(struct kb_buffer *buffer);
/* Gives the contents as a string, which is "" for an empty buffer. */
__attribute__((returns_nonnull)) const char *kb_buffer_text(const struct kb_buffer *buffer);
/* Makes room for `size` more bytes and a NUL. Gives false on failure. */
bool kb_buffer_grow(struct kb_buffer *buffer, size_t size);

/* Adds `size` bytes for the caller to fill. Gives their start, or NULL on failure. */
static inline char *kb_buffer_extend(struct kb_buffer *buffer, size_t size)
{
    if (buffer->failed ||
        (size >= buffer->capacity - buffer->size && !kb_buffer_grow(buffer, size)))
        return NULL;
    char *start = buffer->data + buffer->size;
    buffer->size += size;
    start[size] = '\0';
    return start;
}

static inline void kb_append(struct kb_buffer *buffer, const void *data, size_t size)
{
    char *start = kb_buffer_extend(buffer, size);
    if (start && size)
        memcpy(start, data, size);
}

/* This leaves out the text's NUL. kb_append_string() includes it. */
static inline void kb_append_text(struct kb_buffer *buffer, const char *text)
{
    kb_append(buffer, text, strlen(text));
}

static inline void kb_append_repeated(struct kb_buffer *buffer, char byte, size_t count)
{
    char *start = kb_buffer_extend(buffer, count);
    if (start)
        memset(start, byte, count);
}

void kb_append_zeros(struct kb_buffer *buffer, size_t count);
void kb_append_padding(struct kb_buffer *buffer, size_t alignment);
void kb_append_le(struct kb_buffer *buffer, size_t size, uint64_t value);
void kb_append_string(struct kb_buffer *buffer, const char *text); /* with its NUL */
KB_PRINTF(2, 3) void kb_append_format(struct kb_buffer *buffer, const char *format, ...);
KB_PRINTF(2, 0)
void kb_append_vformat(struct kb_buffer *buffer, const char *format, va_list arguments);
/* Adds `text` to a list that is separated by commas. */
void kb_append_item(struct kb_buffer *list, const char *text);
/* Overwrites a number that was appended before its value was known. */
void kb_patch_le(struct kb_buffer *buffer, size_t offset, size_t size, uint64_t value);

#endif
