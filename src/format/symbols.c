/* What a link, and a writer that goes by symbols, still need of a payload once it is freed. */
#include "base/text.h"
#include "bytes/llvm_tools.h"
#include "format/writer.h"

/* A driver may supply the functions of DPC++'s device libraries, but only in place of an input. */
static bool is_from_sycl_library(const char *name)
{
    return kb_after(name, "__devicelib_") || kb_after(name, "__imf_") || kb_after(name, "__itt_");
}

static void add_symbol(struct kb_arena *arena, struct kb_symbols *symbols, struct kb_map *known,
                       struct kb_arena *scratch, struct kbundle_symbol symbol)
{
    if (!kb_set_add(scratch, known, symbol.name) ||
        ((symbol.flags & KBUNDLE_SYMBOL_BUILTIN) && !is_from_sycl_library(symbol.name)))
        return;
    symbol.name = kb_copy_string(arena, symbol.name);
    KB_PUSH(scratch, &symbols->list, symbol);
}

struct kb_symbols kb_keep_symbols(struct kb_arena *arena, const kbundle_image *image,
                                  const kbundle_payload *payload)
{
    const unsigned function = KBUNDLE_SYMBOL_DEFINED | KBUNDLE_SYMBOL_FUNCTION;
    struct kb_symbols all = {
        .has_spec_ids = kbundle_value_count(kbundle_value_get(payload->details, "spec_constants")),
        .llvm_version = kb_llvm_version_in(kb_get_string(payload->details, "producer")),
    };
    KB_ARENA(scratch);
    struct kb_map known = {0};
    KB_EACH_CHILD (kernel, payload->kernels) {
        const char *name = kb_get_string(kernel, "name");
        unsigned weak = kb_set_has(&payload->weak_kernels, name) ? KBUNDLE_SYMBOL_WEAK : 0;
        if (!kb_is_compilers_kernel(kernel))
            add_symbol(arena, &all, &known, &scratch,
                       (struct kbundle_symbol){name, function | weak | KB_SYMBOL_KERNEL});
    }
    /* Machine code for a CPU gets its imports from the system's libraries. */
    bool has_imports = !payload->is_host_code || payload->format != KBUNDLE_FORMAT_NATIVE;
    for (size_t i = 0; i < payload->symbols.count; i++) {
        if (has_imports || (payload->symbols.items[i].flags & KBUNDLE_SYMBOL_DEFINED))
            add_symbol(arena, &all, &known, &scratch, payload->symbols.items[i]);
    }
    KB_EACH_PROPERTY (symbol, &image->properties, KB_SYCL_EXPORTS)
        add_symbol(arena, &all, &known, &scratch, (struct kbundle_symbol){symbol->name, function});
    KB_EACH_PROPERTY (symbol, &image->properties, KB_SYCL_IMPORTS)
        add_symbol(arena, &all, &known, &scratch, (struct kbundle_symbol){symbol->name, 0});
    /* The list has grown in the scratch arena, so that what it has outgrown is not kept. */
    size_t size = all.list.count * sizeof *all.list.items;
    void *kept = kb_alloc(arena, size, 1);
    if (kept && size)
        memcpy(kept, all.list.items, size);
    all.list.items = kept;
    all.list.capacity = all.list.count = kept ? all.list.count : 0;
    kb_arena_inherit_failure(arena, &scratch);
    return all;
}
