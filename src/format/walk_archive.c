/* Static archives. Each member is a file of its own. */
#include "format/walk.h"
#include "object/archive.h"

/* `shown` tells members of one name apart. */
static kbundle_error *walk_member(struct kb_walk *walk, struct kb_place *parent,
                                  struct kb_archive *archive, struct kb_member *member,
                                  const char *shown)
{
    kbundle_error *missing = kb_archive_fetch(archive, &walk->file->pool, member);
    if (missing)
        return kb_walk_report(walk, parent, missing);
    struct kb_place *place;
    KB_TRY(kb_add_place(
        walk,
        &(struct kb_place){parent, .role = KB_AS_MEMBER, .range = member->bytes, .name = shown},
        &place));
    place->name = kb_copy_string(walk->arena, member->name);
    return place->name ? kb_walk_any_file(walk, place) : kb_arena_error(walk->arena);
}

kbundle_error *kb_walk_archive(struct kb_walk *walk, struct kb_place *place)
{
    place->contents = KB_HOLDS_ARCHIVE;
    KB_ARCHIVE(archive);
    KB_TRY(kb_archive_open(&archive, place->range));
    /* Its paths would lead to the files of this machine, and not to those of the package. */
    if (archive.is_thin && walk->file->is_in_package)
        return kb_damaged(place->range, KBUNDLE_NO_OFFSET,
                          "a thin archive was packed, which holds only the paths of its members");
    struct kb_map names = {0};
    KB_VECTOR(size_t) uses = {0}; /* These count each name: the second a.o is shown as a.o#2. */
    for (;;) {
        struct kb_member member;
        KB_TRY(kb_archive_next(&archive, &member));
        if (!member.name)
            return NULL;
        size_t index = kb_map_add(&archive.arena, &names, member.name, uses.count);
        if (index == uses.count)
            KB_PUSH(&archive.arena, &uses, 0);
        if (index >= uses.count)
            return kb_arena_error(&archive.arena);
        size_t use = ++uses.items[index];
        const char *shown =
            use > 1 ? kb_sprintf(&archive.arena, "%s#%zu", member.name, use) : member.name;
        KB_TRY(kb_arena_check(&archive.arena));
        KB_TRY(walk_member(walk, place, &archive, &member, shown));
    }
}
