/* The public functions that make a builder, add drafts to it, and set their fields. */
#include "bundle/builder.h"

#include "model/target.h"

kbundle_error *kbundle_builder_new(const struct kbundle_open_options *options,
                                   kbundle_builder **builder)
{
    *builder = calloc(1, sizeof **builder);
    if (!*builder)
        return kb_out_of_memory();
    kbundle_error *error = kb_pool_init(&(*builder)->pool, options);
    if (error) {
        kbundle_builder_free(*builder);
        *builder = NULL;
    }
    return error;
}

void kbundle_builder_free(kbundle_builder *builder)
{
    if (builder)
        kb_pool_free(&builder->pool);
    free(builder);
}

kbundle_error *kbundle_builder_add_dependency(kbundle_builder *builder, const char *path)
{
    struct kb_arena *arena = &builder->pool.arena;
    KB_PUSH(arena, &builder->dependencies, kb_copy_string(arena, path));
    return kb_arena_check(arena);
}

kbundle_error *kb_builder_open(kbundle_builder *builder, const char *path,
                               enum kb_named_by named_by, struct kb_range *range)
{
    struct kb_arena *arena = &builder->pool.arena;
    if (named_by == KB_NAMED_BY_INPUT && kb_equal(path, "-"))
        path = "./-";
    size_t index = kb_map_find(&builder->files_by_path, path);
    if (index != KB_MISSING) {
        *range = kb_whole(builder->files.items[index]);
        return NULL;
    }
    KB_TRY(kb_source_named(&builder->pool, path, named_by, range));
    const char *name = range->source->name;
    if (KB_PUSH_UNSHARED(arena, &builder->files, range->source))
        kb_map_add(arena, &builder->files_by_path, kb_equal(path, "-") ? "-" : name,
                   builder->files.count - 1);
    /* A pipe has no time stamp for Make to go by. It has been read already, so it has no `load`. */
    if (range->source->load)
        KB_PUSH_UNSHARED(arena, &builder->dependencies, name);
    return kb_arena_check(arena);
}

kbundle_error *kb_error_of_named_file(kbundle_error *error)
{
    if (!error || kbundle_error_code(error) != KBUNDLE_ERROR_IO || !kbundle_error_file(error))
        return error;
    kbundle_error *moved =
        kb_error(KBUNDLE_ERROR_IO, "%s: %s", kbundle_error_file(error), kbundle_error_cause(error));
    kbundle_error_free(error);
    return moved;
}

kbundle_error *kb_builder_add(kbundle_builder *builder, struct kb_range payload,
                              const kbundle_image *origin, kbundle_draft **draft)
{
    if (builder->drafts.count >= builder->pool.options.max_images)
        return kb_fail(KBUNDLE_ERROR_LIMIT, payload, KBUNDLE_NO_OFFSET,
                       "more images than the limit of %" PRIu64 " (max-images)",
                       builder->pool.options.max_images);
    struct kb_arena *arena = &builder->pool.arena;
    kbundle_image *record = origin ? NULL : KB_NEW(arena, kbundle_image, 1);
    kbundle_draft *added = KB_NEW(arena, kbundle_draft, 1);
    if (!added || !KB_PUSH_UNSHARED(arena, &builder->drafts, added))
        return kb_arena_error(arena);
    *added = (kbundle_draft){builder, record, .origin = origin};
    if (record)
        record->payload.bytes = payload;
    if (draft)
        *draft = added;
    return NULL;
}

kbundle_error *kbundle_builder_add_file(kbundle_builder *builder, const char *path,
                                        kbundle_draft **draft)
{
    struct kb_range payload;
    KB_TRY(kb_builder_open(builder, path, KB_NAMED_BY_USER, &payload));
    return kb_builder_add(builder, payload, NULL, draft);
}

kbundle_error *kbundle_builder_add_fd(kbundle_builder *builder, int fd, const char *name,
                                      kbundle_draft **draft)
{
    struct kb_range payload;
    KB_TRY(kb_source_fd(&builder->pool, fd, name ? name : "input", &payload));
    return kb_builder_add(builder, payload, NULL, draft);
}

kbundle_error *kbundle_builder_add_memory(kbundle_builder *builder, const void *data, size_t size,
                                          const char *name, kbundle_draft **draft)
{
    struct kb_range payload;
    KB_TRY(kb_source_memory(&builder->pool, name ? name : "memory", data, size, &payload));
    return kb_builder_add(builder, payload, NULL, draft);
}

size_t kbundle_builder_draft_count(const kbundle_builder *builder)
{
    return builder->drafts.count;
}

kbundle_draft *kbundle_builder_draft(kbundle_builder *builder, size_t index)
{
    return index < builder->drafts.count ? builder->drafts.items[index] : NULL;
}

static struct kb_arena *arena_of(kbundle_draft *draft)
{
    return &draft->builder->pool.arena;
}

void kbundle_draft_set_bundle(kbundle_draft *draft, size_t bundle)
{
    draft->bundle = bundle;
}

kbundle_error *kbundle_draft_set_version(kbundle_draft *draft, unsigned version)
{
    if (version == 0 || version > UINT16_MAX)
        return kb_error(KBUNDLE_ERROR_INVALID, "an image's version is from 1 to 65535, not %u",
                        version);
    KB_TRY(kb_draft_edit(draft));
    draft->record->version = version;
    return NULL;
}

kbundle_error *kbundle_draft_set_kind(kbundle_draft *draft, enum kbundle_kind kind)
{
    if (!kbundle_kind_name(kind))
        return kb_error(KBUNDLE_ERROR_INVALID, "unknown kind %d", (int)kind);
    KB_TRY(kb_draft_edit(draft));
    draft->record->kind = kind;
    draft->has_kind = true;
    return NULL;
}

kbundle_error *kbundle_draft_set_format(kbundle_draft *draft, enum kbundle_format format)
{
    if (format != KBUNDLE_FORMAT_UNSTATED && !kbundle_format_name(format))
        return kb_error(KBUNDLE_ERROR_INVALID, "unknown format %d", (int)format);
    KB_TRY(kb_draft_edit(draft));
    draft->record->format = format;
    return NULL;
}

static kbundle_error *set_string(kbundle_draft *draft, const char **field, const char *text)
{
    *field = text && *text ? kb_copy_string(arena_of(draft), text) : NULL;
    return kb_arena_check(arena_of(draft));
}

kbundle_error *kbundle_draft_set_name(kbundle_draft *draft, const char *name)
{
    KB_TRY(kb_draft_edit(draft));
    return set_string(draft, &draft->record->name, name);
}

kbundle_error *kbundle_draft_name_after_input(kbundle_draft *draft)
{
    KB_TRY(kb_draft_edit(draft));
    const char *path = kb_input_name(draft->record);
    if (kb_equal(path, KB_STDIN_NAME))
        return kb_error(KBUNDLE_ERROR_INVALID, "standard input has no name to take; give --name");
    const char *file = kb_base_name(path);
    draft->record->name = *file ? kb_copy(arena_of(draft), file, kb_stem_length(file)) : NULL;
    return kb_arena_check(arena_of(draft));
}

kbundle_error *kbundle_draft_set_triple(kbundle_draft *draft, const char *triple)
{
    KB_TRY(kb_draft_edit(draft));
    return set_string(draft, &draft->record->triple, triple);
}

kbundle_error *kbundle_draft_set_target(kbundle_draft *draft, const char *target)
{
    struct kb_arena *arena = arena_of(draft);
    KB_TRY(kb_draft_edit(draft));
    /* People copy whole triples from compiler flags and bundle IDs. */
    if (target && strchr(target, '-') && kb_triple_parse(target).family != KB_FAMILY_OTHER) {
        kb_split_triple(arena, target, true, &draft->record->triple, &target);
        target = target ? target : kb_target_of_triple(arena, draft->record->triple);
    }
    return set_string(draft, &draft->record->target, kb_target_canonical(arena, target));
}

kbundle_error *kbundle_draft_set_compile_options(kbundle_draft *draft, const char *options)
{
    KB_TRY(kb_draft_edit(draft));
    return set_string(draft, &draft->record->compile_options, options);
}

kbundle_error *kbundle_draft_set_link_options(kbundle_draft *draft, const char *options)
{
    KB_TRY(kb_draft_edit(draft));
    return set_string(draft, &draft->record->link_options, options);
}

kbundle_error *kbundle_draft_set_manifest(kbundle_draft *draft, const void *data, size_t size)
{
    KB_TRY(kb_draft_edit(draft));
    const char *copy = kb_copy(arena_of(draft), data, size);
    return kb_source_memory(&draft->builder->pool, "the manifest", copy, size,
                            &draft->record->manifest.bytes);
}

kbundle_error *kbundle_draft_set_entries(kbundle_draft *draft, const char *const *names,
                                         size_t count)
{
    KB_TRY(kb_draft_edit(draft));
    draft->record->entries = (kb_names){0};
    draft->record->has_entry_table = true;
    for (size_t i = 0; i < count; i++)
        KB_PUSH(arena_of(draft), &draft->record->entries,
                kb_copy_string(arena_of(draft), names[i]));
    return kb_arena_check(arena_of(draft));
}

static struct kb_property_set *open_set(kbundle_draft *draft, const char *name)
{
    struct kb_properties *properties = &draft->record->properties;
    if (!kb_is_user_set(name))
        return NULL;
    if (!kb_properties_set(properties, name))
        name = kb_copy_string(arena_of(draft), name);
    return kb_properties_open(arena_of(draft), properties, name);
}

kbundle_error *kb_draft_add_property(kbundle_draft *draft, const char *set,
                                     struct kbundle_property property)
{
    struct kb_arena *arena = arena_of(draft);
    KB_TRY(kb_draft_edit(draft));
    property.name = kb_copy_string(arena, property.name);
    if (property.type != KBUNDLE_PROPERTY_UINT32)
        property.data = kb_copy(arena, property.data, property.size);
    kb_property_put(arena, open_set(draft, set), property);
    return kb_arena_check(arena);
}

kbundle_error *kbundle_draft_add_set(kbundle_draft *draft, const char *set)
{
    KB_TRY(kb_draft_edit(draft));
    open_set(draft, set);
    return kb_arena_check(arena_of(draft));
}

kbundle_error *kbundle_draft_add_uint32(kbundle_draft *draft, const char *set, const char *name,
                                        uint32_t value)
{
    return kb_draft_add_property(draft, set, kb_uint32_property(name, value));
}

kbundle_error *kbundle_draft_add_bytes(kbundle_draft *draft, const char *set, const char *name,
                                       const void *data, uint64_t bits)
{
    return kb_draft_add_property(draft, set, kb_bytes_property(name, data, bits));
}

kbundle_error *kbundle_draft_add_string(kbundle_draft *draft, const char *set, const char *name,
                                        const char *value)
{
    return kb_draft_add_property(draft, set, kb_string_property(name, value));
}
