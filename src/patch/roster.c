#include "patch/roster.h"

#include "base/parallel.h"

void kb_roster_free(struct kb_roster *roster)
{
    kb_arena_free(&roster->arena);
}

const struct kb_variant *kb_find_variant(const struct kb_roster *roster, const char *label)
{
    size_t index = kb_map_find(&roster->by_label, label);
    return index < roster->variants.count ? &roster->variants.items[index] : NULL;
}

const char *kb_some_kernel(const struct kb_roster *roster)
{
    for (size_t i = 0; i < roster->names.count; i++) {
        if (roster->names.items[i].is_kernel)
            return roster->names.items[i].text;
    }
    return NULL;
}

/* Shaders of different versions are for different devices. */
static const char *label_of(struct kb_arena *arena, const kbundle_image *image,
                            const struct kb_variant *variant)
{
    unsigned version = variant->shader_version;
    if (version)
        return kb_sprintf(arena, "SPIR-V %u.%u for Vulkan", version >> 8, version & 0xff);
    if (variant->summary.format <= KBUNDLE_FORMAT_UNKNOWN)
        return kb_sprintf(arena, "code for %s", image->id ? image->id : image->target);
    return kb_sprintf(arena, "%s for %s", kbundle_format_name(variant->summary.format),
                      image->target);
}

static struct kb_variant *variant_of(struct kb_roster *roster, const kbundle_image *image,
                                     const kbundle_payload *payload)
{
    struct kb_arena *arena = &roster->arena;
    struct kb_variant variant = {.summary.format = image->format, .names_are_known = true};
    if (payload)
        variant.summary = kb_payload_summary(payload);
    if (payload && variant.summary.family == KB_FAMILY_VULKAN)
        variant.shader_version = payload->spirv_version;
    variant.label = label_of(arena, image, &variant);
    size_t index = kb_map_add(arena, &roster->by_label, variant.label, roster->variants.count);
    if (index == roster->variants.count)
        KB_PUSH(arena, &roster->variants, variant);
    return arena->failure ? NULL : &roster->variants.items[index];
}

enum use {
    NOT_FOR_HOST,
    AS_VARIABLE,
    AS_KERNEL,
};

/* The variants of a bundle mostly have the same names, so they share one copy of each. */
static void add_name(struct kb_roster *roster, struct kb_variant *variant, const char *name,
                     enum use use)
{
    struct kb_arena *arena = &roster->arena;
    size_t index = kb_map_find(&roster->by_name, name);
    bool is_new = index == KB_MISSING;
    name = is_new ? kb_copy_string(arena, name) : roster->names.items[index].text;
    kb_set_add(arena, &variant->defined, name);
    if (is_new && use != NOT_FOR_HOST &&
        KB_PUSH(arena, &roster->names, (struct kb_defined_name){name, use == AS_KERNEL}))
        kb_map_add(arena, &roster->by_name, name, roster->names.count - 1);
}

/* Names that start with two underscores or a dot are the compiler's, and differ between builds. */
static bool is_variable(const struct kbundle_symbol *symbol)
{
    return !(symbol->flags & KBUNDLE_SYMBOL_FUNCTION) && !kb_after(symbol->name, "__") &&
           *symbol->name != '.';
}

void kb_roster_add(struct kb_roster *roster, const kbundle_image *image,
                   const kbundle_payload *payload)
{
    struct kb_variant *variant = variant_of(roster, image, payload);
    if (!variant)
        return;
    KB_PUSH(&roster->arena, &variant->images, image);
    bool tells_names = payload && payload->names_are_known;
    variant->names_are_known &= tells_names || image->entries.count;
    /* Where a runtime goes by entries, it is they that count: for some targets, the compiler adds
     * further kernels. */
    bool goes_by_entries =
        image->entries.count && (!tells_names || image->kind == KBUNDLE_KIND_SYCL);
    for (size_t i = 0; goes_by_entries && i < image->entries.count; i++)
        add_name(roster, variant, image->entries.items[i], AS_KERNEL);
    if (!payload)
        return;
    KB_EACH_CHILD (kernel, payload->kernels)
        add_name(roster, variant, kb_get_string(kernel, "name"),
                 goes_by_entries || kb_is_compilers_kernel(kernel) ? NOT_FOR_HOST : AS_KERNEL);
    for (size_t i = 0; i < payload->symbols.count; i++) {
        const struct kbundle_symbol *symbol = &payload->symbols.items[i];
        if (symbol->flags & KBUNDLE_SYMBOL_DEFINED)
            add_name(roster, variant, symbol->name,
                     !goes_by_entries && is_variable(symbol) ? AS_VARIABLE : NOT_FOR_HOST);
    }
}

/* A damaged payload only leaves its names unknown, since patching may be what mends it. */
kbundle_error *kb_roster_read(struct kb_roster *roster)
{
    for (size_t i = 0; !roster->is_read && i < roster->images.count; i++) {
        const kbundle_image *image = roster->images.items[i];
        KB_PAYLOAD(payload);
        if (!image->is_opaque)
            KB_TRY(kb_forgive_damage(
                kb_payload_read(image->payload.bytes, KB_INSPECT_NAMES_ONLY, &payload)));
        kb_roster_add(roster, image, payload);
    }
    roster->is_read = true;
    return kb_arena_check(&roster->arena);
}

kbundle_error *kb_rosters_init(struct kb_rosters *rosters, const kbundle_file *file)
{
    *rosters =
        (struct kb_rosters){file, .items = calloc(file->bundle_count + 1, sizeof *rosters->items)};
    if (!rosters->items)
        return kb_out_of_memory();
    for (struct kb_images rest = {kb_file_images(file), file->images.count}; rest.count;)
        rosters->items[rosters->count++].images = kb_take_bundle(&rest);
    return NULL;
}

static kbundle_error *read_one(void *rosters, size_t index)
{
    return kb_roster_read((struct kb_roster *)rosters + index);
}

kbundle_error *kb_rosters_read(struct kb_rosters *rosters)
{
    return kb_parallel_for(rosters->count, rosters->file->pool.options.threads, read_one,
                           rosters->items);
}

void kb_rosters_free(struct kb_rosters *rosters)
{
    for (size_t i = 0; i < rosters->count; i++)
        kb_roster_free(&rosters->items[i]);
    free(rosters->items);
}
