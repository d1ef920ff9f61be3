/*
 * Which images are alternatives to each other.
 *
 * All SYCL images are, since the runtime looks a kernel up across them. Otherwise two bundles merge
 * if they are the same code built for other targets: they come from different inputs, have the same
 * kernels, and nothing else has those kernels too that would make the pairing a guess.
 */
#include "base/sorted.h"
#include "link/link.h"

/* A bundle as it was given, or all SYCL images together. */
struct unit {
    KB_VECTOR(size_t) items;
    size_t input;
    bool is_beside_sycl; /* its input has SYCL images, but in other bundles */
    size_t leader;       /* the earlier unit that it merges into, or itself */
    size_t bundle;       /* of the output, from 1 */
};

struct grouping {
    struct kb_link *link;
    struct kb_arena *arena;
    KB_VECTOR(struct unit) units;
    size_t sycl; /* that unit, or KB_MISSING */
};

#define NO_INPUT SIZE_MAX

static bool is_sycl(const struct kb_link *link, size_t item)
{
    return link->items[item].is_taken && kb_item_image(link, item)->kind == KBUNDLE_KIND_SYCL;
}

static void add_to_unit(struct grouping *grouping, size_t *unit, size_t item, size_t input)
{
    size_t next = grouping->units.count;
    if (*unit == KB_MISSING &&
        KB_PUSH(grouping->arena, &grouping->units, (struct unit){.input = input, .leader = next}))
        *unit = next;
    if (*unit != KB_MISSING)
        KB_PUSH(grouping->arena, &grouping->units.items[*unit].items, item);
}

static void make_units(struct grouping *grouping)
{
    const struct kb_link *link = grouping->link;
    const struct kb_link_item *items = link->items, *last = &items[link->count - 1];
    bool *input_has_sycl = KB_NEW(grouping->arena, bool, last->input + 1);
    bool *bundle_has_sycl = KB_NEW(grouping->arena, bool, last->given_bundle + 1);
    size_t sycl_bundles = 0;
    for (size_t i = 0; bundle_has_sycl && i < link->count; i++) {
        sycl_bundles += is_sycl(link, i) && !bundle_has_sycl[items[i].given_bundle];
        input_has_sycl[items[i].input] |= is_sycl(link, i);
        bundle_has_sycl[items[i].given_bundle] |= is_sycl(link, i);
    }
    for (size_t i = 0, unit = KB_MISSING; bundle_has_sycl && i < link->count; i++) {
        if (i && items[i].given_bundle != items[i - 1].given_bundle)
            unit = KB_MISSING;
        /* A lone bundle with SYCL images has nothing to join, and stays as it is. */
        if (kb_link_combines(link) ? items[i].is_taken : sycl_bundles > 1 && is_sycl(link, i))
            add_to_unit(grouping, &grouping->sycl, i, NO_INPUT);
        else if (items[i].is_taken)
            add_to_unit(grouping, &unit, i, items[i].input);
        if (unit != KB_MISSING)
            grouping->units.items[unit].is_beside_sycl =
                input_has_sycl[items[i].input] && !bundle_has_sycl[items[i].given_bundle];
    }
}

static struct kb_digest *identity_of(const struct grouping *grouping, const size_t *items,
                                     size_t count, size_t salt)
{
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, &salt, sizeof salt);
    for (size_t i = 0; i < count; i++) {
        const char *target = kb_item_image(grouping->link, items[i])->target;
        kb_hash_update(&hash, kb_item_digest(grouping->link, &grouping->link->items[items[i]]),
                       sizeof(struct kb_digest));
        kb_hash_update(&hash, target, strlen(target) + 1);
    }
    struct kb_digest digest = kb_hash_end(&hash);
    return (void *)kb_copy(grouping->arena, &digest, sizeof digest);
}

static size_t intern(const struct grouping *grouping, struct kb_map *map,
                     const struct kb_digest *key, size_t value)
{
    return kb_map_intern(grouping->arena, map, key, sizeof *key, value);
}

/* An input may have equal bundles, which stay apart: the nth of them repeats another input's nth.
 */
static void merge_repeats(struct grouping *grouping)
{
    struct kb_map first_in_input = {0}, by_occurrence = {0};
    size_t *seen = KB_NEW(grouping->arena, size_t, grouping->units.count);
    for (size_t i = 0; seen && i < grouping->units.count; i++) {
        struct unit *unit = &grouping->units.items[i];
        const size_t *items = unit->items.items, count = unit->items.count;
        size_t first =
            intern(grouping, &first_in_input, identity_of(grouping, items, count, unit->input), i);
        unit->leader =
            intern(grouping, &by_occurrence, identity_of(grouping, items, count, seen[first]++), i);
    }
}

/* A hash of the unit's kernels; without any, of what it exports; else NULL. */
static const struct kb_digest *signature_of(const struct grouping *grouping,
                                            const struct unit *unit)
{
    KB_ARENA(scratch);
    kb_names kernels = {0}, exports = {0};
    for (size_t i = 0; i < unit->items.count; i++) {
        const struct kb_link_item *item = &grouping->link->items[unit->items.items[i]];
        for (size_t j = 0; j < item->symbols.list.count; j++) {
            const struct kbundle_symbol *symbol = &item->symbols.list.items[j];
            if (symbol->flags & KB_SYMBOL_KERNEL)
                KB_PUSH(&scratch, &kernels, symbol->name);
            else if ((symbol->flags & KBUNDLE_SYMBOL_DEFINED) && !kb_after(symbol->name, "__"))
                KB_PUSH(&scratch, &exports, symbol->name);
        }
    }
    kb_arena_inherit_failure(grouping->arena, &scratch);
    kb_names names = kernels.count ? kernels : exports;
    kb_sort_names(names.items, names.count);
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, kernels.count ? "k" : "e", 1);
    for (size_t i = 0; i < names.count; i++) {
        if (i == 0 || !kb_equal(names.items[i], names.items[i - 1]))
            kb_hash_update(&hash, names.items[i], strlen(names.items[i]) + 1);
    }
    struct kb_digest digest = kb_hash_end(&hash);
    return names.count ? (void *)kb_copy(grouping->arena, &digest, sizeof digest) : NULL;
}

/* The units that have one signature. */
struct family {
    size_t first;
    struct kb_map inputs, labels;
    bool has_sycl, has_unit_beside_sycl, is_ambiguous;
};

static void add_to_family(const struct grouping *grouping, struct family *family, size_t index)
{
    const struct kb_link *link = grouping->link;
    const struct unit *unit = &grouping->units.items[index];
    family->has_sycl |= index == grouping->sycl;
    family->has_unit_beside_sycl |= unit->is_beside_sycl;
    family->is_ambiguous |= (family->has_sycl && family->has_unit_beside_sycl) ||
                            kb_map_intern(grouping->arena, &family->inputs, &unit->input,
                                          sizeof unit->input, index) != index;
    for (size_t i = 0; i < unit->items.count; i++) {
        size_t item = unit->items.items[i];
        const kbundle_image *image = kb_item_image(link, item);
        const char *label = kb_scope_label(grouping->arena, image->format, image->target);
        const struct kb_link_item *ours = &link->items[item];
        const struct kb_link_item *rival =
            &link->items[kb_map_add(grouping->arena, &family->labels, label, item)];
        family->is_ambiguous |=
            rival->bundle != ours->bundle &&
            memcmp(kb_item_digest(grouping->link, rival), kb_item_digest(grouping->link, ours),
                   sizeof(struct kb_digest)) != 0;
    }
}

static void merge_builds(struct grouping *grouping)
{
    KB_VECTOR(struct family) families = {0};
    struct kb_map by_signature = {0};
    size_t *family_of = KB_NEW(grouping->arena, size_t, grouping->units.count);
    for (size_t i = 0; family_of && i < grouping->units.count; i++) {
        const struct unit *unit = &grouping->units.items[i];
        family_of[i] = unit->leader != i ? family_of[unit->leader]
                                         : intern(grouping, &by_signature,
                                                  signature_of(grouping, unit), families.count);
        if (family_of[i] == families.count)
            KB_PUSH(grouping->arena, &families, (struct family){.first = i});
        if (family_of[i] >= families.count)
            return;
        add_to_family(grouping, &families.items[family_of[i]], i);
    }
    for (size_t i = 0; family_of && i < grouping->units.count; i++) {
        const struct family *family = &families.items[family_of[i]];
        if (!family->is_ambiguous && family->first != i)
            grouping->units.items[i].leader = family->first;
    }
}

static void number_bundles(struct grouping *grouping)
{
    size_t bundles = 0;
    for (size_t i = 0; i < grouping->units.count; i++) {
        struct unit *unit = &grouping->units.items[i];
        unit->bundle = unit->leader == i ? bundles++ : grouping->units.items[unit->leader].bundle;
        for (size_t j = 0; j < unit->items.count; j++)
            grouping->link->items[unit->items.items[j]].bundle = unit->bundle;
    }
}

static void mark_twins(const struct grouping *grouping)
{
    struct kb_link *link = grouping->link;
    struct kb_map known = {0};
    for (size_t i = 0; i < link->count; i++) {
        struct kb_link_item *item = &link->items[i];
        const struct kb_digest *key =
            item->is_taken ? identity_of(grouping, &i, 1, item->bundle) : NULL;
        struct kb_link_item *first = &link->items[intern(grouping, &known, key, i)];
        if (first->input != item->input || (first != item && kb_link_combines(link)))
            item->twin = first;
    }
}

void kb_link_assign_bundles(struct kb_link *link)
{
    KB_ARENA(scratch);
    struct grouping grouping = {link, &scratch, .sycl = KB_MISSING};
    make_units(&grouping);
    number_bundles(&grouping);
    if (link->merges) {
        merge_repeats(&grouping);
        merge_builds(&grouping);
        number_bundles(&grouping);
        mark_twins(&grouping);
    }
    kb_arena_inherit_failure(link->arena, &scratch);
}
