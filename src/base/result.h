/* What size, diff and prune give their caller: a tree of values that owns its memory. */
#ifndef KB_BASE_RESULT_H
#define KB_BASE_RESULT_H

#include "base/value.h"

struct kbundle_result {
    struct kb_arena arena;
    kbundle_value *root; /* a map */
};

KB_MUST_CHECK kbundle_error *kb_result_new(kbundle_result **result);
/* Gives `error`, or else the arena's. If there is either, it frees the result and sets it to
 * NULL. */
KB_MUST_CHECK kbundle_error *kb_result_finish(kbundle_result **result, kbundle_error *error);

#endif
