#include "report/shares.h"

#include "base/kernel_name.h"

void kb_shares_free(struct kb_shares *shares)
{
    kb_arena_free(&shares->arena);
}

/* Kernels or sections may overlap, so a share never gets more than is left. Rounding the running
 * sum, and not each share, keeps the stored sizes exact in total. */
static void allot(struct kb_shares *shares, const kbundle_image *image, struct kb_share share)
{
    uint64_t size = image->payload.bytes.size, stored = image->stored_size;
    share.size = kb_min(share.size, size - shares->size);
    shares->size += share.size;
    if (shares->size < size)
        stored = stored == size ? shares->size
                                : (uint64_t)((double)shares->size / (double)size * (double)stored);
    share.stored_size = stored - shares->stored_size;
    shares->stored_size = stored;
    KB_PUSH(&shares->arena, &shares->list, share);
}

static kbundle_error *allot_kernels(struct kb_shares *shares, const kbundle_image *image,
                                    const kbundle_payload *payload,
                                    const struct kbundle_size_options *options)
{
    KB_EACH_CHILD (kernel, payload->kernels) {
        const char *name = kb_get_string(kernel, "name");
        bool matches;
        KB_TRY(kb_match_kernel(name, options->kernels, options->kernel_count, &matches));
        if (!matches)
            continue;
        struct kb_share share = {name, name, .size = kb_get_unsigned(kernel, "code_size")};
        if (options->grouping == KBUNDLE_BY_TEMPLATE)
            share.name = kb_kernel_template(&shares->arena, name);
        allot(shares, image, share);
    }
    return NULL;
}

kbundle_error *kb_share_out(const kbundle_image *image, const kbundle_payload *payload,
                            const struct kbundle_size_options *options, struct kb_shares *shares)
{
    static const char *const purposes[] = {
        [KB_CODE] = "code",       [KB_DEBUG] = "debug", [KB_METADATA] = "metadata",
        [KB_SYMBOLS] = "symbols", [KB_DATA] = "data",   [KB_PURPOSE_COUNT] = "other",
    };
    if (!payload) {
        allot(shares, image, (struct kb_share){"(unreadable)", .size = UINT64_MAX});
        return kb_arena_check(&shares->arena);
    }
    bool is_by_content = options->grouping == KBUNDLE_BY_CONTENT;
    if (!is_by_content)
        KB_TRY(allot_kernels(shares, image, payload, options));
    for (size_t i = 0; i < KB_COUNT(purposes); i++) {
        uint64_t size = i < KB_PURPOSE_COUNT ? payload->bytes_for[i] : UINT64_MAX;
        if (i == KB_CODE)
            size -= kb_min(size, shares->size);
        allot(shares, image,
              is_by_content
                  ? (struct kb_share){purposes[i], .size = size}
                  : (struct kb_share){"(everything else)", .part = purposes[i], .size = size});
    }
    return kb_arena_check(&shares->arena);
}
