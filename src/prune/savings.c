#include "prune/savings.h"

#include "base/map.h"
#include "base/result.h"

void kb_savings_add_embedded(struct kb_savings *savings, const kbundle_file *file)
{
    for (size_t i = 0; i < file->images.count; i++) {
        const kbundle_image *image = file->images.items[i];
        savings->embedded += image->is_embedded;
        savings->embedded_size += image->is_embedded ? image->stored_size : 0;
    }
}

const char *kb_target_name(const kbundle_image *image)
{
    bool has_own_name = image->kind == KBUNDLE_KIND_CUDA &&
                        (kb_after(image->id, "compute_") || kb_after(image->id, "lto_"));
    return has_own_name ? image->id : image->target;
}

/* Adds to the tally for the same target, if `indexes` knows of one. */
static void add_tally(struct kb_savings *savings, struct kb_arena *scratch, struct kb_map *indexes,
                      struct kb_tally tally)
{
    size_t index = kb_map_add(scratch, indexes, tally.target, savings->tallies.count);
    kb_arena_inherit_failure(savings->arena, scratch);
    if (index < savings->tallies.count) {
        savings->tallies.items[index].kept += tally.kept;
        savings->tallies.items[index].dropped += tally.dropped;
        return;
    }
    tally.target = kb_copy_string(savings->arena, tally.target);
    KB_PUSH(savings->arena, &savings->tallies, tally);
}

void kb_savings_add_edits(struct kb_savings *savings, const struct kb_rewriter *rewriter)
{
    KB_ARENA(scratch);
    struct kb_map indexes = {0};
    for (size_t i = 0; i < rewriter->file->images.count; i++) {
        const kbundle_image *image = rewriter->file->images.items[i];
        bool is_kept = kb_is_kept(rewriter, image);
        add_tally(savings, &scratch, &indexes,
                  (struct kb_tally){kb_target_name(image), is_kept, !is_kept});
        savings->stripped += rewriter->edits[i].action == KB_EDIT_REPLACE;
    }
    for (size_t i = 0; i < rewriter->forms.count; i++)
        KB_PUSH(savings->arena, &savings->forms, rewriter->forms.items[i]);
}

static void describe_targets(const struct kb_savings *savings, kbundle_result *result)
{
    struct kb_savings total = {.arena = &result->arena};
    struct kb_map indexes = {0};
    for (size_t i = 0; i < savings->tallies.count; i++)
        add_tally(&total, total.arena, &indexes, savings->tallies.items[i]);
    kbundle_value *list = kb_put_list(result->root, "targets");
    for (size_t i = 0; i < total.tallies.count; i++) {
        kbundle_value *row = kb_put_map(list, NULL);
        kb_put_string(row, "name", total.tallies.items[i].target);
        kb_put_unsigned(row, "kept", total.tallies.items[i].kept);
        kb_put_unsigned(row, "dropped", total.tallies.items[i].dropped);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct kb_compressed_form *)a)->name,
                  ((const struct kb_compressed_form *)b)->name);
}

static void describe_compression(const struct kb_savings *savings, kbundle_result *result)
{
    struct kb_compressed_form *forms = savings->forms.items;
    kb_sort(forms, savings->forms.count, sizeof *forms, by_name);
    kbundle_value *list = kb_put_list(result->root, "compression");
    for (size_t i = 0; i < savings->forms.count; i++) {
        if (i && kb_equal(forms[i].name, forms[i - 1].name))
            continue;
        kbundle_value *row = kb_put_map(list, NULL);
        kb_put_string(row, "name", forms[i].name);
        kb_put_string(row, "runtimes", forms[i].runtimes);
    }
}

kbundle_error *kb_savings_describe(const struct kb_savings *savings, const char *name,
                                   kbundle_result **result)
{
    KB_TRY(kb_arena_check(savings->arena));
    KB_TRY(kb_result_new(result));
    kbundle_value *root = (*result)->root;
    kb_put_string(root, "file", kb_copy_string(&(*result)->arena, name));
    kb_put_boolean(root, "changed", savings->has_changed);
    kb_put_unsigned(root, "old_size", savings->old_size);
    kb_put_unsigned(root, "new_size", savings->new_size);
    kb_put_unsigned(root, "stripped", savings->stripped);
    if (savings->embedded) {
        kbundle_value *map = kb_put_map(root, "embedded");
        kb_put_unsigned(map, "images", savings->embedded);
        kb_put_unsigned(map, "stored_size", savings->embedded_size);
    }
    describe_targets(savings, *result);
    describe_compression(savings, *result);
    return kb_result_finish(result, NULL);
}
