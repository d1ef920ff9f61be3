/* Rewrites containers that lie back to back, as in a section or a file. */
#include "format/rewrite/rewrite.h"
#include "format/table.h"
#include "object/parts.h"

void kb_list_containers(const struct kb_place *sequence, uint64_t alignment, struct kb_arena *arena,
                        kb_moved_parts *parts)
{
    uint64_t start = sequence->range.offset, offsets = 0;
    KB_EACH_PLACE (place, sequence)
        offsets |= place->format->traits & KB_IS_PACKED ? 0 : place->range.offset - start;
    alignment = kb_common_alignment(offsets, alignment);
    KB_EACH_PLACE (place, sequence) {
        KB_PUSH(arena, parts,
                (struct kb_moved_part){place->range.offset - start, place->range.size,
                                       .alignment =
                                           place->format->traits & KB_IS_PACKED ? 8 : alignment});
    }
}

static struct kb_moved_part *part_of(const kb_moved_parts *parts, const struct kb_place *container)
{
    return kb_part_at(parts, container->range.offset - container->parent->range.offset);
}

kbundle_error *kb_rewrite_containers(struct kb_rewriter *rewriter, const struct kb_place *sequence,
                                     kb_moved_parts *parts)
{
    KB_HOLD(held, sequence->range);
    KB_VECTOR(struct kb_rewrite) containers = {0};
    KB_EACH_PLACE (place, sequence) {
        struct kb_rewrite container = kb_unchanged(rewriter, place);
        KB_TRY(kb_error_in(part_of(parts, place)->mobility == KB_FROZEN
                               ? kb_leave_frozen(rewriter, place->images)
                               : place->format->rewrite(rewriter, &container),
                           kbundle_file_name(rewriter->file),
                           place->images.count ? place->images.items[0]->place->location : NULL));
        KB_PUSH(rewriter->arena, &containers, container);
    }
    KB_TRY(kb_arena_check(rewriter->arena));
    KB_EACH_FORMAT (format) {
        if (format->finish_rewrites)
            KB_TRY(format->finish_rewrites(rewriter, containers.items, containers.count));
    }
    for (size_t i = 0; i < containers.count; i++) {
        struct kb_moved_part *part = part_of(parts, containers.items[i].place);
        part->fate = containers.items[i].fate;
        part->content = containers.items[i].plan;
    }
    return NULL;
}

/* Nothing follows the last container: LLVM takes padding after a compressed bundle for damage. */
kbundle_error *kb_rewrite_sequence(struct kb_rewriter *rewriter, uint64_t alignment,
                                   struct kb_rewrite *result, kb_moved_parts *parts)
{
    kb_list_containers(result->place, alignment, rewriter->arena, parts);
    KB_TRY(kb_arena_check(rewriter->arena));
    KB_TRY(kb_rewrite_containers(rewriter, result->place, parts));
    enum kb_fate fate = kb_fate_of_parts(parts);
    if (fate != KB_UNCHANGED)
        kb_plan_parts(kb_start_anew(result, fate), parts, kb_pack_parts(parts, 0));
    return kb_arena_check(rewriter->arena);
}
