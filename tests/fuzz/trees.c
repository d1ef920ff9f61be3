/* Pruning packages, and the manifests of a directory. */
#include <stdio.h>
#include <unistd.h>

#include "fuzz.h"
#include "text/json_reader.h"

/* Pruning reads back the package that it has written. */
void fuzz_repack(const uint8_t *data, size_t size)
{
    static const char *const dropped = "gfx*";
    const struct kbundle_prune_options options = {sizeof options,
                                                  KBUNDLE_PRUNE_REMOVE_FILES |
                                                      KBUNDLE_PRUNE_ALLOW_MISSING |
                                                      (size % 2 ? KBUNDLE_PRUNE_FORCE : 0),
                                                  .drop = &dropped, .drop_count = 1};
    kbundle_file *file;
    if (succeeds(kbundle_open_memory(data, size, "input.zip", &fuzz_options, &file)))
        succeeds(kbundle_prune(file, "/dev/null", &options, NULL));
    kbundle_close(file);
}

static bool is_json(const char *path)
{
    KB_CLEANUP(kb_pool_free) struct kb_pool pool;
    struct kb_range range;
    struct kb_text text;
    const kbundle_value *root;
    return succeeds(kb_pool_init(&pool, NULL)) &&
           succeeds(kb_source_open(&pool, path, KB_NAMED_AS_TEXT, &range)) &&
           succeeds(kb_text_load(&text, range, &pool.arena)) &&
           succeeds(kb_json_parse(&text, &pool.arena, &root));
}

static void restore(const char *from, const char *to)
{
    unlink(to);
    require(link(from, to) == 0, "a file can be linked", to);
}

void fuzz_manifest(const uint8_t *data, size_t size)
{
    static const char *const manifests[] = {"listed/info/paths.json", "listed/info/has_prefix",
                                            "listed/k.dist-info/RECORD"};
    static const char *const device = "gfx1100";
    restore("pristine/lib/both.hipfb", "listed/lib/both.hipfb");
    restore("pristine/gpu/k_gfx90a.co", "listed/gpu/k_gfx90a.co");
    for (size_t i = 0; i < KB_COUNT(manifests); i++) {
        FILE *stream = fopen(manifests[i], "w");
        require(stream && fwrite(data, 1, size, stream) == size && fclose(stream) == 0,
                "a manifest can be written", manifests[i]);
    }
    bool was_json = is_json(manifests[0]);
    const struct kbundle_prune_options options = {
        sizeof options, KBUNDLE_PRUNE_REMOVE_FILES | KBUNDLE_PRUNE_FORCE, &device, .keep_count = 1};
    require(succeeds(kbundle_prune_directory("listed", "listed", &fuzz_options, &options, NULL)),
            "--force passes over any manifest", "");
    require(is_json(manifests[0]) == was_json, "JSON stays JSON", manifests[0]);
}
