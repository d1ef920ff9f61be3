/* Reading a release follows symbolic links and looks only at files. Pruning must reproduce a
 * directory, so it takes every item as it is, and follows no link out of the tree. */
#include "prune/tree/directory.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/result.h"
#include "open/tree.h"
#include "prune/prune.h"
#include "prune/tree/manifest.h"

struct reader {
    struct kb_inventory *inventory;
    size_t top_length;         /* of the name that the user gave */
    struct kb_map first_names; /* by device and inode */
    uint64_t file_count;
};

/* A link may come back into the tree by way of the outside. An absolute one that does not is taken
 * to start at the top, as in a tree that is to be installed at the root. */
static kbundle_error *read_link(struct reader *reader, struct kb_disk_item *link)
{
    struct kb_arena *arena = &reader->inventory->arena;
    char path[PATH_MAX];
    ssize_t size = readlink(link->item.name, path, sizeof path);
    if (size < 0)
        return kb_system_error(link->item.name, "read", errno);
    link->item.target = link->link_text = kb_copy(arena, path, (size_t)size);
    const char *inside =
        realpath(link->item.name, path) ? kb_path_inside(reader->inventory, path) : NULL;
    if (inside)
        link->item.target = kb_copy_string(arena, inside);
    return NULL;
}

static void note_file(struct reader *reader, struct kb_disk_item *file)
{
    struct kb_inventory *inventory = reader->inventory;
    const uint64_t identity[] = {file->status.st_dev, file->status.st_ino};
    size_t index = inventory->items.count - 1, first = index;
    const char *key =
        file->status.st_nlink > 1 ? kb_copy(&inventory->arena, identity, sizeof identity) : NULL;
    if (key)
        first = kb_map_intern(&inventory->arena, &reader->first_names, key, sizeof identity, index);
    if (first < index) {
        file->item.type = KB_HARD_LINK;
        file->item.first_name = inventory->items.items[first];
    } else {
        file->item.size = (uint64_t)file->status.st_size;
        reader->file_count++;
    }
    kb_first_name(&file->item)->is_manifest |= kb_may_be_manifest(file->item.path);
}

static kbundle_error *read_item(struct reader *reader, const char *name)
{
    struct kb_inventory *inventory = reader->inventory;
    struct kb_disk_item *found = kb_add_item(inventory, sizeof *found, name + reader->top_length);
    if (!found)
        return kb_arena_error(&inventory->arena);
    if ((*found->item.path ? lstat(name, &found->status) : stat(name, &found->status)) != 0)
        return kb_system_error(name, "examine", errno);
    found->item.name = name;
    found->item.type = kb_file_type_of(found->status.st_mode);
    if (found->item.type == KB_SYMBOLIC_LINK)
        return read_link(reader, found);
    if (found->item.type == KB_REGULAR_FILE)
        note_file(reader, found);
    kb_names names = {0};
    int failure =
        found->item.type == KB_DIRECTORY ? kb_list_directory(&inventory->arena, name, &names) : 0;
    if (failure)
        return kb_system_error(name, "open", failure);
    for (size_t i = 0; i < names.count; i++)
        KB_TRY(read_item(reader, names.items[i]));
    return kb_arena_check(&inventory->arena);
}

static kbundle_error *prune_file(struct kb_tree_job *job, struct kb_item *item)
{
    KB_FILE(file);
    kbundle_error *error = kb_job_open(job, item, &file);
    return error ? kb_job_excuse(job, item, error) : kb_prune_item(job, item, file);
}

static kbundle_error *prune_files(struct kb_tree_job *job, struct kb_inventory *inventory)
{
    struct reader reader = {inventory, .top_length = strlen(job->name)};
    char real_top[PATH_MAX];
    if (!realpath(job->name, real_top))
        return kb_system_error(job->name, "open", errno);
    inventory->real_top = kb_copy_string(&inventory->arena, real_top);
    KB_TRY(read_item(&reader, job->name));
    for (size_t i = 0, done = 0; i < inventory->items.count; i++) {
        struct kb_item *item = inventory->items.items[i];
        if (item->type != KB_REGULAR_FILE)
            continue;
        kb_job_progress(
            job, (struct kbundle_progress){"pruning", item->name, done++, reader.file_count});
        KB_TRY(prune_file(job, item));
    }
    return NULL;
}

static void add_up(struct kb_savings *savings, kb_items items)
{
    savings->has_changed = kb_changes_any(items);
    for (size_t i = 0; i < items.count; i++) {
        const struct kb_item *item = items.items[i];
        savings->old_size += item->size;
        savings->new_size += item->fate == KB_UNCHANGED ? item->size
                             : item->fate == KB_CHANGED ? item->bytes.size
                                                        : 0;
    }
}

/* Says early what would stop the output from getting its name. A directory that has something in it
 * is never replaced, since that would delete files which prune has not seen. */
static kbundle_error *check_output(struct kb_arena *arena, const char **output)
{
    char real[PATH_MAX];
    const char *given = *output;
    size_t length = strlen(given);
    while (length > 1 && given[length - 1] == '/')
        length--;
    kb_names names = {0};
    int failure = kb_list_directory(arena, given, &names);
    *output = !failure && realpath(given, real) ? kb_copy_string(arena, real)
                                                : kb_copy(arena, given, length);
    const char *parent =
        *output ? kb_sprintf(arena, "%.*s.", (int)(kb_base_name(*output) - *output), *output)
                : NULL;
    if (!parent)
        return kb_arena_error(arena);
    if (names.count || failure == ENOTDIR)
        return kb_error_in(
            kb_error(KBUNDLE_ERROR_IO,
                     "exists, and is not an empty directory; remove it, or choose another name"),
            given, NULL);
    if (failure && failure != ENOENT)
        return kb_system_error(given, "create", failure);
    return access(parent, W_OK) == 0 ? NULL : kb_system_error(given, "create", errno);
}

kbundle_error *kbundle_prune_directory(const char *directory, const char *output,
                                       const struct kbundle_open_options *open_options,
                                       const struct kbundle_prune_options *options,
                                       kbundle_result **result)
{
    KB_TREE_JOB(job);
    KB_INVENTORY(inventory);
    struct kbundle_prune_options own;
    struct stat top, named;
    if (result)
        *result = NULL;
    KB_TRY(kb_read_prune_options(&own, options));
    KB_TRY(kb_job_init(&job, directory, open_options, &own));
    if (stat(directory, &top) != 0)
        return kb_system_error(directory, "open", errno);
    if (!S_ISDIR(top.st_mode))
        return kb_system_error(directory, "open", ENOTDIR);
    bool is_in_place = output && stat(output, &named) == 0 && named.st_dev == top.st_dev &&
                       named.st_ino == top.st_ino;
    if (output && !is_in_place)
        KB_TRY(check_output(&inventory.arena, &output));

    KB_TRY(prune_files(&job, &inventory));
    KB_TRY(kb_check_release(&job));
    KB_TRY(kb_settle(&job, &inventory));
    add_up(&job.report.savings, inventory.items);
    KB_TRY(kb_job_describe(&job, result));
    kbundle_error *error = is_in_place ? kb_update_directory(&job, &inventory)
                           : output    ? kb_write_directory(&job, &inventory, output)
                                       : NULL;
    return result ? kb_result_finish(result, error) : error;
}
