/*
 * Finding SYCL descriptors. Their symbols are local and get stripped, section names differ from
 * driver to driver, and the code that registers them varies. So they are found by their shape.
 */
#include "base/sorted.h"
#include "bytes/decode.h"
#include "bytes/table_limit.h"
#include "format/sycl/sycl.h"
#include "format/table.h"
#include "model/annotations.h"
#include "model/target.h"

struct finder {
    struct kb_parser *parser;
    struct kb_host *host;
    struct kb_sycl_strings strings;
    const struct kb_host_section *section; /* The last payload is in it. */
    /* For each thing that looks like a descriptor: its pointer to the records, and their count. */
    kb_pointers candidates;
    KB_VECTOR(uint16_t) counts;
    bool found_damage;
    const char *name; /* The last image has this name, and is in this bundle. */
    size_t bundle;
};

static kbundle_error *add_record(struct finder *finder, struct kb_sycl_site site)
{
    /* A record's format is 0 for unstated, 1 for native code, or one of these, or zstd. */
    static const enum kbundle_format formats[7] = {
        [2] = KBUNDLE_FORMAT_SPIRV, [3] = KBUNDLE_FORMAT_BITCODE};
    struct kb_parser *parser = finder->parser;
    kbundle_image image;
    KB_TRY(kb_read_sycl_binary(finder->host, &site, &finder->strings, &image));
    const void *details = kb_copy(parser->scratch, &site, sizeof site);
    KB_TRY(kb_arena_check(parser->scratch));
    struct kb_range *payload = &image.payload.bytes;
    if (payload->size)
        KB_PUSH(finder->host->arena, &parser->claims->offsets, payload->offset);
    finder->section = kb_host_section_with(finder->host, *payload, finder->section);
    image.format = formats[site.format];
    if (site.format == KB_SYCL_FORMAT_ZSTD) {
        struct kb_unit unit = {KBUNDLE_COMPRESSION_ZSTD, .stored = *payload};
        KB_TRY(kb_zstd_content_size(*payload, &unit.size));
        KB_TRY(kb_source_decoded(parser->pool, &unit, payload));
    } else if (site.format == 1) {
        /* "Native" covers every vendor's machine code, and their containers too. */
        enum kbundle_format found;
        KB_TRY(kb_payload_identify(*payload, &found));
        if (found == KBUNDLE_FORMAT_SPIRV || found == KBUNDLE_FORMAT_BITCODE)
            image.format = KBUNDLE_FORMAT_NATIVE;
        image.may_be_anything = true;
    }
    kb_sycl_read_label(parser->arena, &image);
    /* Descriptors know no bundles, so only names tell them apart. */
    finder->bundle += !kb_same_name(finder->name, kb_stored_name(&image));
    finder->name = kb_stored_name(&image);
    /* Images for CUDA and HIP are containers, and which images a file has must not depend on
     * whether they are compressed. */
    enum kb_family family = kb_label_parse(image.triple, image.target).family;
    return parser->take(parser,
                        &(struct kb_entry){image.id, *payload, details, .image = &image,
                                           .bundle = finder->bundle, .section = finder->section,
                                           .is_worth_decoding = family == KB_FAMILY_AMDGPU ||
                                                                family == KB_FAMILY_NVPTX});
}

/* The version does not settle a record's layout: version 1 has had 96 and 72 bytes, and version 3
 * has had 80 and 96. The first is taken if the record can be read with it. */
static kbundle_error *choose_layout(struct finder *finder, uint64_t address, uint64_t version,
                                    enum kb_sycl_layout *layout)
{
    *layout = version == 3 ? KB_SYCL_WITHOUT_MANIFEST : KB_SYCL_WITH_MANIFEST;
    if (version == 2)
        return NULL;
    KB_ARENA(scratch);
    kb_limit_tables(&scratch, finder->host->range);
    kbundle_image image;
    struct kb_sycl_site site = {.record = address, .layout = *layout};
    kbundle_error *error = kb_read_sycl_binary(
        finder->host, &site, &(struct kb_sycl_strings){.arena = &scratch}, &image);
    kb_arena_charge(finder->parser->arena, scratch.total);
    if (!kb_error_is_in_input(error))
        return error;
    kbundle_error_free(error);
    *layout = version == 3 ? KB_SYCL_WITH_MANIFEST : KB_SYCL_OLDEST;
    return NULL;
}

static kbundle_error *try_descriptor(struct finder *finder, size_t count, struct kb_pointer pointer)
{
    uint64_t records = pointer.value;
    struct kb_range bytes, target_bytes;
    uint8_t start[16];
    if (records == 0 || !kb_host_bytes_at(finder->host, records, &bytes) ||
        bytes.size < kb_sycl_binary_size(KB_SYCL_OLDEST))
        return NULL;
    KB_TRY(kb_range_read(bytes, 0, start, sizeof start));
    if (!kb_is_sycl_binary(kb_load_le(start, 8)))
        return NULL;
    uint64_t target = kb_load_le(start + 8, 8);
    KB_TRY(kb_host_relocate(finder->host, records + 8, &target));
    if (target == 0 || !kb_host_bytes_at(finder->host, target, &target_bytes))
        return NULL;

    /* It is a descriptor, so whatever is wrong from here on is damage. */
    enum kb_sycl_layout layout;
    KB_TRY(choose_layout(finder, records, kb_load_le(start, 2), &layout));
    for (size_t i = 0, failures = 0; i < count && failures < 8; i++) {
        uint64_t record = records + i * kb_sycl_binary_size(layout);
        kbundle_error *error = add_record(
            finder, (struct kb_sycl_site){pointer.address - 8, record, .layout = layout});
        failures = error ? failures + 1 : 0;
        finder->found_damage |= error != NULL;
        KB_TRY(finder->parser->report(finder->parser, NULL,
                                      kb_error_while(error, "SYCL image record %zu", i)));
    }
    return NULL;
}

/* A descriptor is version 1, a count that is not 0, a pointer and two null pointers. */
static kbundle_error *search(struct finder *finder, uint64_t address, struct kb_range bytes)
{
    struct kb_arena *arena = finder->host->arena;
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
                    (struct kb_pointer){pointer, kb_load_le(at + 8, 8)});
            KB_PUSH(arena, &finder->counts, (uint16_t)(word >> 16));
        }
        kb_skip(&cursor, (uint64_t)(at - window));
    }
    return kb_cursor_check(&cursor, "the data");
}

static bool may_hold_descriptors(const struct kb_host *host, const struct kb_host_section *section)
{
    const struct kb_region *region =
        section->is_data ? kb_host_region(host, section->address) : NULL;
    const struct kb_section_use *use = region ? kb_section_use(section, NULL) : NULL;
    return region && region->may_hold_pointers && !kb_holds_containers(use) &&
           !(use && use->kind == KB_SECTION_OF_ENTRY);
}

static kbundle_error *search_all(struct finder *finder)
{
    const struct kb_host *host = finder->host;
    /* CUDA's libraries have hundreds of megabytes of large data, and no image table. */
    bool searches_large_data = kb_host_section(host, KB_SYCL_IMAGE_TABLE);
    for (size_t i = 0; i < host->sections.count; i++) {
        const struct kb_host_section *section = &host->sections.items[i];
        if (may_hold_descriptors(host, section) && (!section->is_large || searches_large_data))
            KB_TRY(search(finder, section->address, section->bytes));
    }
    for (size_t i = 0; host->sections.count == 0 && i < host->regions.count; i++) {
        const struct kb_region *region = &host->regions.items[i];
        if (region->may_hold_pointers)
            KB_TRY(search(finder, region->address, region->bytes));
    }
    return kb_arena_check(host->arena);
}

kbundle_error *kb_parse_sycl_descriptors(struct kb_parser *parser)
{
    struct kb_host *host = parser->host;
    struct finder finder = {parser, host, .strings.arena = parser->arena};
    if (!host->is_64_bit_le)
        return NULL;
    KB_TRY(kb_host_map(host));
    KB_TRY(search_all(&finder));
    KB_TRY(kb_host_relocate_few(host, &finder.candidates));
    for (size_t i = 0; i < finder.candidates.count; i++)
        KB_TRY(try_descriptor(&finder, finder.counts.items[i], finder.candidates.items[i]));
    KB_TRY(kb_arena_check(host->arena));
    kb_sort_keyed(KB_BY_VALUE(&parser->claims->offsets));
    parser->claims->is_complete = !finder.found_damage;
    return NULL;
}
