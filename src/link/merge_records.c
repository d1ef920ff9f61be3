/* When --combine makes one image of several, their entries and properties must become one record
 * too. A property set is kept only if it is as true of the whole as it was of the part. */
#include "link/link.h"

enum treatment {
    MUST_AGREE,  /* The set describes the whole image, so all must have the same. */
    UNITED,      /* Each key describes one kernel or variable, so all keys are kept. */
    BITS_UNITED, /* Each value is a mask of what the image needs. */
    INVALIDATED, /* The set uses numbers that only hold within one image. */
    DROPPED,     /* The set is one of kbundle's own records. */
};

static enum treatment treatment_of(const char *set)
{
    static const struct {
        const char *name;
        enum treatment treatment;
    } known[] = {
        {"SYCL/kernel param opt", UNITED},
        {"SYCL/kernel names", UNITED},
        {"SYCL/assert used", UNITED},
        {"SYCL/program metadata", UNITED},
        {"SYCL/device globals", UNITED},
        {"SYCL/host pipes", UNITED},
        {"SYCL/implicit local arg", UNITED},
        {"SYCL/registered kernels", UNITED},
        {KB_SYCL_EXPORTS, UNITED},
        {KB_SYCL_IMPORTS, UNITED},
        {"SYCL/devicelib req mask", BITS_UNITED},
        {"SYCL/specialization constants", INVALIDATED},
        {"SYCL/specialization constants default values", INVALIDATED},
    };
    for (size_t i = 0; i < KB_COUNT(known); i++) {
        if (kb_equal(known[i].name, set))
            return known[i].treatment;
    }
    return kb_after(set, KB_RESERVED_SETS) ? DROPPED : kb_after(set, "SYCL/") ? MUST_AGREE : UNITED;
}

struct merger {
    const struct kb_link *link;
    const struct kb_scope *scope;
    kbundle_image *merged;
    struct kb_map entries;
    size_t with_spec_ids; /* This counts the images that have specialization constants. */
};

static kbundle_error *refuse(const struct merger *merger, const struct kb_link_item *item,
                             const char *what, const char *why)
{
    return kb_error_in(kb_error(KBUNDLE_ERROR_MISMATCH,
                                "cannot combine the images for %s: %s %s; link without --combine",
                                merger->scope->target, what, why),
                       item->name, NULL);
}

static kbundle_error *unite(const struct merger *merger, const struct kb_link_item *item,
                            const struct kb_property_set *set, enum treatment treatment)
{
    struct kb_arena *arena = merger->link->arena;
    struct kb_properties *properties = &merger->merged->properties;
    for (size_t i = 0; i < set->properties.count; i++) {
        struct kbundle_property property = set->properties.items[i];
        const struct kbundle_property *other =
            kb_properties_find(properties, set->name, property.name);
        if (other && treatment == BITS_UNITED)
            property.number |= other->number;
        else if (other && !kb_property_equal(&property, other))
            return refuse(merger, item, set->name, "has a key with two values");
        /* What another of the images defines is no longer an import. */
        if (!kb_equal(set->name, KB_SYCL_IMPORTS) ||
            !kb_set_has(&merger->scope->definitions, property.name))
            kb_property_put(arena, kb_properties_open(arena, properties, set->name), property);
    }
    return NULL;
}

static kbundle_error *check_agreement(const struct merger *merger, const struct kb_link_item *item,
                                      const struct kb_properties *a, const struct kb_properties *b)
{
    for (size_t i = 0; i < a->sets.count; i++) {
        const struct kb_property_set *set = &a->sets.items[i];
        if (set->properties.count && treatment_of(set->name) == MUST_AGREE &&
            !kb_sets_equal(set, kb_properties_set(b, set->name)))
            return refuse(merger, item, set->name, "would not hold for all of them");
    }
    return NULL;
}

static kbundle_error *merge(struct merger *merger, const struct kb_link_item *item)
{
    const kbundle_image *image = &item->input->image;
    const kbundle_image *first = &merger->scope->members.items[0]->input->image;
    if (image->kind != first->kind)
        return refuse(merger, item, "their kinds", "differ");
    if (!kb_same_options(image, first))
        return refuse(merger, item, "their options", "differ");
    merger->with_spec_ids += item->input->symbols.has_spec_ids;
    if (merger->with_spec_ids > 1)
        return refuse(merger, item, "the numbers of their specialization constants", "may clash");
    for (size_t i = 0; i < image->properties.sets.count; i++) {
        const struct kb_property_set *set = &image->properties.sets.items[i];
        enum treatment treatment = treatment_of(set->name);
        if (treatment == INVALIDATED && set->properties.count)
            return refuse(merger, item, set->name, "would no longer fit the code");
        if (treatment != DROPPED && (treatment != MUST_AGREE || image == first))
            KB_TRY(unite(merger, item, set, treatment));
    }
    KB_TRY(check_agreement(merger, item, &image->properties, &first->properties));
    KB_TRY(check_agreement(merger, item, &first->properties, &image->properties));
    for (size_t i = 0; i < image->entries.count; i++) {
        if (kb_set_add(merger->link->arena, &merger->entries, image->entries.items[i]))
            KB_PUSH(merger->link->arena, &merger->merged->entries, image->entries.items[i]);
    }
    if (image->manifest.bytes.size || image->compilation || image->coherence)
        kb_warn(merger->link->write, NULL,
                "%s: its manifest and records are left out, as they are not the combined image's",
                item->name);
    return NULL;
}

kbundle_error *kb_link_merge_records(const struct kb_link *link, const struct kb_scope *scope,
                                     kbundle_image *merged)
{
    struct merger merger = {link, scope, .merged = merged};
    merged->target = scope->target;
    if (scope->members.count == 1)
        return NULL;
    merged->entries = (kb_names){0};
    merged->properties = (struct kb_properties){0};
    merged->manifest = (struct kb_content){0};
    merged->compilation = merged->coherence = NULL;
    for (size_t i = 0; i < scope->members.count; i++)
        KB_TRY(merge(&merger, scope->members.items[i]));
    return kb_arena_check(link->arena);
}
