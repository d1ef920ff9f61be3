/*
 * A conda package has a row for each file in info/paths.json, and older installers read the plain
 * lists beside that. An environment has the same rows, and a list of paths, in a file for each
 * package in conda-meta.
 *
 * A row may name a placeholder, which the installer replaces with the environment's path wherever
 * it finds it in the file. So that stays true when the placeholder moves, or is gone.
 */
#include "bytes/cursor.h"
#include "bytes/decode.h"
#include "prune/tree/manifest.h"
#include "text/json_reader.h"

static kbundle_error *search_if_compressed(const kbundle_image *image, const char *placeholder,
                                           bool *is_hidden)
{
    if (!kb_unit_of(image->payload.bytes))
        return NULL;
    KB_HOLD(held, image->payload.bytes);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, image->payload.bytes);
    *is_hidden = kb_find(&cursor, placeholder, kb_min(strlen(placeholder), KB_MAX_PEEK));
    return NULL;
}

static kbundle_error *warn_of_hidden_placeholder(const struct kb_tree_job *job,
                                                 const struct kb_item *item,
                                                 const char *placeholder)
{
    if (!placeholder || !*placeholder || !(job->options->flags & KBUNDLE_PRUNE_COMPRESS))
        return NULL;
    KB_FILE(file);
    KB_TRY(kb_job_open(job, item, &file));
    bool is_hidden = false;
    for (size_t i = 0; i < file->images.count && !is_hidden; i++)
        KB_TRY(search_if_compressed(file->images.items[i], placeholder, &is_hidden));
    if (is_hidden)
        kb_job_warn(job, item->name,
                    "compressed code has conda's prefix placeholder, which the installer cannot "
                    "replace there");
    return NULL;
}

static void replace_value(struct kb_manifest *manifest, const kbundle_value *value,
                          const char *text)
{
    kb_replace_text(manifest, manifest->text.data + value->position,
                    kb_json_end(&manifest->text, value), text);
}

/* The row of a link has the hash of its file, and either the size of that or its own. */
static kbundle_error *edit_row(struct kb_manifest *manifest, const kbundle_value *row,
                               struct kb_listed listed)
{
    struct kb_item *file = listed.file;
    struct kb_arena *arena = manifest->arena;
    KB_TRY(kb_hash_item(file));
    const char *digits = kb_copy_hex(arena, file->digest.bytes, sizeof file->digest.bytes);
    KB_TRY(kb_arena_check(arena));
    KB_EACH_CHILD (member, row) {
        bool is_hash = kb_equal(member->key, "sha256") || kb_equal(member->key, "sha256_in_prefix");
        if (is_hash && member->type == KBUNDLE_VALUE_STRING)
            replace_value(manifest, member, kb_sprintf(arena, "\"%s\"", digits));
        if (kb_equal(member->key, "size_in_bytes") &&
            (!listed.is_symbolic_link || kbundle_value_unsigned(member) == file->size))
            replace_value(manifest, member, kb_sprintf(arena, "%" PRIu64, file->bytes.size));
    }
    return warn_of_hidden_placeholder(manifest->job, file,
                                      kb_get_string(row, "prefix_placeholder"));
}

/* An element goes with the comma before it, or if it would be the first, with the one after it. */
static kbundle_error *edit_list(struct kb_manifest *manifest, const kbundle_value *list)
{
    const struct kb_text *text = &manifest->text;
    const kbundle_value *previous = NULL;
    bool keeps_any = false;
    KB_TRY(kb_json_expect(text, list, KBUNDLE_VALUE_LIST));
    KB_EACH_CHILD (row, list) {
        const char *path =
            row->type == KBUNDLE_VALUE_STRING ? row->string : kb_get_string(row, "_path");
        if (!path)
            return kb_bad_value(text, row, "expected a path, or an object with a \"_path\"");
        struct kb_listed listed = kb_look_up(manifest, path);
        if (listed.fate == KB_CHANGED)
            KB_TRY(edit_row(manifest, row, listed));
        if (listed.fate == KB_GONE)
            kb_replace_text(
                manifest, keeps_any ? kb_json_end(text, previous) : text->data + row->position,
                keeps_any || !row->next ? kb_json_end(text, row) : text->data + row->next->position,
                "");
        keeps_any |= listed.fate != KB_GONE;
        previous = row;
    }
    return NULL;
}

static kbundle_error *edit_lists_in(struct kb_manifest *manifest, const kbundle_value *map)
{
    KB_EACH_CHILD (member, map) {
        if (member->type == KBUNDLE_VALUE_NULL)
            continue;
        if (kb_equal(member->key, "paths") || kb_equal(member->key, "files"))
            KB_TRY(edit_list(manifest, member));
        if (kb_equal(member->key, "paths_data"))
            KB_TRY(edit_lists_in(manifest, member));
    }
    return NULL;
}

kbundle_error *kb_edit_conda_json(struct kb_manifest *manifest)
{
    const kbundle_value *root;
    KB_TRY(kb_json_parse(&manifest->text, manifest->arena, &root));
    return edit_lists_in(manifest, root);
}

/* A line is a path. In has_prefix, a placeholder and a mode may come first, and quotes are used. */
static const char *path_in_line(char *line)
{
    static const char *const modes[] = {" text ", " binary "};
    char *first = NULL;
    for (size_t i = 0; i < KB_COUNT(modes); i++) {
        char *mode = strstr(line, modes[i]);
        if (mode && (!first || mode < first))
            first = mode;
    }
    char *path = kb_trim(first ? strchr(first + 1, ' ') : line);
    if (*path == '"' && kb_ends_with(++path, "\""))
        path[strlen(path) - 1] = '\0';
    return path;
}

kbundle_error *kb_edit_conda_lines(struct kb_manifest *manifest)
{
    bool has_modes = kb_ends_with(manifest->item->path, "has_prefix");
    for (const char *start = manifest->text.data, *next; *start; start = next) {
        size_t length = strcspn(start, "\r\n");
        char *line = kb_copy(manifest->arena, start, length);
        if (!line)
            return kb_arena_error(manifest->arena);
        next = kb_after_line_end(start + length);
        if (kb_look_up(manifest, has_modes ? path_in_line(line) : line).fate == KB_GONE)
            kb_replace_text(manifest, start, next, "");
    }
    return NULL;
}
