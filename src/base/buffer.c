#include "base/buffer.h"

#include <stdio.h>

void kb_buffer_free(struct kb_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct kb_buffer){0};
}

void kb_buffer_clear(struct kb_buffer *buffer)
{
    buffer->size = 0;
    if (buffer->data)
        buffer->data[0] = '\0';
}

const char *kb_buffer_text(const struct kb_buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

bool kb_buffer_grow(struct kb_buffer *buffer, size_t size)
{
    size_t capacity = kb_max(buffer->size + size + 1, kb_max(2 * buffer->capacity, 128));
    char *data = size < SIZE_MAX / 2 - buffer->size ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void kb_append_zeros(struct kb_buffer *buffer, size_t count)
{
    kb_append_repeated(buffer, 0, count);
}

void kb_append_padding(struct kb_buffer *buffer, size_t alignment)
{
    kb_append_zeros(buffer, kb_align(buffer->size, alignment) - buffer->size);
}

void kb_append_le(struct kb_buffer *buffer, size_t size, uint64_t value)
{
    char *start = kb_buffer_extend(buffer, size);
    if (start)
        kb_store_le(start, size, value);
}

void kb_append_string(struct kb_buffer *buffer, const char *text)
{
    kb_append(buffer, text, strlen(text) + 1);
}

void kb_append_vformat(struct kb_buffer *buffer, const char *format, va_list arguments)
{
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof small, format, again);
    va_end(again);
    char *start = kb_buffer_extend(buffer, length < 0 ? SIZE_MAX : (size_t)length);
    if (start && (size_t)length < sizeof small)
        memcpy(start, small, (size_t)length);
    else if (start)
        vsnprintf(start, (size_t)length + 1, format, arguments);
}

void kb_append_format(struct kb_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kb_append_vformat(buffer, format, arguments);
    va_end(arguments);
}

void kb_append_item(struct kb_buffer *list, const char *text)
{
    if (list->size)
        kb_append_text(list, ", ");
    kb_append_text(list, text);
}

void kb_patch_le(struct kb_buffer *buffer, size_t offset, size_t size, uint64_t value)
{
    if (kb_fits(offset, size, buffer->size))
        kb_store_le(buffer->data + offset, size, value);
}
