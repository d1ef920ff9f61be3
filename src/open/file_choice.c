#include "open/file_choice.h"

#include "base/text.h"
#include "bytes/table_limit.h"
#include "open/package.h"

const char *kb_path_in_operand(const char *operand, const char *name)
{
    const char *path = kb_path_within(operand, name);
    return path && *path ? path : kb_base_name(name);
}

/* `path` is the end of the name that lies inside its package, or else inside the operand. */
static bool matches(const struct kb_file_choice *choice, const char *name, const char *path)
{
    const char *const forms[] = {name, kb_path_in_operand(choice->operand, name), path,
                                 kb_base_name(path)};
    for (size_t i = 0; i < KB_COUNT(forms); i++) {
        if (kb_matches_any(forms[i], choice->globs, choice->glob_count))
            return true;
    }
    return false;
}

static bool matches_on_disk(const struct kb_file_choice *choice, const char *name)
{
    return matches(choice, name, kb_path_in_operand(choice->operand, name));
}

void kb_choose_by_link(struct kb_file_choice *choice, struct kb_arena *arena,
                       struct kbundle_file_link link)
{
    if (choice->glob_count && matches_on_disk(choice, link.name))
        kb_set_add(arena, &choice->linked_on_disk, link.target);
}

bool kb_chooses_on_disk(const struct kb_file_choice *choice, const char *name)
{
    return matches_on_disk(choice, name) || kb_set_has(&choice->linked_on_disk, name);
}

static void take_link(void *context, struct kbundle_file_link link, const char *path)
{
    struct kb_file_choice *choice = context;
    if (matches(choice, link.name, path) && !kb_set_has(&choice->package.given, link.target))
        kb_set_keep(&choice->package.arena, &choice->package.missed, link.target);
}

void kb_choice_enter_package(struct kb_file_choice *choice, const kbundle_file *file,
                             bool was_found, kbundle_package *package)
{
    /* The name of an operand is left out, or else '*solver*' would choose all of solver.whl. */
    choice->package.is_all_chosen =
        !choice->glob_count || (was_found && kb_chooses_on_disk(choice, kbundle_file_name(file)));
    if (choice->package.is_all_chosen)
        return;
    kb_limit_tables(&choice->package.arena, file->range);
    kb_package_take_links(package, take_link, choice);
}

/* Asks about each nested package around the member, and then about the member itself. */
static bool is_chosen_at_any_level(const struct kb_file_choice *choice,
                                   const kbundle_package *package, const char *member)
{
    const char *outer;
    for (size_t level = 0; (outer = kb_package_name_at(package, level)); level++) {
        const char *inner = kb_package_name_at(package, level + 1);
        const char *name = inner ? inner : member, *path = kb_path_within(outer, name);
        if (path && (choice->package.is_second_reading ? kb_set_has(&choice->package.missed, name)
                                                       : matches(choice, name, path)))
            return true;
    }
    return false;
}

bool kb_chooses_member(struct kb_file_choice *choice, const kbundle_package *package,
                       const char *name)
{
    struct kb_package_choice *own = &choice->package;
    if (own->is_all_chosen)
        return true;
    if (!is_chosen_at_any_level(choice, package, name))
        return false;
    if (own->is_second_reading)
        return !kb_set_has(&own->given, name);
    kb_set_keep(&own->arena, &own->given, name);
    return true;
}

void kb_choice_leave_package(struct kb_file_choice *choice)
{
    kb_arena_free(&choice->package.arena);
    choice->package = (struct kb_package_choice){0};
}
