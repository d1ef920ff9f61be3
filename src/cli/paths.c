/*
 * Finds the files in the directories and packages that `list` and `verify` are given. Files are
 * visited in byte order, so the output is the same on every file system. One that has several names
 * is visited once, and not by way of a symbolic link if that can be avoided.
 */
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/sorted.h"
#include "cli/cli.h"

struct identity {
    uint64_t device, inode;
};

struct search {
    struct cli *cli;
    file_visitor *visitor;
    void *context;
    struct kb_arena arena;
    struct kb_map seen;
    kb_names seen_paths, files, links;
};

/* Gives the path by which the file was first reached, or NULL if that is this one. */
static const char *earlier_path(struct search *search, const char *path, const struct stat *status)
{
    struct identity identity = {status->st_dev, status->st_ino};
    size_t index = kb_map_intern(&search->arena, &search->seen,
                                 kb_copy(&search->arena, &identity, sizeof identity),
                                 sizeof identity, search->seen_paths.count);
    if (index < search->seen_paths.count)
        return search->seen_paths.items[index];
    KB_PUSH(&search->arena, &search->seen_paths, path);
    return NULL;
}

static void add_file(struct search *search, const char *path, const struct stat *status)
{
    struct kb_arena *lasting = &search->cli->arena;
    const char *target = earlier_path(search, path, status);
    if (target)
        KB_PUSH(lasting, &search->cli->links,
                (struct link){kb_copy_string(lasting, path), kb_copy_string(lasting, target)});
    else
        KB_PUSH(&search->arena, &search->files, path);
}

static kbundle_error *read_directory(struct search *search, const char *path, kb_names *paths)
{
    DIR *directory = opendir(path);
    if (!directory)
        return kb_system_error(path, "open", errno);
    for (const struct dirent *entry; (errno = 0, entry = readdir(directory));) {
        if (!kb_equal(entry->d_name, ".") && !kb_equal(entry->d_name, ".."))
            KB_PUSH(&search->arena, paths,
                    kb_sprintf(&search->arena, "%s%s%s", path, kb_ends_with(path, "/") ? "" : "/",
                               entry->d_name));
    }
    int failure = errno;
    closedir(directory);
    kb_sort_names(paths->items, paths->count);
    return failure ? kb_system_error(path, "read", failure) : NULL;
}

/* Symbolic links are only collected here. They are followed once all real names have been seen. */
static void find_files(struct search *search, const char *path, bool follows_link)
{
    struct stat status;
    if ((follows_link ? stat(path, &status) : lstat(path, &status)) != 0) {
        bool dangles = follows_link && (errno == ENOENT || errno == ELOOP || errno == ENOTDIR);
        report(search->cli, dangles ? NULL : kb_system_error(path, "examine", errno));
    } else if (S_ISLNK(status.st_mode)) {
        KB_PUSH(&search->arena, &search->links, path);
    } else if (S_ISREG(status.st_mode)) {
        add_file(search, path, &status);
    } else if (S_ISDIR(status.st_mode) && !earlier_path(search, path, &status)) {
        kb_names paths = {0};
        report(search->cli, read_directory(search, path, &paths));
        for (size_t i = 0; i < paths.count && !search->arena.failure; i++)
            find_files(search, paths.items[i], false);
    }
}

/* Calls the visitor, and then frees the file or the failure. */
static void visit_one(const struct search *search, kbundle_file *file, kbundle_error *failure,
                      const char *origin, bool was_found)
{
    struct visit visit = {file, failure, origin, was_found};
    report(search->cli, search->visitor(search->cli, &visit, search->context));
    kbundle_error_free(failure);
    kbundle_close(file);
}

static void visit_path(const struct search *search, const char *path, bool was_found)
{
    kbundle_file *file;
    kbundle_error *failure = open_file(search->cli, path, was_found, &file);
    if (failure || !kbundle_file_is_package(file)) {
        visit_one(search, file, kb_error_in(failure, path, NULL), path, was_found);
        return;
    }
    kbundle_package *package;
    report(search->cli, kbundle_package_open(file, &package));
    bool is_empty = package != NULL;
    for (kbundle_file *member;
         package && ((failure = kbundle_package_next(package, &member)) || member);) {
        is_empty &=
            member && !kbundle_file_image_count(member) && !kbundle_file_problem_count(member);
        visit_one(search, member, failure, path, true);
    }
    /* A package that is named is expected to have device code, as a file is. */
    if (is_empty && !was_found)
        visit_one(search, NULL, no_device_code(search->cli, path), path, false);
    kbundle_package_close(package);
    kbundle_close(file);
}

void visit_operands(struct cli *cli, file_visitor *visitor, void *context)
{
    struct search search = {cli, visitor, .context = context};
    for (size_t i = 0; i < cli->operands.count; i++) {
        const char *path = cli->operands.items[i];
        struct stat status;
        if (kb_equal(path, "-") || stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
            visit_path(&search, path, false);
            continue;
        }
        search.files.count = search.links.count = 0;
        find_files(&search, path, true);
        for (size_t j = 0; j < search.links.count; j++)
            find_files(&search, search.links.items[j], true);
        kb_sort_names(search.files.items, search.files.count);
        for (size_t j = 0; j < search.files.count; j++)
            visit_path(&search, search.files.items[j], true);
    }
    report(cli, kb_arena_check(&search.arena));
    kb_arena_free(&search.arena);
}
