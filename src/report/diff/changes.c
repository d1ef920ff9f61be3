#include "report/diff/changes.h"

#include "base/kernel_name.h"

void kb_put_kernel_name(const struct kb_changes *changes, kbundle_value *entry, const char *key,
                        const char *name)
{
    kb_put_string(entry, key, kb_copy_string(changes->arena, name));
    if (changes->demangles)
        kb_put_string(entry, "demangled", kb_demangle(changes->arena, name));
}

void kb_put_subject(kbundle_value *entry, const struct kb_subject *subject)
{
    static const char *const keys[2][3] = {{"old_file", "old_bundle", "old_image"},
                                           {"new_file", "new_bundle", "new_image"}};
    struct kb_arena *arena = subject->changes->arena;
    enum kb_side latest = subject->images[KB_AFTER] ? KB_AFTER : KB_BEFORE;
    const struct kb_variety *variety = subject->images[latest]->variety;
    const char *file = NULL;
    kb_put_string(entry, "target", kb_copy_string(arena, variety->target));
    kb_put_string(entry, "format", kbundle_format_name((enum kbundle_format)variety->format));
    kb_put_string(entry, "name", kb_copy_string(arena, subject->images[latest]->heading->name));
    for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++) {
        const struct kb_kept_image *image = subject->images[side];
        if (!image)
            continue;
        const struct kb_kept_release *release = &subject->changes->snapshot->sides[side];
        file = release->files.items[release->bundles.items[image->bundle].file].name;
        kb_put_string(entry, keys[side][0], file);
        kb_put_unsigned(entry, keys[side][1], image->bundle_number);
        kb_put_unsigned(entry, keys[side][2], image->index);
    }
    kb_put_string(entry, "file", file);
    const struct kb_kept_kernel *old = subject->kernels[KB_BEFORE],
                                *kernel = subject->kernels[latest];
    if (kernel)
        kb_put_kernel_name(subject->changes, entry, "kernel", kernel->name);
    if (kernel && old && old->name != kernel->name)
        kb_put_string(entry, "old_kernel", kb_copy_string(arena, old->name));
}

static void tally(struct kb_changes *changes, const char *field)
{
    struct kb_arena *arena = changes->arena;
    size_t size = strcspn(field, ".["), index = kb_map_get(&changes->by_field, field, size);
    if (index != KB_MISSING)
        changes->tallies.items[index].count++;
    else if (KB_PUSH(arena, &changes->tallies, (struct kb_tally){kb_copy(arena, field, size), 1}))
        kb_map_add(arena, &changes->by_field,
                   changes->tallies.items[changes->tallies.count - 1].field,
                   changes->tallies.count - 1);
}

kbundle_value *kb_add_change(const struct kb_subject *subject, const char *change,
                             const char *field)
{
    struct kb_changes *changes = subject->changes;
    if (field)
        tally(changes, field);
    if (++changes->count > changes->max_listed)
        return NULL;
    kbundle_value *entry = kb_put_map(changes->list, NULL);
    kb_put_string(entry, "change", change);
    kb_put_subject(entry, subject);
    kb_put_string(entry, "field", kb_copy_string(changes->arena, field));
    return entry;
}

void kb_add_difference(const struct kb_subject *subject, const char *field,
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

void kb_compare_members(const struct kb_subject *subject, const char *field,
                        const kbundle_value *before, const kbundle_value *after,
                        kb_comparison *compare)
{
    if (!field)
        return;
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
        compare(subject, kb_sprintf(&scratch, "%s%s%s", field, dot, member->key), member,
                index < members.count ? members.items[index] : NULL);
    }
    KB_EACH_CHILD (member, after) {
        if (!kb_set_has(&old_keys, member->key))
            compare(subject, kb_sprintf(&scratch, "%s%s%s", field, dot, member->key), NULL, member);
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
    if (!field || kb_values_equal(before, after))
        return;
    if (is_map(before) && is_map(after))
        kb_compare_members(subject, field, before, after, kb_compare_values);
    else if (!is_map(before) && !is_map(after) && is_map(kbundle_value_first(before)) &&
             is_map(kbundle_value_first(after)))
        compare_rows(subject, field, before, after);
    else
        kb_add_difference(subject, field, before, after);
}

void kb_compare_strings(const struct kb_subject *subject, const char *field, const char *before,
                        const char *after)
{
    const kbundle_value old = {KBUNDLE_VALUE_STRING, .string = before};
    const kbundle_value new = {KBUNDLE_VALUE_STRING, .string = after};
    kb_compare_values(subject, field, before ? &old : NULL, after ? &new : NULL);
}

void kb_compare_numbers(const struct kb_subject *subject, const char *field, uint64_t before,
                        uint64_t after)
{
    kb_compare_values(subject, field, &(kbundle_value){KBUNDLE_VALUE_UNSIGNED, .number = before},
                      &(kbundle_value){KBUNDLE_VALUE_UNSIGNED, .number = after});
}
