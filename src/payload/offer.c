#include "payload/offer.h"

#include "model/place.h"
#include "payload/payload.h"

#define UNREADABLE "the payload cannot be read"

/* Gives the first version of CUDA whose driver reads that PTX, by the table in the PTX manual. */
static unsigned driver_for_ptx(unsigned version)
{
    unsigned major = version >> 8, minor = version & 0xff;
    if (major >= 7)
        return KB_VERSION(major + 4, minor + (major == 8 && minor >= 6));
    if (major == 6)
        return KB_VERSION(9 + minor / 3, minor % 3);
    return KB_VERSION(8, 0);
}

static void note_ptx_version(struct kb_offer *offer, unsigned version)
{
    offer->code.version = (unsigned)kb_max(offer->code.version, driver_for_ptx(version));
}

struct kb_offer kb_offer_of(const kbundle_image *image)
{
    struct kb_offer offer = {
        .code = {image->triple, image->target, image->format, .stage = image->stage},
        .label = kb_label_parse(image->triple, image->target),
        .cannot_run = image->cannot_run,
        .is_link_input = kb_is_link_input(image),
    };
    for (const struct kb_place *place = image->place; place; place = place->parent) {
        if (place->format && place->format->limit_use)
            place->format->limit_use(image, &offer.limits);
    }
    offer.code.version = offer.limits.cuda_driver;
    if (image->ptx_version)
        note_ptx_version(&offer, image->ptx_version);
    return offer;
}

static kbundle_error *ask_payload(struct kb_offer *offer, const kbundle_image *image,
                                  const struct kb_target *device)
{
    struct kb_range bytes = image->payload.bytes;
    if (device->family == KB_FAMILY_VULKAN && !offer->code.version) {
        struct kb_head head;
        KB_TRY(kb_range_head(bytes, &head));
        offer->code.version = kb_spirv_version(head.bytes, head.size);
    } else if (device->family == KB_FAMILY_NVPTX && device->latest_version && !image->ptx_version &&
               offer->code.format == KBUNDLE_FORMAT_PTX) {
        unsigned version;
        KB_TRY(kb_read_ptx_version(bytes, &version));
        note_ptx_version(offer, version);
    }
    if (device->family != KB_FAMILY_SPIR64 || !device->processor[0] || offer->code.intel_gpus ||
        offer->label.ahead_of_time != device->ahead_of_time || kb_intel_gpu_named(image->target))
        return NULL;
    /* Other code may bear this label too, and then names no GPU. */
    return kb_forgive_input(kb_read_intel_targets(bytes, &offer->code.intel_gpus), NULL);
}

kbundle_error *kb_complete_offer(struct kb_offer *offer, const kbundle_image *image,
                                 const struct kb_target *device)
{
    bool is_damaged = false;
    if (offer->label.family == device->family)
        KB_TRY(kb_forgive_input(ask_payload(offer, image, device), &is_damaged));
    if (is_damaged)
        offer->limits.doubt = UNREADABLE;
    return NULL;
}

static bool is_portable(const struct kb_offer *offer)
{
    const struct kb_code *code = &offer->code;
    if (code->format == KBUNDLE_FORMAT_SPIRV || code->format == KBUNDLE_FORMAT_BITCODE ||
        code->format == KBUNDLE_FORMAT_PTX)
        return true;
    if (offer->label.family == KB_FAMILY_NVPTX)
        return code->stage == KB_STAGE_PORTABLE || code->stage == KB_STAGE_LINK_INPUT;
    return offer->label.family != KB_FAMILY_AMDGPU && !offer->label.ahead_of_time;
}

static bool is_kept_from(const struct kb_target *device, const struct kb_offer *offer)
{
    const char *sole_gpu = offer->limits.sole_gpu;
    if (offer->cannot_run || offer->limits.is_hidden)
        return true;
    if (!sole_gpu || !device->processor[0])
        return false;
    size_t length = strlen(device->processor) - (device->sm_suffix != 0);
    return strlen(sole_gpu) != length || strncmp(sole_gpu, device->processor, length) != 0;
}

/* Such a runtime tries the device's own features first, and then fewer. */
static bool has_closer_rival(const struct kb_target *device, const struct kb_offer *offer)
{
    const enum kb_setting srameccs[] = {device->sramecc, KB_ANY};
    const enum kb_setting xnacks[] = {device->xnack == KB_ON ? KB_ON : KB_OFF, KB_ANY};
    for (size_t i = 0; i < 4; i++) {
        unsigned tried = kb_features_bit(srameccs[i / 2], xnacks[i % 2]);
        if (offer->limits.listed_features & tried)
            return tried != kb_features_bit(offer->label.sramecc, offer->label.xnack);
    }
    return false;
}

struct kb_fit kb_offer_fit(const struct kb_target *device, const struct kb_offer *offer)
{
    struct kb_fit fit = kb_label_fit(device, &offer->label, &offer->code);
    if (!fit.rank || is_kept_from(device, offer))
        return KB_NO_FIT;
    fit.is_portable = is_portable(offer);
    if (fit.is_portable && device->needs_machine_code)
        return KB_NO_FIT;
    if (!fit.doubt)
        fit.doubt = has_closer_rival(device, offer) ? KB_CLOSER_TARGET : offer->limits.doubt;
    fit.rank = kb_final_rank(fit, offer->code.format);
    return fit;
}

static struct kb_fit best_fit(const struct kb_target *device, struct kb_offers offers)
{
    struct kb_fit best = KB_NO_FIT;
    for (size_t i = 0; i < offers.count; i++)
        best = kb_better_fit(best, kb_offer_fit(device, offers.items[i]));
    return best;
}

struct kb_fit kb_best_offer_fit(const struct kb_target *device, struct kb_offers offers)
{
    if (!kb_leaves_sramecc_open(device))
        return best_fit(device, offers);
    struct kb_target off = *device, on = *device;
    off.sramecc = KB_OFF;
    on.sramecc = KB_ON;
    return kb_worse_fit(best_fit(&off, offers), best_fit(&on, offers));
}

struct kb_fit kb_device_fit(const struct kb_target *device, const kbundle_image *image)
{
    struct kb_offer offer = kb_offer_of(image);
    KB_CLEANUP(kb_error_release) kbundle_error *error = kb_complete_offer(&offer, image, device);
    if (error)
        offer.limits.doubt = UNREADABLE;
    return kb_offer_fit(device, &offer);
}

bool kb_device_may_run(const struct kb_target *device, const kbundle_image *image)
{
    struct kb_target code = kb_label_parse(image->triple, image->target), settled = *device;
    if (settled.xnack == KB_ANY)
        settled.xnack = code.xnack;
    if (settled.sramecc == KB_ANY)
        settled.sramecc = code.sramecc;
    return kb_device_fit(&settled, image).rank != 0;
}

bool kb_is_chosen_with(const struct kb_target *device, const kbundle_image *best,
                       const kbundle_image *image)
{
    return image == best ||
           (best->kind == KBUNDLE_KIND_SYCL && image->kind == best->kind &&
            kb_equal(image->target, best->target) && kb_device_fit(device, image).rank);
}

struct kb_offer kb_copy_offer(struct kb_arena *arena, const struct kb_offer *offer)
{
    struct kb_offer copy = *offer;
    copy.code.triple = kb_copy_string(arena, offer->code.triple);
    copy.code.target = kb_copy_string(arena, offer->code.target);
    copy.limits.sole_gpu = kb_copy_string(arena, offer->limits.sole_gpu);
    return copy;
}

void kb_append_offer_key(struct kb_buffer *key, const struct kb_offer *offer)
{
    const struct kb_code *code = &offer->code;
    const struct kb_use_limits *limits = &offer->limits;
    const uint32_t numbers[] = {code->format,         code->stage,         code->version,
                                code->intel_gpus,     offer->label.family, offer->cannot_run,
                                offer->is_link_input, limits->is_hidden,   limits->listed_features};
    const char *const strings[] = {code->triple, code->target, limits->sole_gpu, limits->doubt};
    kb_append(key, numbers, sizeof numbers);
    for (size_t i = 0; i < KB_COUNT(strings); i++) {
        kb_append_le(key, 1, strings[i] != NULL);
        kb_append_string(key, strings[i] ? strings[i] : "");
    }
}

const char *kb_describe_offer(struct kb_arena *arena, const struct kb_offer *offer)
{
    const struct kb_code *code = &offer->code;
    if (!code->target)
        return "a bundle without images";
    if (offer->cannot_run || offer->is_link_input)
        return kb_sprintf(arena, "%s (unlinked)", code->target);
    if (offer->label.family == KB_FAMILY_VULKAN && code->version)
        return kb_sprintf(arena, "SPIR-V %u.%u", code->version >> 8, code->version & 0xff);
    KB_BUFFER(gpus);
    const struct kb_intel_gpu *gpu;
    for (size_t i = 0; (gpu = kb_intel_gpu_at(i)); i++) {
        if (code->intel_gpus & kb_intel_gpu_bit(gpu))
            kb_append_item(&gpus, gpu->name);
    }
    return gpus.size ? kb_copy_buffer(arena, &gpus) : code->target;
}
