/*
 * DPC++ passes facts about an image to the SYCL runtime as properties, mostly packed integers.
 * `show` uses this to say in words what the well-known ones mean.
 */
#include "cli/cli.h"

static uint64_t word_at(const struct kbundle_property *property, size_t index, size_t width)
{
    return kb_load_le(property->data + index * width, width);
}

/* Each scalar of a specialization constant has three 32-bit words: its ID, offset and size. */
static void describe_spec_constant(struct kb_buffer *words, const struct kbundle_property *property)
{
    for (size_t i = 0; property->size % 12 == 0 && i < property->size / 4; i += 3) {
        kb_append_text(words, i ? "; " : "");
        if (word_at(property, i, 4) == UINT32_MAX)
            kb_append_text(words, "padding");
        else
            kb_append_format(words, "SpecId %" PRIu64, word_at(property, i, 4));
        kb_append_format(words, ": %" PRIu64 " bytes at offset %" PRIu64,
                         word_at(property, i + 2, 4), word_at(property, i + 1, 4));
    }
}

/* There is a bit for each argument of a kernel, which is set if the optimizer removed it. */
static void describe_removed_arguments(struct kb_buffer *words,
                                       const struct kbundle_property *property)
{
    KB_BUFFER(removed);
    for (uint64_t i = 0; i < property->bits; i++) {
        if ((uint8_t)property->data[i / 8] >> i % 8 & 1)
            kb_append_format(&removed, "%s%" PRIu64, removed.size ? ", " : "", i);
    }
    kb_append_format(words, "%" PRIu64 " argument%s; removed: %s", property->bits,
                     kb_plural(property->bits), removed.size ? kb_buffer_text(&removed) : "none");
    words->failed |= removed.failed;
}

/* An aspect is a feature that the device must have. Each is a 32-bit value of sycl::aspect. */
static void describe_aspects(struct kb_buffer *words, const struct kbundle_property *property)
{
    static const char *const names[] = {
        [1] = "cpu",
        [2] = "gpu",
        [3] = "accelerator",
        [4] = "custom",
        [5] = "fp16",
        [6] = "fp64",
        [9] = "image",
        [10] = "online_compiler",
        [11] = "online_linker",
        [12] = "queue_profiling",
        [13] = "usm_device_allocations",
        [14] = "usm_host_allocations",
        [15] = "usm_shared_allocations",
        [17] = "usm_system_allocations",
        [28] = "atomic64",
    };
    if (property->size % 4)
        return;
    kb_append_text(words, property->size ? "needs " : "needs nothing special");
    for (size_t i = 0; i < property->size / 4; i++) {
        uint64_t aspect = word_at(property, i, 4);
        kb_append_text(words, i ? ", " : "");
        if (aspect < KB_COUNT(names) && names[aspect])
            kb_append_text(words, names[aspect]);
        else
            kb_append_format(words, "aspect %" PRIu64, aspect);
    }
}

static void describe_work_group_size(struct kb_buffer *words,
                                     const struct kbundle_property *property, size_t width)
{
    for (size_t i = 0; property->size % width == 0 && i < property->size / width; i++)
        kb_append_format(words, "%s%" PRIu64, i ? " x " : "work-group size ",
                         word_at(property, i, width));
}

static void describe_bytes(struct kb_buffer *words, const char *set,
                           const struct kbundle_property *property)
{
    if (kb_equal(set, "specialization constants"))
        describe_spec_constant(words, property);
    else if (kb_equal(set, "specialization constants default values"))
        kb_append_format(words, "the defaults of all constants, %zu bytes", property->size);
    else if (kb_equal(set, "kernel param opt"))
        describe_removed_arguments(words, property);
    else if (kb_equal(set, "device requirements") && kb_equal(property->name, "aspects"))
        describe_aspects(words, property);
    else if (kb_equal(property->name, "reqd_work_group_size_uint64_t"))
        describe_work_group_size(words, property, 8);
    else if (kb_ends_with(property->name, "@reqd_work_group_size"))
        describe_work_group_size(words, property, 4);
    else if (kb_equal(set, "device globals") && property->size == 8)
        kb_append_format(words, "%" PRIu64 " bytes, one copy per %s", word_at(property, 0, 4),
                         word_at(property, 1, 4) ? "image" : "device");
    else if (kb_equal(set, "host pipes") && property->size == 4)
        kb_append_format(words, "%" PRIu64 " bytes", word_at(property, 0, 4));
}

static void describe_number(struct kb_buffer *words, const char *set,
                            const struct kbundle_property *property)
{
    if (kb_equal(property->name, "optLevel"))
        kb_append_format(words, "optimized at -O%" PRIu32, property->number);
    else if (kb_ends_with(property->name, "reqd_sub_group_size"))
        kb_append_format(words, "sub-groups of %" PRIu32, property->number);
    else if (kb_equal(set, "devicelib req mask"))
        kb_append_format(words, "needs %d of the fallback device libraries",
                         __builtin_popcount(property->number));
    else if (kb_equal(set, "assert used"))
        kb_append_text(words, "uses assert()");
    else if (kb_equal(set, "exported symbols") || kb_equal(set, "imported symbols"))
        kb_append_text(words,
                       *set == 'e' ? "offered to other images" : "needed from another image");
    else if (kb_equal(set, "implicit local arg"))
        kb_append_format(words, "argument %" PRIu32 " is work-group scratch memory",
                         property->number);
}

void describe_sycl_property(struct kb_buffer *words, const char *set,
                            const struct kbundle_property *property)
{
    set = kb_after(set, "SYCL/");
    if (set && property->type == KBUNDLE_PROPERTY_BYTES)
        describe_bytes(words, set, property);
    else if (set && property->type == KBUNDLE_PROPERTY_UINT32)
        describe_number(words, set, property);
}
