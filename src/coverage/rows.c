/* Turns files into rows. All that is kept of a file are the different offers that its bundles make,
 * so a row costs a few hundred bytes however large the file is. */
#include "coverage/coverage.h"
#include "open/per_gpu.h"

/* The bundles that make up one alternative, while they are collected. */
struct collector {
    struct kb_coverage *coverage;
    struct kb_survey *survey;
    const kb_names *const *kernels;
    KB_VECTOR(struct kb_offering) bundles;
    KB_VECTOR(struct kb_repeats) repeats;
    struct kb_map by_offers;
};

typedef KB_VECTOR(const struct kb_offer *) offer_list;

static void *copy_items(struct kb_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = kb_alloc(arena, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

static struct kb_kept_offer *keep_offer(struct kb_coverage *coverage, const struct kb_offer *offer)
{
    struct kb_arena *arena = &coverage->arena;
    KB_BUFFER(key);
    kb_append_offer_key(&key, offer);
    size_t index = kb_map_get(&coverage->offers_by_key, kb_buffer_text(&key), key.size);
    if (index != KB_MISSING && !key.failed)
        return coverage->offers.items[index];
    struct kb_kept_offer *kept = KB_NEW(arena, struct kb_kept_offer, 1);
    const char *own_key = kb_copy_buffer(arena, &key);
    if (!kept || !own_key || !KB_PUSH(arena, &coverage->offers, kept))
        return NULL;
    kb_map_intern(arena, &coverage->offers_by_key, own_key, key.size, coverage->offers.count - 1);
    kept->offer = kb_copy_offer(arena, offer);
    return arena->failure ? NULL : kept;
}

static void add_to_list(struct collector *collector, offer_list *list, struct kb_offers offers)
{
    struct kb_coverage *coverage = collector->coverage;
    coverage->list_count += list->count == 0;
    for (size_t i = 0; i < offers.count; i++) {
        struct kb_kept_offer *kept = keep_offer(coverage, offers.items[i]);
        if (kept && kept->last_list != coverage->list_count) {
            kept->last_list = coverage->list_count;
            KB_PUSH(&collector->survey->arena, list, &kept->offer);
        }
    }
}

/* Counts one more bundle with these offers. Gives NULL on failure. */
static struct kb_repeats *add_bundle(struct collector *collector, const offer_list *list,
                                     enum kb_bundle_role role)
{
    struct kb_arena *scratch = &collector->survey->arena, *arena = &collector->coverage->arena;
    size_t size = list->count * sizeof(const struct kb_offer *), count = collector->bundles.count;
    char *key = list->count ? kb_copy(scratch, list->items, size) : NULL;
    if (!key)
        return NULL;
    key[size] = (char)role;
    size_t index = kb_map_intern(scratch, &collector->by_offers, key, size + 1, count);
    if (index == count) {
        struct kb_offers offers = {copy_items(arena, list->items, 1, size), list->count};
        KB_PUSH(scratch, &collector->bundles, (struct kb_offering){offers, role});
        KB_PUSH(scratch, &collector->repeats, (struct kb_repeats){0});
    }
    if (index >= collector->repeats.count)
        return NULL;
    collector->repeats.items[index].count++;
    return &collector->repeats.items[index];
}

static void add_kernels(const struct collector *collector, size_t bundle, struct kb_sample *sample)
{
    struct kb_images images = collector->survey->images[bundle];
    for (size_t i = 0; collector->kernels && i < images.count; i++) {
        const kb_names *names = collector->kernels[images.items[i]->index];
        for (size_t j = 0; names && j < names->count && sample->count < KB_SAMPLE_SIZE; j++) {
            size_t old_count = sample->count;
            kb_add_to_sample(sample, names->items[j]);
            const char *copy = sample->count > old_count
                                   ? kb_copy_string(&collector->coverage->arena, names->items[j])
                                   : NULL;
            sample->names[old_count] = copy;
            sample->count = old_count + (copy != NULL);
        }
    }
}

static void collect_bundle(struct collector *collector, size_t index)
{
    const struct kb_offering *bundle = &collector->survey->bundles.items[index];
    offer_list list = {0};
    add_to_list(collector, &list, bundle->offers);
    struct kb_repeats *repeats = add_bundle(collector, &list, bundle->role);
    if (repeats)
        add_kernels(collector, index, &repeats->kernels);
}

static void collect_embedded(struct collector *collector)
{
    const struct kb_offerings *bundles = &collector->survey->bundles;
    offer_list list = {0};
    struct kb_sample kernels = {0};
    for (size_t i = 0; i < bundles->count; i++) {
        if (bundles->items[i].role == KB_EMBEDDED) {
            add_to_list(collector, &list, bundles->items[i].offers);
            add_kernels(collector, i, &kernels);
        }
    }
    struct kb_repeats *repeats = add_bundle(collector, &list, KB_EMBEDDED);
    if (repeats)
        repeats->kernels = kernels;
}

/* A bundle without images fails the devices of the runtime that looks into it. */
static void collect_empty(struct collector *collector, const struct kb_place *container)
{
    enum kbundle_kind kind = container->format->kind;
    const char *triple = kind == KBUNDLE_KIND_CUDA  ? "nvptx64"
                         : kind == KBUNDLE_KIND_HIP ? "amdgcn"
                                                    : NULL;
    struct kb_offer nothing = {.label = kb_triple_parse(triple), .cannot_run = true};
    offer_list list = {0};
    add_to_list(collector, &list, (struct kb_offers){&(const struct kb_offer *){&nothing}, 1});
    add_bundle(collector, &list, KB_BY_ITSELF);
}

/* Moves what has been collected to a part of the row. A shared row may have that part already. */
static void add_alternative(struct collector *collector, struct kb_coverage_row *row,
                            const char *part_name)
{
    struct kb_coverage *coverage = collector->coverage;
    struct kb_arena *arena = &coverage->arena;
    size_t count = collector->repeats.count, part = row->parts.count;
    struct kb_alternative alternative = {
        collector->survey->bundles,
        copy_items(arena, collector->repeats.items, count, sizeof(struct kb_repeats))};
    alternative.bundles.items =
        copy_items(arena, collector->bundles.items, count, sizeof(struct kb_offering));
    alternative.bundles.count = count;
    if (row->is_shared)
        part = kb_map_add(arena, &coverage->shared_parts,
                          kb_sprintf(arena, "%td %s", row - coverage->rows.items, part_name), part);
    if (part == row->parts.count)
        KB_PUSH(arena, &row->parts,
                (struct kb_coverage_part){.name = kb_copy_string(arena, part_name)});
    if (part < row->parts.count)
        KB_PUSH(arena, &row->parts.items[part].alternatives, alternative);
    *collector = (struct collector){coverage, collector->survey, .kernels = collector->kernels};
}

/* With a `key`, the file joins the row of that key, which from then on is called `shared_name`. */
static struct kb_coverage_row *add_row(struct kb_coverage *coverage, const char *file_name,
                                       const char *key, const char *shared_name)
{
    struct kb_arena *arena = &coverage->arena;
    size_t index = key ? kb_map_find(&coverage->shared_rows, key) : KB_MISSING;
    if (index == KB_MISSING) {
        index = coverage->rows.count;
        if (!KB_PUSH(arena, &coverage->rows,
                     (struct kb_coverage_row){kb_copy_string(arena, file_name),
                                              .is_shared = key != NULL}))
            return NULL;
        kb_map_add(arena, &coverage->shared_rows, kb_copy_string(arena, key), index);
    }
    struct kb_coverage_row *row = &coverage->rows.items[index];
    if (++row->file_count == 2)
        row->name = kb_copy_string(arena, shared_name);
    return row;
}

/* A separate debug file or an object of another platform is whole, though its code is not read. */
static bool is_damaged(const kbundle_file *file)
{
    for (size_t i = 0; i < file->problems.count; i++) {
        enum kbundle_code code = kbundle_error_code(file->problems.items[i]);
        if (code != KBUNDLE_ERROR_ABSENT && code != KBUNDLE_ERROR_FOREIGN)
            return true;
    }
    return false;
}

static struct kb_coverage_row *add_archive(struct collector *collector,
                                           const struct kb_format *format)
{
    struct kb_survey *survey = collector->survey;
    const char *name = kb_sprintf(&survey->arena, "*%s", format->ending);
    struct kb_coverage_row *row =
        add_row(collector->coverage, kbundle_file_name(survey->file), format->name, name);
    for (size_t i = 0; row && i < survey->bundles.count; i++) {
        collect_bundle(collector, i);
        add_alternative(collector, row, survey->images[i].items[0]->id);
    }
    return row;
}

static struct kb_coverage_row *add_file(struct collector *collector, struct kb_per_gpu_name name)
{
    struct kb_survey *survey = collector->survey;
    for (size_t i = 0; i < survey->bundles.count; i++) {
        enum kb_bundle_role role = survey->bundles.items[i].role;
        if (role != KB_PASSED_OVER && role != KB_EMBEDDED)
            collect_bundle(collector, i);
    }
    collect_embedded(collector);
    for (size_t i = 0; i < survey->empties.count; i++)
        collect_empty(collector, survey->empties.items[i]);
    struct kb_coverage_row *row = add_row(collector->coverage, kbundle_file_name(survey->file),
                                          name.directory, name.directory);
    if (row)
        add_alternative(collector, row, name.rest);
    return row;
}

/* Asks the payloads for what any column may need, even one that is only added at the end. */
static kbundle_error *complete_offers(const struct kb_coverage *coverage, struct kb_survey *survey)
{
    static const char *const examples[] = {"sm_80", "pvc", "vulkan1.0"};
    for (size_t i = 0; i < KB_COUNT(examples); i++) {
        struct kb_target device;
        kb_device_of_name(examples[i], &device);
        kb_limit_device(&device, coverage->limits);
        bool is_needed = coverage->columns.count == 0;
        for (size_t j = 0; j < coverage->columns.count; j++)
            is_needed |= coverage->columns.items[j].device.family == device.family;
        if (is_needed)
            KB_TRY(kb_survey_complete(survey, &device));
    }
    return NULL;
}

kbundle_error *kb_coverage_add_survey(struct kb_coverage *coverage, struct kb_survey *survey,
                                      const kb_names *const *kernels)
{
    const kbundle_file *file = survey->file;
    bool has_damage = is_damaged(file);
    if (!file->images.count && !survey->empties.count && !has_damage)
        return NULL;
    KB_TRY(complete_offers(coverage, survey));
    /* The offers of all images are kept, since even a blank names a processor. */
    struct collector collector = {coverage, survey, .kernels = kernels};
    for (size_t i = 0; i < survey->bundles.count; i++) {
        if (survey->bundles.items[i].role == KB_PASSED_OVER)
            add_to_list(&collector, &(offer_list){0}, survey->bundles.items[i].offers);
    }
    const struct kb_format *format = file->images.count ? file->images.items[0]->container : NULL;
    bool is_archive = format && (format->traits & KB_SPANS_FILES);
    struct kb_per_gpu_name name = {0};
    if (!is_archive)
        KB_TRY(kb_name_per_gpu_file(file, &survey->arena, &name));
    struct kb_coverage_row *row =
        is_archive ? add_archive(&collector, format) : add_file(&collector, name);
    if (row)
        row->is_damaged |= has_damage;
    coverage->is_damaged |= has_damage;
    kb_arena_inherit_failure(&coverage->arena, &survey->arena);
    return kb_arena_check(&coverage->arena);
}

/* In a compressed bundle, the label may not tell machine code from code that is yet to be compiled.
 * For AMD, a linked file can only use the first, and verify finds the second. */
static bool must_identify(const kbundle_image *image, const struct kb_offer *offer)
{
    if (image->format != KBUNDLE_FORMAT_UNSTATED || image->stage != KB_STAGE_OF_FORMAT)
        return false;
    return offer->label.family == KB_FAMILY_AMDGPU ? !image->file->root.is_linked
                                                   : offer->label.family == KB_FAMILY_NVPTX;
}

/* The loader takes a code object of version 3 for less than its label says. Those are older than
 * compressed bundles, so none is decoded for this. */
static kbundle_error *read_loaded_target(struct kb_survey *survey, const kbundle_image *image)
{
    struct kb_range bytes = image->payload.bytes;
    if (survey->offers[image->index].label.family != KB_FAMILY_AMDGPU || !bytes.size ||
        bytes.source->decoded)
        return NULL;
    struct kb_head head;
    KB_TRY(kb_range_head(bytes, &head));
    if (kb_code_object_version(&head) != 3)
        return NULL;
    KB_PAYLOAD(payload);
    KB_TRY(kb_forgive_input(kb_payload_read(bytes, KB_INSPECT_LABEL_ONLY, &payload), NULL));
    if (payload) {
        struct kb_target loaded = kb_loaded_target(payload);
        kb_survey_refine(survey, image->index, payload->format, &loaded);
    }
    return NULL;
}

kbundle_error *kb_coverage_add(struct kb_coverage *coverage, const kbundle_file *file)
{
    KB_HOLD(held, file->range);
    KB_SURVEY(survey);
    KB_TRY(kb_survey_begin(&survey, file));
    for (size_t i = 0; i < file->images.count; i++) {
        if (must_identify(file->images.items[i], &survey.offers[i]))
            KB_TRY(kbundle_image_identify(file->images.items[i], &survey.offers[i].code.format));
        KB_TRY(read_loaded_target(&survey, file->images.items[i]));
    }
    KB_TRY(kb_error_in(kb_survey_finish(&survey, NULL), kbundle_file_name(file), NULL));
    return kb_coverage_add_survey(coverage, &survey, NULL);
}

kbundle_error *kb_coverage_add_failure(struct kb_coverage *coverage, const char *name)
{
    struct kb_coverage_row *row = add_row(coverage, name, NULL, NULL);
    if (row)
        row->is_damaged = true;
    coverage->is_damaged = true;
    return kb_arena_check(&coverage->arena);
}

void kb_coverage_free(struct kb_coverage *coverage)
{
    kb_arena_free(&coverage->arena);
}
