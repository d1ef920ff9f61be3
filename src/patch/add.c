/* --add gives each bundle the images that its partner in another build has for further targets. */
#include "bundle/builder.h"
#include "bytes/compare.h"
#include "model/device.h"
#include "patch/patch.h"
#include "payload/blank.h"

struct adding {
    struct kb_patching *patching;
    const char *file;         /* The name of the other one. */
    kbundle_builder *builder; /* It has a draft for each addition. */
    /* These count the variants that were added, and those whose label the bundle has already. */
    size_t added, same, different;
    const char *first_different;
};

/* Where an addition goes ---------------------------------------------------------------------- */

static const struct kb_place *container_of(const struct kb_place *place)
{
    return kb_enclosing(place, KB_AS_CONTAINER);
}

/* Gives the last image of the bundle that lies under the same outer label as `image`, or NULL. An
 * entry without a label only wraps its code, unless it is all that the file has. */
static const kbundle_image *find_neighbour(struct kb_images bundle, const kbundle_image *image)
{
    const struct kb_place *entry = kb_outermost_entry(image, NULL);
    for (size_t i = bundle.count; entry && entry->contents == KB_HOLDS_SEQUENCE && i--;) {
        const struct kb_place *own = kb_outermost_entry(bundle.items[i], NULL);
        if (own && own->contents == KB_HOLDS_SEQUENCE && kb_same_name(own->name, entry->name))
            return bundle.items[i];
    }
    return NULL;
}

/* Mostly an image joins the container of the bundle's last image. But where containers nest, the
 * outer label must stay true. So an image under a new one comes with all of its outer entry. */
static struct kb_addition place_image(struct kb_images bundle, const kbundle_image *image,
                                      const kbundle_image **anchor)
{
    const kbundle_image *neighbour = find_neighbour(bundle, image);
    *anchor = neighbour ? neighbour : bundle.items[bundle.count - 1];
    const struct kb_place *own_entry = kb_outermost_entry(*anchor, NULL),
                          *entry = kb_outermost_entry(image, NULL);
    bool goes_outside = !neighbour && own_entry;
    struct kb_addition addition = {container_of(goes_outside ? own_entry : (*anchor)->place),
                                   .images = {kb_file_images(image->file) + image->index, 1}};
    const struct kb_format *format = addition.container ? addition.container->format : NULL;
    const struct kb_place *origin = container_of(image->place);
    if (entry && !neighbour && container_of(entry)->format == format) {
        addition.images = entry->images;
        addition.origin = container_of(entry);
        addition.entry_number = entry->number;
        addition.id = entry->name;
    } else if (origin && origin->format == format) {
        addition.origin = origin;
        addition.entry_number = image->entry_number;
        addition.id = image->id;
    }
    return addition;
}

/* Its record ---------------------------------------------------------------------------------- */

/* The builder completes the record for the format, as `link` would. It takes the name of its new
 * bundle, and the layout of that bundle's SYCL records. */
static kbundle_error *make_record(struct adding *adding, const kbundle_image *anchor,
                                  const kbundle_image *image, struct kb_addition *addition)
{
    struct kb_rewriter *rewriter = &adding->patching->rewriter;
    kbundle_draft *draft;
    KB_TRY(kbundle_builder_add_image(adding->builder, image, &draft));
    if (!draft->has_kind && kb_image_vendor(image) == kb_image_vendor(anchor))
        KB_TRY(kbundle_draft_set_kind(draft, anchor->kind));
    addition->input =
        (struct kb_input){kb_draft_image(rewriter->arena, draft), .draft = draft, .origin = image};
    kbundle_image *record = &addition->input.image;
    record->version = kb_has_usual_version(record) ? anchor->sycl_record : record->version;
    record->sycl_record = anchor->sycl_record;
    record->name = anchor->name;
    kb_store_name(rewriter->arena, record);
    kb_annotations_write(rewriter->arena, record);

    struct kb_write write = kb_rewriter_write(rewriter);
    write.format = addition->container->format;
    write.inputs = &addition->input;
    write.count = 1;
    KB_TRY(kb_resolve_inputs(&write, 0));
    if (addition->origin && addition->origin != container_of(image->place))
        record->payload = (struct kb_content){.bytes = kb_outermost_entry(image, NULL)->range};
    return kb_arena_check(rewriter->arena);
}

static kbundle_error *add_image(struct adding *adding, struct kb_images bundle,
                                const kbundle_image *image)
{
    const kbundle_image *anchor;
    struct kb_addition addition = place_image(bundle, image, &anchor);
    if (!addition.container)
        return kb_error_in_image(kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                                          "cannot be added to: it is in no container; 'kbundle "
                                          "link' makes one"),
                                 anchor);
    if (addition.images.items[0] != image)
        return NULL; /* It has come with the first image of its entry. */
    KB_TRY(make_record(adding, anchor, image, &addition));
    struct kb_rewriter *rewriter = &adding->patching->rewriter;
    struct kb_edit *edit = &rewriter->edits[anchor->index];
    edit->verb = edit->verb ? edit->verb : "added to";
    KB_PUSH(rewriter->arena, &edit->added, addition);
    return kb_arena_check(rewriter->arena);
}

/* Which images are added ---------------------------------------------------------------------- */

static const char *key_of(struct kb_arena *arena, const struct kb_roster *bundle, const char *label)
{
    return kb_sprintf(arena, "%zu %s", bundle->images.items[0]->bundle, label);
}

/* Code for sm_90a or for gfx90a:xnack- is as good a sign as any that the GPU was thought of. */
static const char *gpu_of(struct kb_arena *arena, const kbundle_image *image)
{
    struct kb_target label = kb_label_parse(image->triple, image->target);
    return label.sm ? kb_sprintf(arena, "sm_%u", label.sm)
                    : kb_copy_string(arena, label.processor[0] ? label.processor : image->target);
}

static kbundle_error *count_present(struct adding *adding, const struct kb_variant *own,
                                    const struct kb_variant *variant)
{
    bool is_same = own->images.count == variant->images.count;
    for (size_t i = 0; is_same && i < own->images.count; i++)
        KB_TRY(kb_ranges_equal_unpadded(own->images.items[i]->payload.bytes,
                                        variant->images.items[i]->payload.bytes, &is_same));
    adding->same += is_same;
    if (!is_same && !adding->different++)
        adding->first_different = variant->label;
    return NULL;
}

static kbundle_error *add_variant(struct adding *adding, const struct kb_roster *bundle,
                                  const struct kb_variant *variant)
{
    struct kb_patching *patching = adding->patching;
    struct kb_arena *arena = patching->rewriter.arena;
    const struct kb_variant *own = kb_find_variant(bundle, variant->label);
    if (own || !kb_set_add(arena, &patching->added, key_of(arena, bundle, variant->label))) {
        patching->present_count += variant->images.count;
        return own ? count_present(adding, own, variant) : kb_arena_check(arena);
    }
    KB_TRY(kb_check_new_code(&patching->rewriter, bundle, NULL, variant, adding->file));
    for (size_t i = 0; i < variant->images.count; i++)
        KB_TRY(add_image(adding, bundle->images, variant->images.items[i]));
    adding->added++;
    const char *gpu = gpu_of(arena, variant->images.items[0]);
    if (kb_set_add(arena, &patching->added_gpus, gpu))
        KB_PUSH(arena, &patching->gpus, gpu);
    if (gpu)
        kb_set_add(arena, &patching->added, key_of(arena, bundle, gpu));
    return kb_arena_check(arena);
}

/* Two builds may well share their PTX. But one that has only other code for the same targets was
 * meant to replace it. */
static kbundle_error *judge_outcome(const struct adding *adding)
{
    const struct kb_rewriter *rewriter = &adding->patching->rewriter;
    if (adding->different && !adding->added && !adding->same)
        return kb_error_in(kb_error(KBUNDLE_ERROR_MISMATCH,
                                    "nothing to add: %s has each of its targets, with other code; "
                                    "--replace changes the code of a target",
                                    kbundle_file_name(rewriter->file)),
                           adding->file, NULL);
    if (adding->different)
        kb_rewriter_warn(rewriter, "its own %s%s stays, though %s has other code for that",
                         adding->first_different, adding->different > 1 ? " and more" : "",
                         adding->file);
    return NULL;
}

kbundle_error *kb_add_build(struct kb_patching *patching, const kbundle_file *other)
{
    struct kb_rosters *own = &patching->bundles;
    KB_CLEANUP(kb_rosters_free) struct kb_rosters others = {0};
    KB_TRY(kb_rosters_init(&others, other));
    KB_TRY(kb_rosters_read(own));
    KB_TRY(kb_rosters_read(&others));
    const struct kb_roster **partners =
        KB_NEW(patching->rewriter.arena, const struct kb_roster *, own->count);
    if (!partners)
        return kb_arena_error(patching->rewriter.arena);
    KB_TRY(kb_pair_bundles(own, &others, partners));

    struct adding adding = {patching, kbundle_file_name(other), .builder = patching->builder};
    bool has_partner = false;
    for (size_t i = 0; i < own->count; i++) {
        has_partner |= partners[i] != NULL;
        for (size_t j = 0; partners[i] && j < partners[i]->variants.count; j++)
            KB_TRY(add_variant(&adding, &own->items[i], &partners[i]->variants.items[j]));
    }
    if (!has_partner)
        return kb_error_in(kb_error(KBUNDLE_ERROR_MISMATCH,
                                    "none of its bundles can be paired with one of %s",
                                    kbundle_file_name(own->file)),
                           adding.file, NULL);
    return judge_outcome(&adding);
}

/* Any format will do, since the result of a device link lacks the PTX of its inputs. */
static kbundle_error *check_left_out(const struct kb_patching *patching,
                                     const struct kb_roster *bundle, const char *gpu,
                                     bool *is_left_out)
{
    KB_ARENA(scratch);
    bool is_blank = false;
    *is_left_out = !bundle->images.items[0]->cannot_run &&
                   !kb_set_has(&patching->added, key_of(&scratch, bundle, gpu));
    for (size_t i = 0; i < bundle->images.count; i++)
        *is_left_out &= !kb_equal(gpu_of(&scratch, bundle->images.items[i]), gpu);
    if (*is_left_out)
        KB_TRY(kb_check_blank(bundle->images, &is_blank));
    *is_left_out &= !is_blank;
    return kb_arena_check(&scratch);
}

kbundle_error *kb_warn_of_bundles_left_out(struct kb_patching *patching)
{
    for (size_t i = 0; i < patching->gpus.count; i++) {
        const char *gpu = patching->gpus.items[i];
        size_t count = 0, first = 0;
        for (size_t j = patching->bundles.count; j--;) {
            bool is_left_out;
            KB_TRY(check_left_out(patching, &patching->bundles.items[j], gpu, &is_left_out));
            count += is_left_out;
            first = is_left_out ? j : first;
        }
        if (count)
            kb_rewriter_warn(&patching->rewriter,
                             "%zu of its %zu bundles got nothing for %s; the first is bundle %zu",
                             count, patching->bundles.count, gpu, first);
    }
    return NULL;
}
