/* Only code objects are stripped. Whoever asked for it is told what debug information stays. */
#include "base/parallel.h"
#include "bytes/decode.h"
#include "payload/payload.h"
#include "prune/prune.h"

struct left_image {
    const kbundle_image *image;
    enum kbundle_format format;
    bool has_debug_info;
};

static kbundle_error *examine(void *context, size_t index)
{
    struct left_image *left = (struct left_image *)context + index;
    KB_PAYLOAD(payload);
    /* A payload that cannot be read is reported when the output is checked. */
    KB_TRY(kb_forgive_input(kbundle_image_inspect(left->image, 0, &payload), NULL));
    if (payload) {
        left->format = payload->format;
        left->has_debug_info = kb_get_unsigned(payload->details, "debug_info");
    }
    return NULL;
}

static void warn(const struct kb_rewriter *rewriter, const struct left_image *left, size_t count)
{
    KB_BUFFER(formats);
    unsigned seen = 0;
    size_t with_debug_info = 0;
    bool has_bitcode = false;
    for (size_t i = 0; i < count; i++) {
        bool is_bitcode = left[i].format == KBUNDLE_FORMAT_BITCODE && !left[i].image->is_embedded;
        has_bitcode |= is_bitcode;
        if (is_bitcode || !left[i].has_debug_info)
            continue;
        with_debug_info++;
        if (!(seen & 1U << left[i].format))
            kb_append_item(&formats, kbundle_format_name(left[i].format));
        seen |= 1U << left[i].format;
    }
    if (has_bitcode)
        kb_rewriter_warn(rewriter, "bitcode is not stripped; strip what is linked from it");
    if (with_debug_info)
        kb_rewriter_warn(rewriter,
                         "debug information stays in %zu image%s (%s), since only AMDGPU code "
                         "objects in containers are stripped; compile without -g, -G and -lineinfo",
                         with_debug_info, kb_plural(with_debug_info), kb_buffer_text(&formats));
}

kbundle_error *kb_warn_of_debug_left(const struct kb_rewriter *rewriter, const kbundle_file *whole)
{
    KB_ARENA(scratch);
    KB_VECTOR(struct left_image) left = {0};
    for (size_t i = 0; i < rewriter->file->images.count; i++) {
        const kbundle_image *image = rewriter->file->images.items[i];
        if (rewriter->edits[i].action == KB_EDIT_KEEP && image->format != KBUNDLE_FORMAT_AMDGPU &&
            !image->is_for_host)
            KB_PUSH(&scratch, &left, (struct left_image){.image = image});
    }
    for (size_t i = 0; whole != rewriter->file && i < whole->images.count; i++) {
        if (whole->images.items[i]->is_embedded)
            KB_PUSH(&scratch, &left, (struct left_image){.image = whole->images.items[i]});
    }
    KB_TRY(kb_arena_check(&scratch));
    KB_TRY(kb_parallel_for(left.count, kb_decoding_threads(&rewriter->file->pool), examine,
                           left.items));
    warn(rewriter, left.items, left.count);
    return NULL;
}
