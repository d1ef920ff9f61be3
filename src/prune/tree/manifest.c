#include "prune/tree/manifest.h"

#include "base/text.h"

/* Each pattern is a directory and a file in it, and the paths start from above that directory. A
 * conda package lists the RECORD of a Python package that it holds, so the order matters. */
static const struct kind {
    const char *pattern;
    kbundle_error *(*edit)(struct kb_manifest *manifest);
} kinds[] = {
    {"*.dist-info/RECORD", kb_edit_record},    {"info/files", kb_edit_conda_lines},
    {"info/has_prefix", kb_edit_conda_lines},  {"info/no_link", kb_edit_conda_lines},
    {"info/no_softlink", kb_edit_conda_lines}, {"info/paths.json", kb_edit_conda_json},
    {"conda-meta/*.json", kb_edit_conda_json},
};

static int base_length(const char *path)
{
    const char *last = strrchr(path, '/');
    const char *before = last ? memrchr(path, '/', (size_t)(last - path)) : NULL;
    return before ? (int)(before + 1 - path) : 0;
}

static bool is_of_kind(const char *path, const struct kind *kind)
{
    return kb_matches_any(path + base_length(path), &kind->pattern, 1);
}

bool kb_may_be_manifest(const char *path)
{
    for (size_t i = 0; i < KB_COUNT(kinds); i++) {
        if (is_of_kind(path, &kinds[i]))
            return true;
    }
    return false;
}

static struct kb_listed look_up(const struct kb_manifest *manifest, const char *path,
                                bool *is_known)
{
    KB_BUFFER(full);
    const char *inside = kb_path_inside(manifest->inventory, path);
    path = inside ? inside : path;
    kb_append_format(&full, "%.*s%s", *path == '/' ? 0 : manifest->base_length,
                     manifest->item->path, path);
    if (full.failed)
        manifest->arena->failure = KBUNDLE_ERROR_MEMORY;
    const struct kb_item *item = kb_find_item(manifest->inventory, full.data, false);
    struct kb_item *file = kb_find_item(manifest->inventory, full.data, true);
    *is_known = item;
    if (!item || !file)
        return (struct kb_listed){.fate = KB_UNCHANGED};
    return (struct kb_listed){kb_fate_of(file), kb_first_name(file), item != file};
}

/* Installers also take a path with spaces around it, or with the backslashes of Windows. */
struct kb_listed kb_look_up(struct kb_manifest *manifest, const char *path)
{
    bool is_known;
    struct kb_listed listed = look_up(manifest, path, &is_known);
    char *loose = is_known ? NULL : kb_copy_string(manifest->arena, path);
    if (!loose)
        return listed;
    for (char *at = loose; (at = strchr(at, '\\'));)
        *at = '/';
    return look_up(manifest, kb_trim(loose), &is_known);
}

void kb_replace_text(struct kb_manifest *manifest, const char *start, const char *end,
                     const char *text)
{
    size_t length = text ? strlen(text) : 0;
    if (!text || ((size_t)(end - start) == length && memcmp(start, text, length) == 0))
        return;
    kb_plan_bytes(&manifest->edited, manifest->done, (size_t)(start - manifest->done));
    kb_plan_bytes(&manifest->edited, text, length);
    manifest->done = end;
}

const char *kb_after_line_end(const char *end)
{
    end += *end == '\r';
    return end + (*end == '\n');
}

static kbundle_error *update(struct kb_tree_job *job, struct kb_inventory *inventory,
                             struct kb_item *item, const struct kind *kind)
{
    KB_ARENA(scratch);
    KB_FILE(file);
    struct kb_item *stored = kb_first_name(item);
    struct kb_manifest manifest = {
        job, inventory, item, base_length(item->path), &scratch, .edited.arena = &scratch};
    KB_TRY(kb_job_open(job, stored, &file));
    KB_TRY(kb_text_load(&manifest.text, file->range, &scratch));
    const char *start = manifest.done = manifest.text.data, *end = start + strlen(start);
    bool has_bom = file->range.size > (size_t)(end - start);
    kb_plan_bytes(&manifest.edited, KB_BOM, has_bom ? strlen(KB_BOM) : 0);
    KB_TRY(kind->edit(&manifest));
    if (manifest.done == start)
        return kb_arena_check(&scratch);
    kb_plan_bytes(&manifest.edited, manifest.done, (size_t)(end - manifest.done));
    KB_TRY(kb_job_keep_bytes(job, &manifest.edited, &stored->bytes));
    kb_job_change(job, stored, KB_CHANGED, "updated");
    KB_PUSH(&inventory->arena, &inventory->updated_manifests, stored);
    return NULL;
}

/* The signature of a wheel is one of its RECORD, and no wheel is better off with a false one. */
static void remove_signatures(struct kb_tree_job *job, struct kb_inventory *inventory,
                              const struct kb_item *record)
{
    static const char *const endings[] = {".jws", ".p7s"};
    for (size_t i = 0; i < KB_COUNT(endings); i++) {
        struct kb_item *item = kb_find_item(
            inventory, kb_sprintf(&inventory->arena, "%s%s", record->path, endings[i]), false);
        if (!item || item->type != KB_REGULAR_FILE || item->fate != KB_UNCHANGED)
            continue;
        kb_job_change(job, item, KB_GONE, "removed");
        kb_job_warn(job, item->name,
                    "this signature no longer holds, and is removed; sign the wheel again");
    }
}

/* Other programs have directories called "info" too. */
static bool is_in_conda_package(struct kb_inventory *inventory, const char *path)
{
    int base = base_length(path);
    return kb_find_item(inventory, kb_sprintf(&inventory->arena, "%.*sinfo/index.json", base, path),
                        true) ||
           kb_find_item(inventory, kb_sprintf(&inventory->arena, "%.*sinfo/paths.json", base, path),
                        true);
}

kbundle_error *kb_update_manifests(struct kb_tree_job *job, struct kb_inventory *inventory)
{
    for (const struct kind *kind = kinds; kind < kinds + KB_COUNT(kinds); kind++) {
        for (size_t i = 0; i < inventory->items.count; i++) {
            struct kb_item *item = inventory->items.items[i], *stored = kb_first_name(item);
            if (!stored->is_manifest || !is_of_kind(item->path, kind) ||
                (kind->edit == kb_edit_conda_lines && !is_in_conda_package(inventory, item->path)))
                continue;
            if (stored->fate == KB_UNCHANGED)
                KB_TRY(kb_job_excuse(job, item, update(job, inventory, item, kind)));
            if (kind->edit == kb_edit_record && stored->fate == KB_CHANGED)
                remove_signatures(job, inventory, item);
        }
    }
    return NULL;
}
