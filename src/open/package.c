/* The members of a package as files, so that a release can be checked as it is shipped. */
#include "open/member.h"

/* Packages nest. A level is one of those that are being read, from the outermost inwards. */
struct level {
    kbundle_file *file; /* NULL for the outermost, which is the caller's */
    struct kb_unpacker *unpacker;
    const char *name; /* what the names of its members start with */
};

struct kbundle_package {
    struct kb_unpacking unpacking;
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
    package->levels[package->depth++] = (struct level){file, NULL, name};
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
    const char *path;
    uint64_t size;
    KB_TRY(kb_unpacker_next(level->unpacker, &path, &size));
    if (!path) {
        leave(package);
        return NULL;
    }
    KB_BUFFER(name);
    kb_name_member(level->name, path, &name);
    if (name.failed)
        return kb_out_of_memory();
    kbundle_file *file;
    KB_TRY(kb_unpack_member(&package->unpacking, level->unpacker,
                            (struct kb_wanted){name.data, path, size, false}, &file));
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
