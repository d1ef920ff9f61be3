#include "base/result.h"

kbundle_error *kb_result_new(kbundle_result **result)
{
    *result = calloc(1, sizeof **result);
    if (!*result)
        return kb_out_of_memory();
    (*result)->root = kb_value_new(&(*result)->arena, KBUNDLE_VALUE_MAP);
    return kb_result_finish(result, NULL);
}

kbundle_error *kb_result_finish(kbundle_result **result, kbundle_error *error)
{
    if (!error)
        error = kb_arena_check(&(*result)->arena);
    if (error) {
        kbundle_result_free(*result);
        *result = NULL;
    }
    return error;
}

const kbundle_value *kbundle_result_value(const kbundle_result *result)
{
    return result->root;
}

void kbundle_result_free(kbundle_result *result)
{
    if (result)
        kb_arena_free(&result->arena);
    free(result);
}
