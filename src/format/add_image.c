/* Turns what a container says of an entry into an image of the file. What the label leaves open is
 * asked of the payload, and a payload that is itself a container is walked in turn. */
#include "bytes/decode.h"
#include "bytes/table_limit.h"
#include "format/walk.h"
#include "model/annotations.h"
#include "model/target.h"
#include "payload/payload.h"

/* An image in a nested container takes on the record of the entry that holds that container. */
static void inherit(kbundle_image *image, const kbundle_image *outer)
{
    if (image->container->wraps) {
        image->container = outer->container;
        image->id = outer->id;
    }
    image->version = outer->version;
    image->sycl_record = outer->sycl_record;
    if (outer->kind != KBUNDLE_KIND_NONE)
        image->kind = outer->kind;
    if (!image->compile_options)
        image->compile_options = outer->compile_options;
    if (!image->link_options)
        image->link_options = outer->link_options;
    if (!image->has_entry_table) {
        image->entries = outer->entries;
        image->has_entry_table = outer->has_entry_table;
    }
    if (outer->properties.sets.count)
        image->properties = outer->properties;
    image->manifest = outer->manifest;
}

/* When clang compiles HIP to generic SPIR-V, the label still ends in the AMD processor that was
 * asked for, although the code has nothing to do with it. */
static bool has_idle_processor(const kbundle_image *image)
{
    return image->kind == KBUNDLE_KIND_HIP &&
           kb_triple_parse(image->triple).family == KB_FAMILY_SPIR64 &&
           kb_label_parse(NULL, image->target).family == KB_FAMILY_AMDGPU;
}

static bool names_processor(const kbundle_image *image)
{
    struct kb_target target = kb_label_parse(image->triple, image->target);
    bool needs_processor = target.family == KB_FAMILY_AMDGPU || target.family == KB_FAMILY_NVPTX;
    return image->target && (!needs_processor || target.processor[0]);
}

/* A damaged payload is for verify to report; here it only leaves the label as it is. */
static kbundle_error *ask_payload_for_target(struct kb_arena *arena, kbundle_image *image)
{
    KB_PAYLOAD(payload);
    KB_TRY(kb_forgive_input(kb_payload_read(image->payload.bytes, 0, &payload), NULL));
    if (!payload || !payload->target)
        return NULL;
    enum kb_family family = kb_label_parse(payload->triple, payload->target).family;
    if (!image->target || family == kb_label_parse(image->triple, image->target).family) {
        image->target = kb_copy_string(arena, payload->target);
        image->triple = image->triple ? image->triple : kb_copy_string(arena, payload->triple);
    }
    return NULL;
}

static const struct kb_format *wrapper_of(const kbundle_image *image, const struct kb_head *head)
{
    KB_EACH_FORMAT (format) {
        if (format->wraps && format->wraps(image, head))
            return format;
    }
    return NULL;
}

/* Sets `*is_container` and adds the images inside, or else identifies the payload. */
static kbundle_error *look_inside(struct kb_walk *walk, struct kb_bundle_key bundle,
                                  kbundle_image *image, bool *is_container)
{
    struct kb_range bytes = image->payload.bytes;
    KB_HOLD(held, bytes);
    struct kb_head head;
    KB_TRY(kb_range_head(bytes, &head));
    *is_container = kb_format_by_magic(&head) != NULL;
    const struct kb_outer_image *outer = walk->outer;
    const struct kb_format *wrapper = outer ? NULL : wrapper_of(image, &head);
    if (*is_container || wrapper) {
        /* Nested containers count against max-images. Otherwise entries that share one without
         * images could make the walk go on for ever. */
        KB_TRY(kb_check_image_count(walk, walk->nested_containers++));
        struct kb_place *entry;
        KB_TRY(kb_add_place(walk,
                            &(struct kb_place){image->place, .role = KB_AS_ENTRY, .range = bytes,
                                               .name = wrapper ? NULL : image->id,
                                               .number = image->entry_number},
                            &entry));
        walk->outer = &(struct kb_outer_image){image, bundle};
        struct kb_parser parser = {.bytes = bytes};
        kbundle_error *error = wrapper ? kb_walk_container(walk, entry, wrapper, &parser)
                                       : kb_walk_sequence(walk, entry);
        walk->outer = outer;
        KB_TRY(error);
        *is_container |= parser.facts.size != 0;
    }
    image->may_be_anything |= KB_HEAD_IS(&head, "CPCH"); /* It is a precompiled header. */
    return *is_container ? NULL : kb_payload_identify(bytes, &image->format);
}

/* Whether the image still needs a device link, but lies in a linked file. The runtimes of AMD and
 * NVIDIA do not link as the program runs, but OpenMP's does. A library may also link the code that
 * it keeps as data, outside the runtime's sections. */
static bool is_never_linked(const kbundle_image *image, enum kb_family family)
{
    bool is_unlinked =
        image->format == KBUNDLE_FORMAT_BITCODE && image->kind != KBUNDLE_KIND_OPENMP;
    const struct kb_place *place = image->place;
    for (; place && place->contents != KB_HOLDS_HOST; place = place->parent)
        is_unlinked |= place->use && (place->use->kind == KB_SECTION_OF_UNLINKED ||
                                      image->stage == KB_STAGE_LINK_INPUT);
    return is_unlinked && !image->is_embedded && place && place->is_linked &&
           (family == KB_FAMILY_AMDGPU || family == KB_FAMILY_NVPTX);
}

static kbundle_error *append(struct kb_walk *walk, struct kb_bundle_key bundle,
                             const kbundle_image *image)
{
    kbundle_file *file = walk->file;
    KB_TRY(kb_check_image_count(walk, file->images.count));
    kbundle_image *copy = KB_NEW(walk->arena, kbundle_image, 1);
    if (!copy || !KB_PUSH(walk->arena, &file->images, copy))
        return kb_arena_error(walk->arena);
    struct kb_last_bundle *last = &walk->last_bundle;
    if (bundle.place != last->key.place || bundle.number != last->key.number)
        *last = (struct kb_last_bundle){bundle, file->bundle_count++};
    *copy = *image;
    copy->file = file;
    copy->index = file->images.count - 1;
    copy->bundle = last->index;
    if (!copy->target)
        copy->target = "unknown";
    return NULL;
}

kbundle_error *kb_add_image(struct kb_walk *walk, struct kb_place *place,
                            struct kb_bundle_key bundle, bool is_at_hand, kbundle_image *image)
{
    unsigned traits = image->container->traits;
    image->place = place;
    image->is_embedded = walk->finds_embedded_code;
    if (!(traits & KB_SHARES_PAYLOADS)) {
        KB_TRY(kb_charge_for_reading(walk->arena, image->payload.bytes));
        KB_TRY(kb_charge_for_reading(walk->arena, image->manifest.bytes));
        image->stored_size = kb_stored_size(image->payload.bytes);
    }
    if (walk->outer) {
        inherit(image, walk->outer->image);
        bundle = walk->outer->bundle;
    }
    if (!image->target || (!(traits & KB_STATES_TARGET) && has_idle_processor(image)))
        image->target = kb_target_of_triple(walk->arena, image->triple);
    enum kb_family family = kb_label_parse(image->triple, image->target).family;

    bool is_container = false;
    if (image->format == KBUNDLE_FORMAT_UNSTATED && is_at_hand)
        KB_TRY(look_inside(walk, bundle, image, &is_container));
    if (is_container)
        return NULL;
    if (is_at_hand && !(traits & KB_STATES_TARGET) && !names_processor(image))
        KB_TRY(ask_payload_for_target(walk->arena, image));
    image->cannot_run |= is_never_linked(image, family);
    if (!image->name)
        image->name = kb_stored_name(image);
    /* The images of a nested container share one name, but it is read for each of them. */
    kb_arena_charge(walk->arena, image->name ? strlen(image->name) : 0);
    /* An annotation that cannot be read is left for verify to report. */
    KB_TRY(kb_forgive_input(kb_annotations_read(walk->arena, image), NULL));
    return append(walk, bundle, image);
}
