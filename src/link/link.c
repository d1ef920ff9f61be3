/* The order of the steps of a link, and the small ones among them. */
#include "link/link.h"

static bool same_properties(const struct kb_properties *a, const struct kb_properties *b)
{
    bool is_same = a->sets.count == b->sets.count;
    for (size_t i = 0; is_same && i < a->sets.count; i++)
        is_same = kb_sets_equal(&a->sets.items[i], kb_properties_set(b, a->sets.items[i].name));
    return is_same;
}

static kbundle_error *warn_if_twin_differs(const struct kb_link *link,
                                           const struct kb_link_item *item)
{
    const kbundle_image *ours = &item->input->image, *first = &item->twin->input->image;
    struct kb_digest manifests[2];
    KB_TRY(kb_range_sha256(ours->manifest.bytes, &manifests[0]));
    KB_TRY(kb_range_sha256(first->manifest.bytes, &manifests[1]));
    const char *what =
        ours->kind != first->kind || ours->version != first->version   ? "kind or version"
        : !kb_same_options(ours, first)                                ? "options"
        : !kb_names_equal(&ours->entries, &first->entries)             ? "entries"
        : !same_properties(&ours->properties, &first->properties)      ? "properties or records"
        : memcmp(&manifests[0], &manifests[1], sizeof *manifests) != 0 ? "manifest"
                                                                       : NULL;
    if (what)
        kb_warn(link->write, NULL, "%s repeats %s but for its %s; the first stands", item->name,
                item->twin->name, what);
    return NULL;
}

/* What is combined becomes one bundle, which can have only one name. */
static void settle_on_one_name(const struct kb_link *link)
{
    const char *name = NULL, *other = NULL;
    for (size_t i = 0; i < link->count && !other; i++) {
        const char *own = link->items[i].is_taken ? link->items[i].input->image.name : NULL;
        if (own && !kb_equal(own, name))
            *(name ? &other : &name) = own;
    }
    if (other)
        kb_warn(link->write, NULL, "the names are left out, as '%s' and '%s' are combined", name,
                other);
    for (size_t i = 0; i < link->count; i++)
        link->items[i].input->image.name = other ? NULL : name;
}

/* The outputs take the place of the inputs, so the items are of no use afterwards. */
static kbundle_error *collect_outputs(struct kb_link *link)
{
    struct kb_input *outputs = link->outputs.items = link->write->inputs;
    for (const struct kb_link_item *item = link->items; item < link->items + link->count; item++) {
        item->input->image.bundle = item->bundle;
        if (item->is_taken && !item->twin)
            outputs[link->outputs.count++] = *item->input;
    }
    return kb_sort_by_bundle(outputs, link->outputs.count);
}

kbundle_error *kb_link(struct kb_write *write, const struct kbundle_link_options *options,
                       struct kb_buffer *map)
{
    KB_ARENA(scratch);
    struct kb_link link = {write, write->arena, &scratch, *options,
                           .merges = kb_link_merges(write, options)};
    KB_TRY(kb_link_make_items(&link));
    KB_TRY(kb_link_resolve(&link));
    /* Once the imports are bound, only combining looks symbols up. */
    for (size_t i = 0; !kb_link_combines(&link) && i < link.scopes.count; i++)
        kb_map_discard(&link.scopes.items[i].definitions);
    /* A wrong label on an archive member that nothing needs does not matter. */
    for (struct kb_link_item *item = link.items; item < link.items + link.count; item++) {
        if (item->is_taken)
            KB_TRY(kb_admit_input(write, item->input));
    }
    if (kb_link_combines(&link))
        settle_on_one_name(&link);
    KB_TRY(kb_link_assign_bundles(&link));
    for (struct kb_link_item *item = link.items; item < link.items + link.count; item++) {
        if (item->twin)
            KB_TRY(warn_if_twin_differs(&link, item));
    }
    KB_TRY(kb_link_check_definitions(&link));
    kb_link_warn_of_other_models(&link);
    KB_TRY(kb_link_bind_sycl(&link));
    if (options->map)
        kb_link_write_map(&link, map);
    KB_TRY(kb_link_combines(&link) ? kb_link_combine(&link) : collect_outputs(&link));
    KB_TRY(kb_arena_check(link.arena));
    if (link.outputs.count == 0)
        return kb_error(KBUNDLE_ERROR_NO_MATCH, "the inputs are all archives, and nothing needs "
                                                "their members; --whole-archive takes them all");
    KB_DISCARD(&link.bindings);
    write->inputs = link.outputs.items;
    write->count = link.outputs.count;
    return map->failed ? kb_out_of_memory() : NULL;
}
