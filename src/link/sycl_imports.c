/*
 * The SYCL runtime links images as it loads them. It starts from the image that has the kernel, and
 * follows the imports and exports that the images' properties name; it never looks at their code.
 * So each binding on the way from a kernel must be written down there.
 *
 * No other binding may be. The runtime takes any exporter of the right format that the device
 * accepts, and a CPU also accepts the spir64_x86_64 bitcode that DPC++'s libraries have beside
 * their spir64, though it cannot load it.
 */
#include "link/link.h"
#include "model/target.h"

#define DEVICE_LIBRARY_MASK "SYCL/devicelib req mask"

/* An image shares its tables with its draft, which the caller may write again. So the link copies
 * them before it adds to them. */
struct own_record {
    kbundle_image *image;  /* This is NULL until the tables have been copied. */
    struct kb_map entries; /* This is filled in when the image first exports something. */
};

/* Gives the record that is written for the item, which is its twin's if it has one. */
static struct own_record *own_record_of(const struct kb_link *link, struct own_record *all,
                                        const struct kb_link_item *item)
{
    item = item->twin ? item->twin : item;
    struct own_record *own = &all[item - link->items];
    if (own->image)
        return own;
    kbundle_image *image = own->image = &item->input->image;
    struct kb_properties copy = {0};
    kb_properties_merge(link->arena, &copy, &image->properties);
    image->properties = copy;
    /* A vector that is full moves at the next push. */
    image->entries.capacity = image->entries.count;
    return own;
}

static void name_in_set(const struct kb_link *link, kbundle_image *image, const char *set,
                        const char *name)
{
    if (!kb_properties_find(&image->properties, set, name))
        kb_property_put(link->arena, kb_properties_open(link->arena, &image->properties, set),
                        kb_uint32_property(name, 1));
}

/* The runtime loads an image for its kernels, or for what it offers to other programs' images. */
static bool is_loaded_for_itself(const struct kb_input *input)
{
    return kb_has_kernels(&input->symbols) ||
           kb_properties_set(&input->image.properties, KB_SYCL_EXPORTS);
}

/* Tells for each item whether the runtime may load it. Gives NULL on failure. */
static const bool *find_loaded_items(const struct kb_link *link, struct kb_arena *scratch)
{
    kb_link_items *suppliers = KB_NEW(scratch, kb_link_items, link->count);
    bool *is_loaded = KB_NEW(scratch, bool, link->count);
    if (!is_loaded)
        return NULL;
    for (size_t i = 0; i < link->bindings.count; i++) {
        const struct kb_binding *binding = &link->bindings.items[i];
        if (binding->exporter)
            KB_PUSH(scratch, &suppliers[binding->importer - link->items], binding->exporter);
    }
    kb_link_items pending = {0};
    for (size_t i = 0; i < link->count; i++) {
        if (is_loaded_for_itself(link->items[i].input))
            KB_PUSH(scratch, &pending, &link->items[i]);
    }
    while (pending.count) {
        size_t index = (size_t)(pending.items[--pending.count] - link->items);
        for (size_t i = 0; !is_loaded[index] && i < suppliers[index].count; i++)
            KB_PUSH(scratch, &pending, suppliers[index].items[i]);
        is_loaded[index] = true;
    }
    return is_loaded;
}

static void declare(const struct kb_link *link, struct kb_arena *scratch, struct own_record *all,
                    const struct kb_binding *binding)
{
    struct own_record *exporter = own_record_of(link, all, binding->exporter);
    struct own_record *importer = own_record_of(link, all, binding->importer);
    name_in_set(link, importer->image, KB_SYCL_IMPORTS, binding->name);
    name_in_set(link, exporter->image, KB_SYCL_EXPORTS, binding->name);
    kb_names *entries = &exporter->image->entries;
    for (size_t i = exporter->entries.count ? entries->count : 0; i < entries->count; i++)
        kb_set_add(scratch, &exporter->entries, entries->items[i]);
    if (kb_set_add(scratch, &exporter->entries, binding->name))
        KB_PUSH(link->arena, entries, binding->name);
}

/* The runtime adds its own copy of the libraries only to an image whose properties ask for it. An
 * image need not use all that it imports, so one that gets anything from them is left in peace. */
static void warn_of_a_missing_library(const struct kb_link *link, const bool *is_loaded,
                                      struct kb_arena *scratch)
{
    bool *is_served = KB_NEW(scratch, bool, link->count);
    for (size_t i = 0; is_served && i < link->bindings.count; i++) {
        const struct kb_binding *binding = &link->bindings.items[i];
        is_served[binding->importer - link->items] |= binding->is_optional && binding->exporter;
    }
    for (size_t i = 0; is_served && i < link->bindings.count; i++) {
        const struct kb_binding *binding = &link->bindings.items[i];
        size_t importer = (size_t)(binding->importer - link->items);
        if (!binding->is_optional || !is_loaded[importer] || is_served[importer] ||
            kb_properties_set(&binding->importer->input->image.properties, DEVICE_LIBRARY_MASK))
            continue;
        kb_warn(link->write, NULL,
                "no input defines '%s', which %s needs, and the SYCL runtime will not supply it; "
                "add DPC++'s device libraries, such as libsycl-fallback-cmath.o",
                binding->name, binding->importer->name);
        return;
    }
}

/* The runtime takes an image for such a target to be machine code, and will not link it. */
static bool awaits_ahead_of_time_compiler(const kbundle_image *image)
{
    return image->format != KBUNDLE_FORMAT_NATIVE &&
           kb_label_parse(image->triple, image->target).ahead_of_time;
}

kbundle_error *kb_link_bind_sycl(const struct kb_link *link)
{
    KB_ARENA(scratch);
    KB_FINDINGS(findings);
    const struct kb_format *format = link->write->format;
    bool is_for_runtime = format->traits & KB_NEEDS_ENTRIES;
    if (!(format->fields & KB_FIELD_PROPERTIES))
        return NULL;
    const bool *is_loaded = find_loaded_items(link, &scratch);
    struct own_record *all = KB_NEW(&scratch, struct own_record, link->count);
    if (!all)
        return kb_arena_error(&scratch);
    if (is_for_runtime)
        warn_of_a_missing_library(link, is_loaded, &scratch);
    for (size_t i = 0; !kb_link_combines(link) && i < link->bindings.count; i++) {
        const struct kb_binding *binding = &link->bindings.items[i];
        const struct kb_link_item *importer = binding->importer, *exporter = binding->exporter;
        const kbundle_image *image = &importer->input->image;
        if (!exporter || exporter->file == importer->file || !is_loaded[importer - link->items] ||
            image->kind != KBUNDLE_KIND_SYCL || exporter->input->image.kind != KBUNDLE_KIND_SYCL)
            continue;
        declare(link, &scratch, all, binding);
        if (is_for_runtime && awaits_ahead_of_time_compiler(image) && !findings.list.count)
            kb_add_finding(&findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, image,
                           "the code for %s needs '%s' of %s, and the SYCL runtime cannot link for "
                           "that target; use --combine",
                           image->target, binding->name, exporter->name);
    }
    KB_TRY(kb_arena_check(&scratch));
    return kb_raise_objections(link->write, &findings);
}
