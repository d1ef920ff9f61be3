#include "verify/baseline.h"

#include "base/text.h"
#include "io/json_reader.h"
#include "model/file.h"

static kbundle_error *add_image(struct kb_baseline *baseline, struct kb_map *by_name,
                                struct kb_arena *arena, const kbundle_value *row)
{
    const char *name = kb_copy_string(arena, kb_get_string(row, "file"));
    size_t index = kb_map_add(arena, by_name, name, baseline->files.count);
    if (index == baseline->files.count)
        KB_PUSH(arena, &baseline->files, (struct kb_listed_file){.name = name});
    if (index >= baseline->files.count)
        return kb_arena_error(arena);
    /* A file that was named twice is listed twice. */
    if (kb_get_unsigned(row, "index") == 0)
        baseline->files.items[index].images.count = 0;
    KB_PUSH(arena, &baseline->files.items[index].images,
            (struct kb_listed_image){kb_get_unsigned(row, "bundle"),
                                     kb_copy_string(arena, kb_get_string(row, "target")),
                                     kb_copy_string(arena, kb_get_string(row, "sha256"))});
    return kb_arena_check(arena);
}

kbundle_error *kb_baseline_load(struct kb_baseline *baseline, struct kb_pool *pool,
                                const char *path)
{
    KB_ARENA(scratch);
    struct kb_range range;
    struct kb_text text;
    const kbundle_value *root;
    KB_TRY(kb_source_named(pool, path, &range));
    KB_TRY(kb_text_load(&text, range, &scratch));
    KB_TRY(kb_json_parse(&text, &scratch, &root));
    const kbundle_value *rows = kbundle_value_get(root, "images");
    if (kbundle_value_type(rows) != KBUNDLE_VALUE_LIST)
        return kb_bad_value(&text, root, "expected the output of 'kbundle list --json --digests'");
    struct kb_baseline loaded = {.path = path};
    struct kb_map by_name = {0};
    KB_EACH_CHILD (row, rows) {
        if (!kb_get_string(row, "file") || !kb_get_string(row, "target") ||
            !kb_get_string(row, "sha256") ||
            kbundle_value_type(kbundle_value_get(row, "bundle")) != KBUNDLE_VALUE_UNSIGNED)
            return kb_bad_value(&text, row,
                                "an image needs \"file\", \"bundle\", \"target\" and \"sha256\"; "
                                "save the listing with 'kbundle list --json --digests'");
        KB_TRY(add_image(&loaded, &by_name, &pool->arena, row));
    }
    *baseline = loaded;
    return NULL;
}

/* How many whole names two paths share at their ends; one more if the paths are equal. */
static size_t shared_ending(const char *a, const char *b)
{
    size_t names = 0;
    for (size_t i = strlen(a), j = strlen(b);; i--, j--) {
        bool a_starts = i == 0 || strchr("/:", a[i - 1]),
             b_starts = j == 0 || strchr("/:", b[j - 1]);
        names += a_starts && b_starts;
        if (i == 0 || j == 0 || a[i - 1] != b[j - 1])
            return names + (i == 0 && j == 0);
    }
}

/* A release is often listed in one place and verified in another, or under another name. */
static struct kb_listed_file *find_file(const struct kb_baseline *baseline, const char *name)
{
    struct kb_listed_file *best = baseline->files.count == 1 ? baseline->files.items : NULL;
    size_t best_score = 0;
    for (size_t i = 0; i < baseline->files.count; i++) {
        struct kb_listed_file *file = &baseline->files.items[i];
        size_t shared = shared_ending(file->name, name);
        size_t score = shared ? 2 * shared + !file->was_seen : 0;
        if (score > best_score) {
            best = file;
            best_score = score;
        }
    }
    return best;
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
    return kb_format(arena, "%" PRIu64 " %s %s", bundle, sha256, target);
}

/* Images are paired by place (bundle and target) and digest first, and what is left by place. */
static void compare_images(const struct kb_listed_file *listed, const kbundle_file *file,
                           const struct kb_digest *const *digests, struct kb_findings *findings)
{
    KB_ARENA(scratch);
    struct tally exact = {.arena = &scratch}, places = {.arena = &scratch};
    for (size_t i = 0; i < listed->images.count; i++) {
        const struct kb_listed_image *image = &listed->images.items[i];
        put(&exact, key_of(&scratch, image->bundle, image->target, image->sha256));
        put(&places, key_of(&scratch, image->bundle, image->target, ""));
    }
    KB_VECTOR(const kbundle_image *) unpaired = {0};
    for (size_t i = 0; i < file->images.count; i++) {
        const kbundle_image *image = file->images.items[i];
        KB_BUFFER(hex);
        kb_append_hex(&hex, digests[i], digests[i] ? sizeof *digests[i] : 0);
        const char *sha256 = kb_copy_buffer(&scratch, &hex);
        if (sha256 && take(&exact, key_of(&scratch, image->bundle, image->target, sha256)))
            take(&places, key_of(&scratch, image->bundle, image->target, ""));
        else
            KB_PUSH(&scratch, &unpaired, image);
    }
    for (size_t i = 0; i < unpaired.count; i++) {
        const kbundle_image *image = unpaired.items[i];
        bool is_listed = take(&places, key_of(&scratch, image->bundle, image->target, ""));
        if (digests[image->index])
            kb_find_fault(findings, KB_RULE_BASELINE, KBUNDLE_SEVERITY_ERROR, image, "%s",
                          is_listed ? "the payload differs from the listed one"
                                    : "the image is not in the listing");
    }
    for (size_t i = 0; i < listed->images.count; i++) {
        const struct kb_listed_image *image = &listed->images.items[i];
        if (take(&places, key_of(&scratch, image->bundle, image->target, "")))
            kb_find_fault(findings, KB_RULE_BASELINE, KBUNDLE_SEVERITY_ERROR, NULL,
                          "the listed image for %s in bundle %" PRIu64 " is gone", image->target,
                          image->bundle);
    }
    kb_findings_trust(findings, &scratch);
}

void kb_baseline_compare(struct kb_baseline *baseline, const kbundle_file *file,
                         const struct kb_digest *const *digests, struct kb_findings *findings)
{
    /* A listed file that has lost all its images is reported at the end, as never compared. */
    if (file->images.count == 0)
        return;
    struct kb_listed_file *listed = find_file(baseline, kbundle_file_name(file));
    bool is_selected = false;
    for (size_t i = 0; i < file->images.count; i++)
        is_selected |= digests[i] != NULL;
    if (listed) {
        listed->was_seen = true;
        compare_images(listed, file, digests, findings);
    } else if (is_selected) {
        kb_find_fault(findings, KB_RULE_BASELINE, KBUNDLE_SEVERITY_ERROR, NULL,
                      "the file is not in the listing");
    }
}

void kb_baseline_conclude(const struct kb_baseline *baseline, struct kb_findings *findings)
{
    for (size_t i = 0; i < baseline->files.count; i++) {
        const struct kb_listed_file *file = &baseline->files.items[i];
        struct kbundle_finding *finding =
            file->was_seen ? NULL
                           : kb_find_fault(findings, KB_RULE_BASELINE, KBUNDLE_SEVERITY_ERROR, NULL,
                                           "the listed file was not found, or has no device code");
        if (finding)
            finding->file = kb_copy_string(&findings->arena, file->name);
    }
}
