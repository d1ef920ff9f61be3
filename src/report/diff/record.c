#include "report/diff/record.h"

#include "base/json_writer.h"
#include "bytes/table_limit.h"
#include "format/table.h"
#include "model/file.h"
#include "report/diff/packed.h"
#include "report/diff/stable_names.h"

/* A property that a writer adds by itself only repeats the rest of the record. */
static bool is_implied(const kbundle_image *image, struct kb_arena *arena, const char *set,
                       const struct kbundle_property *property)
{
    KB_EACH_FORMAT (format) {
        if (format->implied_property &&
            kb_equal(format->implied_property(arena, image, set, property->name), property->data))
            return true;
    }
    return false;
}

/* Puts a property in the form that specs use. One that is implied is wrapped in a list. */
static void put_property(const kbundle_image *image, kbundle_value *set,
                         const struct kbundle_property *property)
{
    if (property->type == KBUNDLE_PROPERTY_UINT32) {
        kb_put_unsigned(set, property->name, property->number);
        return;
    }
    if (property->type == KBUNDLE_PROPERTY_STRING) {
        kb_put_string(set, property->name, property->data);
        return;
    }
    bool is_text = kb_property_is_text(property);
    kbundle_value *bytes = is_text && is_implied(image, set->arena, set->key, property)
                               ? kb_put_map(kb_put_list(set, property->name), NULL)
                               : kb_put_map(set, property->name);
    if (is_text)
        kb_put_string(bytes, "text", property->data);
    else
        kb_put_string(bytes, "hex", kb_copy_hex(set->arena, property->data, property->size));
    if (property->bits % 8)
        kb_put_unsigned(bytes, "bits", property->bits);
}

static void put_properties(const kbundle_image *image, kbundle_value *record)
{
    for (size_t i = 0; i < image->properties.sets.count; i++) {
        const struct kb_property_set *set = &image->properties.sets.items[i];
        if (kb_after(set->name, KB_RESERVED_SETS))
            continue;
        kbundle_value *map =
            kb_put_map(kb_put_once(record, "properties", KBUNDLE_VALUE_MAP), set->name);
        for (size_t j = 0; map && j < set->properties.count; j++)
            put_property(image, map, &set->properties.items[j]);
    }
}

kbundle_error *kb_describe_record(const kbundle_image *image, struct kb_arena *arena,
                                  const kbundle_value **record)
{
    kb_limit_tables(arena, image->file->range);
    kbundle_value *map = kb_value_new(arena, KBUNDLE_VALUE_MAP);
    *record = map;
    if (*kbundle_image_compile_options(image))
        kb_put_string(map, "compile_options", image->compile_options);
    if (*kbundle_image_link_options(image))
        kb_put_string(map, "link_options", image->link_options);
    kbundle_value *entries = image->entries.count ? kb_put_list(map, "entries") : NULL;
    for (size_t i = 0; i < image->entries.count; i++)
        kb_put_string(entries, NULL, image->entries.items[i]);
    put_properties(image, map);
    if (image->compilation)
        kb_put_copy(map, "compilation", image->compilation);
    if (image->coherence)
        kb_put_copy(map, "coherence", image->coherence);
    if (image->manifest.bytes.size) {
        struct kb_digest digest;
        KB_TRY(kb_content_sha256(&image->manifest, "the manifest", &digest));
        kb_put_string(map, "manifest", kb_copy_hex(arena, &digest, sizeof digest));
    }
    return kb_arena_check(arena);
}

static const char *stable_symbol(struct kb_arena *arena, const char *name)
{
    KB_BUFFER(stable);
    kb_append_stable_symbol(&stable, name);
    return kb_copy_buffer(arena, &stable);
}

/* Entries are a set of names. Those that only one side has may still pair by their stable names. */
static void compare_entries(const struct kb_subject *subject, struct kb_arena *scratch,
                            const kbundle_value *const records[2])
{
    struct kb_map names[2] = {{0}}, stable_names = {0};
    kb_names lone[2] = {{0}};
    for (size_t side = 0; side < 2; side++) {
        KB_EACH_CHILD (entry, kbundle_value_get(records[side], "entries"))
            kb_set_add(scratch, &names[side], entry->string);
    }
    for (size_t side = 0; side < 2; side++) {
        KB_EACH_CHILD (entry, kbundle_value_get(records[side], "entries")) {
            if (kb_set_add(scratch, &names[!side], entry->string))
                KB_PUSH(scratch, &lone[side], entry->string);
        }
    }
    struct kb_pairing pairing;
    if (!kb_pairing_init(&pairing, scratch, lone[KB_BEFORE].count, lone[KB_AFTER].count))
        return;
    for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++) {
        for (size_t i = 0; i < lone[side].count; i++) {
            const char *stable = stable_symbol(scratch, lone[side].items[i]);
            size_t number = kb_map_add(scratch, &stable_names, stable, stable_names.count);
            kb_pairing_add(&pairing, side, i, (struct kb_trait){.number = number});
        }
    }
    kb_pair_in_order(&pairing);
    for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++) {
        for (size_t i = 0; i < lone[side].count; i++) {
            const char *entry = lone[side].items[i];
            if (pairing.partners[side][i] == KB_MISSING)
                kb_compare_strings(subject, "entries", side ? NULL : entry, side ? entry : NULL);
        }
    }
}

static const kbundle_value *unwrap(const kbundle_value *property)
{
    return kbundle_value_type(property) == KBUNDLE_VALUE_LIST ? property->first : property;
}

static void compare_property(const struct kb_subject *subject, const char *field,
                             const kbundle_value *before, const kbundle_value *after)
{
    const kbundle_value *old = unwrap(before), *new = unwrap(after);
    bool is_only_implied = (!before && new != after) || (!after && old != before);
    if (!is_only_implied && !kb_values_equal(old, new))
        kb_add_difference(subject, field, old, new);
}

static void compare_set(const struct kb_subject *subject, const char *field,
                        const kbundle_value *before, const kbundle_value *after)
{
    if ((!before || !after) && kbundle_value_count(before ? before : after) == 0)
        kb_add_change(subject, before ? "removed" : "added", field);
    kb_compare_members(subject, field, before, after, compare_property);
}

static void compare_options(const struct kb_subject *subject, const char *key,
                            const kbundle_value *const records[2])
{
    const char *old = kb_get_string(records[KB_BEFORE], key);
    const char *new = kb_get_string(records[KB_AFTER], key);
    kb_compare_strings(subject, key, old ? old : "", new ? new : "");
}

static void compare_key(const struct kb_subject *subject, const char *key,
                        const kbundle_value *const records[2])
{
    kb_compare_values(subject, key, kbundle_value_get(records[KB_BEFORE], key),
                      kbundle_value_get(records[KB_AFTER], key));
}

/* Some containers have no room for a name, version, kind, triple or entries, so those are compared
 * only if both sides have them. */
void kb_compare_records(const struct kb_subject *subject)
{
    const struct kb_kept_image *const *images = subject->images;
    const struct kb_kept_heading *old = images[KB_BEFORE]->heading,
                                 *new = images[KB_AFTER]->heading;
    if (old->can_have_name && new->can_have_name)
        kb_compare_strings(subject, "name", old->stored_name, new->stored_name);
    if (old->version && new->version)
        kb_compare_numbers(subject, "version", old->version, new->version);
    if (old->can_have_kind && new->can_have_kind)
        kb_compare_strings(subject, "kind", kbundle_kind_name(old->kind),
                           kbundle_kind_name(new->kind));
    if (old->triple && new->triple)
        kb_compare_strings(subject, "triple", old->triple, new->triple);
    if (images[KB_BEFORE]->record == images[KB_AFTER]->record)
        return;
    KB_ARENA(scratch);
    const kbundle_value *const records[2] = {
        kb_unpack_value(&scratch, images[KB_BEFORE]->record, NULL),
        kb_unpack_value(&scratch, images[KB_AFTER]->record, NULL)};
    if (old->has_entry_table && new->has_entry_table)
        compare_entries(subject, &scratch, records);
    compare_options(subject, "compile_options", records);
    compare_options(subject, "link_options", records);
    compare_key(subject, "manifest", records);
    kb_compare_members(subject, "properties", kbundle_value_get(records[KB_BEFORE], "properties"),
                       kbundle_value_get(records[KB_AFTER], "properties"), compare_set);
    compare_key(subject, "compilation", records);
    compare_key(subject, "coherence", records);
    kb_arena_inherit_failure(subject->changes->arena, &scratch);
}
