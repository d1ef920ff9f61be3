/* The devices of a table: those that were asked for, or else those that the images name. */
#include "coverage/coverage.h"

/* There are about 140 GPUs. The limit keeps crafted labels from making a huge table. */
enum {
    MAX_NAMED_DEVICES = 256
};

kbundle_error *kb_coverage_add_device(struct kb_coverage *coverage, const char *name)
{
    struct kb_coverage_column column;
    KB_TRY(kb_device_parse(name, &column.device));
    for (size_t i = 0; i < coverage->columns.count; i++) {
        if (kb_equal(coverage->columns.items[i].name, name))
            return NULL;
    }
    column.name = kb_copy_string(&coverage->arena, name);
    KB_PUSH(&coverage->arena, &coverage->columns, column);
    return kb_arena_check(&coverage->arena);
}

struct kb_target kb_coverage_device(const struct kb_coverage *coverage, size_t column)
{
    struct kb_target device = coverage->columns.items[column].device;
    kb_limit_device(&device, coverage->limits);
    return device;
}

/* A label may be anything, and one that is no device gets no column. */
static kbundle_error *add_if_device(struct kb_coverage *coverage, const char *name)
{
    struct kb_target device;
    return !name || kb_device_of_name(name, &device) ? NULL
                                                     : kb_coverage_add_device(coverage, name);
}

static kbundle_error *add_intel_devices(struct kb_coverage *coverage, const struct kb_offer *offer)
{
    const char *target = offer->label.ahead_of_time;
    const struct kb_intel_gpu *gpu = target ? kb_intel_gpu_named(offer->code.target) : NULL;
    uint32_t gpus = gpu ? kb_intel_gpu_bit(gpu) : offer->code.intel_gpus & ~KB_OTHER_INTEL_GPU;
    for (size_t i = 0; (gpu = kb_intel_gpu_at(i)); i++) {
        if (gpus & kb_intel_gpu_bit(gpu))
            KB_TRY(add_if_device(coverage, gpu->name));
    }
    return gpus ? NULL : add_if_device(coverage, target ? target : "spir64");
}

static const char *first_vulkan_for(const struct kb_offer *offer)
{
    static const char *const names[] = {"vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3"};
    for (size_t i = 0; i < KB_COUNT(names); i++) {
        struct kb_target device;
        kb_device_of_name(names[i], &device);
        if (offer->code.version <= device.latest_version)
            return names[i];
    }
    return NULL;
}

static kbundle_error *add_devices_of(struct kb_coverage *coverage, const struct kb_offer *offer)
{
    const struct kb_target *label = &offer->label;
    if (label->family == KB_FAMILY_SPIR64)
        return add_intel_devices(coverage, offer);
    if (label->family == KB_FAMILY_VULKAN)
        return add_if_device(coverage, first_vulkan_for(offer));
    return add_if_device(coverage, label->sm ? kb_sprintf(&coverage->arena, "sm_%u", label->sm)
                                             : label->processor);
}

/* Within a vendor, older GPUs come first. Those of AMD and NVIDIA have the shorter names. */
static int compare_columns(const void *left, const void *right)
{
    const struct kb_coverage_column *a = left, *b = right;
    int order = kb_compare(kb_vendor_of(&a->device), kb_vendor_of(&b->device));
    if (!order)
        order = kb_compare(kb_intel_gpu_bit(a->device.intel), kb_intel_gpu_bit(b->device.intel));
    if (!order)
        order = kb_compare(strlen(a->name), strlen(b->name));
    return order ? order : strcmp(a->name, b->name);
}

kbundle_error *kb_coverage_finish(struct kb_coverage *coverage)
{
    if (coverage->columns.count)
        return NULL;
    for (size_t i = 0; i < coverage->offers.count; i++) {
        KB_TRY(add_devices_of(coverage, &coverage->offers.items[i]->offer));
        if (coverage->columns.count > MAX_NAMED_DEVICES)
            return kb_error(KBUNDLE_ERROR_LIMIT,
                            "the images name more than %d processors; choose some with --device",
                            MAX_NAMED_DEVICES);
    }
    kb_sort(coverage->columns.items, coverage->columns.count, sizeof *coverage->columns.items,
            compare_columns);
    return kb_arena_check(&coverage->arena);
}
