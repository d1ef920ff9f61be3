/* Rewrites containers that lie back to back, as in a section or a file. */
#include "format/rewrite/rewrite.h"
#include "format/table.h"

typedef KB_VECTOR(struct kb_rewrite) rewrites;

/* Nothing follows the last container: LLVM takes padding after a compressed bundle for damage. */
static void put_together(const rewrites *containers, uint64_t alignment, struct kb_rewrite *result,
                         kb_moved_parts *parts)
{
    uint64_t start = result->place->range.offset, offsets = 0;
    bool has_changed = false;
    for (size_t i = 0; i < containers->count; i++) {
        const struct kb_place *old = containers->items[i].place;
        offsets |= old->format->traits & KB_IS_PACKED ? 0 : old->range.offset - start;
        has_changed |= containers->items[i].fate != KB_UNCHANGED;
    }
    if (!has_changed)
        return;
    alignment = kb_common_alignment(offsets, alignment);
    struct kb_plan *plan = kb_start_anew(result, KB_GONE);
    for (size_t i = 0; i < containers->count; i++) {
        const struct kb_rewrite *container = &containers->items[i];
        const struct kb_place *old = container->place;
        if (container->fate != KB_GONE) {
            result->fate = KB_CHANGED;
            kb_plan_align(plan, old->format->traits & KB_IS_PACKED ? 8 : alignment);
        }
        KB_PUSH(plan->arena, parts,
                (struct kb_moved_part){old->range.offset - start, old->range.size, plan->size,
                                       container->plan.size, container->fate});
        kb_plan_append(plan, &container->plan);
    }
}

kbundle_error *kb_rewrite_sequence(struct kb_rewriter *rewriter, uint64_t alignment,
                                   struct kb_rewrite *result, kb_moved_parts *parts)
{
    KB_HOLD(held, result->place->range);
    rewrites containers = {0};
    KB_EACH_PLACE (place, result->place) {
        struct kb_rewrite container = kb_unchanged(rewriter, place);
        KB_TRY(kb_error_in(place->format->rewrite(rewriter, &container),
                           kbundle_file_name(rewriter->file),
                           place->images.count ? place->images.items[0]->place->location : NULL));
        KB_PUSH(rewriter->arena, &containers, container);
    }
    KB_TRY(kb_arena_check(rewriter->arena));
    KB_EACH_FORMAT (format) {
        if (format->finish_rewrites)
            KB_TRY(format->finish_rewrites(rewriter, containers.items, containers.count));
    }
    put_together(&containers, alignment, result, parts);
    return kb_arena_check(rewriter->arena);
}
