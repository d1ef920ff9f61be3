/* Host files. In an object, any section of containers can change. In a linked file, only those
 * whose containers the program reaches through slots, since no other reference could be followed.
 */
#include "format/lto.h"
#include "format/rewrite/rewrite.h"
#include "format/table.h"
#include "object/parts.h"

/* Gives the format whose slots lead into the section, or NULL if the place is no such section. */
static const struct kb_format *registering_format(const struct kb_place *place)
{
    if (place->contents != KB_HOLDS_SEQUENCE || !place->images.count)
        return NULL;
    KB_EACH_FORMAT (format) {
        for (size_t i = 0; format->slot_section && i < KB_COUNT(format->sections); i++) {
            if (place->use == &format->sections[i])
                return format;
        }
    }
    return NULL;
}

/* Whether the place is a container that is spread over a linked file, and edits that itself. */
static bool edits_linked_file(const struct kb_place *place)
{
    return place->images.count && place->format && place->format->is_in_hosts &&
           place->format->rewrite;
}

static struct kb_section_edit edit_of(const struct kb_host *host, const struct kb_place *place)
{
    return (struct kb_section_edit){&host->sections.items[place->number],
                                    .location = place->images.items[0]->place->location};
}

/* The places were numbered when the file was first opened. */
static kbundle_error *check_sections(const struct kb_host *host, const struct kb_place *file)
{
    KB_EACH_PLACE (place, file) {
        if (file->has_sections && place->contents == KB_HOLDS_SEQUENCE &&
            place->number >= host->sections.count)
            return kb_error(KBUNDLE_ERROR_IO, "the file changed while it was being read");
    }
    return NULL;
}

static uint64_t alignment_of(const struct kb_section_edit *change)
{
    return kb_common_alignment(change->section->alignment, 64 * KB_KIB);
}

/* Adds the section to the edit if its containers have changed. */
static kbundle_error *rewrite_section(struct kb_rewriter *rewriter, const struct kb_place *place,
                                      struct kb_host_edit *edit)
{
    struct kb_section_edit change = edit_of(edit->host, place);
    struct kb_rewrite result = kb_unchanged(rewriter, place);
    KB_TRY(kb_rewrite_sequence(rewriter, alignment_of(&change), &result, &change.parts));
    change.content = result.plan;
    change.removes = result.fate == KB_GONE && !change.section->is_loaded;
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

/* Says why an image that no registration leads to cannot be changed in a linked file. */
static const char *why_fixed(const struct kb_place *host)
{
    return host->has_sections ? "once a file is linked, only code that it registers with HIP, CUDA "
                                "or SYCL can be moved; change the objects"
                              : "the linked file has no section table";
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
        if (registering_format(place) || edits_linked_file(place))
            return NULL;
    }
    return kb_unsupported(file->range, KBUNDLE_NO_OFFSET, "%s", why_fixed(&file->root));
}

/* Adds a section of a linked file to the edit, with its containers and the slots that lead there.
 */
static kbundle_error *add_registered(struct kb_host_edit *edit, const struct kb_place *place)
{
    struct kb_host *host = edit->host;
    const struct kb_format *format = registering_format(place);
    struct kb_section_edit change = edit_of(host, place);
    kb_list_containers(place, alignment_of(&change), host->arena, &change.parts);
    kb_slots all = {0};
    KB_TRY(kb_read_slots(format, host, &all));
    for (size_t i = 0; i < all.count; i++) {
        const struct kb_slot *slot = &all.items[i];
        if (slot->pointer.value - change.section->address >= change.section->bytes.size)
            continue;
        if (!slot->has_magic || !kb_part_of_slot(&change, slot))
            return kb_damaged(slot->wrapper, 0,
                              "a %s registration record does not lead to a bundle",
                              format->runtime);
        KB_PUSH(host->arena, &change.slots, *slot);
    }
    KB_PUSH(host->arena, &edit->sections, change);
    return kb_arena_check(host->arena);
}

static bool has_slots(const struct kb_host_edit *edit)
{
    for (size_t i = 0; i < edit->sections.count; i++) {
        if (edit->sections.items[i].slots.count)
            return true;
    }
    return false;
}

static kbundle_error *rewrite_linked_file(struct kb_rewriter *rewriter, struct kb_host_edit *edit,
                                          const struct kb_place *host)
{
    KB_EACH_PLACE (place, host) {
        if (registering_format(place))
            KB_TRY(add_registered(edit, place));
        else if (!edits_linked_file(place))
            KB_TRY(kb_refuse_edits(rewriter, place->images, why_fixed(host)));
    }
    KB_TRY(kb_host_survey(edit));
    struct kb_section_edit *next = edit->sections.items;
    KB_EACH_PLACE (place, host) {
        if (registering_format(place))
            KB_TRY(kb_rewrite_containers(rewriter, place, &next++->parts));
    }
    KB_EACH_PLACE (place, host) {
        struct kb_rewrite whole = kb_unchanged(rewriter, place);
        whole.host_edit = edit;
        if (edits_linked_file(place))
            KB_TRY(place->format->rewrite(rewriter, &whole));
    }
    size_t count = rewriter->frozen_count;
    rewriter->frozen_count = 0;
    if (count && !has_slots(edit))
        return kb_unsupported(host->range, KBUNDLE_NO_OFFSET,
                              "no registration record leads to this bundle, so %s", KB_IS_FROZEN);
    if (count)
        kb_rewriter_warn(rewriter, "%zu image%s left unchanged: %s", count, kb_plural(count),
                         KB_IS_FROZEN);
    return NULL;
}

static bool has_changes(const struct kb_host_edit *edit)
{
    for (size_t i = 0; i < edit->sections.count; i++) {
        if (!edit->host->is_linked ||
            kb_fate_of_parts(&edit->sections.items[i].parts) != KB_UNCHANGED)
            return true;
    }
    return edit->writes.count || edit->moves.count;
}

kbundle_error *kb_rewrite_host(struct kb_rewriter *rewriter, struct kb_rewrite *result)
{
    KB_HOST(host);
    KB_TRY(open_for_rewriting(&host, result->place->range));
    if (!host.is_64_bit_le)
        return kb_refuse_edits(rewriter, result->place->images,
                               "its host file is not 64-bit little-endian ELF");
    KB_TRY(check_sections(&host, result->place));
    struct kb_host_edit edit = {.host = &host};
    KB_TRY(host.is_linked ? rewrite_linked_file(rewriter, &edit, result->place)
                          : rewrite_object(rewriter, &edit, result));
    if (!has_changes(&edit))
        return NULL;
    KB_TRY(kb_host_apply(&edit, kb_start_anew(result, KB_CHANGED)));
    for (size_t i = 0; i < edit.warnings.count; i++)
        kb_rewriter_warn(rewriter, "%s", edit.warnings.items[i]);
    return NULL;
}
