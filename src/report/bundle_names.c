#include "report/bundle_names.h"

#include "base/kernel_name.h"
#include "payload/payload.h"

/* The code for a GPU that a source does not support is a stub, so the largest image tells most.
 * Machine code is quicker to read than PTX. */
static bool tells_more(const kbundle_image *a, const kbundle_image *b)
{
    bool a_is_text = a->format == KBUNDLE_FORMAT_PTX, b_is_text = b->format == KBUNDLE_FORMAT_PTX;
    return a_is_text != b_is_text ? b_is_text : a->payload.bytes.size > b->payload.bytes.size;
}

static void read_names(const kbundle_payload *payload, struct kb_arena *arena,
                       struct kb_bundle_names *names)
{
    if (!names->source)
        names->source = kb_copy_string(arena, kb_get_string(payload->details, "source_file"));
    const kbundle_value *largest = NULL;
    KB_EACH_CHILD (kernel, payload->kernels) {
        if (!largest ||
            kb_get_unsigned(kernel, "code_size") > kb_get_unsigned(largest, "code_size"))
            largest = kernel;
        if (!names->source)
            names->source = kb_kernel_source(arena, kb_get_string(kernel, "name"));
    }
    names->largest_kernel = kb_copy_string(arena, kb_get_string(largest, "name"));
    const unsigned exported = KBUNDLE_SYMBOL_DEFINED | KBUNDLE_SYMBOL_FUNCTION;
    for (size_t i = 0; !largest && !names->function && i < payload->symbols.count; i++) {
        const struct kbundle_symbol *symbol = &payload->symbols.items[i];
        if ((symbol->flags & (exported | KBUNDLE_SYMBOL_WEAK)) == exported)
            names->function = kb_copy_string(arena, symbol->name);
    }
}

kbundle_error *kb_name_bundle(struct kb_images bundle, struct kb_arena *arena,
                              struct kb_bundle_names *names)
{
    *names = (struct kb_bundle_names){0};
    const kbundle_image *chosen = bundle.items[0];
    for (size_t i = 0; i < bundle.count; i++) {
        const kbundle_image *image = bundle.items[i];
        chosen = tells_more(image, chosen) ? image : chosen;
        if (!names->source)
            names->source = image->source ? image->source : image->name;
    }
    KB_PAYLOAD(payload);
    KB_TRY(kb_forgive_input(kbundle_image_inspect(chosen, 0, &payload), NULL));
    if (payload)
        read_names(payload, arena, names);
    return kb_arena_check(arena);
}
