/*
 * A runtime picks one image from each bundle, so the link must decide which images are alternatives
 * to each other.
 *
 * All SYCL images share a bundle, since that runtime looks a kernel up across them. Two other
 * bundles merge if they are the same code built for different targets: they come from different
 * files and have the same kernels. If it would be a guess which bundles pair up, none of them do.
 * An output that holds only one bundle leaves no room for a guess, so there the kernels may differ.
 *
 * A name overrules both: a bundle that has one merges only with others of that name.
 */
#include "format/signature.h"
#include "link/link.h"

/* Images that stay together: a bundle as it was given, or the shared unit. */
struct unit {
    kb_link_items items;
    size_t file;
    bool is_beside_sycl; /* Its file has SYCL images, but in other bundles. */
    size_t leader;       /* This is the earlier unit that it merges into, or itself. */
    size_t family;       /* This is the first unit with the same signature. */
    size_t bundle;       /* This is its bundle in the output. */
};

struct grouping {
    struct kb_link *link;
    struct kb_arena *arena;
    KB_VECTOR(struct unit) units;
    size_t shared; /* This unit gets all SYCL images, or under --combine all. It may be missing. */
};

static bool is_unnamed_sycl(const struct kb_link_item *item)
{
    const kbundle_image *image = &item->input->image;
    return item->is_taken && image->kind == KBUNDLE_KIND_SYCL && !image->name;
}

/* Starts a new unit if `*unit` is KB_MISSING. */
static void add_to_unit(struct grouping *grouping, size_t *unit, struct kb_link_item *item,
                        size_t file)
{
    size_t next = grouping->units.count;
    if (*unit == KB_MISSING &&
        KB_PUSH(grouping->arena, &grouping->units, (struct unit){.file = file, .leader = next}))
        *unit = next;
    if (*unit != KB_MISSING)
        KB_PUSH(grouping->arena, &grouping->units.items[*unit].items, item);
}

static void make_units(struct grouping *grouping)
{
    const struct kb_link *link = grouping->link;
    const struct kb_link_item *last = &link->items[link->count - 1];
    bool *file_has_sycl = KB_NEW(grouping->arena, bool, last->file + 1);
    bool *bundle_has_sycl = KB_NEW(grouping->arena, bool, last->given_bundle + 1);
    if (!bundle_has_sycl)
        return;
    size_t sycl_bundles = 0, unit = KB_MISSING;
    for (struct kb_link_item *item = link->items; item < link->items + link->count; item++) {
        sycl_bundles += is_unnamed_sycl(item) && !bundle_has_sycl[item->given_bundle];
        file_has_sycl[item->file] |= is_unnamed_sycl(item);
        bundle_has_sycl[item->given_bundle] |= is_unnamed_sycl(item);
    }
    for (struct kb_link_item *item = link->items; item < link->items + link->count; item++) {
        if (item > link->items && item->given_bundle != item[-1].given_bundle)
            unit = KB_MISSING;
        /* A lone bundle with SYCL images has nothing to join, and stays as it is. */
        if (kb_link_combines(link) ? item->is_taken : sycl_bundles > 1 && is_unnamed_sycl(item))
            add_to_unit(grouping, &grouping->shared, item, KB_MISSING);
        else if (item->is_taken)
            add_to_unit(grouping, &unit, item, item->file);
        if (unit != KB_MISSING)
            grouping->units.items[unit].is_beside_sycl =
                file_has_sycl[item->file] && !bundle_has_sycl[item->given_bundle];
    }
}

/* Gives a key that is equal only for the same payloads, targets and names, and the same `salt`. */
static struct kb_digest *identity_of(const struct grouping *grouping,
                                     struct kb_link_item *const *items, size_t count, size_t salt)
{
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, &salt, sizeof salt);
    for (size_t i = 0; i < count; i++) {
        const char *target = items[i]->input->image.target, *name = items[i]->input->image.name;
        kb_hash_update(&hash, &items[i]->input->payload_digest, sizeof(struct kb_digest));
        kb_hash_update(&hash, target, strlen(target) + 1);
        kb_hash_update(&hash, name ? name : "", name ? strlen(name) + 1 : 1);
    }
    struct kb_digest digest = kb_hash_end(&hash);
    return (void *)kb_copy(grouping->arena, &digest, sizeof digest);
}

static size_t intern(const struct grouping *grouping, struct kb_map *map,
                     const struct kb_digest *key, size_t value)
{
    return kb_map_intern(grouping->arena, map, key, sizeof *key, value);
}

/* A unit merges into an equal one of an earlier file. Equal units within one file stay apart, so
 * the nth of them merges into the other file's nth. */
static void merge_repeats(struct grouping *grouping)
{
    struct kb_map first_in_file = {0}, by_occurrence = {0};
    size_t *seen = KB_NEW(grouping->arena, size_t, grouping->units.count);
    for (size_t i = 0; seen && i < grouping->units.count; i++) {
        struct unit *unit = &grouping->units.items[i];
        struct kb_link_item **items = unit->items.items;
        size_t count = unit->items.count;
        size_t first =
            intern(grouping, &first_in_file, identity_of(grouping, items, count, unit->file), i);
        unit->leader =
            intern(grouping, &by_occurrence, identity_of(grouping, items, count, seen[first]++), i);
    }
}

static const struct kb_digest *signature_of(const struct grouping *grouping,
                                            const struct unit *unit)
{
    struct kb_signature signature = {0};
    for (size_t i = 0; i < unit->items.count; i++) {
        const struct kb_input *input = unit->items.items[i]->input;
        if (input->image.name)
            KB_PUSH(&signature.scratch, &signature.image_names, input->image.name);
        kb_signature_add(&signature, &input->symbols);
    }
    return kb_signature_end(grouping->arena, &signature, "");
}

/* The units with one signature are taken for builds of one source, and merge. That is in doubt if
 * two come from one file, or if two have different code for the same target. */
struct family {
    struct kb_map files, labels;
    bool has_shared_unit, has_unit_beside_sycl, is_ambiguous;
};

static void add_to_family(const struct grouping *grouping, struct family *family, size_t index)
{
    struct kb_arena *arena = grouping->arena;
    const struct unit *unit = &grouping->units.items[index];
    family->has_shared_unit |= index == grouping->shared;
    family->has_unit_beside_sycl |= unit->is_beside_sycl;
    family->is_ambiguous |=
        (family->has_shared_unit && family->has_unit_beside_sycl) ||
        kb_map_intern(arena, &family->files, &unit->file, sizeof unit->file, index) != index;
    for (size_t i = 0; i < unit->items.count; i++) {
        const struct kb_link_item *item = unit->items.items[i];
        const kbundle_image *image = &item->input->image;
        /* SYCL spreads its kernels over several images for one target, so those are no rivals. */
        if (image->name && image->kind == KBUNDLE_KIND_SYCL)
            continue;
        const char *label = kb_scope_label(arena, image->format, image->target);
        const struct kb_link_item *rival =
            kb_first_item(grouping->link, arena, &family->labels, label, item);
        family->is_ambiguous |= rival->bundle != item->bundle &&
                                memcmp(&rival->input->payload_digest, &item->input->payload_digest,
                                       sizeof(struct kb_digest)) != 0;
    }
}

static void merge_builds(struct grouping *grouping)
{
    struct unit *units = grouping->units.items;
    struct family *families = KB_NEW(grouping->arena, struct family, grouping->units.count);
    struct kb_map by_signature = {0};
    for (size_t i = 0; families && i < grouping->units.count; i++) {
        units[i].family = units[i].leader != i ? units[units[i].leader].family
                                               : intern(grouping, &by_signature,
                                                        signature_of(grouping, &units[i]), i);
        add_to_family(grouping, &families[units[i].family], i);
    }
    for (size_t i = 0; families && i < grouping->units.count; i++) {
        if (!families[units[i].family].is_ambiguous)
            units[i].leader = units[i].family;
    }
}

/* Whether each file has just one bundle, and no two bundles have a target in common. */
static bool could_be_one_bundle(const struct grouping *grouping)
{
    const struct kb_link *link = grouping->link;
    struct kb_map files = {0}, targets = {0};
    for (const struct kb_link_item *item = link->items; item < link->items + link->count; item++) {
        if (!item->is_taken)
            continue;
        size_t of_file =
            kb_map_intern(grouping->arena, &files, &item->file, sizeof item->file, item->bundle);
        size_t of_target =
            kb_map_add(grouping->arena, &targets, item->input->image.target, item->bundle);
        if (of_file != item->bundle || of_target != item->bundle || item->input->image.name)
            return false;
    }
    return true;
}

static void number_bundles(struct grouping *grouping)
{
    size_t bundles = 0;
    for (size_t i = 0; i < grouping->units.count; i++) {
        struct unit *unit = &grouping->units.items[i];
        unit->bundle = unit->leader == i ? bundles++ : grouping->units.items[unit->leader].bundle;
        for (size_t j = 0; j < unit->items.count; j++)
            unit->items.items[j]->bundle = unit->bundle;
    }
}

/* Of equal images in one bundle, only the first is written. A file's own repeats stay, unless they
 * are to be combined. */
static void mark_twins(const struct grouping *grouping)
{
    struct kb_link *link = grouping->link;
    struct kb_map known = {0};
    for (size_t i = 0; i < link->count; i++) {
        struct kb_link_item *item = &link->items[i];
        const struct kb_digest *key =
            item->is_taken ? identity_of(grouping, &item, 1, item->bundle) : NULL;
        struct kb_link_item *first = &link->items[intern(grouping, &known, key, i)];
        if (first->file != item->file || (first != item && kb_link_combines(link)))
            item->twin = first;
    }
}

kbundle_error *kb_link_assign_bundles(struct kb_link *link)
{
    KB_ARENA(scratch);
    struct grouping grouping = {link, &scratch, .shared = KB_MISSING};
    make_units(&grouping);
    /* Merging tells the units of two items apart by these first numbers. */
    number_bundles(&grouping);
    if (link->merges) {
        merge_repeats(&grouping);
        merge_builds(&grouping);
        number_bundles(&grouping);
        if (!(link->write->format->traits & KB_HOLDS_BUNDLES) && could_be_one_bundle(&grouping)) {
            for (size_t i = 0; i < link->count; i++)
                link->items[i].bundle = 0;
        }
        mark_twins(&grouping);
    }
    return kb_arena_check(&scratch);
}
