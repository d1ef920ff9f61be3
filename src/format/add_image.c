/* From what a container says of an image to an image of the file. */
#include "bytes/decode.h"
#include "bytes/table_limit.h"
#include "format/walk.h"
#include "model/annotations.h"
#include "model/target.h"
#include "payload/payload.h"

static void inherit(kbundle_image *image, const kbundle_image *outer)
{
    image->bundle = outer->bundle;
    image->version = outer->version;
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

static kbundle_error *check_count(struct kb_walk *walk, uint64_t count)
{
    if (count < walk->pool->options.max_images)
        return NULL;
    walk->has_stopped = true;
    return kb_error(KBUNDLE_ERROR_LIMIT, "more images than the limit of %" PRIu64 " (max-images)",
                    walk->pool->options.max_images);
}

/* Sets `*is_container` and adds the images inside, or else identifies the payload. */
static kbundle_error *look_inside(const struct kb_node *node, kbundle_image *image,
                                  bool *is_container)
{
    KB_HOLD(held, image->payload.bytes);
    struct kb_head head;
    KB_TRY(kb_range_head(image->payload.bytes, &head));
    *is_container = kb_starts_container(&head);
    bool may_wrap_spirv = image->kind == KBUNDLE_KIND_OPENMP && !node->outer &&
                          kb_after(image->triple, "spir") && KB_HEAD_IS(&head, KB_ELF_MAGIC);
    if (*is_container || may_wrap_spirv) {
        /* These count too, or images that share one empty container could go on for ever. */
        KB_TRY(check_count(node->walk, node->walk->nested_containers++));
        struct kb_node inside =
            kb_child(node, image->payload.bytes, may_wrap_spirv ? NULL : image->id);
        inside.outer = image;
        KB_TRY(may_wrap_spirv ? kb_read_openmp_spirv(&inside, is_container)
                              : kb_walk_sequence(&inside));
    }
    image->may_be_anything |= KB_HEAD_IS(&head, "CPCH"); /* a precompiled header */
    return *is_container ? NULL : kb_payload_identify(image->payload.bytes, &image->format);
}

static kbundle_error *append(const struct kb_node *node, const kbundle_image *image)
{
    struct kb_walk *walk = node->walk;
    kbundle_file *file = walk->file;
    KB_TRY(check_count(walk, file->images.count));
    kbundle_image *copy = KB_NEW(walk->arena, kbundle_image, 1);
    if (!copy || !KB_PUSH(walk->arena, &file->images, copy))
        return kb_arena_error(walk->arena);
    file->bundle_count += image->bundle != walk->last_bundle_key;
    walk->last_bundle_key = image->bundle;
    *copy = *image;
    copy->file = file;
    copy->index = file->images.count - 1;
    copy->bundle = file->bundle_count - 1;
    copy->location = node->location;
    copy->member = node->member;
    if (!copy->target)
        copy->target = "unknown";
    return NULL;
}

kbundle_error *kb_add_image(const struct kb_node *node, kbundle_image *image)
{
    struct kb_range bytes = image->payload.bytes;
    /* Only a .kb file is meant to store equal payloads once. */
    if (image->container != KBUNDLE_CONTAINER_KB) {
        KB_TRY(kb_charge_for_reading(node->walk->arena, bytes));
        KB_TRY(kb_charge_for_reading(node->walk->arena, image->manifest.bytes));
    }
    if (node->outer)
        inherit(image, node->outer);
    if (!image->target)
        image->target = kb_target_of_triple(node->walk->arena, image->triple);
    if (node->walk->stored)
        return append(node, image);

    /* Listing must not decode. But SYCL's CUDA and HIP images are containers, and which images a
     * file has cannot depend on whether they are compressed. */
    enum kb_family family = kb_label_parse(image->triple, image->target).family;
    bool is_for_other_vendor = family == KB_FAMILY_AMDGPU || family == KB_FAMILY_NVPTX;
    bool is_at_hand = bytes.size == 0 || bytes.source == node->range.source ||
                      (image->container == KBUNDLE_CONTAINER_SYCL_OBJECT && is_for_other_vendor);
    bool is_container = false;
    if (image->format == KBUNDLE_FORMAT_UNSTATED && is_at_hand)
        KB_TRY(look_inside(node, image, &is_container));
    if (is_container)
        return NULL;
    if (is_at_hand && image->container != KBUNDLE_CONTAINER_KB &&
        image->container != KBUNDLE_CONTAINER_BARE && !names_processor(image))
        KB_TRY(ask_payload_for_target(node->walk->arena, image));

    image->cannot_run |= node->in_linked_file && is_for_other_vendor &&
                         (node->is_relocatable || image->format == KBUNDLE_FORMAT_BITCODE);
    if (image->container != KBUNDLE_CONTAINER_KB)
        image->stored_size = kb_stored_size(bytes);
    /* A record that cannot be read is for verify to report, and no reason to hide the image. */
    KB_TRY(kb_forgive_input(kb_annotations_read(node->walk->arena, image), NULL));
    return append(node, image);
}
