#include "object/parts.h"

#include "base/sorted.h"
#include "bytes/cursor.h"

struct kb_moved_part *kb_part_at(const kb_moved_parts *parts, uint64_t offset)
{
    size_t count = kb_count_up_to(KB_BY(parts, old_offset), offset);
    return count ? &parts->items[count - 1] : NULL;
}

struct kb_moved_part *kb_part_of_slot(const struct kb_section_edit *edit,
                                      const struct kb_slot *slot)
{
    uint64_t offset = slot->pointer.value - edit->section->address;
    struct kb_moved_part *part = kb_part_at(&edit->parts, offset - slot->is_end);
    return part && offset == part->old_offset + (slot->is_end ? part->old_size : 0) ? part : NULL;
}

uint64_t kb_end_of_padding(const struct kb_section_edit *edit, const struct kb_moved_part *part)
{
    bool is_last = part + 1 == edit->parts.items + edit->parts.count;
    return is_last ? edit->section->bytes.size : part[1].old_offset;
}

enum kb_fate kb_fate_of_parts(const kb_moved_parts *parts)
{
    for (size_t i = 1; i < parts->count; i++) {
        if (parts->items[i].fate != parts->items[0].fate)
            return KB_CHANGED;
    }
    return parts->count ? parts->items[0].fate : KB_UNCHANGED;
}

/* Adds the bytes from the cursor up to `end` as a part, unless they are zeros. */
static void add_other_data(struct kb_cursor *cursor, uint64_t end, struct kb_arena *arena,
                           kb_moved_parts *parts)
{
    uint64_t start = cursor->position, outer_limit = kb_enter(cursor, end - start);
    kb_skip_zeros(cursor);
    if (kb_left(cursor))
        KB_PUSH(arena, parts, (struct kb_moved_part){start, end - start, .alignment = 1});
    kb_leave(cursor, outer_limit);
}

kbundle_error *kb_complete_parts(struct kb_section_edit *edit, struct kb_arena *arena)
{
    struct kb_range bytes = edit->section->bytes;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, bytes);
    kb_moved_parts all = {0};
    for (size_t i = 0; i < edit->parts.count; i++) {
        add_other_data(&cursor, edit->parts.items[i].old_offset, arena, &all);
        KB_PUSH(arena, &all, edit->parts.items[i]);
        kb_skip(&cursor, edit->parts.items[i].old_size);
    }
    add_other_data(&cursor, bytes.size, arena, &all);
    KB_TRY(kb_cursor_check(&cursor, "device code"));
    edit->parts = all;
    for (struct kb_moved_part *part = all.items; part && part < all.items + all.count; part++) {
        part->content = kb_plan_of(arena, kb_subrange(bytes, part->old_offset, part->old_size));
        part->mobility = KB_FROZEN;
        part->alignment =
            kb_common_alignment(edit->section->address + part->old_offset, part->alignment);
    }
    for (size_t i = 0; i < edit->slots.count; i++) {
        const struct kb_slot *slot = &edit->slots.items[i];
        struct kb_moved_part *part = kb_part_of_slot(edit, slot);
        if (!part)
            return kb_damaged(bytes, KBUNDLE_NO_OFFSET,
                              "the pointer at address %#" PRIx64 " does not lead to device code",
                              slot->pointer.address);
        part->mobility = KB_MOVABLE;
    }
    return kb_arena_check(arena);
}

/* Puts a part at the first place from `end` on that suits it, and gives the new end. */
static uint64_t append_part(struct kb_moved_part *part, uint64_t address, uint64_t end)
{
    part->new_offset =
        part->fate == KB_GONE ? end : kb_align(address + end, part->alignment) - address;
    return part->new_offset + part->content.size + part->margin;
}

uint64_t kb_pack_parts(const kb_moved_parts *parts, uint64_t address)
{
    uint64_t end = 0;
    for (size_t i = 0; i < parts->count; i++)
        end = append_part(&parts->items[i], address, end);
    return end;
}

uint64_t kb_place_parts(const struct kb_section_edit *edit, enum kb_mobility fixed_from)
{
    uint64_t end = 0;
    for (size_t i = 0; i < edit->parts.count; i++) {
        struct kb_moved_part *part = &edit->parts.items[i];
        if (part->mobility < fixed_from) {
            end = append_part(part, edit->section->address, end);
            continue;
        }
        if (end > part->old_offset)
            return KB_DOES_NOT_FIT;
        part->new_offset = part->old_offset;
        end = part->new_offset + part->content.size + part->margin;
        if (part->mobility >= KB_PINNED)
            end = kb_max(end, kb_end_of_padding(edit, part));
    }
    return end;
}

void kb_plan_parts(struct kb_plan *plan, const kb_moved_parts *parts, uint64_t size)
{
    for (size_t i = 0; i < parts->count; i++) {
        kb_plan_zeros(plan, parts->items[i].new_offset - plan->size);
        kb_plan_append(plan, &parts->items[i].content);
    }
    kb_plan_zeros(plan, size - plan->size);
}

static bool follow_offset(const struct kb_moved_part *part, uint64_t *offset)
{
    if (!part) {
        *offset = 0;
        return true;
    }
    uint64_t inside = *offset - part->old_offset;
    if (inside >= part->old_size)
        inside = part->content.size;
    else if (inside && part->fate != KB_UNCHANGED)
        return false;
    *offset = part->new_offset + inside;
    return true;
}

bool kb_follow_bytes(const struct kb_section_edit *edit, uint64_t *offset, uint64_t *size)
{
    uint64_t end = *offset + *size;
    if (!kb_fits(*offset, *size, edit->section->bytes.size) ||
        !follow_offset(kb_part_at(&edit->parts, *offset), offset) ||
        (*size && !follow_offset(kb_part_at(&edit->parts, end - 1), &end)))
        return false;
    *size = *size ? end - *offset : 0;
    return true;
}
