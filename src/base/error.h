/* Errors are values: made where the cause is known, and given their place on the way up. */
#ifndef KB_BASE_ERROR_H
#define KB_BASE_ERROR_H

#include <stdarg.h>

#include "base/common.h"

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
/* "FILE: cannot ACTION: strerror(number)" */
KB_NEW_ERROR kbundle_error *kb_system_error(const char *file, const char *action, int number);
KB_NEW_ERROR kbundle_error *kb_error_copy(const kbundle_error *error);

/* These take over `error` and return it, and pass NULL through. The innermost place is the most
 * exact, so a file, location or offset that is already set stays. */
KB_MUST_CHECK kbundle_error *kb_error_in(kbundle_error *error, const char *file,
                                         const char *location);
KB_MUST_CHECK kbundle_error *kb_error_at(kbundle_error *error, uint64_t offset);
/* Puts "CONTEXT: " before the cause. */
KB_MUST_CHECK KB_PRINTF(2, 3) kbundle_error *kb_error_while(kbundle_error *error,
                                                            const char *format, ...);

/* Hands a caller's `warn`, which may be NULL, one line about `file`, which may be NULL too. */
KB_PRINTF(4, 0)
void kb_vwarn(void (*warn)(void *context, const char *message), void *context, const char *file,
              const char *format, va_list arguments);

/* For KB_CLEANUP. */
static inline void kb_error_release(kbundle_error **error)
{
    kbundle_error_free(*error);
}

/* Whether the input is to blame, rather than the machine. */
bool kb_error_is_in_input(const kbundle_error *error);

/* Frees an error of the input, sets `*was_bad` if that is not NULL, and gives NULL. Any other
 * error passes through. */
KB_MUST_CHECK kbundle_error *kb_forgive_input(kbundle_error *error, bool *was_bad);

/* Copies a caller's options struct, which may be older or newer than `ours`, or NULL. */
KB_MUST_CHECK kbundle_error *kb_copy_options(void *ours, size_t our_size, const void *theirs);
/* Refuses flags beyond `highest`, which a later release may have given a meaning. */
KB_MUST_CHECK kbundle_error *kb_check_flags(uint64_t flags, uint64_t highest);

#endif
