/* Walks through files, directories and packages, with one file open at a time. */
#include "open/release.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "open/package.h"
#include "unpack/packing.h"

static kbundle_error *copy_options(kbundle_release *release,
                                   const struct kbundle_release_options *given)
{
    struct kbundle_release_options *options = &release->options;
    KB_TRY(kb_copy_options(options, sizeof *options, given));
    KB_TRY(kb_copy_options(&release->open, sizeof release->open, options->open_options));
    KB_TRY(kb_copy_options(&release->selector, sizeof release->selector, options->selector));
    release->open.size = sizeof release->open;
    release->open.flags |= KBUNDLE_OPEN_KEEP_GOING;
    release->selector.size = sizeof release->selector;
    options->open_options = &release->open;
    options->selector = &release->selector;
    release->choice.globs = options->files;
    release->choice.glob_count = options->file_count;
    return NULL;
}

kbundle_error *kbundle_release_open(const char *const *operands, size_t count,
                                    const struct kbundle_release_options *options,
                                    kbundle_release **release)
{
    *release = malloc(sizeof **release);
    if (!*release)
        return kb_out_of_memory();
    **release = (kbundle_release){.operands = operands, .operand_count = count};
    kbundle_error *error = copy_options(*release, options);
    if (error) {
        free(*release);
        *release = NULL;
    }
    return error;
}

static void close_member(kbundle_release *release)
{
    free(release->images);
    kbundle_error_free(release->failure);
    if (release->package && release->file)
        kb_package_close_member(release->package, release->file);
    else
        kbundle_close(release->file);
    release->images = NULL;
    release->failure = NULL;
    release->file = NULL;
}

static void close_package(kbundle_release *release)
{
    kbundle_package_close(release->package);
    kbundle_close(release->package_file);
    kb_choice_leave_package(&release->choice);
    release->package = NULL;
    release->package_file = NULL;
}

void kbundle_release_close(kbundle_release *release)
{
    if (!release)
        return;
    close_member(release);
    close_package(release);
    kbundle_error_free(release->no_match);
    kb_arena_free(&release->unmatched.arena);
    kb_arena_free(&release->tree.arena);
    free(release);
}

kbundle_error *kb_check_unread(const kbundle_release *release)
{
    if (release->next_operand)
        return kb_error(KBUNDLE_ERROR_INVALID, "a release can be read only once; open it again");
    return NULL;
}

kbundle_error *kb_release_no_code(const kbundle_release *release, const char *path)
{
    if (release->options.file_count && !release->has_chosen_file)
        return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH, "no file matches --file"), path, NULL);
    bool is_searched = release->open.flags & (KBUNDLE_OPEN_EMBEDDED | KBUNDLE_OPEN_SCAN);
    const char *limit = release->options.file_count ? "; only files that match --file count" : "";
    return kb_error_in(
        kb_error(KBUNDLE_ERROR_NO_MATCH, "%s%s", KB_NO_DEVICE_CODE(is_searched), limit), path,
        NULL);
}

static kbundle_error *read_directory(kbundle_release *release, const char *path)
{
    struct kb_tree *tree = &release->tree;
    size_t first_link = tree->links.count;
    release->next_in_tree = 0;
    KB_TRY(kb_tree_read(tree, path));
    for (size_t i = first_link; i < tree->links.count; i++)
        kb_choose_by_link(&release->choice, &tree->arena, tree->links.items[i]);
    return kb_arena_check(&tree->arena);
}

/* Makes the path the current file, or failure, or package. */
static void open_path(kbundle_release *release, const char *path, bool was_found)
{
    release->member = (struct kbundle_member){.origin = path, .was_found = was_found};
    struct kbundle_open_options options = release->open;
    if (was_found)
        options.flags |= KBUNDLE_OPEN_ANY_FILE;
    kbundle_file *file;
    kbundle_error *failure = kb_equal(path, "-")
                                 ? kbundle_open_fd(STDIN_FILENO, path, &options, &file)
                                 : kbundle_open(path, &options, &file);
    release->failure = kb_error_in(failure, path, NULL);
    if (failure || !file->is_package) {
        release->file = file;
        return;
    }
    release->package_file = file;
    release->package_is_named = !was_found;
    release->package_is_empty = true;
    release->package_has_failed = false;
    release->failure = kbundle_package_open(file, &release->package);
    if (release->failure)
        close_package(release);
    else
        kb_choice_enter_package(&release->choice, file, was_found, release->package);
}

/* Closes the package, unless links that --file chooses call for a second reading. */
static kbundle_error *end_reading(kbundle_release *release)
{
    struct kb_package_choice *choice = &release->choice.package;
    kbundle_error *error = kb_arena_check(&choice->arena);
    if (!error && choice->missed.count && !choice->is_second_reading) {
        choice->is_second_reading = true;
        kbundle_package_close(release->package);
        error = kbundle_package_open(release->package_file, &release->package);
        if (!error)
            return NULL;
    }
    close_package(release);
    /* A package that is named is expected to have device code, as a file is. */
    if (!error && release->package_is_empty && release->package_is_named) {
        release->member.was_found = false;
        error = kb_release_no_code(release, NULL);
    }
    return kb_error_in(error, release->member.origin, NULL);
}

static void step_in_package(kbundle_release *release)
{
    struct kbundle_member *member = &release->member;
    *member = (struct kbundle_member){.origin = member->origin, .was_found = true};
    release->failure = kbundle_package_next(release->package, &release->file);
    const kbundle_file *file = release->file;
    if (!file && !release->failure) {
        release->failure = end_reading(release);
        return;
    }
    release->package_is_empty &= file && !file->images.count && !file->problems.count;
    if (!release->choice.package.is_second_reading) {
        release->package_has_failed |= !file;
    } else if (release->package_has_failed) {
        /* The damage has been told in the first reading. */
        kbundle_error_free(release->failure);
        release->failure = NULL;
    }
}

/* Whether a file can be seen to be no package, which saves opening and searching it. */
static bool is_plain_file(const kbundle_release *release, const char *path)
{
    KB_FILE(file);
    enum kb_packing packing = KB_NOT_PACKED;
    KB_CLEANUP(kb_error_release) kbundle_error *error = kb_file_new(&release->open, &file);
    if (!error)
        error = kb_source_open(&file->pool, path, KB_NAMED_BY_INPUT, &file->range);
    if (!error)
        error = kb_packing_of(file->range, &packing);
    return !error && packing == KB_NOT_PACKED;
}

static void step_in_tree(kbundle_release *release)
{
    const struct kb_tree_file *found = &release->tree.files.items[release->next_in_tree++];
    if (found->failed_action) {
        release->member = (struct kbundle_member){.origin = found->path, .was_found = true};
        release->failure = kb_system_error(found->path, found->failed_action, found->number);
    } else if (kb_chooses_on_disk(&release->choice, found->path) ||
               !is_plain_file(release, found->path)) {
        open_path(release, found->path, true);
    }
}

static kbundle_error *step_to_operand(kbundle_release *release)
{
    const char *path = release->operands[release->next_operand++];
    release->choice.operand = path;
    struct stat status;
    if (kb_equal(path, "-") || stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        open_path(release, path, false);
        return NULL;
    }
    return read_directory(release, path);
}

static void describe_member(kbundle_release *release)
{
    struct kbundle_member *member = &release->member;
    member->file = release->file;
    member->failure = release->failure;
    member->operand = release->next_operand - 1;
    member->is_alone = !member->was_found && release->operand_count == 1;
    const char *name = member->file ? kbundle_file_name(member->file) : member->origin;
    member->path = kb_path_in_operand(release->choice.operand, name);
    member->short_name = release->operand_count == 1 ? member->path : name;
}

static bool chooses_file(kbundle_release *release)
{
    const char *name = kbundle_file_name(release->file);
    bool is_chosen = release->package ? kb_chooses_member(&release->choice, release->package, name)
                                      : kb_chooses_on_disk(&release->choice, name);
    release->has_chosen_file |= is_chosen;
    return is_chosen;
}

kbundle_error *kb_release_next_file(kbundle_release *release, const struct kbundle_member **member)
{
    for (*member = NULL; !*member;) {
        close_member(release);
        if (release->package)
            step_in_package(release);
        else if (release->next_in_tree < release->tree.files.count)
            step_in_tree(release);
        else if (release->next_operand < release->operand_count)
            KB_TRY(step_to_operand(release));
        else
            return NULL;
        if (!release->file && !release->failure)
            continue;
        describe_member(release);
        /* A failure is never passed over, since it may hide a file that is wanted. */
        if (release->failure || chooses_file(release))
            *member = &release->member;
    }
    return NULL;
}

kbundle_file *kbundle_release_keep_file(kbundle_release *release)
{
    kbundle_file *file = release->file;
    release->file = NULL;
    return file;
}

const struct kbundle_file_link *kbundle_release_file_link(const kbundle_release *release,
                                                          size_t index)
{
    return index < release->tree.links.count ? &release->tree.links.items[index] : NULL;
}
