/*
 * Unbundles each file of a release into a directory of its own, with a spec of its own.
 *
 * The paths in a package may lead anywhere, and may repeat. So they are not recreated: each becomes
 * one harmless name, directly inside the output.
 */
#include <errno.h>

#include "base/text.h"
#include "open/release.h"

/* With a number after it, a name stays below 255 bytes. */
enum {
    MAX_NAME = 200
};

struct names {
    struct kb_arena arena;
    struct kb_map by_name; /* in lower case, since some file systems ignore case */
    KB_VECTOR(size_t) uses;
};

static void names_free(struct names *names)
{
    kb_arena_free(&names->arena);
}

/* Gives how many files have had this name, the present one included. */
static size_t count_use(struct names *names, const char *name)
{
    char *key = kb_copy_string(&names->arena, name);
    for (char *c = key; c && *c; c++)
        *c = (char)kb_to_lower(*c);
    size_t index = kb_map_add(&names->arena, &names->by_name, key, names->uses.count);
    if (index == names->uses.count)
        KB_PUSH(&names->arena, &names->uses, 0);
    return index < names->uses.count ? ++names->uses.items[index] : 0;
}

/* A long path keeps its end. No name has a tilde of its own, so a numbered one is new. */
static void append_name(struct names *names, struct kb_buffer *path, const char *label)
{
    label += strlen(label) - kb_min(strlen(label), MAX_NAME);
    label += strspn(label, "./-");
    char name[MAX_NAME + 1] = "_";
    for (size_t i = 0; label[i]; i++)
        name[i] = (char)(kb_is_word(label[i]) || strchr("+-.", label[i]) ? label[i] : '_');
    kb_append_text(path, name);
    size_t uses = count_use(names, name);
    if (uses > 1)
        kb_append_format(path, "~%zu", uses);
}

static kbundle_error *choose_directory(struct names *names, const struct kbundle_member *member,
                                       const char *output, struct kb_buffer *path)
{
    kb_append_text(path, output);
    if (!member->is_alone) {
        kb_append_text(path, kb_ends_with(output, "/") ? "" : "/");
        append_name(names, path, member->short_name);
    }
    KB_TRY(path->failed ? kb_out_of_memory() : kb_arena_check(&names->arena));
    /* A name that was made from an input must not lead out of the output. */
    struct stat status;
    if (!member->is_alone && lstat(path->data, &status) == 0 && S_ISLNK(status.st_mode))
        return kb_system_error(path->data, "create the directory", EEXIST);
    return NULL;
}

kbundle_error *kbundle_unbundle_release(kbundle_release *release, const char *directory,
                                        const struct kbundle_unbundle_options *options)
{
    KB_CLEANUP(names_free) struct names names = {0};
    KB_CLEANUP(kb_error_release) kbundle_error *first_damage = NULL;
    KB_TRY(kb_check_unread(release));
    for (;;) {
        const struct kbundle_member *member;
        KB_TRY(kbundle_release_next(release, &member));
        if (!member)
            return first_damage ? kb_error_copy(first_damage) : NULL;
        if (!member->image_count)
            continue;
        KB_BUFFER(path);
        KB_TRY(choose_directory(&names, member, directory, &path));
        kbundle_error *error =
            kbundle_unbundle(member->images, member->image_count, path.data, options);
        if (error && kbundle_error_code(error) != KBUNDLE_ERROR_DAMAGED)
            return error;
        if (first_damage)
            kbundle_error_free(error);
        else
            first_damage = error;
    }
}
