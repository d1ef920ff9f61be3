/* Rewrites an offload binary. Its entries keep their kinds, flags and strings. */
#include "format/offload_binary/offload_binary.h"

/* LLVM has numbered the kinds in two ways, so code from another format needs the version. */
static struct kb_offload_entry entry_of(struct kb_rewriter *rewriter,
                                        const struct kb_edited_entry *edited, unsigned llvm_version)
{
    struct kb_offload_entry entry;
    if (edited->stored.details) {
        entry = *(const struct kb_offload_entry *)edited->stored.details;
    } else {
        struct kb_write write = kb_rewriter_write(rewriter);
        write.options.llvm_version = llvm_version;
        entry = kb_offload_entry_of(&write, &edited->input->image);
    }
    entry.content = edited->content;
    return entry;
}

/* A binary that loses all its entries is removed. One of version 1 has room for a single entry, so
 * new ones follow it in binaries of their own. */
kbundle_error *kb_rewrite_offload_binary(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    KB_EDITED_ENTRIES(entries);
    KB_TRY(kb_edit_entries(rewriter, container, &entries));
    if (!entries.has_changed)
        return NULL;
    const struct kb_offload_entry *first = entries.list.items[0].stored.details;
    unsigned llvm_version = first->offload_kind < KB_OFFLOAD_HIP ? 19 : 22;
    KB_VECTOR(struct kb_offload_entry) kept = {0};
    bool has_modules = false;
    for (size_t i = 0; i < entries.list.count; i++) {
        const struct kb_edited_entry *edited = &entries.list.items[i];
        struct kb_offload_entry entry = entry_of(rewriter, edited, llvm_version);
        has_modules |= entry.prefix.size != 0;
        if (has_modules && edited->addition)
            return kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                            "no images can be added to or from a SYCLBIN of version 2");
        if (edited->fate != KB_GONE)
            KB_PUSH(&entries.arena, &kept, entry);
    }
    struct kb_plan *plan = kb_start_anew(container, kept.count ? KB_CHANGED : KB_GONE);
    size_t each = first->version == 1 ? 1 : kept.count;
    for (size_t i = 0; i < kept.count; i += each)
        kb_emit_offload_binary(first->version, kept.items + i, each, plan);
    return kb_arena_check(&entries.arena);
}
