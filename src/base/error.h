/*
 * Errors are values, so the library never has to print or exit. One is made where its cause is
 * known. The callers that it passes through add the file, the location and the offset.
 */
#ifndef KB_BASE_ERROR_H
#define KB_BASE_ERROR_H

#include <stdarg.h>

#include "base/common.h"

/* Returns from the calling function if `call` gives an error. */
#define KB_TRY(call)                    \
    do {                                \
        kbundle_error *tried_ = (call); \
        if (tried_)                     \
            return tried_;              \
    } while (0)

#define KB_NEW_ERROR KB_MUST_CHECK __attribute__((returns_nonnull))

/* Needs no memory itself, and stands in for any error that could not be allocated. */
KB_NEW_ERROR kbundle_error *kb_out_of_memory(void);
KB_NEW_ERROR KB_PRINTF(2, 3) kbundle_error *kb_error(enum kbundle_code code, const char *format,
                                                     ...);
KB_NEW_ERROR KB_PRINTF(2, 0) kbundle_error *kb_verror(enum kbundle_code code, const char *format,
                                                      va_list arguments);
/* The message is "FILE: cannot ACTION: " and the text of the errno value `number`. */
KB_NEW_ERROR kbundle_error *kb_system_error(const char *file, const char *action, int number);
KB_NEW_ERROR kbundle_error *kb_error_copy(const kbundle_error *error);

/* These free `error` and give a new one, and pass NULL through. The innermost caller knows best, so
 * a file, location or offset that is already set stays. */
KB_MUST_CHECK kbundle_error *kb_error_in(kbundle_error *error, const char *file,
                                         const char *location);
KB_MUST_CHECK kbundle_error *kb_error_at(kbundle_error *error, uint64_t offset);
/* Puts "CONTEXT: " before the cause. */
KB_MUST_CHECK KB_PRINTF(2, 3) kbundle_error *kb_error_while(kbundle_error *error,
                                                            const char *format, ...);

/* Formats a warning about `file` and hands it to `warn`. Either of the two may be NULL. */
KB_PRINTF(4, 0)
void kb_vwarn(void (*warn)(void *context, const char *message), void *context, const char *file,
              const char *format, va_list arguments);

/* With KB_CLEANUP, this frees an error. */
KB_DEFINE_RELEASE(kb_error_release, kbundle_error, kbundle_error_free)

/* Whether the input is to blame, rather than the machine. */
bool kb_error_is_in_input(const kbundle_error *error);

/* For callers that can go on without a damaged part. If the input is to blame, this frees the
 * error, sets `*was_bad` unless that is NULL, and gives NULL. Any other error passes through. */
KB_MUST_CHECK kbundle_error *kb_forgive_input(kbundle_error *error, bool *was_bad);
/* Does the same, but gives back an error about a limit: what lies beyond that may be sound. */
KB_MUST_CHECK kbundle_error *kb_forgive_damage(kbundle_error *error);

/* Copies a caller's options struct, or zeros for NULL. Its first member is its size, since the
 * caller may have been built with an older or newer kbundle.h. Members that we lack must be 0. */
KB_MUST_CHECK kbundle_error *kb_copy_options(void *ours, size_t our_size, const void *theirs);
/* Refuses flags beyond `highest`, which a later release may have given a meaning. */
KB_MUST_CHECK kbundle_error *kb_check_flags(uint64_t flags, uint64_t highest);

/* The message for a file without images, which must not hide that a part was left unread. */
#define KB_NO_DEVICE_CODE(is_searched) \
    ((is_searched) ? "no device code"  \
                   : "no section for device code has any, and embedded code was not searched for")

#endif
