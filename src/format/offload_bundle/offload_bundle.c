/* The descriptors of the offload bundle. The form in sections has its own, since it has no bytes
 * that could be found by a magic. */
#include "format/offload_bundle/offload_bundle.h"

#include "format/kpack/kpack.h"
#include "format/offload_bundle/entry_id.h"

static bool is_text_bundle(const struct kb_head *head)
{
    return kb_text_bundle_mark(head) != NULL;
}

kbundle_error *kb_describe_bundle_entry(const struct kb_entry *entry, struct kb_arena *arena,
                                        kbundle_image *image)
{
    image->container = &kb_offload_bundle;
    kb_entry_id_describe(entry->id, arena, image);
    return NULL;
}

/* A bundle in the form of sections cannot be compressed. */
static bool lies_in_entry_section(const kbundle_image *image)
{
    for (const struct kb_place *place = image->place; place; place = place->parent) {
        if (place->use == kb_section_bundle.sections)
            return true;
    }
    return false;
}

const struct kb_format kb_offload_bundle = {
    .id = KBUNDLE_CONTAINER_OFFLOAD_BUNDLE,
    .name = "offload-bundle",
    .ending = ".hipfb",
    .traits = KB_CAN_COMPRESS | KB_FEEDS_COMPILER | KB_NEEDS_LINKED_CODE | KB_TAKES_CCOB_VERSION,
    .magics = {KB_BUNDLE_MAGIC, KB_COMPRESSED_BUNDLE_MAGIC},
    .is_file = is_text_bundle,
    .sections = {{".hip_fatbin", .kind = KB_SECTION_OF_REGISTERED}},
    .parse = kb_parse_bundle,
    .describe = kb_describe_bundle_entry,
    .write = kb_write_bundle,
    .kind = KBUNDLE_KIND_HIP,
    .alignment = KB_BUNDLE_ALIGNMENT,
    .rewrite = kb_rewrite_bundle,
    .finish_rewrites = kb_finish_bundles,
    .must_stay_plain = lies_in_entry_section,
    .limit_use = kb_limit_use_by_id,
    .runtime = "HIP",
    .slot_section = ".hipFatBinSegment",
    .slot_magic = 0x48495046,
    .why_absent = kb_why_kpack_took_code,
    .compressed_form = kb_bundle_form,
    .check_bundle = kb_check_bundle_targets,
};

const struct kb_format kb_section_bundle = {
    .is_in_hosts = true,
    .sections = {{KB_BUNDLE_MAGIC, .kind = KB_SECTION_OF_ENTRY}},
    .parse = kb_parse_section_bundle,
    .describe = kb_describe_bundle_entry,
    .rewrite = kb_rewrite_section_bundle,
};
