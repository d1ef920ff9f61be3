/*
 * A HIP or CUDA program hands its runtime one __CudaFatBinaryWrapper for each source file: a magic
 * number, a version, a pointer to the container and a second pointer. Messages call it a
 * registration record. A tool that rewrites or removes the containers without moving those pointers
 * leaves a file that lists well and cannot run.
 */
#include "base/sorted.h"
#include "bytes/cursor.h"
#include "bytes/table_limit.h"
#include "format/table.h"

enum {
    WRAPPER_SIZE = 24,
    POINTER_OFFSET = 8,
};

static kbundle_error *read_section(const struct kb_format *format, struct kb_host *host,
                                   const struct kb_host_section *section, kb_slots *slots)
{
    KB_TRY(kb_charge_for_reading(host->arena, section->bytes));
    KB_TRY(kb_host_map(host));
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->bytes);
    /* Zeros at the start are padding only if a wrapper follows them. */
    if (host->has_loose_sections)
        kb_skip_zeros(&cursor);
    if (!kb_left(&cursor) && !cursor.failed)
        kb_seek(&cursor, 0);
    while (kb_left(&cursor) >= WRAPPER_SIZE) {
        struct kb_slot slot = {
            .pointer.address = section->address + cursor.position + POINTER_OFFSET,
            .offset = section->bytes.offset + cursor.position + POINTER_OFFSET,
            .wrapper = kb_subrange(section->bytes, cursor.position, WRAPPER_SIZE),
        };
        slot.has_magic = kb_u32(&cursor) == format->slot_magic;
        slot.version = kb_u32(&cursor);
        slot.pointer.value = slot.stored = kb_u64(&cursor);
        kb_skip(&cursor, 8);
        /* Sanitizers and incremental links put zeros between the wrappers. */
        kb_skip_zeros(&cursor);
        KB_TRY(kb_cursor_check(&cursor, "a registration record"));
        KB_TRY(kb_host_relocate(host, slot.pointer.address, &slot.pointer.value));
        KB_PUSH(host->arena, slots, slot);
    }
    return kb_arena_check(host->arena);
}

/* mold keeps the wrappers of objects apart if some are writable and others are not. */
kbundle_error *kb_read_slots(const struct kb_format *format, struct kb_host *host, kb_slots *slots)
{
    const struct kb_host_section *first = kb_host_section(host, format->slot_section);
    for (size_t i = 0; first && i < host->sections.count; i++) {
        if (kb_equal(host->sections.items[i].name, first->name))
            KB_TRY(read_section(format, host, &host->sections.items[i], slots));
    }
    return NULL;
}

kbundle_error *kb_follow_slots(const struct kb_format *format, struct kb_host *host,
                               bool wants_links, kb_addresses *offsets)
{
    kb_slots slots = {0};
    KB_TRY(kb_read_slots(format, host, &slots));
    for (size_t i = 0; i < slots.count; i++) {
        const struct kb_slot *slot = &slots.items[i];
        struct kb_range bytes;
        if ((wants_links ? slot->version == format->link_slot_version : slot->has_magic) &&
            kb_host_bytes_at(host, slot->pointer.value, &bytes))
            KB_PUSH(host->arena, offsets, bytes.offset);
    }
    kb_sort_keyed(KB_BY_VALUE(offsets));
    return kb_arena_check(host->arena);
}
