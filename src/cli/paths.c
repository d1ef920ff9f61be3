/* Walking directories: in byte order, and each file once, under its real name if it has one there.
 */
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/map.h"
#include "cli/cli.h"

struct identity {
    uint64_t device, inode;
};

struct walk {
    struct cli *cli;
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

static int in_byte_order(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static kbundle_error *read_directory(struct walk *walk, const char *path, kb_names *paths)
{
    DIR *directory = opendir(path);
    if (!directory)
        return kb_system_error(path, "open", errno);
    for (const struct dirent *entry; (errno = 0, entry = readdir(directory));) {
        if (!kb_equal(entry->d_name, ".") && !kb_equal(entry->d_name, ".."))
            KB_PUSH(&walk->arena, paths,
                    kb_format(&walk->arena, "%s%s%s", path, kb_ends_with(path, "/") ? "" : "/",
                              entry->d_name));
    }
    int failure = errno;
    closedir(directory);
    kb_sort(paths->items, paths->count, sizeof *paths->items, in_byte_order);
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

void visit_operands(struct cli *cli, path_visitor *visit, void *context)
{
    struct walk walk = {.cli = cli};
    for (size_t i = 0; i < cli->operands.count; i++) {
        const char *path = cli->operands.items[i];
        struct stat status;
        if (kb_equal(path, "-") || stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
            report(cli, visit(cli, path, false, context));
            continue;
        }
        walk.files.count = walk.links.count = 0;
        find_files(&walk, path, true);
        for (size_t j = 0; j < walk.links.count; j++)
            find_files(&walk, walk.links.items[j], true);
        kb_sort(walk.files.items, walk.files.count, sizeof *walk.files.items, in_byte_order);
        for (size_t j = 0; j < walk.files.count; j++)
            report(cli, visit(cli, walk.files.items[j], true, context));
    }
    report(cli, kb_arena_check(&walk.arena));
    kb_arena_free(&walk.arena);
}
