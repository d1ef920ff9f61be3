#include "verify/baseline.h"

#include "base/text.h"
#include "model/file.h"
#include "text/json_reader.h"

/* JSON has U+FFFD for each byte that is not UTF-8. */
static const char *as_listed(struct kb_arena *arena, const char *text)
{
    KB_BUFFER(listed);
    for (size_t length; *text; text += kb_max(length, 1)) {
        uint32_t code_point;
        length = kb_utf8_decode(text, &code_point);
        if (length)
            kb_append(&listed, text, length);
        else
            kb_append_text(&listed, "\xef\xbf\xbd");
    }
    return kb_copy_buffer(arena, &listed);
}

static bool have_same_images(const struct kb_listed_file *a, const struct kb_listed_file *b)
{
    bool is_same = a->images.count == b->images.count;
    for (size_t i = 0; is_same && i < a->images.count; i++) {
        const struct kb_listed_image *x = &a->images.items[i], *y = &b->images.items[i];
        is_same = x->bundle == y->bundle && kb_equal(x->target, y->target) &&
                  kb_equal(x->sha256, y->sha256);
    }
    return is_same;
}

static kbundle_error *add_file(struct kb_baseline *baseline, const char *name, size_t original)
{
    struct kb_listed_file file = {kb_copy_string(baseline->arena, name), .original = original};
    kb_map_add(baseline->arena, &baseline->by_name, file.name, baseline->files.count);
    return KB_PUSH(baseline->arena, &baseline->files, file) ? NULL
                                                            : kb_arena_error(baseline->arena);
}

static kbundle_error *read_images(struct kb_baseline *baseline, const struct kb_text *text,
                                  const kbundle_value *rows)
{
    struct kb_arena *arena = baseline->arena;
    const char *previous_name = NULL;
    size_t file = KB_MISSING;
    KB_EACH_CHILD (row, rows) {
        const char *name = kb_get_string(row, "file");
        if (!name || !kb_get_string(row, "target") || !kb_get_string(row, "sha256") ||
            kbundle_value_type(kbundle_value_get(row, "bundle")) != KBUNDLE_VALUE_UNSIGNED)
            return kb_bad_value(text, row,
                                "an image needs \"file\", \"bundle\", \"target\" and \"sha256\"; "
                                "save the listing with 'kbundle list --json --digests'");
        baseline->predates_search |= !kbundle_value_get(row, "embedded");
        if (!kb_equal(name, previous_name))
            file = kb_map_find(&baseline->by_name, name);
        /* Two files may have one name, as members of a tar archive can. */
        if (file >= baseline->files.count || kb_get_unsigned(row, "index") == 0) {
            file = baseline->files.count;
            KB_TRY(add_file(baseline, name, file));
        }
        KB_PUSH(arena, &baseline->files.items[file].images,
                (struct kb_listed_image){kb_get_unsigned(row, "bundle"),
                                         kb_copy_string(arena, kb_get_string(row, "target")),
                                         kb_copy_string(arena, kb_get_string(row, "sha256"))});
        previous_name = name;
    }
    return kb_arena_check(arena);
}

/* A file that was named twice is listed twice, but need be found only once. */
static void note_repeats(struct kb_baseline *baseline)
{
    for (size_t i = 0; i < baseline->files.count; i++) {
        struct kb_listed_file *file = &baseline->files.items[i];
        size_t first = kb_map_find(&baseline->by_name, file->name);
        if (have_same_images(file, &baseline->files.items[first]))
            file->original = first;
        baseline->original_count += file->original == i;
    }
}

/* Copying or packing a release may turn its links into files. */
static kbundle_error *read_links(struct kb_baseline *baseline, const struct kb_text *text,
                                 const kbundle_value *rows)
{
    KB_EACH_CHILD (row, rows) {
        if (!kb_get_string(row, "file") || !kb_get_string(row, "to"))
            return kb_bad_value(text, row, "a link needs \"file\" and \"to\"");
        size_t target = kb_map_find(&baseline->by_name, kb_get_string(row, "to"));
        if (target < baseline->files.count)
            KB_TRY(add_file(baseline, kb_get_string(row, "file"),
                            baseline->files.items[target].original));
    }
    return NULL;
}

static void note_endings(struct kb_baseline *baseline, size_t file)
{
    struct kb_arena *arena = baseline->arena;
    for (const char *at = baseline->files.items[file].name; at; at = kb_shorter_ending(at)) {
        size_t index = kb_map_add(arena, &baseline->by_ending, at, baseline->endings.count);
        if (index == baseline->endings.count)
            KB_PUSH(arena, &baseline->endings, (struct kb_ending){0});
        if (index < baseline->endings.count)
            KB_PUSH(arena, &baseline->endings.items[index].files, file);
    }
}

kbundle_error *kb_baseline_load(struct kb_baseline *baseline, struct kb_pool *pool,
                                const char *path)
{
    KB_ARENA(scratch);
    struct kb_range range;
    struct kb_text text;
    const kbundle_value *root;
    KB_TRY(kb_source_named(pool, path, KB_NAMED_AS_TEXT, &range));
    KB_TRY(kb_text_load(&text, range, &scratch));
    KB_TRY(kb_json_parse(&text, &scratch, &root));
    const kbundle_value *rows = kbundle_value_get(root, "images");
    if (kbundle_value_type(rows) != KBUNDLE_VALUE_LIST)
        return kb_bad_value(&text, root, "expected the output of 'kbundle list --json --digests'");
    struct kb_baseline loaded = {&pool->arena, .path = path};
    KB_TRY(read_images(&loaded, &text, rows));
    note_repeats(&loaded);
    KB_TRY(read_links(&loaded, &text, kbundle_value_get(root, "links")));
    for (size_t i = 0; i < loaded.files.count; i++)
        note_endings(&loaded, i);
    KB_TRY(kb_arena_check(&pool->arena));
    *baseline = loaded;
    return NULL;
}

static size_t unseen_with_ending(const struct kb_baseline *baseline, const char *text)
{
    size_t index = kb_map_find(&baseline->by_ending, text);
    struct kb_ending *ending = index == KB_MISSING ? NULL : &baseline->endings.items[index];
    for (; ending && ending->first_unseen < ending->files.count; ending->first_unseen++) {
        size_t file = ending->files.items[ending->first_unseen];
        if (!baseline->files.items[file].was_seen)
            return file;
    }
    return KB_MISSING;
}

/* A release is often listed in one directory and verified in another, so the longest common ending
 * of the paths decides. A listing of one file fits any name. No listed file is used twice. */
static size_t find_unseen(struct kb_baseline *baseline, const char *name)
{
    size_t index = kb_map_find(&baseline->by_name, name);
    if (index != KB_MISSING && baseline->files.items[index].was_seen)
        index = KB_MISSING;
    for (const char *at = name; at && index == KB_MISSING; at = kb_shorter_ending(at))
        index = unseen_with_ending(baseline, at);
    if (index == KB_MISSING && baseline->original_count == 1 && !baseline->files.items[0].was_seen)
        index = 0;
    return index;
}

static size_t find_file(struct kb_baseline *baseline, const char *name)
{
    size_t index = find_unseen(baseline, as_listed(baseline->arena, name));
    size_t earlier = kb_map_find(&baseline->paired, name);
    /* A name that comes again keeps its listed file, unless the listing has it again too. */
    if (earlier != KB_MISSING &&
        (index == KB_MISSING ||
         !kb_equal(baseline->files.items[index].name, baseline->files.items[earlier].name)))
        return earlier;
    if (index != KB_MISSING)
        kb_map_add(baseline->arena, &baseline->paired, kb_copy_string(baseline->arena, name),
                   index);
    return index;
}

static struct kb_listed_file *original_of(const struct kb_baseline *baseline, size_t index)
{
    return &baseline->files.items[baseline->files.items[index].original];
}

static void mark_as_seen(struct kb_baseline *baseline, size_t index)
{
    baseline->files.items[index].was_seen = true;
    original_of(baseline, index)->was_found = true;
}

/* A multiset of keys. */
struct tally {
    struct kb_arena *arena;
    struct kb_map by_key;
    KB_VECTOR(size_t) counts;
};

static void put(struct tally *tally, const char *key)
{
    size_t index = kb_map_add(tally->arena, &tally->by_key, key, tally->counts.count);
    if (index == tally->counts.count)
        KB_PUSH(tally->arena, &tally->counts, 0);
    if (index < tally->counts.count)
        tally->counts.items[index]++;
}

static bool take(struct tally *tally, const char *key)
{
    size_t index = kb_map_find(&tally->by_key, key);
    if (index >= tally->counts.count || tally->counts.items[index] == 0)
        return false;
    tally->counts.items[index]--;
    return true;
}

static const char *key_of(struct kb_arena *arena, uint64_t bundle, const char *target,
                          const char *sha256)
{
    const char *listed = as_listed(arena, target);
    return listed ? kb_sprintf(arena, "%" PRIu64 " %s %s", bundle, sha256, listed) : NULL;
}

/* Images are paired by bundle, target and digest first. Those that are left are paired by bundle
 * and target alone, which tells a changed image from a new or missing one. */
static void compare_images(const struct kb_listed_file *listed, struct kb_images images,
                           const struct kb_digest *const *digests, struct kb_findings *findings)
{
    KB_ARENA(scratch);
    struct tally by_digest = {.arena = &scratch}, by_target = {.arena = &scratch};
    for (size_t i = 0; i < listed->images.count; i++) {
        const struct kb_listed_image *image = &listed->images.items[i];
        put(&by_digest, key_of(&scratch, image->bundle, image->target, image->sha256));
        put(&by_target, key_of(&scratch, image->bundle, image->target, ""));
    }
    KB_VECTOR(const kbundle_image *) unpaired = {0};
    for (size_t i = 0; i < images.count; i++) {
        const kbundle_image *image = images.items[i];
        KB_BUFFER(hex);
        kb_append_hex(&hex, digests[i], digests[i] ? sizeof *digests[i] : 0);
        const char *sha256 = kb_copy_buffer(&scratch, &hex);
        if (sha256 && take(&by_digest, key_of(&scratch, image->bundle, image->target, sha256)))
            take(&by_target, key_of(&scratch, image->bundle, image->target, ""));
        else
            KB_PUSH(&scratch, &unpaired, image);
    }
    for (size_t i = 0; i < unpaired.count; i++) {
        const kbundle_image *image = unpaired.items[i];
        bool is_listed = take(&by_target, key_of(&scratch, image->bundle, image->target, ""));
        if (digests[image->index])
            kb_add_finding(findings, KB_RULE_BASELINE, KBUNDLE_SEVERITY_ERROR, image, "%s",
                           is_listed ? "the payload differs from the listed one"
                                     : "the image is not in the listing");
    }
    for (size_t i = 0; i < listed->images.count; i++) {
        const struct kb_listed_image *image = &listed->images.items[i];
        if (take(&by_target, key_of(&scratch, image->bundle, image->target, "")))
            kb_add_finding(findings, KB_RULE_BASELINE, KBUNDLE_SEVERITY_ERROR, NULL,
                           "the listed image for %s in bundle %" PRIu64 " is gone", image->target,
                           image->bundle);
    }
    kb_findings_inherit_failure(findings, &scratch);
}

void kb_baseline_compare(struct kb_baseline *baseline, const kbundle_file *file,
                         const struct kb_digest *const *digests, struct kb_findings *findings)
{
    struct kb_images images = file->root.images;
    while (baseline->predates_search && images.count &&
           images.items[images.count - 1]->is_numbered_last)
        images.count--;
    /* A listed file that has lost all its images is reported at the end, as never compared. */
    if (images.count == 0)
        return;
    size_t listed = find_file(baseline, kbundle_file_name(file));
    kb_findings_inherit_failure(findings, baseline->arena);
    bool is_selected = false;
    for (size_t i = 0; i < images.count; i++)
        is_selected |= digests[i] != NULL;
    if (listed != KB_MISSING) {
        mark_as_seen(baseline, listed);
        compare_images(original_of(baseline, listed), images, digests, findings);
    } else if (is_selected) {
        kb_add_finding(findings, KB_RULE_BASELINE, KBUNDLE_SEVERITY_ERROR, NULL,
                       "the file is not in the listing");
    }
}

void kb_baseline_add_link(struct kb_baseline *baseline, const char *name, const char *target)
{
    size_t compared = kb_map_find(&baseline->paired, target);
    size_t listed = compared == KB_MISSING ? KB_MISSING : find_file(baseline, name);
    if (listed != KB_MISSING &&
        have_same_images(original_of(baseline, listed), original_of(baseline, compared)))
        mark_as_seen(baseline, listed);
}

void kb_baseline_conclude(const struct kb_baseline *baseline, struct kb_findings *findings)
{
    for (size_t i = 0; i < baseline->files.count; i++) {
        const struct kb_listed_file *file = &baseline->files.items[i];
        if (file->original != i || file->was_found)
            continue;
        struct kbundle_finding *finding =
            kb_add_finding(findings, KB_RULE_BASELINE, KBUNDLE_SEVERITY_ERROR, NULL,
                           "the listed file was not found, or has no device code");
        if (finding)
            finding->file = kb_copy_string(&findings->arena, file->name);
    }
}
