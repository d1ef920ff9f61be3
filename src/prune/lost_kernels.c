/* The images of a bundle may come from different sources, as in SYCL. Dropping one can then lose
 * kernels that no other image has, so prune warns of those by name. */
#include "payload/payload.h"
#include "prune/prune.h"

enum {
    MAX_LISTED = 8
};

struct names {
    struct kb_arena *arena;
    struct kb_map seen;
    kb_names list;   /* They are in the order in which they were first seen. */
    bool is_partial; /* Some image does not tell its names. */
};

static void add_name(struct names *names, const char *name)
{
    if (kb_set_has(&names->seen, name))
        return;
    const char *copy = kb_copy_string(names->arena, name);
    if (kb_set_add(names->arena, &names->seen, copy))
        KB_PUSH(names->arena, &names->list, copy);
}

static kbundle_error *add_kernels(struct names *names, const kbundle_image *image)
{
    KB_HOLD(held, image->payload.bytes);
    KB_PAYLOAD(payload);
    KB_TRY(kb_payload_read(image->payload.bytes, KB_INSPECT_NAMES_ONLY, &payload));
    names->is_partial |= !payload->names_are_known;
    KB_EACH_CHILD (kernel, payload->kernels) {
        if (!kb_is_compilers_kernel(kernel))
            add_name(names, kb_get_string(kernel, "name"));
    }
    return NULL;
}

static kbundle_error *add_images(struct names *names, const struct kb_rewriter *rewriter,
                                 struct kb_images bundle, bool kept)
{
    for (size_t i = 0; i < bundle.count; i++) {
        const kbundle_image *image = bundle.items[i];
        if (kb_is_kept(rewriter, image) != kept)
            continue;
        for (size_t j = 0; j < image->entries.count; j++)
            add_name(names, image->entries.items[j]);
        /* A damaged image may be dropped. If it is kept, the check of the output reports it. */
        if (!image->entries.count)
            KB_TRY(kb_forgive_input(add_kernels(names, image), &names->is_partial));
    }
    return kb_arena_check(names->arena);
}

static kbundle_error *check_bundle(const struct kb_rewriter *rewriter, struct kb_images bundle)
{
    KB_ARENA(scratch);
    struct names names = {.arena = &scratch};
    KB_TRY(add_images(&names, rewriter, bundle, true));
    if (names.is_partial)
        return NULL;
    size_t kept = names.list.count;
    KB_TRY(add_images(&names, rewriter, bundle, false));
    size_t lost = names.list.count - kept;
    KB_BUFFER(text);
    for (size_t i = 0; i < lost && i <= MAX_LISTED; i++)
        kb_append_item(&text, i < MAX_LISTED ? names.list.items[kept + i] : "...");
    if (text.failed)
        return kb_out_of_memory();
    if (lost)
        kb_rewriter_warn(rewriter, "bundle %zu: no kept image has %s", bundle.items[0]->bundle,
                         kb_buffer_text(&text));
    return NULL;
}

/* Most bundles are one source built for several targets, so their payloads need not be read. */
static bool may_span_sources(const kbundle_image *image)
{
    return image->has_entry_table || (image->container->traits & KB_SPANS_SOURCES);
}

kbundle_error *kb_warn_of_lost_kernels(const struct kb_rewriter *rewriter)
{
    struct kb_images rest = rewriter->file->root.images;
    while (rest.count) {
        struct kb_images bundle = kb_take_bundle(&rest);
        bool may_lose = false;
        for (size_t i = 0; i < bundle.count; i++)
            may_lose |= !kb_is_kept(rewriter, bundle.items[i]) && may_span_sources(bundle.items[i]);
        if (may_lose)
            KB_TRY(check_bundle(rewriter, bundle));
    }
    return NULL;
}
