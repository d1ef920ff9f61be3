/* Walking directories and packages. A directory is taken in byte order, and each file once, under
 * its real name if it has one there. */
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/sorted.h"
#include "cli/cli.h"

struct identity {
    uint64_t device, inode;
};

struct walk {
    struct cli *cli;
    file_visitor *visitor;
    void *context;
    struct kb_arena arena;
    struct kb_map seen;
    kb_names files, links;
};

static bool is_new(struct walk *walk, const struct stat *status)
{
    struct identity identity = {status->st_dev, status->st_ino};
    size_t next = walk->seen.count;
    return kb_map_intern(&walk->arena, &walk->seen,
                         kb_copy(&walk->arena, &identity, sizeof identity), sizeof identity,
                         next) == next;
}

static kbundle_error *read_directory(struct walk *walk, const char *path, kb_names *paths)
{
    DIR *directory = opendir(path);
    if (!directory)
        return kb_system_error(path, "open", errno);
    for (const struct dirent *entry; (errno = 0, entry = readdir(directory));) {
        if (!kb_equal(entry->d_name, ".") && !kb_equal(entry->d_name, ".."))
            KB_PUSH(&walk->arena, paths,
                    kb_sprintf(&walk->arena, "%s%s%s", path, kb_ends_with(path, "/") ? "" : "/",
                               entry->d_name));
    }
    int failure = errno;
    closedir(directory);
    kb_sort_names(paths->items, paths->count);
    return failure ? kb_system_error(path, "read", failure) : NULL;
}

/* Links wait until everything that is reachable without them has been found. */
static void find_files(struct walk *walk, const char *path, bool follows_link)
{
    struct stat status;
    if ((follows_link ? stat(path, &status) : lstat(path, &status)) != 0) {
        bool dangles = follows_link && (errno == ENOENT || errno == ELOOP || errno == ENOTDIR);
        report(walk->cli, dangles ? NULL : kb_system_error(path, "examine", errno));
    } else if (S_ISLNK(status.st_mode)) {
        KB_PUSH(&walk->arena, &walk->links, path);
    } else if (S_ISREG(status.st_mode) && is_new(walk, &status)) {
        KB_PUSH(&walk->arena, &walk->files, path);
    } else if (S_ISDIR(status.st_mode) && is_new(walk, &status)) {
        kb_names paths = {0};
        report(walk->cli, read_directory(walk, path, &paths));
        for (size_t i = 0; i < paths.count && !walk->arena.failure; i++)
            find_files(walk, paths.items[i], false);
    }
}

/* Takes over the file or the failure. */
static void visit_one(const struct walk *walk, kbundle_file *file, kbundle_error *failure,
                      const char *origin, bool was_found)
{
    struct visit visit = {file, failure, origin, was_found};
    report(walk->cli, walk->visitor(walk->cli, &visit, walk->context));
    kbundle_error_free(failure);
    kbundle_close(file);
}

static void visit_path(const struct walk *walk, const char *path, bool was_found)
{
    kbundle_file *file;
    kbundle_error *failure = open_file(walk->cli, path, was_found, &file);
    if (failure || !kbundle_file_is_package(file)) {
        visit_one(walk, file, kb_error_in(failure, path, NULL), path, was_found);
        return;
    }
    kbundle_package *package;
    report(walk->cli, kbundle_package_open(file, &package));
    bool is_blank = package != NULL;
    for (kbundle_file *member;
         package && ((failure = kbundle_package_next(package, &member)) || member);) {
        is_blank &=
            member && !kbundle_file_image_count(member) && !kbundle_file_problem_count(member);
        visit_one(walk, member, failure, path, true);
    }
    /* A package that is named is expected to have device code, as a file is. */
    if (is_blank && !was_found)
        visit_one(walk, NULL,
                  kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH, "no device code"), path, NULL), path,
                  false);
    kbundle_package_close(package);
    kbundle_close(file);
}

void visit_operands(struct cli *cli, file_visitor *visitor, void *context)
{
    struct walk walk = {cli, visitor, .context = context};
    for (size_t i = 0; i < cli->operands.count; i++) {
        const char *path = cli->operands.items[i];
        struct stat status;
        if (kb_equal(path, "-") || stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
            visit_path(&walk, path, false);
            continue;
        }
        walk.files.count = walk.links.count = 0;
        find_files(&walk, path, true);
        for (size_t j = 0; j < walk.links.count; j++)
            find_files(&walk, walk.links.items[j], true);
        kb_sort_names(walk.files.items, walk.files.count);
        for (size_t j = 0; j < walk.files.count; j++)
            visit_path(&walk, walk.files.items[j], true);
    }
    report(cli, kb_arena_check(&walk.arena));
    kb_arena_free(&walk.arena);
}
