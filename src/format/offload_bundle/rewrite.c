/* Rewrites offload bundles. Entries keep their IDs, their order and their alignment, and the host's
 * entry always stays. */
#include "format/offload_bundle/offload_bundle.h"

#define MAX_ENTRY_ALIGNMENT (64 * KB_KIB)
#define HIP_LIBRARY "amdhip64"

/* Who can read a compressed bundle, for each version of its header. */
static const struct kb_compressed_form forms[] = {
    [1] = {"ccob-1", "LLVM 18 and later, but not the HIP runtime of ROCm 6.2", HIP_LIBRARY, 6, 7},
    [2] = {"ccob-2", "ROCm 6.2 and later, and LLVM 19 and later", HIP_LIBRARY, 6, 6},
    [3] = {"ccob-3", "ROCm 7.2 and later (not ROCm 6), and LLVM 20 and later", HIP_LIBRARY, 6, 7},
};

const struct kb_compressed_form *kb_bundle_form(const kbundle_image *image)
{
    unsigned version = kb_enclosing(image->place, KB_AS_CONTAINER)->facts.ccob_version;
    return version ? &forms[version] : NULL;
}

static const char *id_of(struct kb_rewriter *rewriter, const struct kb_edited_entry *entry)
{
    if (entry->stored.id)
        return entry->stored.id;
    struct kb_write write = kb_rewriter_write(rewriter);
    struct kb_input input = *entry->input;
    return kb_bundle_entry_id(&write, &input);
}

static kbundle_error *emit_plain(struct kb_rewriter *rewriter, const struct kb_place *place,
                                 struct kb_edited_entries *entries, struct kb_plan *plan)
{
    struct kb_range plain = place->facts.decoded ? kb_whole(place->facts.decoded) : place->range;
    if (!entries->has_changed) {
        kb_plan_range(plan, plain);
        return NULL;
    }
    kb_entries kept = {0};
    uint64_t offsets = 0;
    for (size_t i = 0; i < entries->list.count; i++) {
        const struct kb_edited_entry *entry = &entries->list.items[i];
        offsets |= entry->addition ? 0 : entry->stored.content.offset - plain.offset;
        if (entry->fate != KB_GONE)
            KB_PUSH(&entries->arena, &kept,
                    (struct kb_entry){id_of(rewriter, entry), .content = entry->content});
    }
    KB_TRY(kb_arena_check(rewriter->arena));
    struct kb_head head;
    KB_TRY(kb_range_head(plain, &head));
    if (kb_text_bundle_mark(&head))
        kb_emit_text_bundle(&kept, kb_text_bundle_mark(&head), plan);
    else
        kb_emit_binary_bundle(&kept, kb_common_alignment(offsets, MAX_ENTRY_ALIGNMENT), plan);
    return kb_arena_check(&entries->arena);
}

/* A bundle that holds further containers is not newly compressed, since no reader would look for
 * them in there. */
static bool ends_up_compressed(const struct kb_recoding *recoding, const struct kb_place *place,
                               const struct kb_edited_entries *entries)
{
    if (place->facts.ccob_version)
        return !recoding->decompresses;
    for (size_t i = 0; i < entries->list.count; i++) {
        if (entries->list.items[i].holds_containers)
            return false;
    }
    return recoding->compresses;
}

/* The plan stays plain here, so that all bundles of a sequence can be compressed at once. */
kbundle_error *kb_rewrite_bundle(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    KB_EDITED_ENTRIES(entries);
    KB_TRY(kb_edit_entries(rewriter, container, &entries));
    unsigned old = container->place->facts.ccob_version, asked = rewriter->recoding.ccob_version;
    bool compresses = ends_up_compressed(&rewriter->recoding, container->place, &entries);
    bool tries_new_level = compresses && rewriter->recoding.level;
    bool must_change = entries.has_changed || compresses != (old != 0) ||
                       (compresses && asked && asked != old) || (tries_new_level && old == 1);
    if (!must_change && !tries_new_level) {
        if (old)
            kb_note_form(rewriter, forms[old]);
        return NULL;
    }
    KB_TRY(emit_plain(rewriter, container->place, &entries,
                      kb_start_anew(container, must_change ? KB_CHANGED : KB_UNCHANGED)));
    if (!container->plan.size)
        container->fate = KB_GONE;
    container->is_unfinished = compresses && container->fate != KB_GONE;
    return NULL;
}

static bool is_to_be_compressed(const struct kb_rewrite *container)
{
    return container->is_unfinished && container->place->format == &kb_offload_bundle;
}

kbundle_error *kb_finish_bundles(struct kb_rewriter *rewriter, struct kb_rewrite *containers,
                                 size_t count)
{
    KB_VECTOR(struct kb_bundle_to_compress) bundles = {0};
    for (size_t i = 0; i < count; i++) {
        unsigned version = rewriter->recoding.ccob_version;
        if (!version && containers[i].place->facts.ccob_version == 3)
            version = 3;
        if (is_to_be_compressed(&containers[i]))
            KB_PUSH(rewriter->arena, &bundles,
                    (struct kb_bundle_to_compress){containers[i].plan, version});
    }
    KB_TRY(kb_compress_bundles(&rewriter->pool, kb_rewrite_level(rewriter), false, bundles.items,
                               bundles.count));
    for (size_t i = 0, next = 0; next < bundles.count; i++) {
        struct kb_rewrite *container = &containers[i];
        if (!is_to_be_compressed(container))
            continue;
        const struct kb_bundle_to_compress *bundle = &bundles.items[next++];
        kb_note_form(rewriter, forms[bundle->version]);
        /* A bundle that only had a new level tried on it stays, unless that made it smaller. */
        if (container->fate == KB_UNCHANGED && bundle->plan.size >= container->place->range.size)
            *container = kb_unchanged(rewriter, container->place);
        else
            *kb_start_anew(container, KB_CHANGED) = bundle->plan;
    }
    return NULL;
}

/* Nothing refers to these sections, so each can simply come, change or go. */
kbundle_error *kb_rewrite_section_bundle(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    KB_EDITED_ENTRIES(entries);
    KB_TRY(kb_edit_entries(rewriter, container, &entries));
    struct kb_host_edit *edit = container->host_edit;
    for (size_t i = 0; i < entries.list.count; i++) {
        const struct kb_edited_entry *entry = &entries.list.items[i];
        struct kb_section_edit change = {.removes = entry->fate == KB_GONE};
        if (entry->fate == KB_UNCHANGED)
            continue;
        if (entry->addition) {
            const char *id = id_of(rewriter, entry);
            change.new_name = id ? kb_sprintf(rewriter->arena, KB_BUNDLE_MAGIC "%s", id) : NULL;
            change.is_excluded = true;
        } else {
            change.section = entry->stored.section;
        }
        change.content = kb_plan_of(rewriter->arena, entry->content);
        KB_TRY(kb_arena_check(rewriter->arena));
        KB_PUSH(edit->host->arena, &edit->sections, change);
    }
    return kb_arena_check(edit->host->arena);
}
