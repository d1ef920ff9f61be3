/*
 * Finding SYCL descriptors. Their symbols are local and get stripped, section names differ from
 * driver to driver, and the code that registers them varies. So they are found by their shape.
 * The image table then shows whether one was missed, as happens when it is damaged.
 */
#include "base/sorted.h"
#include "bytes/cursor.h"
#include "bytes/decode.h"
#include "bytes/table_limit.h"
#include "format/offload_bundle/offload_bundle.h"
#include "format/sycl/sycl.h"

struct finder {
    const struct kb_node *node;
    struct kb_memory memory;
    struct kb_sycl_claims *claims;
    struct kb_sycl_strings strings;
    const struct kb_section *section; /* of the last payload */
    struct kb_node in_section;
    /* What looks like a descriptor: its pointer to the records, and their count. */
    kb_relocations candidates;
    KB_VECTOR(uint16_t) counts;
    size_t bundle;
    bool found_damage;
};

bool kb_sycl_claims_part_of(const struct kb_sycl_claims *claims, struct kb_range range)
{
    size_t end = kb_count_up_to(KB_BY_VALUE(&claims->payloads), range.offset + range.size - 1);
    return range.size && end && claims->payloads.items[end - 1] >= range.offset;
}

static bool lies_in(struct kb_range part, const struct kb_section *section)
{
    return kb_fits(part.offset - section->bytes.offset, part.size, section->bytes.size);
}

/* The section that a payload is in, if the file still has a table of them. */
static const struct kb_node *place_of(struct finder *finder, struct kb_range payload)
{
    const struct kb_elf *elf = finder->memory.elf;
    if (finder->section && lies_in(payload, finder->section))
        return &finder->in_section;
    for (size_t i = 1; payload.size && i < elf->section_count; i++) {
        if (lies_in(payload, &elf->sections[i])) {
            finder->section = &elf->sections[i];
            finder->in_section =
                kb_child(finder->node, finder->section->bytes, finder->section->name);
            return &finder->in_section;
        }
    }
    return finder->node;
}

static kbundle_error *add_record(struct finder *finder, uint64_t address, size_t size)
{
    static const enum kbundle_format formats[7] = {
        [2] = KBUNDLE_FORMAT_SPIRV, [3] = KBUNDLE_FORMAT_BITCODE};
    struct kb_walk *walk = finder->node->walk;
    kbundle_image image;
    unsigned format;
    KB_TRY(kb_read_sycl_binary(&finder->memory, address, size, &finder->strings, &image, &format));
    struct kb_range *payload = &image.payload.bytes;
    if (payload->size)
        KB_PUSH(&finder->memory.elf->arena, &finder->claims->payloads, payload->offset);
    const struct kb_node *place = place_of(finder, *payload);
    image.bundle = finder->bundle;
    image.format = formats[format];
    if (format == KB_SYCL_FORMAT_ZSTD) {
        struct kb_unit unit = {KBUNDLE_COMPRESSION_ZSTD, .stored = *payload};
        KB_TRY(kb_zstd_content_size(*payload, &unit.size));
        KB_TRY(kb_source_decoded(walk->pool, &unit, payload));
    } else if (format == 1) {
        /* "Native" covers every vendor's machine code, and their containers too. */
        enum kbundle_format found;
        KB_TRY(kb_payload_identify(*payload, &found));
        if (found == KBUNDLE_FORMAT_SPIRV || found == KBUNDLE_FORMAT_BITCODE)
            image.format = KBUNDLE_FORMAT_NATIVE;
        image.may_be_anything = true;
    }
    kb_sycl_read_label(walk->arena, &image);
    return kb_add_image(place, &image);
}

/* Version 1 has stood for two layouts, and a record of version 3 may keep that of 2. */
static kbundle_error *choose_record_size(struct finder *finder, uint64_t address, uint64_t version,
                                         size_t *size)
{
    *size = version == 3 ? 80 : KB_SYCL_BINARY_SIZE;
    if (version == 2)
        return NULL;
    KB_ARENA(scratch);
    kb_limit_tables(&scratch, finder->node->range);
    kbundle_image image;
    unsigned format;
    kbundle_error *error =
        kb_read_sycl_binary(&finder->memory, address, *size,
                            &(struct kb_sycl_strings){.arena = &scratch}, &image, &format);
    kb_arena_charge(finder->node->walk->arena, scratch.total);
    if (!kb_error_is_in_input(error))
        return error;
    kbundle_error_free(error);
    *size = version == 3 ? KB_SYCL_BINARY_SIZE : 72;
    return NULL;
}

static kbundle_error *try_descriptor(struct finder *finder, size_t count, uint64_t records)
{
    struct kb_range bytes, target_bytes;
    uint8_t start[16];
    if (records == 0 || !kb_memory_at(&finder->memory, records, &bytes) || bytes.size < 72)
        return NULL;
    KB_TRY(kb_range_read(bytes, 0, start, sizeof start));
    if (!kb_is_sycl_binary(kb_load_le(start, 8)))
        return NULL;
    uint64_t target = kb_load_le(start + 8, 8);
    KB_TRY(kb_memory_relocate(&finder->memory, records + 8, &target));
    if (target == 0 || !kb_memory_at(&finder->memory, target, &target_bytes))
        return NULL;

    /* It is a descriptor, so whatever is wrong from here on is damage. */
    size_t size;
    KB_TRY(choose_record_size(finder, records, kb_load_le(start, 2), &size));
    for (size_t i = 0, failures = 0; i < count && failures < 8; i++) {
        kbundle_error *error = add_record(finder, records + i * size, size);
        failures = error ? failures + 1 : 0;
        finder->found_damage |= error != NULL;
        KB_TRY(kb_walk_report(finder->node, kb_error_while(error, "SYCL image record %zu", i)));
    }
    return NULL;
}

/* A descriptor is version 1, a count that is not 0, a pointer and two null pointers. */
static kbundle_error *search(struct finder *finder, uint64_t address, struct kb_range bytes)
{
    struct kb_arena *arena = &finder->memory.elf->arena;
    KB_TRY(kb_charge_for_reading(arena, bytes));
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, bytes);
    kb_skip(&cursor, kb_min(-address % 8, bytes.size));
    const uint8_t *window;
    for (size_t size; (size = kb_peek(&cursor, KB_SYCL_DESCRIPTOR_SIZE, &window)) != 0;) {
        const uint8_t *at = window, *last = window + size - KB_SYCL_DESCRIPTOR_SIZE;
        for (; at <= last; at += 8) {
            uint64_t word = kb_load_le(at, 8);
            if ((word & ~UINT64_C(0xffff0000)) != 1 || word == 1 || kb_load_le(at + 16, 8) ||
                kb_load_le(at + 24, 8))
                continue;
            uint64_t pointer = address + cursor.position + (uint64_t)(at - window) + 8;
            KB_PUSH(arena, &finder->candidates,
                    (struct kb_relocation){pointer, kb_load_le(at + 8, 8)});
            KB_PUSH(arena, &finder->counts, (uint16_t)(word >> 16));
        }
        kb_skip(&cursor, (uint64_t)(at - window));
    }
    return kb_cursor_check(&cursor, "the data");
}

static bool may_hold_descriptors(const struct kb_section *section)
{
    return section->header.sh_type == SHT_PROGBITS &&
           (section->header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
           !kb_is_container_section(section->name) && !kb_after(section->name, KB_BUNDLE_MAGIC);
}

static kbundle_error *search_all(struct finder *finder)
{
    const struct kb_elf *elf = finder->memory.elf;
    bool has_image_table = kb_elf_section(elf, KB_SYCL_IMAGE_TABLE);
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct kb_section *section = &elf->sections[i];
        uint64_t address = kb_section_address(elf, section);
        const struct kb_region *region = kb_memory_region(&finder->memory, address);
        /* CUDA's libraries have hundreds of megabytes of large data, and no image table. */
        bool is_ruled_out = (section->header.sh_flags & KB_SECTION_IS_LARGE) && !has_image_table;
        if (region && region->may_hold_pointers && may_hold_descriptors(section) && !is_ruled_out)
            KB_TRY(search(finder, address, section->bytes));
    }
    for (size_t i = 0; elf->section_count == 0 && i < finder->memory.regions.count; i++) {
        const struct kb_region *region = &finder->memory.regions.items[i];
        if (region->may_hold_pointers)
            KB_TRY(search(finder, region->address, region->bytes));
    }
    return NULL;
}

/* Intel's OpenMP images are in the table too, in sections named like the entries of a bundle. */
static kbundle_error *add_unclaimed(struct finder *finder, struct kb_range payload, bool *added)
{
    const struct kb_node *place = place_of(finder, payload);
    const char *id =
        place == finder->node ? NULL : kb_after(finder->section->name, KB_BUNDLE_MAGIC);
    *added = id && !kb_after(id, "sycl-");
    if (!*added)
        return NULL;
    return kb_add_bundle_entry(place, place->object_key, kb_copy_string(place->walk->arena, id),
                               payload, true);
}

static kbundle_error *check_image_table(struct finder *finder, const struct kb_section *table)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, table->bytes);
    while (kb_left(&cursor) >= 16) {
        uint64_t start = cursor.position, pointer = kb_u64(&cursor), size = kb_u64(&cursor);
        KB_TRY(kb_memory_relocate(&finder->memory,
                                  kb_section_address(finder->memory.elf, table) + start, &pointer));
        struct kb_range payload;
        bool is_mapped = kb_memory_at(&finder->memory, pointer, &payload), is_known = size == 0;
        if (is_mapped && !is_known)
            is_known = kb_sycl_claims_part_of(finder->claims, kb_subrange(payload, 0, 1));
        if (is_mapped && !is_known && size <= payload.size)
            KB_TRY(add_unclaimed(finder, kb_subrange(payload, 0, size), &is_known));
        if (!is_known)
            return kb_damaged(table->bytes, start,
                              KB_SYCL_IMAGE_TABLE
                              " lists an image that no SYCL descriptor leads to");
    }
    return kb_cursor_check(&cursor, "the image table");
}

kbundle_error *kb_read_sycl_descriptors(const struct kb_node *node, struct kb_elf *elf,
                                        struct kb_sycl_claims *claims)
{
    struct finder finder = {.node = node,
                            .claims = claims,
                            .strings.arena = node->walk->arena,
                            .bundle = kb_new_bundle(node)};
    KB_TRY(kb_memory_init(&finder.memory, elf));
    KB_TRY(search_all(&finder));
    KB_TRY(kb_arena_check(&elf->arena));
    KB_TRY(kb_memory_relocate_few(&finder.memory, &finder.candidates));
    for (size_t i = 0; i < finder.candidates.count; i++)
        KB_TRY(try_descriptor(&finder, finder.counts.items[i], finder.candidates.items[i].value));
    KB_TRY(kb_arena_check(&elf->arena));
    kb_sort_keyed(KB_BY_VALUE(&claims->payloads));
    for (size_t i = 0; i < elf->section_count && !finder.found_damage; i++) {
        if (kb_equal(elf->sections[i].name, KB_SYCL_IMAGE_TABLE))
            KB_TRY(check_image_table(&finder, &elf->sections[i]));
    }
    return NULL;
}
