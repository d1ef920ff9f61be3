/*
 * Intel's wrapper lists each payload that it wraps in a table of pointers and sizes, which no
 * runtime uses. OpenMP's images are only found through it, in sections that are named like the
 * entries of a bundle. For SYCL, it shows whether a descriptor was missed, as happens to one that
 * is damaged.
 */
#include "format/offload_bundle/offload_bundle.h"
#include "format/sycl/sycl.h"

/* Where the linker has cut the ID off the section's name, the table of OpenMP's entries tells whose
 * image it is. Its ID is the same for all of Intel's GPUs. */
static const char *id_of(const struct kb_host *host, const struct kb_host_section *section)
{
    const char *id = kb_after(section->name, KB_BUNDLE_MAGIC);
    bool is_cut = !id && kb_match_name(section, KB_BUNDLE_MAGIC);
    return is_cut && kb_host_section(host, "omp_offloading_entries") ? "openmp-spirv" : id;
}

/* Gives false if the bytes are in no section of OpenMP's. */
static bool find_entry(struct kb_parser *parser, struct kb_entry *entry)
{
    entry->section = kb_host_section_with(parser->host, entry->content, entry->section);
    const char *id = entry->section ? id_of(parser->host, entry->section) : NULL;
    entry->id = kb_copy_string(parser->arena, id);
    return entry->id && !kb_after(id, "sycl-");
}

static kbundle_error *parse_table(struct kb_parser *parser, const struct kb_host_section *table)
{
    struct kb_entry entry = {.may_be_anything = true};
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, table->bytes);
    while (kb_left(&cursor) >= 16) {
        uint64_t start = cursor.position, pointer = kb_u64(&cursor), size = kb_u64(&cursor);
        KB_TRY(kb_host_relocate(parser->host, table->address + start, &pointer));
        struct kb_range rest = {0};
        bool is_mapped = kb_host_bytes_at(parser->host, pointer, &rest);
        if (!size || (is_mapped && kb_claims_part_of(parser->claims, kb_subrange(rest, 0, 1))))
            continue;
        entry.content = kb_subrange(rest, 0, size);
        if (size > rest.size || !find_entry(parser, &entry))
            return kb_damaged(table->bytes, start,
                              KB_SYCL_IMAGE_TABLE
                              " lists an image that no SYCL descriptor leads to");
        KB_TRY(parser->take(parser, &entry));
    }
    return kb_cursor_check(&cursor, "the image table");
}

static kbundle_error *parse(struct kb_parser *parser)
{
    for (size_t i = 0; i < parser->host->sections.count && parser->claims->is_complete; i++) {
        if (kb_equal(parser->host->sections.items[i].name, KB_SYCL_IMAGE_TABLE))
            KB_TRY(parse_table(parser, &parser->host->sections.items[i]));
    }
    return NULL;
}

const struct kb_format kb_intel_image_table = {
    .traits = KB_SPANS_OBJECT,
    .is_in_hosts = true,
    .sections = {{KB_SYCL_IMAGE_TABLE, .kind = KB_SECTION_OF_POINTERS}},
    .parse = parse,
    .describe = kb_describe_bundle_entry,
};
