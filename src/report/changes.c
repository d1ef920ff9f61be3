#include "report/changes.h"

#include "base/json_writer.h"
#include "format/table.h"
#include "model/annotations.h"
#include "payload/payload.h"

const char *kb_record_fingerprint(struct kb_arena *arena, const kbundle_image *image)
{
    struct kb_json json = {.lossless = true};
    kb_json_open_flat(&json, NULL, '[');
    kb_json_unsigned(&json, kbundle_kind_name(image->kind), image->version);
    kb_json_string(&json, kbundle_image_compile_options(image), kbundle_image_link_options(image));
    kb_json_unsigned(&json, NULL, image->manifest.bytes.size);
    kb_json_value(&json, NULL, image->compilation);
    kb_json_value(&json, NULL, image->coherence);
    for (size_t i = 0; i < image->entries.count; i++)
        kb_json_string(&json, NULL, image->entries.items[i]);
    for (size_t i = 0; i < image->properties.sets.count; i++) {
        const struct kb_property_set *set = &image->properties.sets.items[i];
        for (size_t j = 0; j < set->properties.count && !kb_after(set->name, KB_RESERVED_SETS); j++)
            kb_json_property(&json, &set->properties.items[j]);
    }
    const char *text = kb_copy_buffer(arena, &json.text);
    kb_buffer_free(&json.text);
    return text;
}

kbundle_value *kb_add_change(const struct kb_subject *subject, const char *change,
                             const char *field)
{
    static const char *const keys[2][2] = {{"old_bundle", "old_image"},
                                           {"new_bundle", "new_image"}};
    struct kb_arena *arena = subject->changes->arena;
    const kbundle_image *image = subject->images[subject->images[KB_AFTER] ? KB_AFTER : KB_BEFORE];
    kbundle_value *entry = kb_put_map(subject->changes, NULL);
    kb_put_string(entry, "change", change);
    kb_put_string(entry, "target", kb_copy_string(arena, image->target));
    kb_put_string(entry, "name", kb_copy_string(arena, image->name));
    for (size_t side = 0; side < 2; side++) {
        if (subject->images[side]) {
            kb_put_unsigned(entry, keys[side][0], subject->images[side]->bundle);
            kb_put_unsigned(entry, keys[side][1], subject->images[side]->index);
        }
    }
    kb_put_string(entry, "kernel", kb_copy_string(arena, subject->kernel));
    kb_put_string(entry, "field", kb_copy_string(arena, field));
    return entry;
}

static void add_difference(const struct kb_subject *subject, const char *field,
                           const kbundle_value *before, const kbundle_value *after)
{
    kbundle_value *entry = kb_add_change(subject,
                                         !before  ? "added"
                                         : !after ? "removed"
                                                  : "changed",
                                         field);
    if (before)
        kb_put_copy(entry, "old", before);
    if (after)
        kb_put_copy(entry, "new", after);
}

static void compare_maps(const struct kb_subject *subject, const char *field,
                         const kbundle_value *before, const kbundle_value *after)
{
    KB_ARENA(scratch);
    struct kb_map by_key = {0}, old_keys = {0};
    KB_VECTOR(const kbundle_value *) members = {0};
    KB_EACH_CHILD (member, after) {
        kb_map_add(&scratch, &by_key, member->key, members.count);
        KB_PUSH(&scratch, &members, member);
    }
    const char *dot = *field ? "." : "";
    KB_EACH_CHILD (member, before) {
        size_t index = kb_map_find(&by_key, member->key);
        kb_set_add(&scratch, &old_keys, member->key);
        kb_compare_values(subject, kb_sprintf(&scratch, "%s%s%s", field, dot, member->key), member,
                          index < members.count ? members.items[index] : NULL);
    }
    KB_EACH_CHILD (member, after) {
        if (!kb_set_has(&old_keys, member->key))
            kb_compare_values(subject, kb_sprintf(&scratch, "%s%s%s", field, dot, member->key),
                              NULL, member);
    }
    kb_arena_inherit_failure(subject->changes->arena, &scratch);
}

static void compare_rows(const struct kb_subject *subject, const char *field,
                         const kbundle_value *before, const kbundle_value *after)
{
    KB_BUFFER(name);
    before = kbundle_value_first(before);
    after = kbundle_value_first(after);
    for (size_t i = 0; before || after; i++) {
        kb_buffer_clear(&name);
        kb_append_format(&name, "%s[%zu]", field, i);
        kb_compare_values(subject, name.data, before, after);
        before = kbundle_value_next(before);
        after = kbundle_value_next(after);
    }
    if (name.failed)
        subject->changes->arena->failure = KBUNDLE_ERROR_MEMORY;
}

static bool is_map(const kbundle_value *value)
{
    return kbundle_value_type(value) == KBUNDLE_VALUE_MAP;
}

void kb_compare_values(const struct kb_subject *subject, const char *field,
                       const kbundle_value *before, const kbundle_value *after)
{
    /* A kernel has not changed just because its code has moved. */
    if (!field || (subject->kernel && kb_equal(field, "code_offset")) ||
        kb_values_equal(before, after))
        return;
    if (is_map(before) && is_map(after))
        compare_maps(subject, field, before, after);
    else if (!is_map(before) && !is_map(after) && is_map(kbundle_value_first(before)) &&
             is_map(kbundle_value_first(after)))
        compare_rows(subject, field, before, after);
    else
        add_difference(subject, field, before, after);
}

void kb_compare_strings(const struct kb_subject *subject, const char *field, const char *before,
                        const char *after)
{
    const kbundle_value old = {KBUNDLE_VALUE_STRING, .string = before};
    const kbundle_value new = {KBUNDLE_VALUE_STRING, .string = after};
    kb_compare_values(subject, field, before ? &old : NULL, after ? &new : NULL);
}

static void compare_entries(const struct kb_subject *subject, struct kb_arena *scratch)
{
    struct kb_map names[2] = {{0}};
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < subject->images[side]->entries.count; i++)
            kb_set_add(scratch, &names[side], subject->images[side]->entries.items[i]);
    }
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < subject->images[side]->entries.count; i++) {
            const char *entry = subject->images[side]->entries.items[i];
            if (!kb_set_has(&names[!side], entry))
                kb_compare_strings(subject, "entries", side ? NULL : entry, side ? entry : NULL);
        }
    }
}

/* Gives a property in the form that specs use, or NULL for NULL. */
static const kbundle_value *property_value(struct kb_arena *arena,
                                           const struct kbundle_property *property)
{
    kbundle_value *holder = kb_value_new(arena, KBUNDLE_VALUE_LIST);
    if (property && property->type == KBUNDLE_PROPERTY_UINT32) {
        kb_put_unsigned(holder, NULL, property->number);
    } else if (property && property->type == KBUNDLE_PROPERTY_STRING) {
        kb_put_string(holder, NULL, property->data);
    } else if (property) {
        kbundle_value *bytes = kb_put_map(holder, NULL);
        if (kb_property_is_text(property))
            kb_put_string(bytes, "text", property->data);
        else
            kb_put_string(bytes, "hex", kb_copy_hex(arena, property->data, property->size));
        if (property->bits % 8)
            kb_put_unsigned(bytes, "bits", property->bits);
    }
    return kbundle_value_first(holder);
}

static void compare_property(const struct kb_subject *subject, struct kb_arena *scratch,
                             const char *set, const char *name)
{
    const kbundle_value *values[2];
    for (size_t side = 0; side < 2; side++)
        values[side] =
            property_value(scratch, kbundle_image_find_property(subject->images[side], set, name));
    if (kb_values_equal(values[KB_BEFORE], values[KB_AFTER]))
        return;
    /* A property that a writer adds by itself only repeats the rest of the record. */
    KB_EACH_FORMAT (format) {
        if ((!values[KB_BEFORE] || !values[KB_AFTER]) && format->implied_property &&
            kb_equal(kb_get_string(values[!values[KB_BEFORE]], "text"),
                     format->implied_property(scratch, subject->images[KB_BEFORE], set, name)))
            return;
    }
    add_difference(subject, kb_sprintf(scratch, "properties.%s.%s", set, name), values[KB_BEFORE],
                   values[KB_AFTER]);
}

static void compare_properties(const struct kb_subject *subject, struct kb_arena *scratch)
{
    for (size_t side = 0; side < 2; side++) {
        const struct kb_properties *own = &subject->images[side]->properties;
        const struct kb_properties *other = &subject->images[!side]->properties;
        for (size_t i = 0; i < own->sets.count; i++) {
            const struct kb_property_set *set = &own->sets.items[i];
            if (kb_after(set->name, KB_RESERVED_SETS))
                continue;
            if (set->properties.count == 0 && !kb_properties_set(other, set->name))
                kb_add_change(subject, side ? "added" : "removed",
                              kb_sprintf(scratch, "properties.%s", set->name));
            for (size_t j = 0; j < set->properties.count; j++) {
                const char *name = set->properties.items[j].name;
                if (side == KB_BEFORE || !kb_properties_find(other, set->name, name))
                    compare_property(subject, scratch, set->name, name);
            }
        }
    }
}

static kbundle_error *compare_manifests(const struct kb_subject *subject, struct kb_arena *scratch)
{
    const char *digests[2] = {NULL, NULL};
    for (size_t side = 0; side < 2; side++) {
        const kbundle_image *image = subject->images[side];
        struct kb_digest digest;
        if (image->manifest.bytes.size == 0)
            continue;
        KB_TRY(
            kb_error_in_image(kb_content_sha256(&image->manifest, "the manifest", &digest), image));
        digests[side] = kb_copy_hex(scratch, &digest, sizeof digest);
    }
    kb_compare_strings(subject, "manifest", digests[KB_BEFORE], digests[KB_AFTER]);
    return NULL;
}

/* Some containers have no room for a name, version, kind, triple or entries, so those are compared
 * only if both sides have them. */
kbundle_error *kb_compare_records(const struct kb_subject *subject)
{
    const kbundle_image *old = subject->images[KB_BEFORE], *new = subject->images[KB_AFTER];
    KB_ARENA(scratch);
    if (old->container->fields & new->container->fields & KB_FIELD_NAME)
        kb_compare_strings(subject, "name", kb_stored_name(old), kb_stored_name(new));
    if (old->version && new->version)
        kb_compare_values(subject, "version",
                          &(kbundle_value){KBUNDLE_VALUE_UNSIGNED, .number = old->version},
                          &(kbundle_value){KBUNDLE_VALUE_UNSIGNED, .number = new->version});
    if (old->container->id != KBUNDLE_CONTAINER_BARE &&
        new->container->id != KBUNDLE_CONTAINER_BARE)
        kb_compare_strings(subject, "kind", kbundle_kind_name(old->kind),
                           kbundle_kind_name(new->kind));
    if (old->triple && new->triple)
        kb_compare_strings(subject, "triple", old->triple, new->triple);
    if (old->has_entry_table && new->has_entry_table)
        compare_entries(subject, &scratch);
    kb_compare_strings(subject, "compile_options", kbundle_image_compile_options(old),
                       kbundle_image_compile_options(new));
    kb_compare_strings(subject, "link_options", kbundle_image_link_options(old),
                       kbundle_image_link_options(new));
    KB_TRY(compare_manifests(subject, &scratch));
    compare_properties(subject, &scratch);
    kb_compare_values(subject, "compilation", old->compilation, new->compilation);
    kb_compare_values(subject, "coherence", old->coherence, new->coherence);
    return kb_arena_check(&scratch);
}
