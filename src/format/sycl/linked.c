/*
 * Rewrites the SYCL code of a linked file. Three pointers lead to a payload: its start and end in
 * the record, and its row in the image table. So payloads can move, while all else stays.
 *
 * A launch throws if it meets an empty image. A record that goes is therefore moved behind those
 * that stay, and its descriptor counts one less.
 */
#include "base/sorted.h"
#include "bytes/decode.h"
#include "bytes/encode.h"
#include "format/offload_bundle/offload_bundle.h"
#include "format/sycl/sycl.h"
#include "object/parts.h"

enum {
    FORMAT_OFFSET = 3, /* in a record */
    ROW_SIZE = 16,     /* of the image table */
};

struct record {
    uint64_t address; /* of the payload */
    const struct kb_sycl_site *site;
    struct kb_edited_entry *entry;
    struct kb_range stored;
    size_t section; /* This is its index in the edit. */
    uint64_t row;   /* This is the address of its row in the image table, or 0. */
    struct kb_frame *frame;
};

struct linked {
    struct kb_rewriter *rewriter;
    struct kb_host_edit *edit;
    struct kb_host *host;
    KB_VECTOR(struct record) records; /* They are in order of address. */
};

static kbundle_error *read_slot(struct kb_host *host, uint64_t address, struct kb_slot *slot)
{
    struct kb_range bytes;
    uint8_t word[8];
    if (!kb_host_bytes_at(host, address, &bytes))
        return kb_damaged(host->range, KBUNDLE_NO_OFFSET, "a SYCL table is not loaded");
    KB_TRY(kb_range_read(bytes, 0, word, sizeof word));
    uint64_t stored = kb_load_le(word, sizeof word);
    *slot = (struct kb_slot){{address, stored}, bytes.offset, .stored = stored};
    return kb_host_relocate(host, address, &slot->pointer.value);
}

/* Gives false if the payloads cannot be told apart from each other and from the rest. */
static bool list_records(struct linked *linked, const struct kb_edited_entries *entries)
{
    for (size_t i = 0; i < entries->list.count; i++) {
        struct kb_edited_entry *entry = &entries->list.items[i];
        const struct kb_host_section *section = entry->stored.section;
        const struct kb_unit *unit = kb_unit_of(entry->stored.content);
        struct kb_range stored = unit ? unit->stored : entry->stored.content;
        if (!section || !stored.size)
            return false;
        KB_PUSH(linked->host->arena, &linked->records,
                (struct record){section->address + stored.offset - section->bytes.offset,
                                entry->stored.details, entry, .stored = stored});
    }
    kb_sort_keyed(KB_BY(&linked->records, address));
    for (size_t i = 1; i < linked->records.count; i++) {
        const struct record *previous = &linked->records.items[i - 1];
        if (linked->records.items[i].address - previous->address < previous->stored.size)
            return false;
    }
    return true;
}

/* In a section that is not for device code alone, even zeros may be some function's constant. A
 * part without slots keeps them. */
static void keep_other_data(struct linked *linked, struct kb_section_edit *change, uint64_t end)
{
    const struct kb_moved_part *last =
        change->parts.count ? &change->parts.items[change->parts.count - 1] : NULL;
    uint64_t start = last ? last->old_offset + last->old_size + last->margin : 0;
    if (start < end && change->may_split)
        KB_PUSH(linked->host->arena, &change->parts,
                (struct kb_moved_part){start, end - start, .alignment = 1});
}

static bool are_neighbours(const struct record *first, const struct record *second)
{
    return first->site->descriptor == second->site->descriptor &&
           second->address - first->address - first->stored.size <= KB_SYCL_PAYLOAD_ALIGNMENT;
}

static kbundle_error *add_part(struct linked *linked, struct kb_section_edit *change,
                               const struct record *record)
{
    uint64_t offset = record->address - change->section->address;
    if (!change->parts.count || !are_neighbours(record - 1, record))
        keep_other_data(linked, change, offset);
    /* CUDA's driver reads PTX as a C string. */
    bool may_be_ptx =
        kb_after(record->entry->stored.id, "nvptx") && !record->entry->holds_containers;
    KB_PUSH(linked->host->arena, &change->parts,
            (struct kb_moved_part){offset, record->stored.size, KB_SYCL_PAYLOAD_ALIGNMENT,
                                   .margin = may_be_ptx});
    for (size_t i = 0; i < 2; i++) {
        struct kb_slot slot = {0};
        KB_TRY(read_slot(linked->host, record->site->payload_slots + 8 * i, &slot));
        slot.is_end = i == 1;
        KB_PUSH(linked->host->arena, &change->slots, slot);
    }
    return NULL;
}

static kbundle_error *add_sections(struct linked *linked, const char *location)
{
    struct record *record = linked->records.items, *end = record + linked->records.count;
    while (record < end) {
        const struct kb_host_section *section = record->entry->stored.section;
        struct kb_section_edit change = {section, .location = location,
                                         .may_split = !kb_after(section->name, KB_BUNDLE_MAGIC)};
        for (; record < end && record->entry->stored.section == section; record++) {
            record->section = linked->edit->sections.count;
            KB_TRY(add_part(linked, &change, record));
        }
        keep_other_data(linked, &change, section->bytes.size);
        KB_PUSH(linked->host->arena, &linked->edit->sections, change);
    }
    return kb_arena_check(linked->host->arena);
}

static kbundle_error *add_rows(struct linked *linked, const struct kb_host_section *table)
{
    for (uint64_t offset = 0; offset + ROW_SIZE <= table->bytes.size; offset += ROW_SIZE) {
        struct kb_slot slot = {0};
        KB_TRY(read_slot(linked->host, table->address + offset, &slot));
        size_t count = kb_count_up_to(KB_BY(&linked->records, address), slot.pointer.value);
        struct record *record = count ? &linked->records.items[count - 1] : NULL;
        if (!record || record->address != slot.pointer.value || record->row)
            continue;
        record->row = slot.pointer.address;
        KB_PUSH(linked->host->arena, &linked->edit->sections.items[record->section].slots, slot);
    }
    return NULL;
}

static struct kb_moved_part *part_of(const struct linked *linked, const struct record *record)
{
    const struct kb_section_edit *change = &linked->edit->sections.items[record->section];
    return kb_part_at(&change->parts, record->address - change->section->address);
}

static bool is_frozen(const struct linked *linked, const struct record *record)
{
    return part_of(linked, record)->mobility == KB_FROZEN;
}

/* Finds out what may move, and takes back the edits of the payloads that must stay as they are. */
static kbundle_error *survey(struct linked *linked, const char *location)
{
    KB_TRY(add_sections(linked, location));
    for (size_t i = 0; i < linked->host->sections.count; i++) {
        if (kb_equal(linked->host->sections.items[i].name, KB_SYCL_IMAGE_TABLE))
            KB_TRY(add_rows(linked, &linked->host->sections.items[i]));
    }
    KB_TRY(kb_arena_check(linked->host->arena));
    KB_TRY(kb_host_survey(linked->edit));
    for (size_t i = 0; i < linked->records.count; i++) {
        struct kb_edited_entry *entry = linked->records.items[i].entry;
        if (!is_frozen(linked, &linked->records.items[i]))
            continue;
        KB_TRY(kb_leave_frozen(linked->rewriter, entry->images));
        entry->fate = KB_UNCHANGED;
    }
    return NULL;
}

static bool was_compressed(const struct record *record)
{
    return record->site->format == KB_SYCL_FORMAT_ZSTD;
}

/* Containers among the payloads have compressed forms of their own. */
static bool tries_compression(const struct kb_recoding *recoding, const struct record *record)
{
    if (record->entry->fate == KB_GONE || recoding->decompresses)
        return false;
    if (was_compressed(record))
        return record->entry->fate == KB_CHANGED || recoding->level;
    return recoding->compresses && record->site->can_compress && !record->entry->holds_containers;
}

static kbundle_error *compress(const struct linked *linked)
{
    struct kb_rewriter *rewriter = linked->rewriter;
    struct kb_frame *frames = KB_NEW(rewriter->arena, struct kb_frame, linked->records.count);
    size_t count = 0;
    for (size_t i = 0; frames && i < linked->records.count; i++) {
        struct record *record = &linked->records.items[i];
        if (is_frozen(linked, record) || !tries_compression(&rewriter->recoding, record))
            continue;
        record->frame = &frames[count++];
        record->frame->content = kb_plan_of(rewriter->arena, record->entry->content);
    }
    KB_TRY(kb_arena_check(rewriter->arena));
    return kb_compress(&rewriter->pool, frames, count, kb_rewrite_level(rewriter),
                       rewriter->pool.options.threads);
}

static void store(const struct linked *linked, uint64_t address, uint64_t size, uint64_t value)
{
    KB_PUSH(linked->host->arena, &linked->edit->writes,
            (struct kb_host_write){address, size, value});
}

static kbundle_error *store_digest(const struct linked *linked, const struct record *record)
{
    struct kb_digest digest;
    KB_TRY(kb_range_sha256(record->entry->content, &digest));
    for (size_t i = 0; i < sizeof digest.bytes; i += 8)
        store(linked, record->site->digest + i, 8, kb_load_le(digest.bytes + i, 8));
    return NULL;
}

static kbundle_error *change_payload(const struct linked *linked, const struct record *record)
{
    enum kb_fate fate = record->entry->fate;
    if (fate == KB_CHANGED && record->site->digest)
        KB_TRY(store_digest(linked, record));
    if (fate == KB_UNCHANGED && was_compressed(record) && linked->rewriter->recoding.decompresses &&
        !is_frozen(linked, record))
        fate = KB_CHANGED;
    struct kb_range bytes = fate == KB_CHANGED ? record->entry->content : record->stored;
    bool is_compressed = fate == KB_UNCHANGED && was_compressed(record);
    if (record->frame && record->frame->stored.size < bytes.size) {
        bytes = record->frame->stored;
        fate = KB_CHANGED;
        is_compressed = true;
    }
    if (is_compressed)
        kb_note_form(linked->rewriter, kb_sycl_zstd);
    if (fate == KB_UNCHANGED)
        return NULL;
    bytes.size = fate == KB_GONE ? 0 : bytes.size;
    struct kb_moved_part *part = part_of(linked, record);
    part->fate = fate;
    part->margin = fate == KB_GONE ? 0 : part->margin;
    part->content = kb_plan_of(linked->rewriter->arena, bytes);
    if (record->row)
        store(linked, record->row + 8, 8, bytes.size);
    /* Runtimes tell the format of a plain payload by its content. */
    if (is_compressed != was_compressed(record))
        store(linked, record->site->record + FORMAT_OFFSET, 1,
              is_compressed ? KB_SYCL_FORMAT_ZSTD : 0);
    return NULL;
}

static void close_up(const struct linked *linked, const struct kb_edited_entry *entries,
                     size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        kept += entries[i].fate != KB_GONE;
    if (kept == count)
        return;
    store(linked, kb_site_of(entries)->descriptor + KB_SYCL_COUNT_OFFSET, 2, kept);
    for (size_t i = 0, next_kept = 0, next_gone = kept; i < count; i++) {
        size_t to = entries[i].fate == KB_GONE ? next_gone++ : next_kept++;
        if (to != i)
            KB_PUSH(linked->host->arena, &linked->edit->moves,
                    (struct kb_record_move){kb_site_of(&entries[i])->record,
                                            kb_site_of(&entries[to])->record,
                                            kb_sycl_binary_size(kb_site_of(entries)->layout)});
    }
}

kbundle_error *kb_rewrite_linked_sycl(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    struct linked linked = {rewriter, container->host_edit, .host = container->host_edit->host};
    struct kb_images images = container->place->images;
    KB_EDITED_ENTRIES(entries);
    KB_TRY(kb_edit_entries(rewriter, container, &entries));
    while (entries.list.count && entries.list.items[entries.list.count - 1].addition)
        entries.list.count--;
    KB_TRY(kb_add_linked_sycl(rewriter, container, &entries));
    if (!list_records(&linked, &entries))
        return kb_leave_frozen(rewriter, images);
    KB_TRY(survey(&linked, images.items[0]->place->location));
    KB_TRY(compress(&linked));
    for (size_t i = 0; i < linked.records.count; i++)
        KB_TRY(change_payload(&linked, &linked.records.items[i]));
    for (size_t first = 0, end; first < entries.list.count; first = end) {
        end = kb_end_of_descriptor(&entries, first);
        close_up(&linked, entries.list.items + first, end - first);
    }
    KB_TRY(kb_arena_check(rewriter->arena));
    return kb_arena_check(linked.host->arena);
}
