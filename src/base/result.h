/* A tree of values with the memory that it lives in. */
#ifndef KB_BASE_RESULT_H
#define KB_BASE_RESULT_H

#include "base/value.h"

struct kbundle_result {
    struct kb_arena arena;
    kbundle_value *root; /* a map */
};

KB_MUST_CHECK kbundle_error *kb_result_new(kbundle_result **result);
/* Gives `error`, or that of the arena. If there is one, frees the result. */
KB_MUST_CHECK kbundle_error *kb_result_finish(kbundle_result **result, kbundle_error *error);

#endif
