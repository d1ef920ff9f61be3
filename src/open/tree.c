/*
 * Files come in byte order, so the output is the same on every file system. One that has several
 * names comes once, and not by way of a symbolic link if that can be avoided.
 */
#include "open/tree.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/sorted.h"

struct identity {
    uint64_t device, inode;
};

/* Gives the path by which the file was first reached, or NULL if that is this one. */
static const char *earlier_path(struct kb_tree *tree, const char *path, const struct stat *status)
{
    struct identity identity = {status->st_dev, status->st_ino};
    size_t index =
        kb_map_intern(&tree->arena, &tree->seen, kb_copy(&tree->arena, &identity, sizeof identity),
                      sizeof identity, tree->seen_paths.count);
    if (index < tree->seen_paths.count)
        return tree->seen_paths.items[index];
    KB_PUSH(&tree->arena, &tree->seen_paths, path);
    return NULL;
}

static void add_file(struct kb_tree *tree, const char *path, const struct stat *status)
{
    const char *target = earlier_path(tree, path, status);
    if (target)
        KB_PUSH(&tree->arena, &tree->links, (struct kbundle_file_link){path, target});
    else
        KB_PUSH(&tree->arena, &tree->files, (struct kb_tree_file){.path = path});
}

static void add_failure(struct kb_tree *tree, const char *path, const char *action, int number)
{
    KB_PUSH(&tree->arena, &tree->files, (struct kb_tree_file){path, action, number});
}

int kb_list_directory(struct kb_arena *arena, const char *path, kb_names *paths)
{
    DIR *directory = opendir(path);
    if (!directory)
        return errno;
    for (const struct dirent *entry; (errno = 0, entry = readdir(directory));) {
        if (!kb_equal(entry->d_name, ".") && !kb_equal(entry->d_name, ".."))
            KB_PUSH(arena, paths,
                    kb_sprintf(arena, "%s%s%s", path, kb_ends_with(path, "/") ? "" : "/",
                               entry->d_name));
    }
    int failure = errno;
    closedir(directory);
    kb_sort_names(paths->items, paths->count);
    return failure;
}

/* Symbolic links are only collected here. They are followed once all real names have been seen. */
static void find_files(struct kb_tree *tree, const char *path, bool follows_link)
{
    struct stat status;
    if ((follows_link ? stat(path, &status) : lstat(path, &status)) != 0) {
        bool dangles = follows_link && (errno == ENOENT || errno == ELOOP || errno == ENOTDIR);
        if (!dangles)
            add_failure(tree, path, "examine", errno);
    } else if (S_ISLNK(status.st_mode)) {
        KB_PUSH(&tree->arena, &tree->symbolic_links, path);
    } else if (S_ISREG(status.st_mode)) {
        add_file(tree, path, &status);
    } else if (S_ISDIR(status.st_mode) && !earlier_path(tree, path, &status)) {
        kb_names paths = {0};
        int failure = kb_list_directory(&tree->arena, path, &paths);
        if (failure)
            add_failure(tree, path, "open", failure);
        for (size_t i = 0; i < paths.count && !tree->arena.failure; i++)
            find_files(tree, paths.items[i], false);
    }
}

static int by_path(const void *a, const void *b)
{
    const struct kb_tree_file *x = a, *y = b;
    return strcmp(x->path, y->path);
}

kbundle_error *kb_tree_read(struct kb_tree *tree, const char *directory)
{
    tree->files.count = tree->symbolic_links.count = 0;
    find_files(tree, directory, true);
    for (size_t i = 0; i < tree->symbolic_links.count; i++)
        find_files(tree, tree->symbolic_links.items[i], true);
    kb_sort(tree->files.items, tree->files.count, sizeof *tree->files.items, by_path);
    return kb_arena_check(&tree->arena);
}
