#include "coverage/survey.h"

#include <limits.h>

#include "base/map.h"
#include "base/sorted.h"
#include "format/table.h"
#include "payload/blank.h"

enum {
    MAX_TARGETS = 12, /* How many a message lists. */
};

/* The driver links again if it has PTX to compile, and a cubin or PTX of every other input. */
struct kb_fit kb_relink_fit(const struct kb_offerings *bundles, const struct kb_target *device)
{
    struct kb_fit of_ptx = {0}, of_all = {.rank = UINT_MAX};
    for (size_t i = 0; i < bundles->count; i++) {
        if (bundles->items[i].role != KB_LINK_INPUT)
            continue;
        struct kb_offers input = bundles->items[i].offers;
        struct kb_fit best = {0};
        for (size_t j = 0; j < input.count; j++) {
            struct kb_fit fit = kb_offer_fit(device, input.items[j]);
            if (input.items[j]->code.stage != KB_STAGE_LINK_INPUT)
                best = kb_better_fit(best, fit);
            if (input.items[j]->code.stage == KB_STAGE_PORTABLE)
                of_ptx = kb_better_fit(of_ptx, fit);
        }
        of_all = kb_worse_fit(of_all, best);
    }
    struct kb_fit fit = kb_worse_fit(of_ptx, of_all);
    fit.is_portable = true;
    return fit;
}

struct kb_fit kb_offering_fit(const struct kb_offerings *bundles, size_t index,
                              const struct kb_target *device, struct kb_fit relink)
{
    const struct kb_offering *bundle = &bundles->items[index];
    if (bundle->role == KB_LINK_RESULT)
        return kb_better_fit(kb_best_offer_fit(device, bundle->offers), relink);
    if (bundle->role != KB_LINK_INPUT || !bundles->is_linked)
        return kb_best_offer_fit(device, bundle->offers);
    if (bundles->needs_relink)
        return relink;
    /* It was the linker that read this input, so what the driver cannot read is no obstacle. */
    struct kb_target for_linker = *device;
    kb_limit_device(&for_linker, (struct kb_device_limits){0});
    return kb_best_offer_fit(&for_linker, bundle->offers);
}

const char *kb_list_targets(struct kb_offers offers, struct kb_arena *arena)
{
    KB_BUFFER(list);
    struct kb_map seen = {0};
    for (size_t i = 0; i < offers.count && seen.count <= MAX_TARGETS; i++) {
        const char *name = kb_describe_offer(arena, offers.items[i]);
        if (kb_set_add(arena, &seen, name) && name)
            kb_append_item(&list, seen.count > MAX_TARGETS ? "..." : name);
    }
    const char *text = kb_copy_buffer(arena, &list);
    return text ? text : "";
}

kbundle_error *kb_find_device_links(const struct kb_place *place, struct kb_host *host,
                                    struct kb_arena *arena, kb_places *links)
{
    kb_addresses offsets = {0};
    KB_EACH_FORMAT (format) {
        if (place->has_slots && format->link_slot_version)
            KB_TRY(kb_follow_slots(format, host, true, &offsets));
    }
    KB_EACH_PLACE (section, place) {
        KB_EACH_PLACE (container, section) {
            if (container->facts.is_bundle &&
                kb_find_key(KB_BY_VALUE(&offsets), container->range.offset))
                KB_PUSH(arena, links, container);
        }
    }
    return kb_arena_check(arena);
}

static kbundle_error *find_all_links(const struct kb_place *place, struct kb_arena *arena,
                                     kb_places *links)
{
    if (place->has_slots) {
        KB_HOLD(held, place->range);
        KB_HOST(host);
        KB_TRY(kb_host_open(&host, place->range));
        KB_TRY(kb_find_device_links(place, &host, arena, links));
    }
    KB_EACH_PLACE (child, place)
        KB_TRY(find_all_links(child, arena, links));
    return NULL;
}

/* Following the slots may mean loading all relocations, which most files can be spared. */
static bool may_depend_on_links(const struct kb_survey *survey)
{
    for (size_t i = 0; i < survey->all.count; i++) {
        if (survey->offers[i].is_link_input)
            return true;
    }
    return survey->file->empty_bundle_count != 0;
}

void kb_survey_free(struct kb_survey *survey)
{
    kb_arena_free(&survey->arena);
}

kbundle_error *kb_survey_begin(struct kb_survey *survey, const kbundle_file *file)
{
    struct kb_arena *arena = &survey->arena;
    size_t count = file->images.count;
    const struct kb_offer **all = KB_NEW(arena, const struct kb_offer *, count);
    survey->file = file;
    survey->offers = KB_NEW(arena, struct kb_offer, count);
    survey->images = KB_NEW(arena, struct kb_images, file->bundle_count);
    survey->bundles.items = KB_NEW(arena, struct kb_offering, file->bundle_count);
    if (!all || !survey->offers || !survey->images || !survey->bundles.items)
        return kb_arena_error(arena);
    for (size_t i = 0; i < count; i++) {
        survey->offers[i] = kb_offer_of(file->images.items[i]);
        all[i] = &survey->offers[i];
    }
    survey->all = (struct kb_offers){all, count};
    survey->bundles.is_linked = survey->bundles.needs_relink = file->root.is_linked;
    return NULL;
}

void kb_survey_refine(struct kb_survey *survey, size_t image, enum kbundle_format format,
                      const struct kb_target *loaded)
{
    struct kb_offer *offer = &survey->offers[image];
    if (offer->code.format == KBUNDLE_FORMAT_UNSTATED)
        offer->code.format = format;
    const char *target = kb_target_narrow(&offer->label, loaded)
                             ? kb_target_text(&survey->arena, &offer->label)
                             : NULL;
    if (target)
        offer->code.target = target;
}

/* A link for a GPU that no object was compiled for leaves a blank cubin. */
static kbundle_error *note_result(struct kb_survey *survey, size_t bundle)
{
    struct kb_images images = survey->images[bundle];
    survey->bundles.items[bundle].role = KB_LINK_RESULT;
    survey->bundles.needs_relink = false;
    for (size_t i = 0; i < images.count; i++) {
        bool is_blank;
        KB_TRY(kb_check_blank((struct kb_images){&images.items[i], 1}, &is_blank));
        survey->offers[images.items[i]->index].cannot_run |= is_blank;
    }
    return NULL;
}

/* NVIDIA's libraries have relocatable cubins beside their loadable ones, for their own use. */
static bool is_leftover(const kbundle_image *first, struct kb_offers offers)
{
    for (size_t i = 0; i < offers.count; i++) {
        if (!offers.items[i]->cannot_run)
            return false;
    }
    return (first->container->traits & KB_KEEPS_LINK_INPUTS) &&
           (first->stage != KB_STAGE_LINK_INPUT || kb_is_link_input(first));
}

static kbundle_error *assign_roles(struct kb_survey *survey, const kb_places *links)
{
    struct kb_images rest = {kb_file_images(survey->file), survey->all.count};
    bool has_loadable_code = false;
    for (size_t i = 0; i < rest.count; i++)
        has_loadable_code |= !survey->offers[i].cannot_run && !rest.items[i]->is_embedded;
    while (rest.count) {
        struct kb_images images = survey->images[survey->bundles.count] = kb_take_bundle(&rest);
        struct kb_offering *bundle = &survey->bundles.items[survey->bundles.count++];
        const kbundle_image *first = images.items[0];
        bundle->offers = (struct kb_offers){survey->all.items + first->index, images.count};
        bool is_blank;
        KB_TRY(kb_check_blank(images, &is_blank));
        if (!is_blank && first->is_embedded)
            bundle->role = KB_EMBEDDED;
        else if (!is_blank && links->count && kb_is_link_input(first))
            bundle->role = KB_LINK_INPUT;
        else if (is_blank || (has_loadable_code && is_leftover(first, bundle->offers)))
            bundle->role = KB_PASSED_OVER;
        for (size_t i = 0; bundle->role == KB_LINK_INPUT && i < images.count; i++)
            survey->offers[first->index + i].cannot_run = false;
    }
    for (size_t i = 0; i < links->count; i++) {
        struct kb_images result = links->items[i]->images;
        if (result.count && survey->bundles.items[result.items[0]->bundle].role == KB_BY_ITSELF)
            KB_TRY(note_result(survey, result.items[0]->bundle));
    }
    return NULL;
}

/* The links are in the order of the tree, and `*next` is the first that has not been passed. */
static void find_empties(struct kb_survey *survey, const struct kb_place *place,
                         const kb_places *links, size_t *next)
{
    bool is_link = *next < links->count && links->items[*next] == place;
    *next += is_link;
    if (place->is_empty_bundle && !is_link)
        KB_PUSH(&survey->arena, &survey->empties, place);
    KB_EACH_PLACE (child, place)
        find_empties(survey, child, links, next);
}

kbundle_error *kb_survey_finish(struct kb_survey *survey, const kb_places *links)
{
    kb_places found = {0};
    if (!links && may_depend_on_links(survey))
        KB_TRY(find_all_links(&survey->file->root, &survey->arena, &found));
    links = links ? links : &found;
    KB_TRY(assign_roles(survey, links));
    find_empties(survey, &survey->file->root, links, &(size_t){0});
    return kb_arena_check(&survey->arena);
}

kbundle_error *kb_survey_complete(struct kb_survey *survey, const struct kb_target *device)
{
    for (size_t i = 0; i < survey->all.count; i++)
        KB_TRY(kb_complete_offer(&survey->offers[i], survey->file->images.items[i], device));
    return NULL;
}
