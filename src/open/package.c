/* The members of a package as files, so that a release can be checked as it is shipped. Nothing is
 * unpacked under its own name: a member lives in memory or in a nameless file while it is open. */
#include "bytes/decode.h"
#include "format/walk.h"
#include "open/open.h"
#include "payload/payload.h"
#include "unpack/unpack.h"

/* Packages nest. A level is one of those that are being read, from the outermost inwards. */
struct level {
    kbundle_file *file; /* NULL for the outermost, which is the caller's */
    struct kb_unpacker *unpacker;
    const char *name; /* what the names of its members start with */
};

struct kbundle_package {
    const kbundle_file *file;
    struct kb_source *held;
    struct kb_libarchive library;
    struct kbundle_open_options options;
    uint64_t members, unpacked; /* so far, on all levels */
    uint64_t decoded_size;      /* that the members so far declare */
    size_t depth;
    struct level levels[64];
    char chunk[KB_CHUNK];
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
    kb_libarchive_unload(&package->library);
    kb_release(&package->held);
    free(package);
}

kbundle_error *kbundle_package_open(const kbundle_file *file, kbundle_package **package)
{
    *package = NULL;
    if (!file->is_package)
        return kb_fail(KBUNDLE_ERROR_INVALID, file->range, KBUNDLE_NO_OFFSET, "is no package");
    kbundle_package *own = calloc(1, sizeof *own);
    if (!own)
        return kb_out_of_memory();
    own->file = file;
    own->options = file->pool.options;
    own->options.size = sizeof own->options;
    own->options.flags |= KBUNDLE_OPEN_KEEP_GOING | KBUNDLE_OPEN_ANY_FILE;
    own->levels[own->depth++].name = kbundle_file_name(file);
    kbundle_error *error = kb_libarchive_load(&own->library);
    if (!error)
        error = kb_hold(file->range, &own->held);
    if (error)
        kbundle_package_close(own);
    else
        *package = own;
    return kb_error_in(error, kbundle_file_name(file), NULL);
}

/* Whether a file that starts with these bytes could have device code. */
static kbundle_error *is_worth_keeping(const kbundle_package *package, const char *name,
                                       struct kb_store start, bool *is_worth)
{
    struct kb_pool pool = {.options = package->options};
    struct kb_source source = {&pool, .name = name, .size = start.size, .store = start};
    struct kb_head head;
    enum kb_packing packing;
    enum kbundle_format format = KBUNDLE_FORMAT_UNKNOWN;
    KB_TRY(kb_range_head(kb_whole(&source), &head));
    KB_TRY(kb_packing_of(kb_whole(&source), &packing));
    /* PTX may start with any amount of comment. */
    bool may_be_ptx = KB_HEAD_IS(&head, "//") || KB_HEAD_IS(&head, "/*");
    *is_worth = packing || kb_name_promises_package(name) || may_be_ptx || kb_holds_images(&head) ||
                kb_starts_like_host(&head) || kb_foreign_host(&head) ||
                (package->options.flags & KBUNDLE_OPEN_SCAN);
    if (!*is_worth)
        KB_TRY(kb_payload_identify(kb_whole(&source), &format));
    *is_worth |= format != KBUNDLE_FORMAT_UNKNOWN;
    return NULL;
}

/* Every member is read to its end, so that its checksum is compared. Only the start is kept of one
 * that cannot have device code. */
static kbundle_error *unpack(kbundle_package *package, struct kb_unpacker *unpacker,
                             const char *name, uint64_t declared_size, struct kb_store *store)
{
    if (++package->members > package->options.max_images)
        return kb_error(KBUNDLE_ERROR_LIMIT,
                        "more members than the limit of %" PRIu64 " (max-images)",
                        package->options.max_images);
    KB_TRY(kb_check_unpacked(package->file->range, package->unpacked, declared_size));
    bool is_kept = true;
    for (size_t size = KB_CHUNK; size == KB_CHUNK;) {
        KB_TRY(kb_unpacker_read(unpacker, package->chunk, &size));
        KB_TRY(kb_check_unpacked(package->file->range, package->unpacked, size));
        package->unpacked += size;
        if (is_kept)
            KB_TRY(kb_store_append(store, package->chunk, size));
        if (is_kept && store->size == KB_CHUNK && size)
            KB_TRY(is_worth_keeping(package, name, *store, &is_kept));
    }
    return NULL;
}

/* A compressed file's one member is called like the file, less its last ending. */
static void name_member(const struct level *level, const char *path, struct kb_buffer *name)
{
    while (kb_after(path, "./"))
        path += strlen("./");
    const char *own = level->name + strlen(level->name), *dot = strrchr(level->name, '.');
    while (own > level->name && !strchr("/:", own[-1]))
        own--;
    kb_append_format(name, "%s:", level->name);
    if (*path)
        kb_append_text(name, path);
    else
        kb_append(name, own, dot && dot > own ? (size_t)(dot - own) : strlen(own));
}

/* Goes on inside `file`, and takes it over. A conda package is a zip of two tar archives, which are
 * left out of the names of its members. */
static kbundle_error *enter(kbundle_package *package, kbundle_file *file, const char *path)
{
    if (package->depth >= package->options.max_depth) {
        kbundle_close(file);
        return kb_error(KBUNDLE_ERROR_LIMIT,
                        "packages are nested deeper than the limit of %" PRIu64 " (max-depth)",
                        package->options.max_depth);
    }
    bool is_part_of_conda = (kb_after(path, "pkg-") || kb_after(path, "info-")) &&
                            kb_ends_with(path, ".tar.zst") && !strchr(path, '/');
    const char *name =
        is_part_of_conda ? package->levels[package->depth - 1].name : kbundle_file_name(file);
    package->levels[package->depth++] = (struct level){file, NULL, name};
    return NULL;
}

/* Gives a member, or goes down or up one level. */
static kbundle_error *step(kbundle_package *package, kbundle_file **member)
{
    struct level *level = &package->levels[package->depth - 1];
    if (!level->unpacker)
        KB_TRY(kb_unpacker_open(&package->library,
                                (level->file ? level->file : package->file)->range,
                                &level->unpacker));
    const char *path;
    uint64_t size;
    KB_TRY(kb_unpacker_next(level->unpacker, &path, &size));
    if (!path) {
        leave(package);
        return NULL;
    }
    KB_BUFFER(name);
    name_member(level, path, &name);
    if (name.failed)
        return kb_out_of_memory();
    KB_CLEANUP(kb_store_free) struct kb_store store = {.memory_limit = 4 * KB_MIB};
    KB_TRY(kb_error_in(unpack(package, level->unpacker, name.data, size, &store), NULL,
                       *path ? path : NULL));
    kbundle_file *file;
    KB_TRY(kb_open_member(&store, name.data, &package->options, &file));
    if (file->is_package)
        return enter(package, file, path);
    kbundle_error *error =
        kb_add_decoded_size(&package->file->pool, &package->decoded_size, file->pool.decoded_size);
    if (error)
        kbundle_close(file);
    else
        *member = file;
    return error;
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
