/* Each member of an archive is a file of its own. */
#include <errno.h>

#include "bytes/table_limit.h"
#include "format/walk.h"
#include "object/archive.h"

/* A thin archive names its members by paths that start from its own directory. */
kbundle_error *kb_open_thin_member(const struct kb_node *node, const char *name,
                                   struct kb_range *bytes)
{
    struct kb_walk *walk = node->walk;
    const char *archive = node->range.source->name;
    int directory_length = *name == '/' ? 0 : (int)(kb_base_name(archive) - archive);
    const char *path = kb_sprintf(walk->arena, "%.*s%s", directory_length, archive, name);
    if (!path)
        return kb_arena_error(walk->arena);
    struct stat status;
    if (stat(path, &status) != 0 ? errno == ENOENT : !S_ISREG(status.st_mode))
        return kb_error(KBUNDLE_ERROR_DAMAGED, "a member of the thin archive is missing: %s", path);
    KB_TRY(kb_source_path(walk->pool, path, KB_NAMED_BY_INPUT, bytes));
    kb_limit_tables(walk->arena, *bytes);
    return NULL;
}

kbundle_error *kb_read_static_archive(const struct kb_node *node)
{
    KB_ARCHIVE(archive);
    KB_TRY(kb_archive_open(&archive, node->range));
    struct kb_map names = {0};
    KB_VECTOR(size_t) uses = {0}; /* of each name: the second a.o is shown as a.o#2 */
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

        struct kb_node child = kb_child(node, member.bytes, shown);
        child.member = kb_copy_string(node->walk->arena, member.name);
        kbundle_error *error =
            archive.is_thin ? kb_open_thin_member(node, member.name, &child.range) : NULL;
        KB_TRY(error ? kb_walk_report(node, error) : kb_walk_object(&child, member.name, true));
    }
}
