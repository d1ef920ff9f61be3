#include "link/link.h"

#include "base/sorted.h"

/* The item itself, or the one that stands in its place. */
static size_t standing(const struct kb_link *link, size_t index)
{
    const struct kb_link_item *twin = link->items[index].twin;
    return twin ? (size_t)(twin - link->items) : index;
}

static bool same_properties(const struct kb_properties *a, const struct kb_properties *b)
{
    bool is_same = a->sets.count == b->sets.count;
    for (size_t i = 0; is_same && i < a->sets.count; i++)
        is_same = kb_sets_equal(&a->sets.items[i], kb_properties_set(b, a->sets.items[i].name));
    return is_same;
}

static kbundle_error *warn_if_records_differ(const struct kb_link *link, size_t index)
{
    const struct kb_link_item *item = &link->items[index];
    const kbundle_image *ours = kb_item_image(link, index);
    const kbundle_image *first = kb_item_image(link, standing(link, index));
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

/* What the link adds to an image goes into tables of its own, and not into the draft's. */
struct additions {
    bool is_ready;
    struct kb_map entries;
};

static kbundle_image *open_record(const struct kb_link *link, struct additions *all, size_t index)
{
    kbundle_image *image = kb_item_image(link, index);
    if (!all[index].is_ready) {
        struct kb_properties own = {0};
        kb_properties_merge(link->arena, &own, &image->properties);
        image->properties = own;
        image->entries.capacity = image->entries.count;
        for (size_t i = 0; i < image->entries.count; i++)
            kb_set_add(link->arena, &all[index].entries, image->entries.items[i]);
    }
    all[index].is_ready = true;
    return image;
}

static void name_in_set(const struct kb_link *link, kbundle_image *image, const char *set,
                        const char *name)
{
    if (!kb_properties_find(&image->properties, set, name))
        kb_property_put(link->arena, kb_properties_open(link->arena, &image->properties, set),
                        kb_uint32_property(name, 1));
}

/* The SYCL runtime links images as it loads them, but goes by their records and not their code. */
static void declare_sycl_bindings(const struct kb_link *link)
{
    struct additions *all = KB_NEW(link->arena, struct additions, link->count);
    for (size_t i = 0; all && i < link->bindings.count; i++) {
        const struct kb_binding *binding = &link->bindings.items[i];
        if (binding->exporter == KB_MISSING ||
            link->items[binding->importer].input == link->items[binding->exporter].input ||
            kb_item_image(link, binding->importer)->kind != KBUNDLE_KIND_SYCL ||
            kb_item_image(link, binding->exporter)->kind != KBUNDLE_KIND_SYCL)
            continue;
        size_t index = standing(link, binding->exporter);
        kbundle_image *exporter = open_record(link, all, index);
        kbundle_image *importer = open_record(link, all, standing(link, binding->importer));
        name_in_set(link, importer, KB_SYCL_IMPORTS, binding->name);
        name_in_set(link, exporter, KB_SYCL_EXPORTS, binding->name);
        if (kb_set_add(link->arena, &all[index].entries, binding->name))
            KB_PUSH(link->arena, &exporter->entries, binding->name);
    }
}

static void collect_outputs(struct kb_link *link)
{
    KB_VECTOR(uint64_t) order = {0};
    for (size_t i = 0; i < link->count; i++) {
        if (link->items[i].is_taken && !link->items[i].twin)
            KB_PUSH(link->arena, &order, (uint64_t)link->items[i].bundle << 32 | i);
    }
    kb_sort_keyed(KB_BY_VALUE(&order));
    for (size_t i = 0; i < order.count; i++) {
        struct kb_input output = link->write->inputs[(uint32_t)order.items[i]];
        output.image.bundle = order.items[i] >> 32;
        KB_PUSH(link->arena, &link->outputs, output);
    }
}

static kbundle_error *run_steps(struct kb_link *link)
{
    KB_TRY(kb_link_make_items(link));
    KB_TRY(kb_link_resolve(link));
    /* A wrong label on an archive member that nothing needs does not matter. */
    for (size_t i = 0; i < link->count; i++) {
        if (link->items[i].is_taken)
            KB_TRY(kb_admit_input(link->write, &link->write->inputs[i]));
    }
    kb_link_assign_bundles(link);
    KB_TRY(kb_arena_check(link->arena));
    for (size_t i = 0; i < link->count; i++) {
        if (link->items[i].twin)
            KB_TRY(warn_if_records_differ(link, i));
    }
    KB_TRY(kb_link_check_definitions(link));
    if (kb_link_combines(link)) {
        KB_TRY(kb_link_combine(link));
    } else {
        if (link->write->format->fields & KB_FIELD_PROPERTIES)
            declare_sycl_bindings(link);
        collect_outputs(link);
    }
    return kb_arena_check(link->arena);
}

kbundle_error *kb_link(struct kb_write *write, const struct kbundle_link_options *options,
                       struct kb_buffer *map)
{
    struct kb_link link = {write, write->arena, *options, kb_link_merges(write, options),
                           .map = map};
    KB_TRY(run_steps(&link));
    if (link.outputs.count == 0)
        return kb_error(KBUNDLE_ERROR_NO_MATCH, "the inputs are all archives, and nothing needs "
                                                "their members; --whole-archive takes them all");
    if (options->map)
        kb_link_write_map(&link);
    write->inputs = link.outputs.items;
    write->count = link.outputs.count;
    return map->failed ? kb_out_of_memory() : NULL;
}
