/* Host files. In an object, any section of containers can change. In a linked file, only one whose
 * containers the program reaches through slots, since no other reference could be followed. */
#include "base/sorted.h"
#include "format/lto.h"
#include "format/rewrite/rewrite.h"
#include "format/table.h"

static bool is_movable(const struct kb_place *place)
{
    return place->contents == KB_HOLDS_SEQUENCE && place->use &&
           place->use->kind == KB_SECTION_OF_REGISTERED && place->images.count;
}

/* Adds the section to the edit if its containers have changed. */
static kbundle_error *rewrite_section(struct kb_rewriter *rewriter, const struct kb_place *place,
                                      struct kb_host_edit *edit)
{
    if (place->number >= edit->host->sections.count)
        return kb_error(KBUNDLE_ERROR_IO, "the file changed while it was being read");
    const struct kb_host_section *section = &edit->host->sections.items[place->number];
    struct kb_section_edit change = {section, .location = place->images.items[0]->place->location};
    struct kb_rewrite result = kb_unchanged(rewriter, place);
    KB_TRY(kb_rewrite_sequence(rewriter, kb_common_alignment(section->alignment, 64 * KB_KIB),
                               &result, &change.parts));
    change.content = result.plan;
    change.removes = result.fate == KB_GONE && !section->is_loaded;
    if (result.fate != KB_UNCHANGED)
        KB_PUSH(edit->host->arena, &edit->sections, change);
    return kb_arena_check(edit->host->arena);
}

static kbundle_error *rewrite_object(struct kb_rewriter *rewriter, struct kb_host_edit *edit,
                                     struct kb_rewrite *result)
{
    /* Such a format writes an object of its own anew, and leaves any other as it is. */
    KB_EACH_FORMAT (format) {
        struct kb_rewrite whole = {result->place, KB_UNCHANGED, result->plan, .host_edit = edit};
        if ((format->traits & KB_COMPLETES_HOST) && format->rewrite)
            KB_TRY(format->rewrite(rewriter, &whole));
        if (whole.fate != KB_UNCHANGED) {
            result->fate = whole.fate;
            result->plan = whole.plan;
            return NULL;
        }
    }
    KB_EACH_PLACE (place, result->place) {
        if (!place->images.count)
            continue;
        if (place->contents == KB_HOLDS_SEQUENCE) {
            KB_TRY(rewrite_section(rewriter, place, edit));
        } else if (place->format && place->format->is_in_hosts && place->format->rewrite) {
            /* Such a format either adds to the edit, or replaces the whole object. */
            struct kb_rewrite whole = {place, KB_UNCHANGED, result->plan, .host_edit = edit};
            KB_TRY(place->format->rewrite(rewriter, &whole));
            result->fate = whole.fate;
            result->plan = whole.plan;
        } else {
            KB_TRY(kb_refuse_edits(rewriter, place->images, KB_IN_NO_KNOWN_PLACE));
        }
    }
    return edit->sections.count ? kb_refuse_fat_lto(edit->host) : NULL;
}

/* Says why an image in a linked file cannot be changed. If the formats around the image have
 * reasons of their own, the outermost one counts. */
static const char *why_fixed(const struct kb_place *host, const kbundle_image *image,
                             struct kb_arena *arena)
{
    if (!host->has_sections)
        return "the linked file has no section table";
    const char *reason = NULL;
    for (const struct kb_place *place = image->place; place; place = place->parent)
        reason = place->format && place->format->why_fixed ? place->format->why_fixed : reason;
    KB_BUFFER(movable);
    KB_EACH_FORMAT (format) {
        if (format->sections->kind == KB_SECTION_OF_REGISTERED)
            kb_append_item(&movable, format->sections->name);
    }
    if (!reason)
        reason = kb_sprintf(arena,
                            "once a file is linked, only the bundles in %s can be moved; prune the "
                            "objects",
                            kb_buffer_text(&movable));
    return reason ? reason : "it is linked";
}

static kbundle_error *open_for_rewriting(struct kb_host *host, struct kb_range range)
{
    KB_TRY(kb_host_open(host, range));
    const char *reason = host->type->why_fixed;
    return reason ? kb_unsupported(range, KBUNDLE_NO_OFFSET, "%s", reason) : NULL;
}

kbundle_error *kb_refuse_fixed_file(const kbundle_file *file)
{
    if (file->root.contents != KB_HOLDS_HOST || !file->images.count)
        return NULL;
    KB_HOST(host);
    KB_TRY(open_for_rewriting(&host, file->range));
    if (!host.is_linked)
        return NULL;
    KB_EACH_PLACE (place, &file->root) {
        if (is_movable(place))
            return NULL;
    }
    KB_ARENA(scratch);
    return kb_unsupported(file->range, KBUNDLE_NO_OFFSET, "%s",
                          why_fixed(&file->root, file->images.items[0], &scratch));
}

/* Every slot into the section must lead to a container, and every container must have a slot. */
static kbundle_error *aim_slots(struct kb_host *host, const struct kb_place *place,
                                struct kb_section_edit *change)
{
    const struct kb_format *format;
    kb_section_use(change->section, &format);
    kb_slots all = {0};
    KB_TRY(kb_read_slots(format, host, &all));
    bool *has_slot = KB_NEW(host->arena, bool, change->parts.count);
    for (size_t i = 0; has_slot && i < all.count; i++) {
        struct kb_slot slot = all.items[i];
        uint64_t offset = slot.pointer.value - change->section->address;
        if (offset >= change->section->bytes.size)
            continue;
        const struct kb_moved_part *part = kb_find_key(KB_BY(&change->parts, old_offset), offset);
        if (!slot.has_magic || !part || part->fate == KB_GONE)
            return kb_damaged(slot.wrapper, 0, "a %s registration record does not lead to a bundle",
                              format->runtime);
        has_slot[part - change->parts.items] = true;
        slot.new_offset = part->new_offset;
        KB_PUSH(host->arena, &change->slots, slot);
    }
    for (size_t i = 0; has_slot && i < change->parts.count; i++) {
        if (!has_slot[i])
            return kb_unsupported(place->range, change->parts.items[i].old_offset,
                                  "no registration record leads to this bundle, so the program "
                                  "finds it in a way that cannot be followed; prune the objects");
    }
    return kb_arena_check(host->arena);
}

static kbundle_error *rewrite_linked_file(struct kb_rewriter *rewriter, struct kb_host_edit *edit,
                                          const struct kb_place *host)
{
    const struct kb_place *movable = NULL;
    KB_EACH_PLACE (place, host) {
        if (!movable && is_movable(place))
            movable = place;
        for (size_t i = 0; place != movable && i < place->images.count; i++) {
            KB_ARENA(scratch);
            KB_TRY(kb_refuse_edits(rewriter, (struct kb_images){place->images.items + i, 1},
                                   why_fixed(host, place->images.items[i], &scratch)));
        }
    }
    if (movable)
        KB_TRY(rewrite_section(rewriter, movable, edit));
    return movable && edit->sections.count ? aim_slots(edit->host, movable, edit->sections.items)
                                           : NULL;
}

kbundle_error *kb_rewrite_host(struct kb_rewriter *rewriter, struct kb_rewrite *result)
{
    KB_HOST(host);
    KB_TRY(open_for_rewriting(&host, result->place->range));
    if (!host.is_64_bit_le)
        return kb_refuse_edits(rewriter, result->place->images,
                               "its host file is not 64-bit little-endian ELF");
    struct kb_host_edit edit = {.host = &host};
    KB_TRY(host.is_linked ? rewrite_linked_file(rewriter, &edit, result->place)
                          : rewrite_object(rewriter, &edit, result));
    if (!edit.sections.count)
        return NULL;
    KB_TRY(kb_host_apply(&edit, kb_start_anew(result, KB_CHANGED)));
    if (edit.warning)
        kb_rewriter_warn(rewriter, "%s", edit.warning);
    return NULL;
}
