/*
 * What the bundles of one file offer to devices, and which of them count.
 *
 * Mostly each bundle answers for itself. CUDA's device link is the exception, as its result and its
 * inputs are separate bundles. The result serves the GPUs that it was linked for. For a later GPU,
 * the driver compiles the PTX of the inputs and links them again.
 */
#ifndef KB_COVERAGE_SURVEY_H
#define KB_COVERAGE_SURVEY_H

#include "model/file.h"
#include "payload/offer.h"
#include "payload/payload.h"

enum kb_bundle_role {
    KB_BY_ITSELF,
    KB_PASSED_OVER, /* It neither serves nor fails a device. */
    KB_EMBEDDED,    /* A library chooses among all such bundles by itself, so they answer as one. */
    KB_LINK_INPUT,
    KB_LINK_RESULT,
};

struct kb_offering {
    struct kb_offers offers;
    enum kb_bundle_role role;
};

/* The bundles of a file. Like an offer, this needs no open file. */
struct kb_offerings {
    struct kb_offering *items;
    size_t count;
    bool is_linked;
    bool needs_relink; /* The file is linked, and its device links have produced no code. */
};

/* The fit of what the driver would get by linking again. */
struct kb_fit kb_relink_fit(const struct kb_offerings *bundles, const struct kb_target *device);
struct kb_fit kb_offering_fit(const struct kb_offerings *bundles, size_t index,
                              const struct kb_target *device, struct kb_fit relink);

/* In a linked file, an input can fail a device, but serves it only through the link's result. */
static inline bool kb_can_serve(const struct kb_offerings *bundles, size_t index)
{
    return bundles->items[index].role != KB_LINK_INPUT || !bundles->is_linked ||
           bundles->needs_relink;
}

/* Gives the targets for a message, or "" if the arena fails. */
const char *kb_list_targets(struct kb_offers offers, struct kb_arena *arena);

typedef KB_VECTOR(const struct kb_place *) kb_places;

/* Adds the containers of a host that its device links have made. */
KB_MUST_CHECK kbundle_error *kb_find_device_links(const struct kb_place *place,
                                                  struct kb_host *host, struct kb_arena *arena,
                                                  kb_places *links);

struct kb_survey {
    const kbundle_file *file;
    struct kb_arena arena;
    struct kb_offer *offers; /* This has an element for each image. */
    struct kb_offers all;
    struct kb_offerings bundles;
    struct kb_images *images; /* This has an element for each bundle. */
    kb_places empties;        /* The bundles without an image, but for those of device links. */
};

/* Declares a survey that is freed when its scope ends. */
#define KB_SURVEY(name) KB_CLEANUP(kb_survey_free) struct kb_survey name = {0}
void kb_survey_free(struct kb_survey *survey);

/* Makes the offers from the labels. */
KB_MUST_CHECK kbundle_error *kb_survey_begin(struct kb_survey *survey, const kbundle_file *file);
/* Corrects an image's offer by its payload, for a caller that has read that. */
void kb_survey_refine(struct kb_survey *survey, size_t image, enum kbundle_format format,
                      const struct kb_target *loaded);
/* Gives each bundle its role. `links` is NULL unless the caller has found them already. */
KB_MUST_CHECK kbundle_error *kb_survey_finish(struct kb_survey *survey, const kb_places *links);
/* Completes every offer for the device. */
KB_MUST_CHECK kbundle_error *kb_survey_complete(struct kb_survey *survey,
                                                const struct kb_target *device);

#endif
