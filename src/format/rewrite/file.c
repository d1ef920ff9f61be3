/* Rewrites a file according to what it holds. The members of a static archive are files too. */
#include "base/sorted.h"
#include "format/rewrite/rewrite.h"
#include "object/archive.h"
#include "object/archive_writer.h"

struct new_archive {
    KB_VECTOR(struct kb_new_member) members;
    kb_addresses old_offsets; /* Of each member's header. */
    bool has_changed;
};

/* The old index still holds, since a member that stays keeps its global symbols. The anchor that
 * a wrapper tool's object gains is left out: no link asked for it before. */
static kbundle_error *carry_index_over(struct kb_archive *archive, struct new_archive *new)
{
    struct kb_archive_symbol *symbols;
    size_t count;
    KB_TRY(kb_archive_symbols(archive, &symbols, &count));
    for (size_t i = 0; i < count; i++) {
        const uint64_t *offset =
            kb_find_key(KB_BY_VALUE(&new->old_offsets), symbols[i].header_offset);
        if (offset)
            KB_PUSH(&archive->arena, &new->members.items[offset - new->old_offsets.items].symbols,
                    symbols[i].name);
    }
    return kb_arena_check(&archive->arena);
}

static kbundle_error *rewrite_archive(struct kb_rewriter *rewriter, struct kb_rewrite *result)
{
    KB_ARCHIVE(archive);
    KB_TRY(kb_archive_open(&archive, result->place->range));
    if (archive.is_thin)
        return kb_unsupported(archive.range, KBUNDLE_NO_OFFSET,
                              "a thin archive holds no code of its own; %s its members",
                              kb_rewriter_job(rewriter));
    if (!result->place->images.count)
        return NULL;
    struct new_archive new = {0};
    KB_EACH_PLACE (place, result->place) {
        struct kb_member old;
        struct kb_rewrite member;
        KB_TRY(kb_archive_next(&archive, &old));
        KB_TRY(kb_error_in(kb_rewrite_file(rewriter, place, &member),
                           kbundle_file_name(rewriter->file), place->name));
        new.has_changed |= member.fate != KB_UNCHANGED;
        if (member.fate == KB_GONE)
            continue;
        KB_PUSH(&archive.arena, &new.members,
                (struct kb_new_member){place->name, .content = member.plan});
        KB_PUSH(&archive.arena, &new.old_offsets, old.header_offset);
    }
    if (!new.has_changed)
        return NULL;
    KB_TRY(carry_index_over(&archive, &new));
    return kb_plan_archive(new.members.items, new.members.count, archive.index_width != 0,
                           kb_start_anew(result, KB_CHANGED));
}

static void rewrite_payload(const struct kb_rewriter *rewriter, struct kb_rewrite *result)
{
    struct kb_range payload;
    enum kb_fate fate = kb_edit_payload(rewriter, result->place->images.items[0], &payload);
    kb_plan_range(kb_start_anew(result, fate), fate == KB_GONE ? (struct kb_range){0} : payload);
}

kbundle_error *kb_rewrite_file(struct kb_rewriter *rewriter, const struct kb_place *file,
                               struct kb_rewrite *result)
{
    *result = kb_unchanged(rewriter, file);
    if (!file->images.count && file->contents != KB_HOLDS_ARCHIVE)
        return NULL;
    switch (file->contents) {
    case KB_HOLDS_ARCHIVE:
        return rewrite_archive(rewriter, result);
    case KB_HOLDS_SEQUENCE:
        return kb_rewrite_sequence(rewriter, KB_PAGE_ALIGNMENT, result, &(kb_moved_parts){0});
    case KB_HOLDS_HOST:
        return kb_rewrite_host(rewriter, result);
    case KB_HOLDS_PAYLOAD:
        rewrite_payload(rewriter, result);
        return NULL;
    case KB_HOLDS_HOST_BITCODE:
        return kb_refuse_edits(rewriter, file->images,
                               "it is embedded in host bitcode; compile without -flto");
    default:
        return kb_refuse_edits(rewriter, file->images, KB_IN_NO_KNOWN_PLACE);
    }
}
