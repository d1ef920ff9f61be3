#include "base/error.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/text.h"

/* An error never changes, and its strings are in the same allocation. */
struct kbundle_error {
    enum kbundle_code code;
    uint64_t offset;
    const char *file, *location, *cause, *message;
};

kbundle_error *kb_out_of_memory(void)
{
    static kbundle_error error = {
        .code = KBUNDLE_ERROR_MEMORY,
        .offset = KBUNDLE_NO_OFFSET,
        .cause = "out of memory",
        .message = "out of memory",
    };
    return &error;
}

static void append_message(struct kb_buffer *buffer, const kbundle_error *parts)
{
    const char *prefixes[] = {parts->file, parts->location};
    for (size_t i = 0; i < KB_COUNT(prefixes); i++) {
        if (prefixes[i]) {
            kb_append_printable(buffer, prefixes[i]);
            kb_append_text(buffer, ": ");
        }
    }
    if (parts->offset != KBUNDLE_NO_OFFSET)
        kb_append_format(buffer, "offset 0x%" PRIx64 ": ", parts->offset);
    kb_append_printable(buffer, parts->cause);
    kb_append_zeros(buffer, 1);
}

kbundle_error *kb_error_copy(const kbundle_error *error)
{
    struct kb_buffer block = {0};
    kb_append(&block, error, sizeof *error);
    size_t message = block.size;
    append_message(&block, error);
    size_t cause = block.size;
    kb_append_string(&block, error->cause);
    size_t file = block.size;
    kb_append_string(&block, error->file ? error->file : "");
    size_t location = block.size;
    kb_append_string(&block, error->location ? error->location : "");
    if (block.failed) {
        kb_buffer_free(&block);
        return kb_out_of_memory();
    }
    kbundle_error *copy = (void *)block.data;
    copy->message = block.data + message;
    copy->cause = block.data + cause;
    copy->file = error->file ? block.data + file : NULL;
    copy->location = error->location ? block.data + location : NULL;
    return copy;
}

kbundle_error *kb_verror(enum kbundle_code code, const char *format, va_list arguments)
{
    KB_BUFFER(cause);
    kb_append_vformat(&cause, format, arguments);
    if (cause.failed)
        return kb_out_of_memory();
    return kb_error_copy(&(kbundle_error){
        .code = code, .offset = KBUNDLE_NO_OFFSET, .cause = kb_buffer_text(&cause)});
}

kbundle_error *kb_error(enum kbundle_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kbundle_error *error = kb_verror(code, format, arguments);
    va_end(arguments);
    return error;
}

kbundle_error *kb_system_error(const char *file, const char *action, int number)
{
    enum kbundle_code code = number == ENOMEM ? KBUNDLE_ERROR_MEMORY : KBUNDLE_ERROR_IO;
    return kb_error_in(kb_error(code, "cannot %s: %s", action, strerror(number)), file, NULL);
}

static kbundle_error *replace(kbundle_error *old, const kbundle_error *parts)
{
    kbundle_error *error = kb_error_copy(parts);
    kbundle_error_free(old);
    return error;
}

kbundle_error *kb_error_in(kbundle_error *error, const char *file, const char *location)
{
    if (!error)
        return NULL;
    kbundle_error parts = *error;
    /* If the error is about another file, this location does not apply to it. */
    bool same_file = !parts.file || !file || kb_equal(parts.file, file);
    if (!parts.file)
        parts.file = file;
    if (!parts.location && same_file && location && *location)
        parts.location = location;
    return replace(error, &parts);
}

kbundle_error *kb_error_at(kbundle_error *error, uint64_t offset)
{
    if (!error || error->offset != KBUNDLE_NO_OFFSET)
        return error;
    kbundle_error parts = *error;
    parts.offset = offset;
    return replace(error, &parts);
}

kbundle_error *kb_error_while(kbundle_error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    KB_BUFFER(cause);
    va_list arguments;
    va_start(arguments, format);
    kb_append_vformat(&cause, format, arguments);
    va_end(arguments);
    kb_append_format(&cause, ": %s", error->cause);
    if (cause.failed)
        return replace(error, kb_out_of_memory());
    kbundle_error parts = *error;
    parts.cause = kb_buffer_text(&cause);
    return replace(error, &parts);
}

bool kb_error_is_in_input(const kbundle_error *error)
{
    return error && error->code != KBUNDLE_ERROR_MEMORY && error->code != KBUNDLE_ERROR_IO;
}

kbundle_error *kb_forgive_input(kbundle_error *error, bool *was_bad)
{
    if (!kb_error_is_in_input(error))
        return error;
    kbundle_error_free(error);
    if (was_bad)
        *was_bad = true;
    return NULL;
}

kbundle_error *kb_forgive_damage(kbundle_error *error)
{
    return error && error->code == KBUNDLE_ERROR_LIMIT ? error : kb_forgive_input(error, NULL);
}

kbundle_error *kb_copy_options(void *ours, size_t our_size, const void *theirs)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return NULL;
    size_t their_size;
    memcpy(&their_size, theirs, sizeof their_size);
    if (their_size < sizeof their_size)
        return kb_error(KBUNDLE_ERROR_INVALID, "the size member of an options struct is not set");
    for (size_t i = our_size; i < their_size; i++) {
        if (((const char *)theirs)[i] != 0)
            return kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                            "an option is set that libkbundle " KBUNDLE_VERSION " does not have");
    }
    memcpy(ours, theirs, kb_min(our_size, their_size));
    return NULL;
}

kbundle_error *kb_check_flags(uint64_t flags, uint64_t highest)
{
    if (flags < 2 * highest)
        return NULL;
    return kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                    "a flag is set that libkbundle " KBUNDLE_VERSION " does not have");
}

kbundle_error *kbundle_error_new(enum kbundle_code code, const char *cause)
{
    return kb_error(code, "%s", cause);
}

enum kbundle_code kbundle_error_code(const kbundle_error *error)
{
    return error->code;
}

const char *kbundle_error_message(const kbundle_error *error)
{
    return error->message;
}

const char *kbundle_error_file(const kbundle_error *error)
{
    return error->file;
}

const char *kbundle_error_location(const kbundle_error *error)
{
    return error->location;
}

const char *kbundle_error_cause(const kbundle_error *error)
{
    return error->cause;
}

uint64_t kbundle_error_offset(const kbundle_error *error)
{
    return error->offset;
}

void kbundle_error_free(kbundle_error *error)
{
    if (error != kb_out_of_memory())
        free(error);
}

void kb_vwarn(void (*warn)(void *context, const char *message), void *context, const char *file,
              const char *format, va_list arguments)
{
    if (!warn)
        return;
    kbundle_error *warning =
        kb_error_in(kb_verror(KBUNDLE_ERROR_INVALID, format, arguments), file, NULL);
    warn(context, kbundle_error_message(warning));
    kbundle_error_free(warning);
}
