#include "format/signature.h"

#include "base/sorted.h"

void kb_signature_add(struct kb_signature *signature, const struct kb_symbols *symbols)
{
    for (size_t i = 0; i < symbols->list.count; i++) {
        const struct kbundle_symbol *symbol = &symbols->list.items[i];
        if (symbol->flags & KB_SYMBOL_KERNEL)
            KB_PUSH(&signature->scratch, &signature->kernels, symbol->name);
        else if ((symbol->flags & KBUNDLE_SYMBOL_DEFINED) && !kb_after(symbol->name, "__"))
            KB_PUSH(&signature->scratch, &signature->exports, symbol->name);
    }
}

const struct kb_digest *kb_signature_end(struct kb_arena *arena, struct kb_signature *signature,
                                         const char *stops)
{
    const kb_names lists[] = {signature->image_names, signature->kernels, signature->exports};
    size_t chosen = lists[0].count ? 0 : lists[1].count ? 1 : 2;
    kb_names names = lists[chosen];
    kb_sort_names(names.items, names.count);
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, &chosen, sizeof chosen);
    for (size_t i = 0; i < names.count; i++) {
        if (i && kb_equal(names.items[i], names.items[i - 1]))
            continue;
        kb_hash_update(&hash, names.items[i], strcspn(names.items[i], stops));
        kb_hash_update(&hash, "", 1);
    }
    struct kb_digest digest = kb_hash_end(&hash);
    kb_arena_inherit_failure(arena, &signature->scratch);
    kb_arena_free(&signature->scratch);
    return names.count ? (void *)kb_copy(arena, &digest, sizeof digest) : NULL;
}
