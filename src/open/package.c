/* The members of a package as files, so that a release can be checked as it is shipped. */
#include "open/package.h"

#include "bytes/table_limit.h"
#include "open/member.h"
#include "unpack/paths.h"

struct links {
    struct kb_arena arena;
    KB_VECTOR(struct kbundle_file_link) list; /* with plain paths, and targets as they are stored */
    struct kb_map by_path;
};

/* Packages nest. A level is one of those that are being read, from the outermost inwards. */
struct level {
    kbundle_file *file; /* NULL for the outermost, which is the caller's */
    struct kb_unpacker *unpacker;
    const char *name; /* what the names of its members start with */
    struct links links;
};

struct kbundle_package {
    struct kb_unpacking unpacking;
    kb_link_taker *take_link;
    void *link_context;
    size_t depth;
    struct level levels[64];
};

bool kbundle_file_is_package(const kbundle_file *file)
{
    return file->is_package;
}

static void leave(kbundle_package *package)
{
    struct level *level = &package->levels[--package->depth];
    kb_unpacker_close(level->unpacker);
    kbundle_close(level->file);
    kb_arena_free(&level->links.arena);
    *level = (struct level){0};
}

void kbundle_package_close(kbundle_package *package)
{
    if (!package)
        return;
    while (package->depth)
        leave(package);
    kb_unpacking_end(&package->unpacking);
    free(package);
}

void kb_package_close_member(kbundle_package *package, kbundle_file *member)
{
    struct kb_store *store = &member->range.source->store, *spare = &package->unpacking.spare;
    if (store->in_file && !spare->in_file) {
        *spare = *store;
        *store = (struct kb_store){0};
    }
    kbundle_close(member);
}

kbundle_error *kbundle_package_open(const kbundle_file *file, kbundle_package **package)
{
    *package = NULL;
    if (!file->is_package)
        return kb_fail(KBUNDLE_ERROR_INVALID, file->range, KBUNDLE_NO_OFFSET, "is no package");
    kbundle_package *own = calloc(1, sizeof *own);
    if (!own)
        return kb_out_of_memory();
    own->levels[own->depth++].name = kbundle_file_name(file);
    kbundle_error *error = kb_unpacking_begin(&own->unpacking, file);
    if (error)
        kbundle_package_close(own);
    else
        *package = own;
    return error;
}

const char *kb_package_name_at(const kbundle_package *package, size_t level)
{
    return level < package->depth ? package->levels[level].name : NULL;
}

void kb_package_take_links(kbundle_package *package, kb_link_taker *take, void *context)
{
    package->take_link = take;
    package->link_context = context;
}

static kbundle_error *note_link(const kbundle_package *package, struct links *links,
                                const struct kb_packed *packed)
{
    if (!package->take_link || !packed->target)
        return NULL;
    struct kb_arena *arena = &links->arena;
    if (!links->list.count)
        kb_limit_tables(arena, package->unpacking.package->range);
    /* The target of a hard link is a path from the top. */
    struct kbundle_file_link link = {
        kb_plain_path(arena, packed->path),
        kb_sprintf(arena, "%s%s", packed->type == KB_HARD_LINK ? "/" : "", packed->target)};
    kb_map_add(arena, &links->by_path, link.name, links->list.count);
    KB_PUSH(arena, &links->list, link);
    return kb_arena_check(arena);
}

static const char *target_at(const void *tree, const char *path, size_t size)
{
    const struct links *links = tree;
    size_t index = kb_map_get(&links->by_path, path, size);
    return index == KB_MISSING ? NULL : links->list.items[index].target;
}

/* A link may lead through others that are stored after it, so this waits for the end. */
static kbundle_error *give_links(const kbundle_package *package, const struct level *level)
{
    for (size_t i = 0; i < level->links.list.count; i++) {
        const char *path = level->links.list.items[i].name;
        struct kb_path_walk walk = {target_at, .tree = &level->links};
        if (!kb_follow_path(&walk, path, true))
            continue;
        KB_ARENA(arena);
        struct kbundle_file_link link = {
            kb_sprintf(&arena, "%s:%s", level->name, path),
            kb_sprintf(&arena, "%s:%.*s", level->name, (int)walk.size, walk.reached)};
        KB_TRY(kb_arena_check(&arena));
        package->take_link(package->link_context, link, path);
    }
    return NULL;
}

/* Goes on inside `file`, and takes it over. */
static kbundle_error *enter(kbundle_package *package, kbundle_file *file, const char *path)
{
    kbundle_error *error = kb_check_nesting(&package->unpacking, package->depth);
    if (error) {
        kbundle_close(file);
        return error;
    }
    const char *name = kb_is_part_of_conda(path) ? package->levels[package->depth - 1].name
                                                 : kbundle_file_name(file);
    package->levels[package->depth++] = (struct level){file, .name = name};
    return NULL;
}

/* Gives a member, or goes down or up one level. */
static kbundle_error *step(kbundle_package *package, kbundle_file **member)
{
    struct level *level = &package->levels[package->depth - 1];
    if (!level->unpacker)
        KB_TRY(kb_unpacker_open(&package->unpacking.library,
                                (level->file ? level->file : package->unpacking.package)->range,
                                &level->unpacker));
    struct kb_packed packed;
    KB_TRY(kb_unpacker_step(level->unpacker, &packed));
    const char *path = packed.path;
    if (!path) {
        KB_TRY(give_links(package, level));
        leave(package);
        return NULL;
    }
    if (packed.type != KB_REGULAR_FILE)
        return note_link(package, &level->links, &packed);
    KB_BUFFER(name);
    kb_name_member(level->name, path, &name);
    if (name.failed)
        return kb_out_of_memory();
    kbundle_file *file;
    KB_TRY(kb_unpack_member(&package->unpacking, level->unpacker,
                            (struct kb_wanted){name.data, path, packed.size, false}, &file));
    if (file->is_package)
        return enter(package, file, path);
    *member = file;
    return NULL;
}

kbundle_error *kbundle_package_next(kbundle_package *package, kbundle_file **member)
{
    *member = NULL;
    while (package->depth && !*member) {
        kbundle_error *error = step(package, member);
        if (!error)
            continue;
        error = kb_error_in(error, package->levels[package->depth - 1].name, NULL);
        /* Damage ends one level. A limit ends all, since the others would only run into it too. */
        do {
            leave(package);
        } while (package->depth && kbundle_error_code(error) == KBUNDLE_ERROR_LIMIT);
        return error;
    }
    return NULL;
}
