#include "payload/extent.h"

#include "object/archive.h"
#include "object/elf_reader.h"

static const struct kind {
    const char *magic;
    kb_measurer *measure;
    bool (*is_for_device)(const struct kb_head *head); /* NULL if the head does not tell. */
    kbundle_error *(*measure_lead)(struct kb_range before, uint64_t *size);
} kinds[] = {
    {KB_SPIRV_MAGIC, .measure = kb_measure_spirv},
    {KB_SWAPPED_SPIRV_MAGIC, .measure = kb_measure_spirv},
    {KB_BITCODE_MAGIC, .measure = kb_measure_bitcode},
    {KB_ELF_MAGIC, kb_measure_elf_code, .is_for_device = kb_is_device_elf},
    {KB_ARCHIVE_MAGIC, .measure = kb_measure_intel_archive},
    {KB_PTX_MAGIC, kb_measure_ptx, .measure_lead = kb_measure_ptx_banner},
};

void kb_add_payload_magics(struct kb_arena *arena, struct kb_magics *magics)
{
    for (size_t i = 0; i < KB_COUNT(kinds); i++)
        kb_magics_add(arena, magics, kinds[i].magic);
}

static const struct kind *kind_of(const struct kb_head *head)
{
    for (const struct kind *kind = kinds; kind < kinds + KB_COUNT(kinds); kind++) {
        if (kb_after(head->bytes, kind->magic))
            return !kind->is_for_device || kind->is_for_device(head) ? kind : NULL;
    }
    return NULL;
}

/* Compilers keep the first lines of the modules that they write, and libraries keep PTX in which
 * they fill in names with printf. Both are well formed, but neither is code yet. */
static bool is_device_code(const kbundle_payload *payload)
{
    if (payload->format == KBUNDLE_FORMAT_SPIRV)
        return payload->kernel_names.count || payload->symbols.count;
    if (payload->format != KBUNDLE_FORMAT_PTX)
        return payload->format != KBUNDLE_FORMAT_UNKNOWN && !payload->is_host_code;
    KB_EACH_CHILD (kernel, payload->kernels) {
        if (strchr(kb_get_string(kernel, "name"), '%'))
            return false;
    }
    struct kb_target target;
    return payload->has_definitions && !kb_target_parse(payload->target, &target) && target.sm;
}

kbundle_error *kb_find_payload(struct kb_range room, uint64_t offset, const struct kb_head *head,
                               kbundle_payload **payload, struct kb_range *bytes, uint64_t *wasted)
{
    const struct kind *kind = kind_of(head);
    struct kb_extent extent = {0};
    *wasted = 0;
    if (!kind)
        return NULL;
    KB_TRY(kind->measure(kb_rest(room, offset), &extent));
    *wasted = kb_max(extent.reach, extent.size);
    if (!extent.size)
        return NULL;
    *bytes = kb_subrange(room, offset, extent.size);
    KB_PAYLOAD(found);
    KB_TRY(kb_forgive_damage(kb_payload_read(*bytes, KB_INSPECT_NAMES_ONLY, &found)));
    if (!found || !is_device_code(found))
        return NULL;
    uint64_t lead = 0;
    if (kind->measure_lead)
        KB_TRY(kind->measure_lead(kb_subrange(room, 0, offset), &lead));
    *bytes = kb_subrange(room, offset - lead, lead + bytes->size);
    *wasted -= extent.size;
    *payload = found;
    found = NULL;
    return NULL;
}
